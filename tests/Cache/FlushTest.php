<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Support\Wait;

final class FlushTest extends CacheTestCase
{
    public function testNeighboursAndForeignKeysAreSpared(): void
    {
        $prefixes = ['shop', 'shop2', 'shop:1', 'sho*', 's[h]op', '{shop}'];
        $host = $this->host();
        $in = static function (string $prefix, string $call, mixed ...$arguments) use ($host) {
            $request = $host->open(config: ['prefix' => $prefix]);
            return [$request->{$call}(...$arguments), $request->end()][0];
        };
        $this->redis()->call('MSET', 'unrelated', 'kept', 'shopping', 'kept');
        foreach ($prefixes as $flushed) {
            array_map(static fn($prefix) => $in($prefix, 'set', 'k', $prefix), $prefixes);
            self::assertTrue($in($flushed, 'flush'));
            foreach ($prefixes as $prefix) {
                self::assertSame(
                    $prefix === $flushed ? false : $prefix,
                    $in($prefix, 'get', 'k'),
                    "after flushing {$flushed}",
                );
            }
        }
        self::assertSame(['kept', 'kept'], $this->redis()->call('MGET', 'unrelated', 'shopping'));
    }

    public function testAGroupNameIsTakenLiterally(): void
    {
        $groups = ['a*', 'post', 'p?st', '[ap]ost', "it's", 'a', 'ab', 'posts', 'post:meta', 'my:post', 'Post'];
        [$a, $b] = [$this->host(), $this->host()];
        foreach (array_slice($groups, 0, 5) as $target) {
            $a->run('foreach ($groups as $group) { wp_cache_set("k", 1, $group); }', groups: $groups);
            $a->flush_group($target);
            $missing = $b->run(static fn() => array_filter($groups, static fn($group) => !wp_cache_get('k', $group)));
            self::assertSame([$target], array_values($missing));
        }
    }

    public function testNetworkFlushChoosesWhatASiteFlushes(): void
    {
        $visit = static function (string $call) {
            wp_cache_add_global_groups('shared');
            foreach (['own' => [2, 'g'], 'other' => [3, 'g'], 'global' => [3, 'shared']] as $name => [$site, $group]) {
                wp_cache_switch_to_blog($site);
                $results[$name] = $call === 'set' ? wp_cache_set('k', 1, $group) : wp_cache_get('k', $group);
            }
            wp_cache_switch_to_blog(2);
            return array_keys(array_filter($results));
        };
        $reader = $this->host(multisite: true);
        foreach (['all' => [], 'site' => ['other', 'global'], 'global' => ['other']] as $mode => $survivors) {
            $request = $this->host(multisite: true, config: ['network_flush' => $mode])->open();
            $request->run($visit, 'set');
            $request->flush();
            self::assertSame($survivors, $request->run($visit, 'get'), $mode);
            self::assertSame($survivors, $reader->run($visit, 'get'), $mode);

            $request->run($visit, 'set');
            $request->flush_group('g');
            self::assertSame(['global'], $reader->run($visit, 'get'), "a group under {$mode}");
        }
    }

    public function testAFlushCostsTheSameFewCommandsWhateverTheSize(): void
    {
        $host = $this->host(sapi: 'cli', multisite: true);
        $costs = [];
        foreach ([10, 5000] as $size) {
            foreach ([
                ['wp_cache_flush_group', 'g'],
                ['Ocp\flush_site',       1],
                ['wp_cache_flush'],
            ] as $call) {
                $request = $host->open();
                $request->set_multiple(array_fill(1, $size, 'value'), 'g');
                $commands = $this->redis()->commandsDuring(static fn() => self::assertTrue($request->call(...$call)));
                self::assertSame([], array_intersect(array_keys($commands), ['scan', 'keys', 'flushdb', 'flushall']));
                $costs[$size][] = array_sum($commands);
                self::assertFalse($host->get(1, 'g'));
                $request->end();
            }
        }
        self::assertSame($costs[10], $costs[5000]);
    }

    public function testFlushesAndDeletesWorkOnAFullServer(): void
    {
        [$writer, $reader] = [$this->host(multisite: true), $this->host(multisite: true)];
        $calls = [
            ['wp_cache_delete', 'k', 'g'],
            ['wp_cache_flush_group', 'g'],
            ['Ocp\flush_site', 1],
            ['wp_cache_flush'],
        ];
        foreach ($calls as $call) {
            $this->redis()->call('CONFIG', 'SET', 'maxmemory', 0);
            $writer->set('k', 'value', 'g');
            self::assertSame('value', $reader->get('k', 'g'));
            $this->redis()->call('CONFIG', 'SET', 'maxmemory', 1);
            self::assertTrue($writer->call(...$call), $call[0]);
            self::assertFalse($reader->get('k', 'g'), $call[0]);
        }
    }

    public function testASetThatAFullServerRefusesLeavesNoOlderValue(): void
    {
        [$writer, $reader] = [$this->host(), $this->host()];
        $writer->set('k', 'old', 'g');
        $reader->get('k', 'g');
        $this->redis()->call('CONFIG', 'SET', 'maxmemory', 1);
        self::assertFalse($writer->set('k', 'new', 'g'));
        self::assertFalse($reader->get('k', 'g'));
    }

    public function testFlushedRecordsAreSweptAndLiveOnesStay(): void
    {
        $host = $this->host(sapi: 'fpm');
        $host->set_multiple(array_fill(1, 300, 'value'), 'dead');
        $host->run(static fn() => wp_cache_flush() && wp_cache_set_multiple(array_fill(1, 300, 'value'), 'live'));
        Wait::until(
            fn() => $host->get(1, 'live') && $this->redis()->keys(self::key('*', 'dead')) === [],
            'the dead records to be swept',
        );
        self::assertSame(array_fill(1, 300, 'value'), $this->host()->get_multiple(range(1, 300), 'live'));
    }
}
