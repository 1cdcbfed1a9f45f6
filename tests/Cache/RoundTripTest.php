<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

/** What calls cost, as counted on the wire. */
final class RoundTripTest extends CacheTestCase
{
    public function testEachCallTakesOneRoundTripWhateverItsSize(): void
    {
        foreach (['g', 'posts'] as $group) {
            $request = $this->host(sapi: 'cli', redis: $this->proxy(), config: ['prefetch' => false])->open();
            $request->set('stamps', 1, $group);
            $values = array_fill(1, 40, 7);
            $calls = [
                ['get', 'absent', $group],
                ['add', 'absent', 1, $group],
                ['set', 'k', 1, $group],
                ['incr', 'k', 1, $group],
                ['replace', 'k', 5, $group],
                ['get', 'k', $group, true],
                ['delete', 'k', $group],
                ['get_multiple', array_keys($values), $group],
                ['add_multiple', $values, $group],
                ['set_multiple', $values, $group],
                ['get_multiple', array_keys($values), $group, true],
                ['delete_multiple', array_keys($values), $group],
                ['get', 'k', "{$group}-unseen"],
            ];
            foreach ($calls as $call) {
                $trips = $this->proxy()->roundTripsDuring(static fn() => $request->{$call[0]}(...array_slice(
                    $call,
                    1,
                )));
                self::assertSame(1, $trips, "{$call[0]} in {$group}");
            }
        }
    }

    public function testALargeWriteTakesOneRoundTripKeepsItsTtlAndLeavesNothingElse(): void
    {
        foreach ([500 => range(400, 500), 0 => [-1]] as $ttl => $expected) {
            $request = $this->host(sapi: 'cli', config: ['maxttl' => 0])->open();
            // A first value without expiry takes a second round trip, to make the stamps as lasting.
            $request->set('stamps', 1, 'g', $ttl);
            foreach ([['set', $ttl ? 'unseen' : 'g'], ['add', 'g'], ['add', 'g'], ['replace', 'g']] as [
                $call,
                $group,
            ]) {
                $key = $call === 'set' ? 'first' : "k{$ttl}";
                // The proxy would count a reply that overtakes the rest of a long pipeline as a round trip.
                $before = $request->call('Ocp\request_stats')['round_trips'];
                $request->run("wp_cache_{$call}('{$key}', str_repeat('x', 1 << 20), '{$group}', {$ttl});");
                self::assertSame($before + 1, $request->call('Ocp\request_stats')['round_trips'], $call);
                self::assertContains($this->redis()->call('TTL', self::key($key, $group)), $expected, $call);
            }
        }
        self::assertSame([], $this->redis()->keys('*parcel*'));
    }

    public function testTheScriptIsSentOnceAndAgainWhenTheServerHasLostIt(): void
    {
        $request = $this->host(sapi: 'cli', redis: $this->proxy())->open();
        // Before Redis 7, another script extends a stamp whose TTL is short or unknown.
        $this->host(sapi: 'cli')->set('first', 1, 'g');
        $request->get('first', 'g');
        $scripts = fn($key) => array_values(preg_grep('/^EVAL/', array_column(
            $this->proxy()->commandsDuring(static fn() => self::assertTrue($request->add($key, 1, 'g'))),
            0,
        )));
        self::assertSame([['EVAL'], ['EVALSHA']], [$scripts('a'), $scripts('b')]);
        $this->redis()->call('SCRIPT', 'FLUSH');
        self::assertSame([['EVALSHA', 'EVAL'], ['EVALSHA']], [$scripts('c'), $scripts('d')]);
        $request->get('missed', 'g');
        self::assertSame(['EVALSHA'], $scripts('missed'));
    }

    public function testABulkReadIsTrackedAfterItsResponseAndIsWarmAndFreshThereafter(): void
    {
        $writer = $this->host(sapi: 'cli');
        $writer->set_multiple($values = array_fill(1, 100, 'old'), 'g');
        $host = $this->host(sapi: 'fpm', config: ['prefetch' => false]);
        $read = static fn() => [wp_cache_get_multiple(range(1, 100), 'g'), \Ocp\request_stats()['worker_hits']];

        $request = $host->open();
        self::assertSame([$values, 0], $request->run($read));
        self::assertLessThan(10, (int) $this->redis()->info('stats')['tracking_total_keys']);
        $writer->set(1, $values[1] = 'before the response', 'g');
        $request->end();
        self::assertSame([$values, 100], $host->run($read));

        $writer->set(2, $values[2] = 'after it', 'g');
        self::assertSame([$values, 99], $host->run($read));
    }

    public function testRepeatsAndNonPersistentGroupsTakeNone(): void
    {
        $request = $this->host(sapi: 'cli', redis: $this->proxy())->open();
        $request->run(static fn() => [wp_cache_set(1, 'post', 'posts'), wp_cache_get(2, 'posts')]);
        $repeat = static function () {
            wp_cache_add_non_persistent_groups('local');
            $local = [wp_cache_add('n', 1, 'local'), wp_cache_incr('n', 1, 'local'), wp_cache_delete('n', 'local')];
            return [$local, wp_cache_get_multiple([1, 2], 'posts'), wp_cache_add(1, 'again', 'posts')];
        };
        $commands = $this->proxy()->commandsDuring(static function () use ($request, $repeat, &$results) {
            $results = $request->run($repeat);
        });
        self::assertSame([[true, 2, true], [1 => 'post', 2 => false], false], $results);
        self::assertSame([], $commands);
    }

    public function testAWarmRequestTakesOneRoundTripAndWritesNothing(): void
    {
        $this->host()->set_multiple(array_fill(1, 50, ['a' => 'row']), 'posts');
        $host = $this->host(sapi: 'fpm', redis: $this->proxy());
        $page = static function () {
            foreach (range(1, 60) as $id) {
                $hits[] = wp_cache_get($id, 'posts') && !wp_cache_add($id, ['a' => 'row'], 'posts');
            }
            return array_sum($hits);
        };
        $host->run($page);
        $host->run($page);
        $connections = $this->proxy()->connections();
        $changes = $this->redis()->info('persistence')['rdb_changes_since_last_save'];
        $trips = [];
        for ($visit = 0; $visit < 9; $visit++) {
            $trips[] = $this->proxy()->roundTripsDuring(static fn() => self::assertSame(50, $host->run($page)));
        }
        // A request that a busy machine holds up for a second proves its connection again.
        sort($trips);
        self::assertSame([1, 1], [$trips[0], $trips[4]]);
        self::assertSame($connections, $this->proxy()->connections());
        self::assertSame($changes, $this->redis()->info('persistence')['rdb_changes_since_last_save']);
    }
}
