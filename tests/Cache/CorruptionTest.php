<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Cache\Fixtures\Values;
use OxideCache\Tests\Support\Env;

/** Whatever Redis holds, a read gives the right value or a miss, and the next write repairs the key. */
final class CorruptionTest extends CacheTestCase
{
    private const JUNK = [
        ['SET', ''],
        ['SET', 'junk'],
        ['SET', '12'],
        ['SET', 'O:8:"stdClass":0:{}'],
        ['HSET', 'field', 'value'],
        ['RPUSH', 'item'],
    ];

    public function testAForeignValueIsAMissAndCanBeOverwritten(): void
    {
        $withoutScripts = $this->host(config: $this->redis()->addUser('plain', '~* +@all -@scripting'));
        foreach ([$this->host(), $withoutScripts] as $host) {
            foreach (self::JUNK as $junk) {
                foreach (['set', 'add'] as $write) {
                    $this->plant(self::key('k'), $junk);
                    $request = $host->open();
                    self::assertSame([false, false], [$request->incr('k', 1, 'g'), $request->replace('k', 1, 'g')]);
                    self::assertSame([false, false], $request->lookup('k', 'g'));
                    self::assertTrue($request->{$write}('k', 'value', 'g'), "{$write} over " . json_encode($junk));
                    self::assertSame([], $request->warnings());
                    $request->end();
                    self::assertSame('value', $host->get('k', 'g', true));
                }
            }
        }
    }

    public function testDamagedBookkeepingIsReplaced(): void
    {
        [$a, $b] = [$this->host(), $this->host()];
        foreach (self::JUNK as $round => $junk) {
            $a->set('k', 'old', 'g');
            $a->flush_group('g');
            $b->run(static fn() => wp_cache_get('k', 'g') || wp_cache_set('other', 1, 'g'));
            $bookkeeping = $this->redis()->keys('site:_:*');
            self::assertNotEmpty($bookkeeping);
            array_map(fn($key) => $this->plant($key, $junk), $bookkeeping);
            self::assertFalse($b->get('k', 'g'));
            self::assertTrue($a->set('k', $round, 'g'), json_encode($junk));
            self::assertSame($round, $b->get('k', 'g'));
        }
    }

    public function testARecordThatIsCutOrExtendedIsAMiss(): void
    {
        $request = $this->host(config: ['compression' => 'zstd'])->open();
        mt_srand(Env::seed());
        foreach (Values::all() as $name => $value) {
            $request->set('k', $value, 'g');
            $record = $this->redis()->call('GET', self::key('k'));
            foreach ([
                substr($record, 0, mt_rand(1, strlen($record) - 1)),
                substr($record, 0, -1),
                "{$record}0",
            ] as $damaged) {
                $this->redis()->call('SET', self::key('k'), $damaged);
                self::assertSame([false, false], $request->lookup('k', 'g', true), $name);
            }
        }
        self::assertSame([], $request->warnings());
    }

    public function testAChangedByteNeverGivesAnotherValue(): void
    {
        mt_srand(Env::seed());
        $value = ['list' => range(1, 300), 'text' => str_repeat('text ', 500)];
        foreach (['none', 'zstd', 'lz4'] as $compression) {
            $request = $this->host(config: ['compression' => $compression])->open();
            $request->set('k', $value, 'g');
            $record = $this->redis()->call('GET', self::key('k'));
            for ($round = 0; $round < 150; $round++) {
                $damaged = $record;
                $at = $round < 100 ? $round : mt_rand(0, strlen($record) - 1);
                $damaged[$at] = chr(ord($record[$at]) ^ mt_rand(1, 255));
                $this->redis()->call('SET', self::key('k'), $damaged);
                self::assertContains($request->get('k', 'g', true), [false, $value], "byte {$at} with {$compression}");
            }
            self::assertSame([], $request->warnings());
        }
    }

    private function plant(string $key, array $junk): void
    {
        $this->redis()->call('DEL', $key);
        $this->redis()->call($junk[0], $key, ...array_slice($junk, 1));
    }
}
