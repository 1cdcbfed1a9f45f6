<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use RuntimeException;

/** A small RESP2 client, so that the tests need no Redis extension. */
final class RedisClient
{
    private $socket;

    /** @param string $address such as tcp://127.0.0.1:1234, tls://... or unix:///path */
    public function __construct(string $address, array $context = [])
    {
        $context = stream_context_create($context + ['socket' => ['tcp_nodelay' => true]]);
        $this->socket = @stream_socket_client($address, $code, $error, 60, context: $context)
        ?: throw new RuntimeException("Cannot connect to {$address}: {$error}");
        stream_set_timeout($this->socket, 120);
    }

    /** Later child processes inherit the descriptor, so closing it would not end the connection. */
    public function __destruct()
    {
        @stream_socket_shutdown($this->socket, STREAM_SHUT_RDWR);
    }

    /** @throws RedisError */
    public function call(string|int|float ...$command): mixed
    {
        $reply = $this->pipeline([$command])[0];
        return $reply instanceof RedisError ? throw $reply : $reply;
    }

    /** One reply per command; a refusal is a RedisError in its place. */
    public function pipeline(array $commands): array
    {
        fwrite($this->socket, implode('', array_map(self::pack(...), $commands)));
        return array_map(fn() => $this->read(), $commands);
    }

    public static function pack(array $command): string
    {
        $packed = '*' . count($command) . "\r\n";
        foreach ($command as $argument) {
            $packed .= '$' . strlen((string) $argument) . "\r\n{$argument}\r\n";
        }
        return $packed;
    }

    private function read(): mixed
    {
        $line = fgets($this->socket) ?: throw new RuntimeException('Redis closed the connection or is silent.');
        $text = substr($line, 1, -2);
        $number = (int) $text;
        return match ($line[0]) {
            '+' => $text,
            '-' => new RedisError($text),
            ':' => $number,
            '$' => $number < 0 ? null : substr(stream_get_contents($this->socket, $number + 2), 0, -2),
            '*' => $number < 0 ? null : array_map(fn() => $this->read(), array_fill(0, $number, null)),
        };
    }
}
