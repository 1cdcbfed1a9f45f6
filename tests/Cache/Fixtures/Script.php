<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache\Fixtures;

/** Random sequences of cache calls, and the code that plays them inside a request. */
final class Script
{
    public const KEYS = ['a', 'b', 'post-1', 7];
    public const GROUPS = ['g', 'h', '', 'default', 'local', 'shared', 'shared-local', 'posts', 'options', 'users'];

    private const NON_PERSISTENT = ['local', 'shared-local'];
    private const WEIGHTS = [
        'get' => 24,
        'set' => 12,
        'add' => 8,
        'replace' => 6,
        'delete' => 6,
        'incr' => 4,
        'decr' => 4,
        'get_multiple' => 6,
        'set_multiple' => 3,
        'add_multiple' => 3,
        'delete_multiple' => 3,
        'flush_group' => 2,
        'flush' => 1,
        'flush_runtime' => 2,
        'suspend' => 2,
        'switch_to_blog' => 4,
    ];

    /** Draws from mt_rand(). Values are given by their name in Values. */
    public static function random(int $length, array $keys, array $groups, array $values): array
    {
        $pick = static fn($list) => $list[mt_rand(0, count($list) - 1)];
        $names = array_merge(...array_map(static fn($name) => array_fill(
            0,
            self::WEIGHTS[$name],
            $name,
        ), array_keys(self::WEIGHTS)));
        for ($steps = []; count($steps) < $length;) {
            [$name, $key, $group, $expire] = array_map($pick, [$names, $keys, $groups, [0, 0, 3600]]);
            $several = array_map($pick, array_fill(0, mt_rand(0, 4), $keys));
            $steps[] = [
                $name,
                ...match ($name) {
                    'get' => [$key, $group, mt_rand(0, 4) === 0],
                    'set', 'add', 'replace' => [$key, $pick($values), $group, $expire],
                    'delete' => [$key, $group],
                    'incr', 'decr' => [$key, $pick([1, 1, 5, 100, 0, -3, '2']), $group],
                    'get_multiple' => [$several, $group, mt_rand(0, 4) === 0],
                    'set_multiple', 'add_multiple' => [
                        array_map(static fn() => $pick($values), array_flip($several)),
                        $group,
                        $expire,
                    ],
                    'delete_multiple' => [$several, $group],
                    // Core flushes nothing when the default group is named by an empty value.
                    'flush_group' => [$group ?: 'default'],
                    'suspend' => [mt_rand(0, 4) < 2],
                    'switch_to_blog' => [$pick([1, 2, 12])],
                    default => [],
                },
            ];
        }
        return $steps;
    }

    /** One line per call, with its result. Core's cache, in one long request, plays a cache that persists. */
    public static function play(array $steps): array
    {
        wp_cache_add_global_groups(['shared', 'shared-local']);
        wp_cache_add_non_persistent_groups(self::NON_PERSISTENT);
        if (!wp_using_ext_object_cache()) {
            array_map(self::step(...), [['flush_runtime'], ['suspend', false], ['switch_to_blog', 1]]);
        }
        $describe = static fn($step) => Values::describe($step) . ' => ' . Values::describe(self::step($step));
        return array_map($describe, $steps);
    }

    private static function step(array $step): mixed
    {
        $name = array_shift($step);
        $value = static fn($label) => Values::all()[$label];
        if (in_array($name, ['set', 'add', 'replace'], true)) {
            $step[1] = $value($step[1]);
        } elseif (in_array($name, ['set_multiple', 'add_multiple'], true)) {
            $step[0] = array_map($value, $step[0]);
        }
        return match (true) {
            $name === 'get' => [wp_cache_get($step[0], $step[1], $step[2], $found), $found],
            $name === 'get_multiple' => array_map(Values::describe(...), wp_cache_get_multiple(...$step)),
            $name === 'suspend' => wp_suspend_cache_addition(...$step),
            $name === 'switch_to_blog' => wp_cache_switch_to_blog($GLOBALS['blog_id'] = $step[0]),
            $name === 'flush_runtime' && !wp_using_ext_object_cache() => (bool) array_map(
                wp_cache_flush_group(...),
                self::NON_PERSISTENT,
            ),
            default => ("wp_cache_{$name}")(...$step),
        };
    }
}
