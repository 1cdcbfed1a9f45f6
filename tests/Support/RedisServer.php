<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use RuntimeException;

/**
 * A private Redis on loopback and on a unix socket, with an admin connection.
 *
 *     $redis = new RedisServer(['maxmemory' => '4mb', 'requirepass' => 'secret']);
 *     $redis->call('DBSIZE');
 *
 * Directives are lines of redis.conf; a list repeats its directive, and "{port}" stands for the port
 * (['port' => 0, 'tls-port' => '{port}']). For a Sentinel: new RedisServer(['sentinel' => [...]], ['--sentinel']).
 * To count round trips, go through a FaultProxy.
 */
final class RedisServer
{
    public readonly int $port;
    public readonly string $directory;
    public readonly string $socket;
    public Process $process;
    private ?RedisClient $admin = null;

    public function __construct(
        private readonly array $directives = [],
        private readonly array $arguments = [],
    ) {
        $this->port = Scratch::port();
        $this->directory = Scratch::dir('redis');
        $this->socket = "{$this->directory}/redis.sock";
        $defaults = ['bind' => '127.0.0.1', 'port' => '{port}', 'unixsocket' => $this->socket, 'save' => '""'];
        $text = '';
        foreach ($directives + $defaults + ['dir' => $this->directory] as $name => $values) {
            foreach ((array) $values as $value) {
                $text .= str_replace('{port}', (string) $this->port, "{$name} {$value}\n");
            }
        }
        Scratch::write("{$this->directory}/redis.conf", $text);
        $this->start();
    }

    /** The part of WP_REDIS_CONFIG that names this server. */
    public function config(): array
    {
        return ['host' => '127.0.0.1', 'port' => $this->port];
    }

    /** Starts it again after stop(), with the data of the last SAVE, if any. */
    public function start(): void
    {
        $this->process = new Process([Env::redisServer(), "{$this->directory}/redis.conf", ...$this->arguments]);
        $this->process->await(function (): bool {
            try {
                return $this->call('PING') === 'PONG';
            } catch (RuntimeException) {
                $this->admin = null;
                return false;
            }
        });
    }

    /** Kills it without saving. */
    public function stop(): void
    {
        $this->admin = null;
        $this->process->stop();
    }

    public function restart(): void
    {
        $this->stop();
        $this->start();
    }

    /** A new connection with the default user's rights. */
    public function client(): RedisClient
    {
        $client = new RedisClient("unix://{$this->socket}");
        if (isset($this->directives['requirepass'])) {
            $client->call('AUTH', $this->directives['requirepass']);
        }
        return $client;
    }

    /** @throws RedisError */
    public function call(string|int|float ...$command): mixed
    {
        return ($this->admin ??= $this->client())->call(...$command);
    }

    /** Creates an ACL user, and returns the settings that log in as it. Rules such as '~site:* +@all -eval'. */
    public function addUser(string $name, string $rules = '~* +@all', string $password = 'test-password'): array
    {
        $this->call('ACL', 'SETUSER', $name, 'reset', 'on', ">{$password}", ...explode(' ', $rules));
        return ['username' => $name, 'password' => $password] + $this->config();
    }

    /** @return list<string> sorted */
    public function keys(string $pattern = '*'): array
    {
        $keys = $this->call('KEYS', $pattern);
        sort($keys, SORT_STRING);
        return $keys;
    }

    /** @return array<string, string> */
    public function info(string $section = 'default'): array
    {
        preg_match_all('/^([^#:\r\n]+):(.*?)\r$/m', $this->call('INFO', $section), $fields);
        return array_combine($fields[1], $fields[2]);
    }

    /** Calls per command (lower case) that Redis ran during $action, those inside scripts included. */
    public function commandsDuring(callable $action): array
    {
        $this->call('CONFIG', 'RESETSTAT');
        $action();
        preg_match_all('/^cmdstat_(?!config)(\S+?):calls=(\d+)/m', $this->call('INFO', 'commandstats'), $stats);
        return array_map(intval(...), array_combine($stats[1], $stats[2]));
    }
}
