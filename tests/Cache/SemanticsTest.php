<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Cache\Fixtures\Script;
use OxideCache\Tests\Cache\Fixtures\Values;

/** Seeded random calls, with core's cache as the oracle. */
final class SemanticsTest extends CacheTestCase
{
    public function testWithinOneRequest(): void
    {
        $oracle = new Oracle($this->core(), [$this->host()]);
        for ($sequence = 0; $sequence < 15; $sequence++) {
            $oracle->compare(Script::KEYS, Oracle::someGroups(), requests: 1);
        }
    }

    public function testAcrossRequestsAndHosts(): void
    {
        $this->compareAcrossHosts(multisite: false);
    }

    public function testWhileSwitchingBetweenSites(): void
    {
        $this->compareAcrossHosts(multisite: true);
    }

    public function testWithOddKeysGroupsAndValues(): void
    {
        $long = str_repeat('k', 10_000);
        // Each row holds names that a careless encoding confuses.
        $names = [
            [1, '1', '01', '1.0'],
            [0, '0', '-0', -1, PHP_INT_MIN],
            ['', ' ', "\t\n", "\0", "\x0c"],
            ['a b', 'ab', ' ab', "a\r\nb"],
            ['key', 'Key', 'KEY'],
            ['a:b', 'a-b', 'a%3Ab', 'a%3ab', ':', '_'],
            ['{a}', 'a', '{}', '}{'],
            ['*', 'a*', 'a?', '[a]', 'a\\'],
            ["a\0b", "a\0c", 'a'],
            ["\u{e9}", "e\u{301}", "\u{1f642}"],
            ["\xff", "\xfe", '?', "\u{fffd}"],
            ["{$long}1", "{$long}2"],
        ];
        $oracle = new Oracle($this->core(), [$this->host(), $this->host()]);
        foreach ($names as $row => $keys) {
            $oracle->compare($keys, $names[($row + 5) % count($names)], array_keys(Values::all()));
        }
    }

    public function testDistinctSitesGroupsAndKeysNeverShareAnEntry(): void
    {
        $names = [
            [1, '2:g', 'k'],
            [12, 'g', 'k'],
            [1, 'g', '2:k'],
            [2, 'g', 'k'],
            [1, 'global', 'k'],
            [1, '_', 'stamp'],
        ];
        foreach ([':', '-', '|', '/', "\0", '%3A', ''] as $mark) {
            array_push($names, [1, "a{$mark}b", 'c'], [1, 'a', "b{$mark}c"]);
        }
        $visit = static function (bool $write) use ($names) {
            foreach ($names as $number => [$site, $group, $key]) {
                wp_cache_switch_to_blog($site);
                $results[] = $write ? wp_cache_set($key, $number, $group) : wp_cache_get($key, $group);
            }
            return $results;
        };
        $this->host(multisite: true)->run($visit, true);
        self::assertSame(array_keys($names), $this->host(multisite: true)->run($visit, false));
    }

    public function testChangingAnObjectDoesNotChangeTheCache(): void
    {
        $host = $this->host();
        $touch = static function (string $key, string $group) {
            $states = [];
            foreach ([1, 2, 3] as $turn) {
                $object = $turn === 2 ? wp_cache_get_multiple([$key], $group)[$key] : wp_cache_get($key, $group);
                $states[] = [$object->state, $object->list];
                $object->state = 'changed';
                $object->list[] = 'changed';
            }
            return array_unique($states, SORT_REGULAR);
        };
        foreach (['set', 'add', 'replace', 'set_multiple', 'add_multiple'] as $write) {
            $request = $host->open();
            $request->add_non_persistent_groups('local');
            foreach (['g', 'posts', 'local'] as $group) {
                $request->run(static function () use ($write, $group) {
                    $object = (object) ['state' => 'original', 'list' => [1]];
                    $write === 'replace' && wp_cache_set($write, 'placeholder', $group);
                    ("wp_cache_{$write}")(
                        ...str_ends_with($write, 'multiple') ? [[$write => $object]] : [$write, $object],
                        group: $group,
                    );
                    $object->state = 'changed';
                });
                self::assertSame([['original', [1]]], $request->run($touch, $write, $group), "{$write} in {$group}");
            }
            $request->end();
            self::assertSame([['original', [1]]], $host->run($touch, $write, 'g'));
            self::assertSame([['original', [1]]], $host->run($touch, $write, 'g'));
        }
    }

    public function testArraysFromWorkerMemoryBehaveLikeAnyOther(): void
    {
        $this->host()->set(
            'k',
            ['b' => [3, 1, 2], 'a' => 'text', 5 => 'five', 'pattern' => '/t(ex)t/', 'list' => []],
            'g',
        );
        $use = static function () {
            $array = wp_cache_get('k', 'g');
            $seen = [serialize($array), json_encode($array), preg_match($array['pattern'], $array['a']), next($array)];
            sort($array['b']);
            $array['a'][0] = 'T';
            $array['a'] .= '!';
            $array[] = 'six';
            $array['list'][] = 1;
            foreach ($array as &$item) {
                $item = [$item];
            }
            return [$seen, array_flip(array_keys($array)), json_encode($array), wp_cache_get('k', 'g')];
        };
        $expected = $this->host(sapi: 'cli')->run($use);
        $host = $this->host();
        for ($request = 0; $request < 4; $request++) {
            self::assertSame($expected, $host->run($use));
        }
    }

    public function testForceSeesWhatAnotherRequestHasJustDone(): void
    {
        [$a, $b] = [$this->host(), $this->host()];
        $a->set_multiple(['one' => 'old', 'many' => 'old', 'gone' => 'old'], 'g');
        $request = $a->open();
        $request->get_multiple(['one', 'many', 'gone', 'new'], 'g');
        $b->set_multiple(['one' => 'new', 'many' => 'new', 'new' => 'new'], 'g');
        $b->delete('gone', 'g');
        foreach ([true, false] as $force) {
            self::assertSame(['new', true], $request->lookup('one', 'g', $force));
            self::assertSame(['new', true], $request->lookup('new', 'g', $force));
            self::assertSame([false, false], $request->lookup('gone', 'g', $force));
            self::assertSame(['many' => 'new'], $request->get_multiple(['many'], 'g', $force));
        }
    }

    public function testGroupsCanBeDeclaredInTheConfiguration(): void
    {
        $host = $this->host(multisite: true, config: [
            'global_groups' => ['shared'],
            'non_persistent_groups' => ['local'],
        ]);
        $host->run(static fn() => [
            wp_cache_set('k', 1, 'shared'),
            wp_cache_set('k', 1, 'local'),
            wp_cache_set('k', 1, 'g'),
        ]);
        self::assertFalse($host->get('k', 'local'));
        self::assertSame([], $this->redis()->keys('*local*'));
        $other = $host->open(globals: ['blog_id' => 2]);
        self::assertSame([1, false], [$other->get('k', 'shared'), $other->get('k', 'g')]);
    }

    private function compareAcrossHosts(bool $multisite): void
    {
        $hosts = [
            $this->host(multisite: $multisite),
            $this->host(multisite: $multisite, config: ['prefetch' => false]),
            $this->host(multisite: $multisite, config: ['worker_memory' => 0]),
        ];
        $oracle = new Oracle($this->core(multisite: $multisite), $hosts);
        for ($sequence = 0; $sequence < 15; $sequence++) {
            $oracle->compare(Script::KEYS, Oracle::someGroups());
        }
        self::assertSame('', implode('', array_map(static fn($host) => $host->log(), $hosts)));
    }
}
