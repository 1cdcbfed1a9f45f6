<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Wait;
use OxideCache\Tests\Topology\Fixtures\Cluster;
use OxideCache\Tests\Topology\Fixtures\Replicas;
use PHPUnit\Framework\Attributes\DataProvider;

/** A restart or failover flushes the cache, and nothing else that resembles one does. */
final class RestartTest extends FaultCase
{
    private const CACHE_STAMP = 'site:_:stamp:cache';
    private const STORAGE_RULES = '+@read +@write +@connection +@transaction +time -@dangerous';

    public function testABackupFlushesNothing(): void
    {
        $config = ['prefix' => 'site'];
        [$warm, $cli] = [$this->host(config: $config), $this->host(config: $config, sapi: 'cli')];
        self::plant($warm);
        self::assertTrue($cli->add('lock', 1, 'locks', 600));
        $stamp = $this->redis()->call('GET', self::CACHE_STAMP);
        self::takeBackup($this->redis());

        self::assertSame(self::OLD, self::read($cli));
        self::assertSame(self::OLD, self::read($warm));
        self::assertFalse($warm->add('lock', 2, 'locks', 600));
        // Version 0.2.0 flushes unless the second half is this digest.
        $digest = hash('sha256', $this->redis()->info('replication')['master_replid'] . "\0", true);
        self::assertSame(substr($stamp, 0, 8) . substr($digest, 0, 8), $this->redis()->call('GET', self::CACHE_STAMP));
    }

    public function testABackupOfAFullServerFlushesNothing(): void
    {
        $cli = $this->host(sapi: 'cli');
        self::plant($cli);
        self::takeBackup($this->redis());
        $this->redis()->call('CONFIG', 'SET', 'maxmemory', 1);
        self::assertSame(self::OLD, self::read($cli));
    }

    public function testABackupOfAClusterNodeIsNoFailoverToAWriter(): void
    {
        $cluster = new Cluster();
        $writer = $this->host(config: $cluster->config());
        self::plant($writer);
        foreach ($cluster->primaries() as $primary) {
            self::takeBackup($primary);
            $primary->call('CLIENT', 'KILL', 'TYPE', 'normal');
        }
        self::assertSame(self::OLD, self::readOnceConnected($writer));
    }

    public function testAPromotionOfTheSameProcessFlushes(): void
    {
        $cli = $this->host(sapi: 'cli');
        self::plant($cli);
        $this->proxy()->refuse();
        $this->redis()->call('REPLICAOF', '127.0.0.1', $this->proxy()->port);
        $this->redis()->call('REPLICAOF', 'NO', 'ONE');
        self::assertSame(self::FLUSHED, self::read($cli));
    }

    public static function provideRulesWithoutInfo(): array
    {
        return [
            'all other evidence' => ['+@all -@dangerous'],
            'no scripts' => ['+@all -@dangerous -@scripting'],
            'only scripts' => [self::STORAGE_RULES . ' +eval +evalsha'],
            'only connection ids' => [self::STORAGE_RULES],
        ];
    }

    /** @dataProvider provideRulesWithoutInfo */
    #[DataProvider('provideRulesWithoutInfo')]
    public function testARestartFromAnOldSnapshotFlushesOnceWithoutInfo(string $rules): void
    {
        [$redis, $login] = self::startServerWithUser($rules);
        [$warm, $cli] = [$this->host(config: $login), $this->host(config: $login, sapi: 'cli')];
        $otherSite = $this->host(config: ['prefix' => 'other'] + $login, sapi: 'cli');
        // Connection ids tell only until they have caught up, and Redis 6 may have no other evidence.
        array_map(static fn() => $redis->client()->call('PING'), range(1, 50));
        self::plant($warm, $cli);
        self::plant($otherSite);
        $redis->call('SAVE');
        self::change($cli);
        $redis->restart();

        self::assertSame(self::FLUSHED, self::read($cli));
        self::assertSame(self::FLUSHED, self::read($otherSite));
        self::plant($cli);
        self::assertSame(self::OLD, self::readOnceConnected($warm));

        $redis->call('SAVE');
        self::change($cli);
        $redis->restart();
        self::assertSame(self::FLUSHED, self::readAfterRecovery($warm));
    }

