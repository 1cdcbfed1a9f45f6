<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology;

use OxideCache\Tests\Support\Remote\Worker;
use OxideCache\Tests\Support\Wait;
use PHPUnit\Framework\Attributes\DataProvider;

/** A group's stamp lives as long as its records need it, and only minutes where there are none. */
final class StampExpiryTest extends TopologyTestCase
{
    private const DAY = 86_400;

    public function testMissedAndFlushedGroupsLeaveNothingForLong(): void
    {
        $this->hostOn([])->run(static function (): void {
            for ($index = 0; $index < 100; $index++) {
                wp_cache_get('key', "missed_{$index}");
                wp_cache_delete('key', "object_{$index}");
                wp_cache_flush_group("product_{$index}");
            }
        });
        $ttls = array_map(fn($key) => $this->redis()->call('TTL', $key), $this->redis()->keys('site:_:group:*'));
        self::assertCount(300, $ttls);
        self::assertGreaterThan(60, min($ttls));
        self::assertLessThanOrEqual(300, max($ttls));
    }

    public static function provideFirstWrites(): iterable
    {
        foreach (['web', 'cli'] as $sapi) {
            yield "{$sapi}, after a miss" => [$sapi, true, '+@all'];
            yield "{$sapi}, without a miss" => [$sapi, false, '+@all'];
        }
        yield 'after a miss, without scripts' => ['web', true, '+@all -@scripting'];
    }

    /** @dataProvider provideFirstWrites */
    #[DataProvider('provideFirstWrites')]
    public function testTheFirstWriteExtendsTheStampInItsOwnRoundTrip(string $sapi, bool $misses, string $rules): void
    {
        $request = $this->hostOn($this->redis()->addUser('site', "~* {$rules}"), sapi: $sapi)->open();
        $request->set('connect', 1, 'other');
        $roundTripCount = $request->run(static function () use ($misses): int {
            $misses && wp_cache_get('key', 'g');
            $before = \Ocp\request_stats()['round_trips'];
            wp_cache_set('key', 'value', 'g');
            return \Ocp\request_stats()['round_trips'] - $before;
        });
        self::assertSame(1, $roundTripCount);
        self::assertGreaterThan(50 * self::DAY, $this->getStampTtl());
    }

    public function testAWriteDoesNotShortenAStampWithoutATtl(): void
    {
        $request = $this->hostOn([], sapi: 'cli')->open();
        $request->get('key', 'g');
        $this->hostOn(['maxttl' => 0], sapi: 'cli')->set('permanent', 1, 'g');
        $request->set('key', 1, 'g', 60);
        self::assertSame(-1, $this->getStampTtl());
    }

    public function testAMissLeavesItsFillAMinute(): void
    {
        $host = $this->hostOn([], sapi: 'cli');
        $host->get('key', 'g');
        $this->redis()->call('EXPIRE', 'site:_:group:g', 5);
        $host->get('key', 'g');
        self::assertContains($this->getStampTtl(), range(60, 300));
    }

    public function testTheStampsOutliveTheLongestLease(): void
    {
        $request = $this->hostOn([], sapi: 'cli')->open();
        $options = ['lease_ms' => 600_000, 'tags' => ['t']];
        $request->run(
            'return ocp_remember("key", 0, $callback::pause(...), "g", $options);',
            callback: Worker::class,
            options: $options,
        );
        self::assertGreaterThan(600, $this->getStampTtl());
        self::assertGreaterThan(600, $this->redis()->call('TTL', 'site:_:tag:t'));
        $request->resume(1);
    }

    public function testAWorkerRenewsTheStampOfMissesThatItServes(): void
    {
        $host = $this->hostOn([]);
        $host->get('key', 'g');
        // The worker renews after a fifth of what exceeds 70 s.
        $this->redis()->call('EXPIRE', 'site:_:group:g', 85);
        self::assertWarm($host, 'key', false);
        Wait::until(function () use ($host): bool {
            usleep(250_000);
            self::assertFalse($host->get('key', 'g'));
            return $this->getStampTtl() > 3000;
        }, 'a renewal');
    }

    private function getStampTtl(): int
    {
        return $this->redis()->call('TTL', 'site:_:group:g');
    }
}
