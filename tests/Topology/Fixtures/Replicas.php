<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology\Fixtures;

use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Wait;
use RuntimeException;

/** A primary, which is the first of $servers, and its replicas. */
final class Replicas
{
    /** Without it, a primary waits five seconds for more replicas before it sends its data. */
    public const PROMPT_SYNC = ['repl-diskless-sync-delay' => 0];

    /** @var list<RedisServer> */
    public readonly array $servers;

    public function __construct(int $replicas = 1, array $directives = [])
    {
        $directives += self::PROMPT_SYNC;
        $servers = [new RedisServer($directives)];
        for ($count = 0; $count < $replicas; $count++) {
            $servers[] = new RedisServer($directives + ['replicaof' => "127.0.0.1 {$servers[0]->port}"]);
        }
        $this->servers = $servers;
        array_map(static fn($replica) => self::awaitSync($servers[0], $replica), array_slice($servers, 1));
    }

    /** The part of WP_REDIS_CONFIG that names these servers. */
    public function config(): array
    {
        $url = static fn($server, $index) => "tcp://127.0.0.1:{$server->port}?role=" . ($index ? 'replica' : 'primary');
        return ['servers' => array_map($url, $this->servers, array_keys($this->servers))];
    }

    /** Waits until the replica has all that the primary has now. */
    public static function awaitSync(RedisServer $primary, RedisServer $replica): void
    {
        $offset = (int) self::replication($primary)['master_repl_offset'];
        Wait::until(static function () use ($primary, $replica, $offset): bool {
            $info = self::replication($replica);
            return (
                ($info['master_link_status'] ?? '') === 'up'
                && $info['master_replid'] === self::replication($primary)['master_replid']
                && (int) $info['slave_repl_offset'] >= $offset
            );
        }, 'a replica to catch up');
    }

    /** Runs a command that may be repeated. A sentinel disconnects a server's clients when it changes its role. */
    public static function call(RedisServer $server, string|int ...$command): mixed
    {
        try {
            return @$server->client()->call(...$command);
        } catch (RuntimeException) {
            return $server->client()->call(...$command);
        }
    }

    private static function replication(RedisServer $server): array
    {
        preg_match_all('/^(\w+):(.*)\r$/m', self::call($server, 'INFO', 'replication'), $fields);
        return array_combine($fields[1], $fields[2]);
    }
}
