<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use OxideCache\Tests\Support\Remote\Channel;

/**
 * A TCP proxy in front of a Redis, which breaks the link on demand and records what passes.
 * Each order is in force when its method returns.
 *
 *     $proxy = new FaultProxy($redis);
 *     $host = $this->host(config: $proxy->config());
 *     $trips = $proxy->roundTripsDuring(fn() => $host->get('key'));
 *
 * A pattern is a command name, then words that must each occur inside some argument, in any letter
 * case: 'EVAL', 'CLIENT TRACKING', 'SET KEEPTTL', '* :posts:' (any command on that group).
 */
final class FaultProxy
{
    public readonly int $port;
    private readonly Channel $control;

    /**
     * @param RedisServer|int $upstream a server that the test started, or its loopback port
     * @param bool $parse false saves time, but then no pattern matches and no command is recorded
     */
    public function __construct(RedisServer|int $upstream, bool $parse = true)
    {
        $this->port = Scratch::port();
        $path = Scratch::dir('proxy') . '/control.sock';
        $listener = stream_socket_server("unix://{$path}");
        $target = is_int($upstream) ? $upstream : $upstream->port;
        $process = new Process([PHP_BINARY, '-n', __DIR__ . '/runtime/proxy.php', $path, $this->port, $target]);
        $this->control = new Channel($process->await(static fn() => @stream_socket_accept($listener, 0.05)));
        $this->order('setParsing', $parse);
    }

    /** The part of WP_REDIS_CONFIG that names this proxy. */
    public function config(): array
    {
        return ['host' => '127.0.0.1', 'port' => $this->port];
    }

    /** Closes every connection, and refuses new ones until restore(). */
    public function refuse(): void
    {
        $this->order('setMode', 'refuse');
    }

    /** Accepts connections and loses every byte. restore() closes the connections that lost some. */
    public function blackHole(): void
    {
        $this->order('setMode', 'lose');
    }

    /** Holds every byte back. restore() delivers them late, even those of a client that has gone. */
    public function stall(): void
    {
        $this->order('setMode', 'stall');
    }

    /** Ends refuse(), blackHole() and stall(). */
    public function restore(): void
    {
        $this->order('setMode', 'pass');
    }

    /** Closes every connection once. */
    public function cut(): void
    {
        $this->order('cut');
    }

    /** Adds this much to each round trip, half in each direction. */
    public function delay(float $milliseconds): void
    {
        $this->order('setDelay', $milliseconds / 1000);
    }

    /** Redis runs the next matching command, but its connection then closes, or goes silent, unanswered. */
    public function dropReplyTo(string $pattern = '*', bool $close = true): void
    {
        $this->order('arm', $pattern, $close ? 'close' : 'silence');
    }

    /** Starts a stall() just before the next matching command. Poll isStalled() to know when. */
    public function stallAt(string $pattern): void
    {
        $this->order('arm', $pattern, 'stall');
    }

    public function isStalled(): bool
    {
        return $this->order('mode') === 'stall';
    }

    /** Matching commands are answered "ERR unknown command". Replaces the previous list. */
    public function denyCommands(string ...$patterns): void
    {
        $this->order('deny', $patterns);
    }

    /** The total so far. A round trip is a connection's first send, or a send that follows a reply. */
    public function roundTrips(): int
    {
        return $this->order('roundTrips');
    }

    public function roundTripsDuring(callable $action): int
    {
        $before = $this->roundTrips();
        $action();
        return $this->roundTrips() - $before;
    }

    /** Connections accepted so far. */
    public function connections(): int
    {
        return $this->order('connections');
    }

    /** @return list<list<string>> the commands sent during $action, each argument cut to 256 bytes */
    public function commandsDuring(callable $action): array
    {
        $this->order('record');
        $action();
        return $this->order('recorded');
    }

    private function order(string $method, mixed ...$arguments): mixed
    {
        $this->control->send([$method, $arguments]);
        return $this->control->receive()[0];
    }
}
