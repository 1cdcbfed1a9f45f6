<?php

declare(strict_types=1);

namespace OxideCache\Tests\Plugin;

use OxideCache\Tests\Support\RemoteError;
use OxideCache\Tests\Support\TestCase;
use OxideCache\Tests\Support\Wait;
use OxideCache\Tests\Topology\Fixtures\Cluster;
use PHPUnit\Framework\Attributes\DataProvider;

/** Listing and cleaning up, below the plugin's services. */
final class ScanTest extends TestCase
{
    public function testCountsLiveAndDeadKeysWithinTheBudgetOfEachStep(): void
    {
        $host = $this->host(sapi: 'cli', config: ['prefix' => 'a*']);
        $this->host(sapi: 'cli', config: ['prefix' => 'ab'])->run(static fn() => Keys::fill('other', 10));
        $this->host(sapi: 'cli', config: ['prefix' => 'a*:1'])->run(static fn() => Keys::fill('longer', 10));
        $host->run(static function () {
            Keys::fill('posts', 5000);
            Keys::fill("odd:\xFF *", 3);
            Keys::fill('flushed', 700);
            wp_cache_flush_group('flushed');
            wp_cache_delete(1, 'posts');
            ocp_remember('kept', 60, static fn() => 1, 'tagged', ['tags' => ['a']]);
            ocp_remember('lost', 60, static fn() => 1, 'tagged', ['tags' => ['a', 'b']]);
            ocp_invalidate_tags('b');
        });

        $steps = $host->run(static fn() => Keys::walk(['memory' => true]));

        self::assertSame(["odd:\xFF *" => 3, 'posts' => 4999, 'tagged' => 1], Keys::sum($steps, 'keys'));
        self::assertSame(['flushed' => 700, 'tagged' => 1], Keys::sum($steps, 'dead'));
        self::assertGreaterThan(4999 * 180, Keys::sum($steps, 'bytes')['posts']);
        self::assertLessThanOrEqual(2000, max(array_column($steps, 'examined')));
        $progress = $sorted = array_column($steps, 'progress');
        sort($sorted);
        self::assertSame($sorted, $progress);
        self::assertTrue($progress[0] > 0 && $progress[0] < 0.5 && end($progress) === 1.0);
        self::assertSame(0, array_sum(array_column($steps, 'deleted')));
    }

    public function testAStepAmongOtherPeoplesKeysEndsAfterTwentyScans(): void
    {
        $this->redis()->call('EVAL', 'for i = 1, 30000 do redis.call("SET", i, 1) end', 0);
        $request = $this->host(sapi: 'cli')->open();

        $sent = $this->redis()->commandsDuring(static fn() => $request->call('Ocp\admin_scan', [], null, 'key', 'me'));
        $steps = $request->run(static fn() => Keys::walk());

        self::assertLessThanOrEqual(20, $sent['scan']);
        self::assertLessThanOrEqual(20, max(array_column($steps, 'scans')));
        self::assertGreaterThanOrEqual(3, count($steps));
    }

    public function testASlowServerEndsAStepEarly(): void
    {
        $host = $this->host(sapi: 'cli', redis: $this->proxy(), config: ['read_timeout' => 30, 'timeout' => 30]);
        $host->run(static fn() => Keys::fill('posts', 1500));
        $this->proxy()->delay(160);

        $step = $host->call('Ocp\admin_scan', [], null, 'key', 'me');

        self::assertSame([1, false], [$step['scans'], $step['done']]);
    }

    public function testACursorFromBeforeARestartIsRefused(): void
    {
        $host = $this->host(sapi: 'cli');
        $host->run(static fn() => Keys::fill('posts', 2500));
        $cursor = $host->call('Ocp\admin_scan', [], null, 'key', 'me')['cursor'];
        $this->redis()->restart();

        $this->expectException(RemoteError::class);
        $this->expectExceptionMessage('cursor: Redis was restarted');
        $host->call('Ocp\admin_scan', [], $cursor, 'key', 'me');
    }

    public static function servers(): array
    {
        return [
            'with scripts' => ['', false, 'EVAL'],
            'with transactions' => ['-eval', false, 'WATCH'],
            'with neither' => ['-eval -watch -multi -exec', false, 'WATCH'],
            'full' => ['', true, 'EVAL'],
            'full, without scripts' => ['-eval', true, 'WATCH'],
        ];
    }