    /** @dataProvider provideRulesWithoutInfo */
    #[DataProvider('provideRulesWithoutInfo')]
    public function testNewConnectionsFlushNothingWithoutInfo(string $rules): void
    {
        [$redis, $login] = self::startServerWithUser($rules);
        [$warm, $cli] = [$this->host(config: $login), $this->host(config: $login, sapi: 'cli')];
        // A host with INFO leaves no record of the server, like an earlier version.
        $withInfo = $this->host(redis: $redis, sapi: 'cli');
        self::plant($withInfo, $warm, $cli, $withInfo, $cli);
        $redis->call('CLIENT', 'KILL', 'TYPE', 'normal');
        self::takeBackup($redis);
        self::assertSame(self::OLD, self::readOnceConnected($warm));
        self::assertSame(self::OLD, self::read($cli));
    }

    public function testLosingTheScriptCacheIsNoRestart(): void
    {
        [$redis, $login] = self::startServerWithUser('+@all -@dangerous');
        if (version_compare($redis->info('server')['redis_version'], '7', '<')) {
            self::markTestSkipped('Before Redis 7, SCRIPT FLUSH counts as a restart where INFO is denied.');
        }
        $cli = $this->host(config: $login, sapi: 'cli');
        self::plant($cli);
        $redis->call('SCRIPT', 'FLUSH');
        self::assertSame(self::OLD, self::read($cli));

        $redis->call('SAVE');
        $redis->restart();
        self::assertSame(self::FLUSHED, self::read($cli));
    }

    public function testATrustedRestartKeepsTheCacheWithoutInfo(): void
    {
        [$redis, $login] = self::startServerWithUser('+@all -@dangerous');
        $cli = $this->host(config: ['trust_restarts' => true] + $login, sapi: 'cli');
        self::plant($cli);
        $redis->call('SAVE');
        $redis->restart();
        self::assertSame(self::OLD, self::read($cli));
    }

    public function testAFailoverAndAFailbackFlushWithoutInfo(): void
    {
        [
            [$first,  $firstLogin],
            [$second, $secondLogin],
        ] = array_map(self::startServerWithUser(...), ['+@all -info', '+@all -info']);
        $prefix = ['prefix' => 'site'];
        $onFirst = $this->host(config: $prefix + $firstLogin, sapi: 'cli');
        $onSecond = $this->host(config: $prefix + $secondLogin, sapi: 'cli');
        foreach ([
            [$first,  $onFirst,  $second, $onSecond],
            [$second, $onSecond, $first,  $onFirst],
        ] as $roles) {
            [$primary, $writer, $replica, $reader] = $roles;
            $replica->call('REPLICAOF', '127.0.0.1', $primary->port);
            Replicas::awaitSync($primary, $replica);
            self::plant($writer);
            Replicas::awaitSync($primary, $replica);
            $replica->call('REPLICAOF', 'NO', 'ONE');
            self::change($writer);
            self::assertSame(self::FLUSHED, self::read($reader));
        }
    }

    /** @return array{RedisServer, array} a server that keeps the user across restarts, and the login */
    private static function startServerWithUser(string $rules): array
    {
        $redis = new RedisServer(['user' => "site on >secret ~* {$rules}", 'repl-diskless-sync' => 'no']);
        return [$redis, ['username' => 'site', 'password' => 'secret'] + $redis->config()];
    }

    /** Asks for a snapshot as `redis-cli --rdb` does, which changes the replication id. */
    private static function takeBackup(RedisServer $redis): void
    {
        $previousId = $redis->info('replication')['master_replid'];
        $socket = stream_socket_client("unix://{$redis->socket}");
        fwrite($socket, "SYNC\r\n");
        Wait::until(
            static fn() => $redis->info('replication')['master_replid'] !== $previousId,
            'a new replication id',
        );
        stream_socket_shutdown($socket, STREAM_SHUT_RDWR);
    }

    private static function readOnceConnected(object $host): array
    {
        Wait::until(static fn() => $host->call('Ocp\is_connected'), 'a connection');
        return self::read($host);
    }
}
