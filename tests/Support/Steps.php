<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use Closure;
use OxideCache\Tests\Support\Remote\Channel;

/**
 * What Host and Site share: open() gives a Request, and its other methods are shortcuts that use a new
 * request for a single step: $host->run(...), ->call(...), ->lookup(...), ->get('key'), ->set(...).
 */
abstract class Steps
{
    /** @var list<Process> */
    protected array $processes = [];
    private $listener;
    private string $control;

    abstract public function open(mixed ...$options): Request;

    /** PHP's error log. */
    abstract public function log(): string;

    public function __call(string $method, array $arguments): mixed
    {
        $request = $this->open();
        try {
            return $request->{$method}(...$arguments);
        } finally {
            $request->end();
        }
    }

    /** Describes a PHP process that died of a fault, if there is one. */
    public function crash(): ?string
    {
        foreach ($this->processes as $process) {
            if (!$process->isRunning() && in_array($process->wait()->status, [132, 134, 135, 139], true)) {
                return "Status {$process->wait()->status}: {$process->output()}";
            }
        }
        $log = ($this->fpm ?? null)?->log() ?? '';
        return preg_match('/exited on signal \d+ \(SIG(SEGV|ABRT|BUS|ILL)/', $log) ? $log : null;
    }

    /** Kills its PHP processes. */
    public function stop(): void
    {
        array_map(static fn($process) => $process->stop(), $this->processes);
    }

    /** The socket that workers call. */
    protected function control(): string
    {
        $this->control ??= Scratch::dir('control') . '/steps.sock';
        $this->listener ??= stream_socket_server("unix://{$this->control}");
        return $this->control;
    }

    protected function accept(Process $process, array $options, Closure $finish): Request
    {
        $socket = Wait::until(
            fn() => (
                @stream_socket_accept($this->listener, 0.2)
                ?: ($process->isRunning() ? false : throw new RequestDied($process->output() . $this->log()))
            ),
            'a free worker (is an earlier request still open?)',
        );
        try {
            return new Request(new Channel($socket), $options, $finish);
        } catch (RequestDied $died) {
            throw new RequestDied($died->getMessage() . $this->log());
        }
    }

    protected function openCli(Php $php, string $script, array $options): Request
    {
        $process = $this->processes[] = $php->start([$script]);
        return $this->accept($process, $options, static fn() => $process->wait()->stdout);
    }

    protected function openHttp(Process $server, int $port, string $path, array $options): Request
    {
        $socket = stream_socket_client("tcp://127.0.0.1:{$port}");
        stream_set_timeout($socket, 180);
        fwrite($socket, "GET {$path} HTTP/1.0\r\nHost: 127.0.0.1:{$port}\r\n\r\n");
        $finish = static fn() => explode("\r\n\r\n", (string) @stream_get_contents($socket), 2)[1] ?? '';
        return $this->accept($server, $options, $finish);
    }

    /** Code for the top of an entry script, which leaves the request's options in $ocp_test. */
    protected function connectCode(): string
    {
        return sprintf(
            "<?php\nrequire %s;\n\$ocp_test = %s::connect(%s);\n",
            var_export(Env::root('tests/autoload.php'), true),
            Remote\Worker::class,
            var_export($this->control(), true),
        );
    }
}
