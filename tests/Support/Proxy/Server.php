<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support\Proxy;

use OxideCache\Tests\Support\RedisClient;
use OxideCache\Tests\Support\Remote\Channel;

/** The event loop behind a FaultProxy, which documents the orders. */
final class Server
{
    private $listener;
    /** @var array<int, Connection> */
    private array $open = [];
    private string $mode = 'pass';
    private bool $parsing = true;
    private float $delay = 0;
    private array $denied = [];
    private ?array $trigger = null;
    private ?array $log = null;
    private int $roundTrips = 0;
    private int $connections = 0;

    public function __construct(
        private readonly int $port,
        private readonly int $upstream,
    ) {}

    public function serve(string $controlPath): void
    {
        $this->setMode('pass');
        $socket = stream_socket_client("unix://{$controlPath}");
        $control = new Channel($socket);
        while (true) {
            $readable = $this->select($socket);
            if (in_array($this->listener, $readable, true)) {
                $this->accept();
            }
            foreach ($this->open as $id => $connection) {
                if (!$this->pump($connection, $readable)) {
                    $connection->close();
                    unset($this->open[$id]);
                }
            }
            if (in_array($socket, $readable, true)) {
                [$method, $arguments] = $control->receive() ?? exit(0);
                $control->send([$this->{$method}(...$arguments)]);
            }
        }
    }

    private function select($control): array
    {
        $read = array_filter([$control, $this->listener]);
        $write = [];
        $now = microtime(true);
        $wake = $now + 60;
        foreach ($this->open as $connection) {
            foreach ([$connection->up, $connection->down] as $flow) {
                $due = $this->mode === 'stall' ? INF : $flow->due();
                $read = $flow->ended ? $read : [...$read, $flow->from];
                $write = $due > $now ? $write : [...$write, $flow->to];
                $wake = $due > $now ? min($wake, $due) : $wake;
            }
        }
        $except = null;
        stream_select($read, $write, $except, 0, (int) (($wake - $now) * 1e6));
        return $read;
    }

    private function accept(): void
    {
        $client = @stream_socket_accept($this->listener, 0);
        $server = @stream_socket_client("tcp://127.0.0.1:{$this->upstream}", context: self::context());
        if ($client && $server) {
            $this->open[++$this->connections] = new Connection($client, $server);
        }
    }

    /** Moves one connection's bytes. Returns false when it is over. */
    private function pump(Connection $connection, array $readable): bool
    {
        [$up, $down] = [$connection->up, $connection->down];
        $sent = in_array($up->from, $readable, true) ? $up->read() : '';
        $replied = in_array($down->from, $readable, true) ? $down->read() : '';
        if ($replied !== '' && $connection->fate === 'close' && $up->due() === INF) {
            return false;
        }
        if ($sent !== '') {
            $this->roundTrips += (int) $connection->answered;
            $connection->answered = false;
            $sent = !$this->parsing || $connection->isOpaque($sent) ? $sent : $this->inspect($connection, $sent);
        }
        if ($this->mode === 'lose') {
            $connection->lostBytes = $connection->lostBytes || $sent !== '' || $replied !== '';
            return !$up->ended;
        }
        $now = microtime(true);
        $up->push($sent, $now + ($this->delay / 2));
        $down->push($connection->fate === null ? $replied : '', $now + ($this->delay / 2));
        if ($this->mode === 'stall') {
            return true;
        }
        $up->flush($now);
        $connection->answered = $down->flush($now) || $connection->answered;
        return !($up->ended && $up->due() === INF || $down->ended && $down->due() === INF);
    }

    /** Applies the orders that concern single commands, and returns the bytes to send on. */
    private function inspect(Connection $connection, string $bytes): string
    {
        $packed = '';
        foreach ($connection->parse($bytes) as $command) {
            if ($this->log !== null) {
                $this->log[] = array_map(static fn($argument) => substr($argument, 0, 256), $command);
            }
            if ($this->trigger !== null && self::matches($this->trigger[0], $command)) {
                $this->trigger[1] === 'stall' ? $this->setMode('stall') : ($connection->fate = $this->trigger[1]);
                $this->trigger = null;
            }
            $denied = array_filter($this->denied, static fn($pattern) => self::matches($pattern, $command));
            $packed .= RedisClient::pack($denied === [] ? $command : ["denied-{$command[0]}"]);
        }
        return $packed;
    }

    private static function matches(string $pattern, array $command): bool
    {
        $words = explode(' ', $pattern);
        if (!in_array(strtoupper(array_shift($words)), ['*', strtoupper($command[0])], true)) {
            return false;
        }
        $arguments = $words === [] ? '' : implode(' ', array_slice($command, 1));
        return array_filter($words, static fn($word) => stripos($arguments, $word) === false) === [];
    }

    private static function context()
    {
        return stream_context_create(['socket' => ['tcp_nodelay' => true, 'backlog' => 512]]);
    }

    private function setMode(string $mode): void
    {
        $this->mode = $mode;
        $this->cut(static fn($connection) => $mode === 'refuse' || $mode !== 'lose' && $connection->lostBytes);
        $this->listener = $mode === 'refuse'
            ? null
            : $this->listener
            ?? (stream_socket_server("tcp://127.0.0.1:{$this->port}", context: self::context()) ?: exit(1));
    }

    private function cut(?callable $which = null): void
    {
        foreach (array_filter($this->open, $which) as $id => $connection) {
            $connection->close();
            unset($this->open[$id]);
        }
    }

    private function setParsing(bool $parsing): void
    {
        $this->parsing = $parsing;
    }

    private function setDelay(float $seconds): void
    {
        $this->delay = $seconds;
    }

    private function arm(string $pattern, string $action): void
    {
        $this->trigger = [$pattern, $action];
    }

    private function deny(array $patterns): void
    {
        $this->denied = $patterns;
    }

    private function record(): void
    {
        $this->log = [];
    }

    private function recorded(): array
    {
        [$log, $this->log] = [$this->log, null];
        return $log;
    }

    private function mode(): string
    {
        return $this->mode;
    }

    private function roundTrips(): int
    {
        return $this->roundTrips;
    }

    private function connections(): int
    {
        return $this->connections;
    }
}
