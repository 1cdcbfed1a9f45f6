<?php

declare(strict_types=1);

namespace OxideCache\Tests\Plugin;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\TestCase;
use OxideCache\Tests\Support\Wait;

final class SweeperTest extends TestCase
{
    private const CONFIG = ['prefix' => 'p'];
    private const CRON = ['DOING_CRON' => true];

    public function testAWorkerSweepsAfterItsResponsesInBudgetedSteps(): void
    {
        Env::fpm() ?? self::markTestSkipped('PHP-FPM is not installed.');
        $redis = $this->redis();
        $this->host(sapi: 'cli', config: self::CONFIG)->run(static fn() => Keys::fill('dead', 4500));
        $host = $this->host(sapi: 'fpm', config: self::CONFIG);

        $host->run(static fn() => [wp_cache_flush(), Keys::fill('live', 10)]);
        $left = Wait::until(static fn() => ($left = Keys::stored($redis, 'dead')) < 4500 ? $left : null, 'a step');
        self::assertGreaterThanOrEqual(500, $left);

        Wait::until(
            static fn() => $host->get(1, 'live') && $redis->call('EXISTS', 'p:_:sweep:rest'),
            'the pass to end',
        );
        self::assertSame([0, 10], [Keys::stored($redis, 'dead'), Keys::stored($redis, 'live')]);
    }

    public function testWhereVisitorsWouldWaitOnlyCronSweepsAndOnlyInItsTurn(): void
    {
        $redis = $this->redis();
        $host = $this->host(sapi: 'web', config: self::CONFIG);
        $cron = $this->host(sapi: 'cli', config: self::CONFIG, constants: self::CRON);
        $host->run(static fn() => [Keys::fill('dead', 20), wp_cache_flush()]);
        $host->get('key');

        $redis->call('SET', 'p:_:sweep:turn', 1);
        $cron->get('key');
        self::assertSame(20, Keys::stored($redis, 'dead'));

        $redis->call('DEL', 'p:_:sweep:turn');
        $cron->get('key');
        self::assertSame(0, Keys::stored($redis, 'dead'));
    }

    public function testAPassRestsUntilTheNextFlush(): void
    {
        $redis = $this->redis();
        $cron = $this->host(sapi: 'cli', config: self::CONFIG, constants: self::CRON);
        $scans = static function () use ($redis, $cron): int {
            $redis->call('DEL', 'p:_:sweep:turn');
            return $redis->commandsDuring(static fn() => $cron->get('key'))['scan'] ?? 0;
        };

        self::assertSame([1, 0], [$scans(), $scans()]);
        $this->host(sapi: 'cli', config: self::CONFIG)->call('wp_cache_flush');
        self::assertSame(1, $scans());
    }

    public function testAFullServerIsSweptByOneWorkerOfAHostAtATime(): void
    {
        $redis = $this->redis();
        $host = $this->host(sapi: 'cli', config: self::CONFIG);
        $host->run(static fn() => [Keys::fill('dead', 300), Keys::fill('live', 5), wp_cache_flush_group('dead')]);
        $redis->call('CONFIG', 'SET', 'maxmemory', 1);

        $otherWorker = fopen($host->content, 'r');
        flock($otherWorker, LOCK_EX);
        self::assertFalse($host->set('key', 'value'));
        self::assertSame(300, Keys::stored($redis, 'dead'));

        flock($otherWorker, LOCK_UN);
        self::assertFalse($host->set('key', 'value'));
        self::assertSame([0, 5], [Keys::stored($redis, 'dead'), Keys::stored($redis, 'live')]);
    }
}
