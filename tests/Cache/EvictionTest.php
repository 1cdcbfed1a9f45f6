<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Support\RedisServer;
use PHPUnit\Framework\Attributes\DataProvider;

/** A stale fill is refused although no tombstone is there, and tombstones cannot fill Redis. */
final class EvictionTest extends CacheTestCase
{
    public static function servers(): array
    {
        return ['scripts' => ['~* +@all'], 'no scripts' => ['~* +@all -@scripting']];
    }

    /** @dataProvider servers */
    #[DataProvider('servers')]
    public function testAFillIsRefusedAfterTheTraceOfAChangeWasEvicted(string $rules): void
    {
        $config = $this->redis()->addUser('site', $rules);
        [$reader, $writer] = [$this->host(config: $config), $this->host(config: $config)];
        $cases = [
            ['posts', true,  'delete', false],
            ['posts', true,  'set',    false],
            ['posts', false, 'delete', false],
            ['posts', true,  'delete', true],
            ['g',     true,  'delete', false],
        ];
        foreach ($cases as $key => [$group, $misses, $change, $losesTable]) {
            $slow = $reader->open();
            $slow->get($misses ? $key : 'other', $group);
            $change === 'set' ? $writer->set($key, 'new', $group) : $writer->delete($key, $group);
            $evicted = [
                ...$this->redis()->keys("*:{$group}:{$key}"),
                ...($losesTable ? $this->redis()->keys('*:slots') : []),
            ];
            $this->redis()->call('DEL', ...$evicted);
            self::assertFalse($slow->add($key, 'old', $group), "case {$key}");
            $slow->end();
            self::assertFalse($writer->get($key, $group), "case {$key}");
            self::assertTrue($reader->run(
                static fn() => wp_cache_get($key, $group) || wp_cache_add($key, 'new', $group),
            ));
        }
    }

    public function testNoStaleFillLandsOnAFullServerUnderAnyPolicy(): void
    {
        foreach (['volatile-ttl', 'allkeys-lru', 'allkeys-lfu', 'allkeys-random'] as $policy) {
            $redis = new RedisServer(['maxmemory' => '3mb', 'maxmemory-policy' => $policy]);
            [$reader, $writer] = [
                $this->host(redis: $redis, sapi: 'cli')->open(),
                $this->host(redis: $redis, sapi: 'cli')->open(),
            ];
            $staleCount = 0;
            for ($key = 1; $key <= 30; $key++) {
                $reader->get($key, 'posts');
                $writer->run(static fn() => [
                    wp_cache_delete($key, 'posts'),
                    wp_cache_set_multiple(array_fill(100 * $key, 100, str_repeat('x', 4000)), 'filler', 3600),
                ]);
                $reader->add($key, 'old', 'posts');
                $staleCount += (int) ($writer->get($key, 'posts', true) === 'old');
            }
            self::assertGreaterThan(0, (int) $redis->info('stats')['evicted_keys']);
            self::assertSame(0, $staleCount, $policy);
        }
    }

    public function testDeletesOfAbsentKeysTakeBoundedMemoryAndStillStopFills(): void
    {
        [$reader, $writer] = [$this->host(), $this->host(sapi: 'cli')];
        $slow = $reader->open();
        $writer->run(static function (): void {
            for ($key = 1; $key <= 20_000; $key += 50) {
                wp_cache_delete_multiple(range($key, $key + 48), 'posts');
                wp_cache_delete($key + 49, 'posts');
            }
        });
        // The budget is per minute, and the run may straddle two.
        self::assertLessThan(2300, $this->redis()->call('DBSIZE'));

        $slow->get('late', 'posts');
        $writer->delete_multiple([...range(1, 300), 'late'], 'posts');
        self::assertSame([], $this->redis()->keys('*:posts:late'));
        self::assertFalse($slow->add('late', 'old', 'posts'));
    }

    public function testDeletesDoNotPushAFullServerPastItsLimit(): void
    {
        $redis = new RedisServer(['maxmemory' => '2mb', 'maxmemory-policy' => 'noeviction']);
        $request = $this->host(redis: $redis, sapi: 'cli')->open();
        $request->run('for ($key = 1; wp_cache_set($key, str_repeat("x", 1000), "filler"); $key++);');
        $before = $redis->call('DBSIZE');
        $request->run(static fn() => array_map(static fn($key) => wp_cache_delete($key, 'posts'), range(1, 3000)));
        self::assertLessThan($before + 300, $redis->call('DBSIZE'));
        self::assertTrue($request->delete(1, 'filler'));
    }
}
