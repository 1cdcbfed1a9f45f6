<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

/** The lifetime that a write is given in Redis. */
final class TtlTest extends CacheTestCase
{
    private const DAY = 86_400;

    public function testTheSmallestLimitWinsOnEveryKindOfWrite(): void
    {
        $limits = [
            'maxttl' => 50_000,
            'queryttl' => 9000,
            'group_ttl' => ['short' => 3000, 'lifted' => 0, 'term-queries' => 20_000],
        ];
        $host = $this->host(config: $limits + ['ttl_jitter' => 0]);
        $cases = [
            ['g', 0, 50_000],
            ['g', -5, 50_000],
            ['g', 1000, 1000],
            ['g', PHP_INT_MAX, 50_000],
            ['post-queries', 0, 9000],
            ['term-queries', 0, 9000],
            ['short', 0, 3000],
            ['short', 1000, 1000],
            ['Short', 0, 50_000],
            ['lifted', 0, 50_000],
        ];
        $request = $host->open();
        foreach ($cases as $number => [$group, $requested, $expected]) {
            $request->set("{$number}-set", 1, $group, $requested);
            $request->add("{$number}-add", 1, $group, $requested);
            $request->set("{$number}-replace", 1, $group, 500);
            $request->replace("{$number}-replace", 1, $group, $requested);
            $request->set_multiple(["{$number}-sets" => 1], $group, $requested);
            $request->add_multiple(["{$number}-adds" => 1], $group, $requested);
            $request->run(static fn() => ocp_remember("{$number}-remember", $requested, 'time', $group));
            $ttls = $this->ttls(self::key("{$number}-*", $group));
            self::assertCount(6, $ttls);
            self::assertEqualsWithDelta(array_fill_keys(array_keys($ttls), $expected - 60), $ttls, 60);
        }
        $request->set('alloptions', ['a' => 1], 'options');
        self::assertEqualsWithDelta(50_000 - 60, $this->redis()->call('TTL', self::key('alloptions', 'options')), 60);
    }

    public function testEveryKeyExpiresByDefault(): void
    {
        $this->host()->run(static function () {
            wp_cache_get('absent', 'read');
            wp_cache_set('k', 1, 'g');
            wp_cache_set('k', 1, 'post-queries');
            wp_cache_delete('k', 'deleted');
        });
        $ttls = $this->ttls('*');
        self::assertNotContains(-1, $ttls);
        self::assertEqualsWithDelta(28.5 * self::DAY, $ttls[self::key('k')], (1.5 * self::DAY) + 120);
        self::assertEqualsWithDelta(0.95 * self::DAY, $ttls[self::key('k', 'post-queries')], (0.05 * self::DAY) + 120);
    }

    public function testZeroLiftsTheLimitsAndNoStampExpiresBeforeItsRecord(): void
    {
        $this->host()->set('earlier', 1, 'post-queries', 500);
        $this->host(config: ['maxttl' => 0, 'queryttl' => 0])->set('k', 1, 'post-queries');
        self::assertSame(-1, $this->redis()->call('TTL', self::key('k', 'post-queries')));

        foreach (array_keys(array_diff($this->ttls('*'), [-1])) as $expiring) {
            $this->redis()->call('DEL', $expiring);
        }
        self::assertSame(1, $this->host(config: ['maxttl' => 0, 'queryttl' => 0])->get('k', 'post-queries'));
    }

    public function testJitterOnlyShortensAndSparesACallersLifetimeUnlessExplicit(): void
    {
        $values = array_fill(1, 200, 'value');
        $default = $this->host(config: ['maxttl' => 100_000]);
        $default->set_multiple($values, 'limited');
        $default->set_multiple($values, 'given', 50_000);
        $this->host(config: ['ttl_jitter' => 50])->set_multiple($values, 'explicit', 50_000);

        $ranges = ['limited' => [90_000, 100_000], 'given' => [50_000, 50_000], 'explicit' => [25_000, 50_000]];
        foreach ($ranges as $group => [$least, $most]) {
            $ttls = $this->ttls(self::key('*', $group));
            self::assertGreaterThanOrEqual($least - 120, min($ttls), $group);
            self::assertLessThanOrEqual($most, max($ttls), $group);
            self::assertGreaterThanOrEqual(($most - $least) / 2, max($ttls) - min($ttls), $group);
        }
    }

    private function ttls(string $pattern): array
    {
        $keys = $this->redis()->keys($pattern);
        return array_combine($keys, array_map(fn($key) => $this->redis()->call('TTL', $key), $keys));
    }
}
