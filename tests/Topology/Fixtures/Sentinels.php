<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology\Fixtures;

use OxideCache\Tests\Support\RedisError;
use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Wait;

/**
 * A primary with replicas, watched by three sentinels. They fail over only when told to, so a busy
 * machine causes no surprise.
 */
final class Sentinels
{
    public const SERVICE = 'cache';

    /** @var list<RedisServer> */
    public readonly array $servers;
    /** @var list<RedisServer> */
    public readonly array $sentinels;

    /** @param array $directives for the data servers and the sentinels alike */
    public function __construct(
        int $replicas = 1,
        private readonly ?string $password = null,
        private readonly ?string $sentinelPassword = null,
        array $directives = [],
    ) {
        $login = array_filter(['requirepass' => $password, 'masterauth' => $password]);
        $this->servers = (new Replicas($replicas, $login + $directives))->servers;
        $service = self::SERVICE;
        $directives += array_filter(['requirepass' => $sentinelPassword]);
        $directives['sentinel'] = [
            "monitor {$service} 127.0.0.1 {$this->servers[0]->port} 2",
            "down-after-milliseconds {$service} 60000",
            "failover-timeout {$service} 3000",
            ...($password === null ? [] : ["auth-pass {$service} {$password}"]),
        ];
        $this->sentinels = array_map(static fn() => new RedisServer($directives, ['--sentinel']), range(1, 3));
    }

    /** The part of WP_REDIS_CONFIG that names this set-up. */
    public function config(): array
    {
        return array_filter([
            'sentinels' => array_map(static fn($sentinel) => "127.0.0.1:{$sentinel->port}", $this->sentinels),
            'service' => self::SERVICE,
            'password' => $this->password,
            'sentinel_password' => $this->sentinelPassword,
        ]);
    }

    /** The primary according to one sentinel. */
    public function primary(int $sentinel = 0): RedisServer
    {
        $port = (int) $this->sentinels[$sentinel]->call('SENTINEL', 'get-master-addr-by-name', self::SERVICE)[1];
        return current(array_filter($this->servers, static fn($server) => $server->port === $port));
    }

    /**
     * Returns the new primary as soon as the first sentinel names it. The old one goes on calling
     * itself a primary for several seconds. $meanwhile is called repeatedly until then.
     */
    public function failOver(?callable $meanwhile = null): RedisServer
    {
        $old = $this->primary();
        Wait::until(fn() => $this->primary() !== $old || $this->orderFailover($meanwhile), 'a failover', 180);
        return $this->primary();
    }

    /** Makes every other server follow the current primary now, which the sentinels do after some seconds. */
    public function demoteOthers(): void
    {
        $primary = $this->primary();
        foreach (array_filter($this->servers, static fn($server) => $server !== $primary) as $server) {
            Replicas::call($server, 'REPLICAOF', '127.0.0.1', $primary->port);
            Replicas::awaitSync($primary, $server);
        }
    }

    /** Kills the primary, and waits until the sentinels have elected another on their own. */
    public function crashPrimary(): RedisServer
    {
        $old = $this->primary();
        foreach ($this->sentinels as $sentinel) {
            $peers = static fn() => $sentinel->call('SENTINEL', 'sentinels', self::SERVICE);
            Wait::until(static fn() => count($peers()) === 2, 'the sentinels to meet');
        }
        $old->stop();
        foreach ($this->sentinels as $index => $sentinel) {
            // Different delays spare them a split vote.
            $sentinel->call('SENTINEL', 'set', self::SERVICE, 'down-after-milliseconds', 1000 + (200 * $index));
        }
        Wait::until(fn() => $this->primary() !== $old, 'an election', 120);
        return $this->primary();
    }

    private function orderFailover(?callable $meanwhile): bool
    {
        $meanwhile && $meanwhile();
        try {
            $this->sentinels[0]->call('SENTINEL', 'failover', self::SERVICE);
        } catch (RedisError $error) {
            preg_match('/^(INPROG|NOGOODSLAVE)/', $error->getMessage()) || throw $error;
        }
        return false;
    }
}
