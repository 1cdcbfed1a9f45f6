<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology\Fixtures;

use OxideCache\Tests\Support\FaultProxy;
use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Wait;

/**
 * A Redis Cluster of three primaries. It fails over only when told to, so a busy machine causes no surprise.
 *
 *     $cluster = new Cluster();
 *     $host = $this->host(config: $cluster->config());
 */
final class Cluster
{
    private const RANGES = [[0, 5460], [5461, 10_922], [10_923, 16_383]];

    /** @var list<RedisServer> the three first primaries, then the spare nodes */
    public readonly array $nodes;
    /** @var array<int, FaultProxy> by node, for those that are `proxied`; the cluster announces these */
    public readonly array $proxies;

    /**
     * @param int $spares nodes without slots; see replicate()
     * @param bool|list<int> $proxied all nodes, or some. Leave out those that replicate: a proxy reads only commands.
     */
    public function __construct(int $spares = 0, bool|array $proxied = false, array $directives = [])
    {
        $directives += ['cluster-enabled' => 'yes', 'cluster-node-timeout' => 120_000] + Replicas::PROMPT_SYNC;
        $this->nodes = array_map(static fn() => new RedisServer($directives), range(1, 3 + $spares));
        $hidden = $proxied === true ? $this->nodes : array_intersect_key($this->nodes, array_flip($proxied ?: []));
        $this->proxies = array_map(static fn($node) => new FaultProxy($node), $hidden);
        foreach ($this->nodes as $index => $node) {
            if (isset($this->proxies[$index])) {
                $node->call('CONFIG', 'SET', 'cluster-announce-port', $this->proxies[$index]->port);
                // Redis 6 applies this setting to its own entry only when it starts.
                $node->call('CONFIG', 'REWRITE');
                $node->restart();
            }
            $node->call('CLUSTER', 'SET-CONFIG-EPOCH', $index + 1);
            $index < 3 && $node->call('CLUSTER', 'ADDSLOTS', ...range(...self::RANGES[$index]));
        }
        foreach ($this->nodes as $index => $node) {
            foreach (array_slice($this->nodes, $index + 1) as $other) {
                $node->call('CLUSTER', 'MEET', '127.0.0.1', $other->port);
            }
        }
        $this->awaitAgreement();
    }

    /** The part of WP_REDIS_CONFIG that names the first three nodes. */
    public function config(): array
    {
        $seeds = array_slice(array_replace($this->nodes, $this->proxies), 0, 3);
        return ['cluster' => array_map(static fn($seed) => "127.0.0.1:{$seed->port}", $seeds)];
    }

    /** @return list<RedisServer> the running nodes that serve slots */
    public function primaries(): array
    {
        return array_values(array_filter($this->running(), static fn($node) => self::ranges($node) !== []));
    }

    /** @return list<string> the keys of all primaries, sorted */
    public function keys(string $pattern = '*'): array
    {
        $keys = array_merge(...array_map(static fn($node) => $node->keys($pattern), $this->primaries()));
        sort($keys, SORT_STRING);
        return $keys;
    }

    public function slot(string $key): int
    {
        return $this->running()[0]->call('CLUSTER', 'KEYSLOT', $key);
    }

    public function owner(int $slot): RedisServer
    {
        $covers = static fn($range) => $range[0] <= $slot && $slot <= $range[1];
        return current(array_filter($this->running(), static fn($node) => array_filter(self::ranges($node), $covers)));
    }

    /** A primary that does not serve the slot. */
    public function stranger(int $slot): RedisServer
    {
        $owner = $this->owner($slot);
        return current(array_filter($this->primaries(), static fn($node) => $node !== $owner));
    }

    /** From now on, a key that the owner lacks is redirected to the target with ASK. */
    public function beginMove(int $slot, RedisServer $target): void
    {
        $source = $this->owner($slot);
        $target->call('CLUSTER', 'SETSLOT', $slot, 'IMPORTING', self::id($source));
        $source->call('CLUSTER', 'SETSLOT', $slot, 'MIGRATING', self::id($target));
    }

