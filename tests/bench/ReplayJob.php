<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use WP_Post;

/** Replays one traced request inside a Pool. */
final class ReplayJob
{
    private static string $directory;

    /** @param 'time'|'check'|'hits' $mode */
    public static function run(string $directory, int $number, string $mode): array
    {
        self::$directory = $directory;
        require "{$directory}/classes.php";
        $request = unserialize(file_get_contents("{$directory}/request-{$number}"));
        $calls = self::resolve($request);
        $GLOBALS['blog_id'] = $request['blog_id'];
        // So that the set-up cannot trigger a collection in the timed part.
        gc_collect_cycles();

        [$cpu, $start] = [self::cpu(), hrtime(true)];
        Pool::loadCache();
        [$cpu, $init] = [self::cpu() - $cpu, hrtime(true) - $start];
        BENCH_PERSISTENT || self::inherit($request, $calls);

        [$cpu, $start] = [self::cpu() - $cpu, hrtime(true)];
        $result = match ($mode) {
            'time' => self::play($calls),
            'check' => self::check($calls),
            'hits' => self::hits(),
        };
        return ['ms' => (hrtime(true) - $start + $init) / 1e6, 'cpu' => self::cpu() - $cpu, 'init' => $init / 1e6]
        + $result;
    }

    /** Puts values in place of their ids. Equal strings share one allocation, as literals do. */
    private static function resolve(array $request): array
    {
        $strings = $calls = [];
        foreach ($request['distinct'] as $id => $call) {
            foreach (array_filter(array_slice($call, 1, 2, true), is_string(...)) as $position => $text) {
                $call[$position] = $strings[$text] ??= $text;
            }
            match ($call[0]) {
                'set', 'add', 'replace' => $call[3] = self::value($call[3]),
                'set_multiple', 'add_multiple' => $call[1] = array_map(self::value(...), array_column($call[1], 1, 0)),
                default => null,
            };
            $calls[$id] = $call;
        }
        return array_map(static fn($id) => $calls[$id], $request['calls']);
    }

    private static function play(array $calls): array
    {
        foreach ($calls as $call) {
            if ($call[0] === 'get') {
                \wp_cache_get($call[1], $call[2], $call[3], $found);
                continue;
            }
            match ($call[0]) {
                'get_multiple' => \wp_cache_get_multiple($call[1], $call[2], $call[3]),
                'add' => \wp_cache_add($call[1], $call[3], $call[2], $call[4]),
                'add_multiple' => \wp_cache_add_multiple($call[1], $call[2], $call[3]),
                'set', 'replace' => ("wp_cache_{$call[0]}")($call[1], $call[3], $call[2], $call[4]),
                'incr', 'decr' => ("wp_cache_{$call[0]}")($call[1], $call[3], $call[2]),
                'switch_to_blog' => \wp_cache_switch_to_blog($GLOBALS['blog_id'] = $call[1]),
                'suspend_addition' => \wp_suspend_cache_addition($call[1]),
                default => ("wp_cache_{$call[0]}")(...\array_slice($call, 1)),
            };
        }
        return [];
    }

    /** Like play(), but compares each read with what a correct cache returns. */
    private static function check(array $calls): array
    {
        $verdicts = [];
        $wanted = [-1 => false];
        foreach ($calls as $call) {
            $reads = [];
            if ($call[0] === 'get') {
                $found = null;
                $reads[] = [$call[1], wp_cache_get($call[1], $call[2], $call[3], $found), (bool) $found, $call[4]];
            } elseif ($call[0] === 'get_multiple') {
                $got = wp_cache_get_multiple($call[1], $call[2], $call[3]) + array_fill_keys($call[1], false);
                $reads = array_map(static fn($key, $id) => [$key, $got[$key], null, $id], $call[1], $call[4]);
            } else {
                self::play([$call]);
            }
            foreach ($reads as [$key, $value, $found, $id]) {
                $verdict = self::verdict($value, $found, $wanted[$id] ??= self::value($id), $id >= 0);
                $verdicts[$verdict] = [($verdicts[$verdict][0] ?? 0) + 1, "key {$key} of group {$call[2]}"];
            }
        }
        return ['verdicts' => $verdicts];
    }

    private static function verdict(mixed $value, ?bool $found, mixed $wanted, bool $stored): string
    {
        $flagIsRight = ($found ?? $stored) === $stored;
        $scalars = is_scalar($value ?? '') && is_scalar($wanted ?? '');
        return match (true) {
            $flagIsRight && ($value === $wanted || serialize($value) === serialize($wanted)) => 'right',
            $stored && $value === false && !$found => 'lost',
            $stored && $flagIsRight && $scalars && (string) $value === (string) $wanted => 'retyped',
            default => 'wrong',
        };
    }

    /** Nanoseconds per repeated hit, less the cost of the loop. */
    private static function hits(): array
    {
        $post = new WP_Post();
        foreach (array_keys(get_class_vars(WP_Post::class)) as $name) {
            $post->{$name} = "{$name} value";
        }
        $cases = [
            'scalar' => ['scalar', 'value', 'options'],
            'array' => ['array', array_flip(range(1000, 1300, 3)), 'options'],
            'object' => [1234, $post, 'posts'],
        ];
        foreach ($cases as $type => [$key, $value, $group]) {
            wp_cache_set($key, $value, $group);
            $start = hrtime(true);
            for ($left = 10_000; $left > 0; $left--) {
                \wp_cache_get($key, $group);
            }
            $middle = hrtime(true);
            $left = 10_000;
            while ($left > 0) {
                $left--;
            }
            $times[$type] = ((2 * $middle) - $start - hrtime(true)) / 1e4;
        }
        return $times;
    }

    private static function inherit(array $request, array $calls): void
    {
        self::play(array_filter($calls, static fn($call) => $call[0] === 'add_global_groups'));
        foreach ($request['inherited'] as [$site, $group, $key, $value]) {
            wp_cache_switch_to_blog($site);
            wp_cache_set($key, self::value($value), $group);
        }
        wp_cache_switch_to_blog($request['blog_id']);
    }

    private static function value(int $id): mixed
    {
        return unserialize(file_get_contents(self::$directory . "/value-{$id}"));
    }

    /** The worker's processor time in milliseconds. */
    private static function cpu(): float
    {
        $usage = getrusage();
        $part = static fn($kind) => ($usage["ru_{$kind}.tv_sec"] * 1e3) + ($usage["ru_{$kind}.tv_usec"] / 1e3);
        return $part('utime') + $part('stime');
    }
}
