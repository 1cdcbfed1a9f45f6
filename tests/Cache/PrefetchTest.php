<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Support\Host;

/** Prefetch serves a worker that has just started, or that cannot keep anything. */
final class PrefetchTest extends CacheTestCase
{
    protected function setUp(): void
    {
        $this->host()->run(
            'foreach (["a", "b", "c"] as $group) { wp_cache_set_multiple(array_fill(1, 20, 1), $group); }',
        );
    }

    public function testANewWorkerTakesAtMostFourRoundTrips(): void
    {
        $host = $this->learned();
        self::assertLessThanOrEqual(4, $this->fewestTrips($host, restart: true));
    }

    public function testSoDoesEveryRequestWithoutTracking(): void
    {
        $this->proxy()->denyCommands('CLIENT TRACKING');
        self::assertLessThanOrEqual(4, $this->fewestTrips($this->learned()));
    }

    public function testItCanBeTurnedOffOrLimited(): void
    {
        $this->proxy()->denyCommands('CLIENT TRACKING');
        $least = [
            [['prefetch' => false], 66],
            [['non_prefetchable_groups' => ['b']], 22],
            [['prefetch_max_keys' => 10], 56],
        ];
        foreach ($least as $number => [$config, $trips]) {
            $measured = $this->fewestTrips($this->learned($config, "/page-{$number}"), "/page-{$number}");
            self::assertThat($measured, self::logicalAnd(self::greaterThanOrEqual($trips), self::lessThan($trips + 8)));
        }
    }

    public function testAValueThatChangedAfterItWasPrefetchedIsNotServed(): void
    {
        $this->proxy()->denyCommands('CLIENT TRACKING');
        $host = $this->learned();
        $this->host()->set(5, 'new', 'c');
        $request = $host->open(uri: '/page');
        self::assertSame('new', $request->get(5, 'c'));
        $request->run(static fn() => [wp_cache_delete(6, 'c'), wp_cache_set(7, 'own', 'c'), wp_cache_flush_group('b')]);
        self::assertSame([false, 'own', false], [$request->get(6, 'c'), $request->get(7, 'c'), $request->get(1, 'b')]);
    }

    public function testAPrefetchedValueIsNotDecodedUntilAskedFor(): void
    {
        $host = $this->host(config: ['worker_memory' => 0]);
        $declare = 'eval("class Late { public \$name = \'late\'; }");';
        $host->run("{$declare} wp_cache_set('late', [new Late()], 'a');");
        for ($visit = 0; $visit < 4; $visit++) {
            self::assertSame(
                'Late',
                $host->run("wp_cache_get(1, 'a'); {$declare} return wp_cache_get('late', 'a')[0]::class;"),
            );
        }
    }

    public function testRandomUrlsAreNeitherStoredNorAbleToFillRedis(): void
    {
        $host = $this->host(redis: $this->proxy(), config: [
            'prefetch_max_requests' => 8,
            'prefetch_ttl' => 5000,
            'worker_memory' => 0,
        ]);
        $before = $this->redis()->keys();
        $commands = $this->proxy()->commandsDuring(static function () use ($host) {
            for ($number = 0; $number < 120; $number++) {
                $word = strtr(md5((string) intdiv($number, 2)), '0123456789', 'ghijklmnop');
                $request = $host->open(uri: "/private-{$word}/?private{$word}=private");
                $request->run('for ($n = 1; $n <= 5; $n++) { wp_cache_get($n, "a"); }');
                $request->end();
            }
        });
        self::assertStringNotContainsString('private', serialize($commands));
        $added = array_diff($this->redis()->keys(), $before);
        self::assertNotEmpty($added);
        self::assertLessThanOrEqual(8 + 2, count($added));
        foreach ($added as $key) {
            self::assertEqualsWithDelta(2500, $this->redis()->call('TTL', $key), 2500, $key);
        }
    }

    public function testLargeValuesAreNotPrefetched(): void
    {
        $host = $this->learnLargeRequest(1 << 20);
        self::assertLessThan(64 << 10, $this->measureSmallRequest($host));
    }