    public function finishMove(int $slot, RedisServer $target): void
    {
        $source = $this->owner($slot);
        while ($keys = $source->call('CLUSTER', 'GETKEYSINSLOT', $slot, 100)) {
            $source->call('MIGRATE', '127.0.0.1', $target->port, '', 0, 60_000, 'REPLACE', 'KEYS', ...$keys);
        }
        // The target claims the slot with an epoch above all it knows of, so it must know the latest.
        $epoch = static fn($node) => preg_replace('/.*current_epoch:(\d+).*/s', '$1', $node->call('CLUSTER', 'INFO'));
        Wait::until(fn() => count(array_unique(array_map($epoch, $this->running()))) === 1, 'one epoch');
        foreach ([$target, $source, ...$this->primaries()] as $node) {
            $node->call('CLUSTER', 'SETSLOT', $slot, 'NODE', self::id($target));
        }
    }

    public function move(int $slot, RedisServer $target): void
    {
        $this->beginMove($slot, $target);
        $this->finishMove($slot, $target);
    }

    public function replicate(RedisServer $primary, RedisServer $spare): void
    {
        $spare->call('CLUSTER', 'REPLICATE', self::id($primary));
        Replicas::awaitSync($primary, $spare);
        foreach ($this->running() as $node) {
            $node === $spare || $spare->call('CLUSTER', 'MEET', '127.0.0.1', $node->port);
            Wait::until(static fn() => $node->call('CLUSTER', 'REPLICAS', self::id($primary)), 'news of a replica');
        }
    }

    /**
     * Swaps a replica and its primary without losing a write. These are the steps of CLUSTER FAILOVER less
     * the election, which a node may hold only once in several node timeouts.
     */
    public function failOver(RedisServer $replica): void
    {
        preg_match('/myself,slave (\w+)/', $replica->call('CLUSTER', 'NODES'), $follows);
        $primary = current(array_filter($this->running(), static fn($node) => self::id($node) === $follows[1]));
        $primary->call('CLIENT', 'PAUSE', 120_000, 'WRITE');
        Replicas::awaitSync($primary, $replica);
        $this->takeOver($replica);
        $primary->call('CLIENT', 'UNPAUSE');
    }

    /** Promotes a replica without its primary's consent, and waits until the running nodes know. */
    public function takeOver(RedisServer $replica): void
    {
        $replica->call('CLUSTER', 'FAILOVER', 'TAKEOVER');
        $this->awaitAgreement();
    }

    public function awaitAgreement(): void
    {
        $view = function (RedisServer $node): ?string {
            $lines = $node->call('CLUSTER', 'NODES');
            $met = substr_count($lines, "\n") === count($this->nodes) && !str_contains($lines, 'handshake');
            $owner = static fn($entry) => [$entry[0], $entry[1], $entry[2][1]];
            $slots = array_map($owner, $node->call('CLUSTER', 'SLOTS'));
            sort($slots);
            return $met && str_contains($node->call('CLUSTER', 'INFO'), 'state:ok') ? json_encode($slots) : null;
        };
        Wait::until(function () use ($view): bool {
            $views = array_unique(array_map($view, $this->running()));
            return count($views) === 1 && $views[0] !== null;
        }, 'the cluster to agree');
    }

    private function running(): array
    {
        return array_values(array_filter($this->nodes, static fn($node) => $node->process->isRunning()));
    }

    private static function id(RedisServer $node): string
    {
        return $node->call('CLUSTER', 'MYID');
    }

    /** The slots that a node says it serves, as pairs of first and last. */
    private static function ranges(RedisServer $node): array
    {
        preg_match('/myself,master.* connected(.*)$/m', $node->call('CLUSTER', 'NODES'), $own);
        preg_match_all('/ (\d+)(?:-(\d+))?/', $own[1] ?? '', $ranges, PREG_SET_ORDER);
        return array_map(static fn($range) => [(int) $range[1], (int) ($range[2] ?? $range[1])], $ranges);
    }
}
