<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use PHPUnit\Framework\Assert;
use RuntimeException;

/** A private PHP-FPM pool on a unix socket, and a FastCGI client for it. */
final class Fpm
{
    public readonly string $socket;
    public readonly Process $process;
    private readonly string $log;

    /** @param array $pool pool directives, such as ['pm.max_requests' => 1] */
    public function __construct(Php $php, int $workers = 1, array $pool = [])
    {
        $binary = Env::fpm() ?? self::missing();
        $directory = Scratch::dir('fpm');
        $this->socket = "{$directory}/fpm.sock";
        $this->log = Scratch::write("{$directory}/fpm.log", '');
        $pool += ['listen' => $this->socket, 'pm' => 'static', 'pm.max_children' => $workers, 'clear_env' => 'no'];
        $text = "[global]\nerror_log = {$this->log}\n[test]\ncatch_workers_output = yes\n";
        foreach ($pool as $name => $value) {
            $text .= "{$name} = {$value}\n";
        }
        $file = Scratch::write("{$directory}/fpm.conf", $text);
        $this->process = $php->start(['--nodaemonize', '--allow-to-run-as-root', '-y', $file], binary: $binary);
        $this->process->await(fn() => str_contains($this->log(), 'ready to handle connections'));
    }

    /** Runs a script and returns the response's body. $params end up in $_SERVER. */
    public function get(string $script, array $params = []): string
    {
        return self::finish($this->begin($script, $params));
    }

    /** Sends a request without waiting. Pass the result to finish(). */
    public function begin(string $script, array $params = [])
    {
        $pairs = '';
        foreach ($params + ['SCRIPT_FILENAME' => $script, 'REQUEST_METHOD' => 'GET'] as $name => $value) {
            $pairs .= pack('NN', strlen($name) | (1 << 31), strlen((string) $value) | (1 << 31)) . $name . $value;
        }
        $record = static fn($type, $body) => pack('CCnnxx', 1, $type, 1, strlen($body)) . $body;
        $socket = stream_socket_client("unix://{$this->socket}");
        stream_set_timeout($socket, 600);
        fwrite($socket, $record(1, pack('nx6', 1)) . $record(4, $pairs) . $record(4, '') . $record(5, ''));
        return $socket;
    }

    public static function finish($socket): string
    {
        $response = '';
        while (strlen($header = (string) @stream_get_contents($socket, 8)) === 8) {
            ['type' => $type, 'length' => $length, 'pad' => $pad] = unpack('x/Ctype/x2/nlength/Cpad', $header);
            $body = stream_get_contents($socket, $length + $pad);
            $response .= $type === 6 ? substr($body, 0, $length) : '';
            if ($type === 3) {
                break;
            }
        }
        // The worker waits for this end to close, and a later child process may have inherited it.
        stream_socket_shutdown($socket, STREAM_SHUT_RDWR);
        return explode("\r\n\r\n", $response, 2)[1] ?? '';
    }

    /** The master's log, which names workers that died of a signal. */
    public function log(): string
    {
        return (string) file_get_contents($this->log);
    }

    private static function missing(): never
    {
        $reason = PHP_BINARY . ' has no PHP-FPM; set OCP_PHP_FPM.';
        class_exists(Assert::class, false) ? Assert::markTestSkipped($reason) : throw new RuntimeException($reason);
    }
}