    public function testThePrefetchIsBoundedAndThenForgetsUnusedValues(): void
    {
        $host = $this->learnLargeRequest(100 << 10);
        $bytes = $this->measureSmallRequest($host);
        self::assertThat($bytes, self::logicalAnd(self::greaterThan(1 << 20), self::lessThan(2 << 20)));
        self::assertLessThan(8 << 10, $this->measureSmallRequest($host));
    }

    public function testValuesThatHaveGrownAreNotPrefetchedButStillRead(): void
    {
        $host = $this->learnLargeRequest(10);
        $this->storeValues(256 << 10);
        self::assertLessThan(64 << 10, $this->measureSmallRequest($host));
        self::assertSame(256 << 10, $host->run('wp_cache_get(1, "a"); return strlen(wp_cache_get(7, "large"));'));
    }

    public function testUnusedAbsentKeysAreForgotten(): void
    {
        $host = $this->host(redis: $this->proxy(), config: ['worker_memory' => 0]);
        $host->run('for ($n = 0; $n < 60; $n++) { wp_cache_get("absent-$n", "a"); }');
        $listCommands = fn() => serialize($this->proxy()->commandsDuring(static fn() => $host->get(1, 'a')));
        self::assertStringContainsString('absent-', $listCommands());
        self::assertStringNotContainsString('absent-', $listCommands());
    }

    public function testAProfileWithoutSizeLimitsIsUsed(): void
    {
        $host = $this->learned();
        [$slot] = $this->redis()->keys('*:prefetch:*');
        $profile = $this->redis()->call('GET', $slot);
        $this->redis()->call('SET', $slot, substr($profile, 0, strrpos($profile, "#:\n")));
        self::assertLessThanOrEqual(4, $this->fewestTrips($host, restart: true));
    }

    private function storeValues(int $size): void
    {
        $this->host(sapi: 'cli')->run(
            'for ($n = 0; $n < 60; $n++) { wp_cache_set($n, random_bytes($size), "large"); }',
            size: $size,
        );
    }

    /** Returns a host without worker memory whose profile lists 60 values of `$size` bytes. */
    private function learnLargeRequest(int $size): Host
    {
        $this->storeValues($size);
        $host = $this->host(config: ['worker_memory' => 0, 'insights_sample_rate' => 0]);
        $host->run('for ($n = 0; $n < 60; $n++) { wp_cache_get($n, "large"); }');
        return $host;
    }

    /** Returns the bytes that Redis sends for a request of the same kind that reads one key. */
    private function measureSmallRequest(Host $host): int
    {
        $before = (int) $this->redis()->info('stats')['total_net_output_bytes'];
        self::assertSame(1, $host->get(1, 'a'));
        return (int) $this->redis()->info('stats')['total_net_output_bytes'] - $before;
    }

    private function learned(array $config = [], string $uri = '/page'): Host
    {
        $host = $this->host(redis: $this->proxy(), config: $config);
        for ($visit = 0; $visit < 3; $visit++) {
            $this->trips($host, $uri);
        }
        return $host;
    }

    /** A request that a busy machine holds up fetches again, so the best of three counts. */
    private function fewestTrips(Host $host, string $uri = '/page', bool $restart = false): int
    {
        for ($trips = []; count($trips) < 3;) {
            $restart && $host->restart();
            $trips[] = $this->trips($host, $uri);
        }
        return min($trips);
    }

    /** Visits a page that reads 60 values and 6 absent keys, one by one. */
    private function trips(Host $host, string $uri = '/page'): int
    {
        return $this->proxy()->roundTripsDuring(static function () use ($host, $uri) {
            $request = $host->open(uri: $uri);
            $page = 'foreach (["a", "b", "c"] as $group) { for ($n = 1; $n <= 22; $n++) { $all[] = wp_cache_get($n, $group); } }';
            self::assertSame(60, $request->run("{$page} return array_sum(\$all);"));
            $request->end();
        });
    }
}
