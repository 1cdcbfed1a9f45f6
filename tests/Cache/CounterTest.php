<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Support\Scratch;

/** Counters with scripts, which is the usual case, and with WATCH. */
final class CounterTest extends CacheTestCase
{
    public function testArithmeticIsCoresUpToTheEdgesOfAnInteger(): void
    {
        $starts = [0, 5, -5, 2 ** 53, 2 ** 53 + 1, PHP_INT_MAX - 1, PHP_INT_MAX, PHP_INT_MIN, 1.5, -0.5, 1e300];
        array_push(
            $starts,
            '7',
            '007',
            ' 7',
            '7 ',
            '1.5',
            '1e2',
            '9223372036854775808',
            '7 apples',
            '',
            null,
            true,
            [1],
        );
        $count = static function () use ($starts) {
            foreach ($starts as $start) {
                foreach ([0, 1, -1, 10, PHP_INT_MAX, PHP_INT_MIN] as $offset) {
                    foreach (['incr', 'decr'] as $name) {
                        wp_cache_set('n', $start, 'g');
                        $label = json_encode([$start, $name, $offset]);
                        $results[$label] = [("wp_cache_{$name}")('n', $offset, 'g'), wp_cache_get('n', 'g', true)];
                    }
                }
            }
            return $results;
        };
        $expected = $this->core()->run($count);
        foreach ($this->bothPaths() as $path => $host) {
            self::assertSame($expected, $host->run($count), $path);
        }
    }

    public function testAMissingCounterIsNotCreated(): void
    {
        foreach ($this->bothPaths() as $host) {
            $host->set_multiple(['deleted' => 1, 'flushed' => 1], 'g');
            $host->delete('deleted', 'g');
            self::assertSame([false, false], [$host->incr('absent', 1, 'g'), $host->decr('deleted', 1, 'g')]);
            $host->flush_group('g');
            self::assertFalse($host->incr('flushed', 1, 'g'));
            self::assertSame([], array_filter($host->get_multiple(['absent', 'deleted', 'flushed'], 'g')));
        }
    }

    public function testTheRemainingLifetimeIsKept(): void
    {
        foreach ($this->bothPaths(['maxttl' => 0]) as $host) {
            foreach ([5, '5'] as $value) {
                $host->run(
                    static fn() => wp_cache_set('timed', $value, 'g', 5000) && wp_cache_set('endless', $value, 'g'),
                );
                // Enough for a lifetime that starts anew to show.
                usleep(100_000);
                $before = $this->redis()->call('PTTL', self::key('timed'));
                self::assertSame([0, 6], [$host->decr('timed', 9, 'g'), $host->incr('endless', 1, 'g')]);
                $after = $this->redis()->call('PTTL', self::key('timed'));
                self::assertTrue($after <= $before && $after > 4_800_000, "{$before} ms became {$after} ms");
                self::assertSame(-1, $this->redis()->call('TTL', self::key('endless')));
            }
        }
    }

    public function testAnIntegerNeverFailsFromContention(): void
    {
        $host = $this->host(sapi: 'cli');
        $host->set('n', 0, 'g');
        $requests = array_map(static fn() => $host->open(), range(1, 6));
        foreach ($requests as $request) {
            $request->send('return array_map(fn() => wp_cache_incr("n", 1, "g"), range(1, 200));');
        }
        $returned = array_merge(...array_map(static fn($request) => $request->receive(), $requests));
        sort($returned);
        self::assertSame(range(1, 1200), $returned);
        self::assertSame(1200, $host->get('n', 'g'));
    }

    public function testAnIncrementWhoseReplyIsLostIsNotRepeated(): void
    {
        $this->host()->set('n', 0, 'g');
        $request = $this->host(redis: $this->proxy(), disk: Scratch::dir())->open();
        self::assertSame(1, $request->incr('n', 1, 'g'));
        $this->proxy()->dropReplyTo('* ' . self::key('n'));
        self::assertFalse($request->incr('n', 1, 'g'));
        // The uncertain write may be invalidated, but neither repeated nor forgotten.
        self::assertContains($request->get('n', 'g'), [2, false]);
    }

    private function bothPaths(array $config = []): array
    {
        $noScripts = $this->redis()->addUser('plain', '~* +@all -@scripting');
        return ['script' => $this->host(config: $config), 'WATCH' => $this->host(config: $config + $noScripts)];
    }
}
