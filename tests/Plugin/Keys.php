<?php

declare(strict_types=1);

namespace OxideCache\Tests\Plugin;

use OxideCache\Tests\Support\RedisServer;

/** Steps that run inside a request, to fill the cache and to walk over it. */
final class Keys
{
    public static function fill(string $group, int $count): void
    {
        foreach (array_chunk(range(1, $count), 1000) as $keys) {
            wp_cache_set_multiple(array_fill_keys($keys, str_repeat('v', 100)), $group);
        }
    }

    /** Every step of a whole walk. */
    public static function walk(array $options = []): array
    {
        $steps = [];
        $cursor = null;
        do {
            $steps[] = $step = \Ocp\admin_scan($options, $cursor, 'key', 'holder');
            $cursor = $step['cursor'];
        } while ($cursor !== null);
        return $steps;
    }

    /** One figure of a walk per group, without the zeros. */
    public static function sum(array $steps, string $figure): array
    {
        $sums = [];
        foreach (array_merge(...array_column($steps, 'groups')) as $tally) {
            $group = rawurldecode($tally['group']);
            $sums[$group] = ($sums[$group] ?? 0) + $tally[$figure];
        }
        ksort($sums);
        return array_filter($sums);
    }

    /** How many keys of a group Redis holds, live or not. */
    public static function stored(RedisServer $redis, string $group): int
    {
        return count($redis->keys("*:1:{$group}:*"));
    }
}