    /** @dataProvider servers */
    #[DataProvider('servers')]
    public function testCleanupDeletesOnlyRecordsThatAreStillDead(string $denied, bool $full, string $deleting): void
    {
        $redis = $this->redis();
        $writer = $this->host(sapi: 'cli', config: ['prefix' => 'p']);
        $writer->run(static function () {
            Keys::fill('dead', 150);
            Keys::fill('live', 5);
            wp_cache_flush_group('dead');
            wp_cache_delete('tombstone', 'dead');
        });
        $redis->call('SET', 'p:1:dead:text', str_repeat('not a record ', 10));
        $redis->call('HSET', 'p:1:dead:hash', 'a', 'b');
        $limit = static fn(int $bytes) => $redis->call('CONFIG', 'SET', 'maxmemory', $full ? $bytes : 0);
        $config = [
            'prefix' => 'p',
            'read_timeout' => 60,
            ...$redis->addUser('cleaner', "~* +@all {$denied}"),
            ...$this->proxy()->config(),
        ];
        $cleaner = $this->host(sapi: 'cli', redis: $this->proxy(), config: $config)->open();

        $this->proxy()->stallAt($deleting);
        $cleaner->send(static fn() => Keys::walk(['delete' => true]));
        Wait::until($this->proxy()->isStalled(...), 'the cleanup to be about to delete');
        $writer->set(7, 'rewritten', 'dead');
        $limit(1);
        $this->proxy()->restore();
        $steps = $cleaner->receive();

        self::assertSame(149, array_sum(array_column($steps, 'deleted')));
        self::assertSame(
            ['p:1:dead:7', 'p:1:dead:hash', 'p:1:dead:text', 'p:1:dead:tombstone'],
            $redis->keys('p:1:dead:*'),
        );
        self::assertSame(['rewritten', 5], [$writer->get(7, 'dead'), Keys::stored($redis, 'live')]);
    }

    public function testPruningQueriesRevokesALeaseAndSparesOtherGroups(): void
    {
        $host = $this->host(sapi: 'cli');
        $host->run(static fn() => [Keys::fill('post-queries', 4), Keys::fill('posts', 4)]);

        $result = $host->run(static fn() => ocp_remember(
            'slow',
            60,
            static fn() => Keys::walk(['queries' => true, 'delete' => true]),
            'post-queries',
        ));

        self::assertSame(['post-queries' => 5], Keys::sum($result, 'queries'));
        self::assertSame([false, false], [$host->get('slow', 'post-queries'), $host->get(1, 'post-queries')]);
        self::assertSame(4, Keys::stored($this->redis(), 'posts'));
    }

    public function testEveryPrimaryOfAClusterIsListedAndCleaned(): void
    {
        $cluster = new Cluster();
        $host = $this->host(sapi: 'cli', config: $cluster->config());
        $host->run(static fn() => [Keys::fill('live', 300), Keys::fill('dead', 300), wp_cache_flush_group('dead')]);

        $steps = $host->run(static fn() => Keys::walk(['delete' => true]));

        self::assertSame(300, array_sum(array_column($steps, 'deleted')));
        $after = $host->run(static fn() => Keys::walk());
        self::assertSame([['live' => 300], []], [Keys::sum($after, 'keys'), Keys::sum($after, 'dead')]);
        $findings = array_column($host->call('Ocp\admin_findings'), 'status', 'id');
        self::assertSame('good', $findings['commands']);
        self::assertStringContainsString('+cluster|slots', $host->call('Ocp\admin_acl'));
    }

    public function testDeniedCommandsAreNamed(): void
    {
        $host = $this->host(sapi: 'cli', redis: $this->proxy());
        $host->set('key', 1, 'posts');

        $this->proxy()->denyCommands('MEMORY', 'DBSIZE');
        [$step] = $host->run(static fn() => Keys::walk(['memory' => true]));
        self::assertSame([false, 1, null], [$step['memory'], $step['groups'][0]['keys'], $step['groups'][0]['bytes']]);

        $this->proxy()->denyCommands('SCAN');
        $this->expectExceptionMessage('unavailable: This needs SCAN');
        $host->run(static fn() => Keys::walk());
    }
}
