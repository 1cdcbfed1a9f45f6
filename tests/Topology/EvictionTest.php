<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology;

use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Topology\Fixtures\Cluster;
use OxideCache\Tests\Topology\Fixtures\EvictionWorkload;
use PHPUnit\Framework\Attributes\DataProvider;

/** On a full Redis, what worker memory serves is evicted no sooner than if Redis served it. */
final class EvictionTest extends TopologyTestCase
{
    public static function providePolicies(): array
    {
        return [
            'allkeys-lru' => ['allkeys-lru', '+@all'],
            'volatile-lru, without INFO' => ['volatile-lru', '+@all -info'],
            'allkeys-lfu' => ['allkeys-lfu', '+@all'],
        ];
    }

    /** @dataProvider providePolicies */
    #[DataProvider('providePolicies')]
    public function testHotKeysSurviveSteadyWrites(string $policy, string $rules): void
    {
        $redis = new RedisServer(['maxmemory' => '12mb', 'maxmemory-policy' => $policy]);
        $host = $this->hostOn($redis->addUser('site', "~* {$rules}"));
        $results = [];
        // The memory turns over every 70 requests, and in no less than 3 s, since idle time counts in seconds.
        for ($index = 0; $index < 150; $index++) {
            $results[] = $host->call(EvictionWorkload::class . '::serveRequest', $index, 15);
            usleep(45_000);
        }
        $results = array_slice($results, 1);

        self::assertGreaterThan(1000, (int) $redis->info('stats')['evicted_keys']);
        $hitRatio =
            (array_sum(array_column($results, 'hit_count')) / count($results)) / EvictionWorkload::HOT_KEY_COUNT;
        self::assertGreaterThan(0.995, $hitRatio);
        if ($policy !== 'allkeys-lfu') {
            self::assertNotContains(true, array_column($results, 'has_lost_lock'));
        }
    }

    public function testAWarmPageTouchesItsKeysAndStampsInItsOneRoundTrip(): void
    {
        $host = $this->hostOn($this->proxy()->config());
        self::limitMemory($this->redis(), 'allkeys-lru');
        $readPage = static fn() => $host->run(static fn() => ocp_remember(
            'key',
            600,
            static fn() => 1,
            'g',
            ['tags' => ['t']],
        ));
        array_map($readPage, range(1, 3));
        usleep(600_000);

        $commands = $this->proxy()->commandsDuring(fn() => self::assertSame(2, $this->proxy()->roundTripsDuring(static fn() => [
            $readPage(),
            $readPage(),
        ])));
        $touchedKeys = array_merge(...array_filter($commands, static fn($command) => $command[0] === 'TOUCH'));
        foreach (['1:g:key', '_:stamp:cache', '_:site:1', '_:group:g', '_:tag:t'] as $key) {
            self::assertContains("site:{$key}", $touchedKeys);
        }
    }

    public function testAServerWithoutALimitIsNotTouched(): void
    {
        $host = $this->hostOn([]);
        $host->set('key', 1, 'g');
        self::assertWarm($host, 'key', 1);
        $commands = $this->redis()->commandsDuring(static fn() => [$host->get('key', 'g'), $host->get('key', 'g')]);
        self::assertArrayNotHasKey('touch', $commands);
    }

    public function testTouchesReachTheOwnerOfEachKeyOnACluster(): void
    {
        $cluster = new Cluster();
        array_map(static fn($primary) => self::limitMemory($primary, 'allkeys-lfu'), $cluster->primaries());
        $host = $this->hostOn($cluster->config());
        $values = array_fill_keys(range('a', 'j'), 1);
        $host->set_multiple($values, 'g');
        $host->get_multiple(array_keys($values), 'g');
        $getFrequency = static fn($key) => $cluster->owner($cluster->slot($key))->call('OBJECT', 'FREQ', $key);
        $getTotal = static fn() => array_sum(array_map($getFrequency, $cluster->keys('site:1:g:*')));
        $before = $getTotal();
        self::assertSame($values, $host->get_multiple(array_keys($values), 'g'));
        self::assertGreaterThan($before + 4, $getTotal());
    }

    public function testABoundedNumberOfStampsIsExemptFromVolatileRandom(): void
    {
        $redis = new RedisServer(['maxmemory' => '100mb', 'maxmemory-policy' => 'volatile-random']);
        $this->hostOn($redis->config(), sapi: 'cli')->run(static function (): void {
            for ($index = 0; $index < 1100; $index++) {
                wp_cache_set('key', 1, "g{$index}");
            }
        });
        $ttls = $redis->client()->pipeline(array_map(static fn($key) => ['TTL', $key], $redis->keys('site:_:group:*')));
        self::assertContains(count(array_keys($ttls, -1, true)), [1023, 1024]);
        foreach (['stamp:cache', 'site:1', 'group:g1099'] as $stamp) {
            self::assertSame(-1, $redis->call('TTL', "site:_:{$stamp}"));
        }
        self::assertGreaterThan($redis->call('TTL', 'site:1:g0:key'), $redis->call('TTL', 'site:_:group:g0'));
    }

    /** Sets a limit of which more than half is in use. */
    private static function limitMemory(RedisServer $redis, string $policy): void
    {
        $redis->call('CONFIG', 'SET', 'maxmemory-policy', $policy);
        $redis->call('CONFIG', 'SET', 'maxmemory', (int) (1.8 * (int) $redis->info('memory')['used_memory']));
    }
}
