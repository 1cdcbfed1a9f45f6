<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use OxideCache\Tests\Plugin\Keys;
use OxideCache\Tests\Support\Scratch;

/** Whole runs of `wp`, most of which is WordPress starting: the first row does nothing else. */
final class Commands extends Benchmark
{
    private const GROUPS = 20;

    /** In an order in which each finds what it needs. The flushes come last, and the keys are then stored again. */
    private const SHARED = [
        'eval ;',
        'cache set k 1 g',
        'cache get k g',
        'cache replace k 2 g',
        'cache incr k 1 g',
        'cache decr k 1 g',
        'cache delete k g',
        'cache add k 1 g',
        'cache type',
        'redis status',
    ];
    private const OWN = [
        'redis doctor',
        'redis why k g',
        'redis groups',
        'redis groups --memory',
        'redis verify',
        'redis cleanup --dry-run',
        'redis flush-log',
        'redis preset list',
        'redis preset show woocommerce',
        'redis preset diff woocommerce',
        'redis preset export',
        'redis preset import {manifest}',
        'redis cli PING',
        'redis insights',
        'redis insights --ttl-review',
        'redis metrics',
        'redis profile {url}',
        'redis key-growth',
        'redis key-growth --group=g1 --scan',
        'redis flush-group g2',
        'redis flush',
        'redis cleanup',
        'redis update-dropin',
        'redis disable',
        'redis enable',
    ];
    private const FLUSHES = ['cache flush-group g1', 'cache flush'];

    protected function measure(): void
    {
        $targets = array_slice(Target::all($this->options), 1, preserve_keys: true);
        $blogs = array_map(fn($target) => new Blog($target->start(), $this->options), $targets);
        $sizes = $this->options->size([10_000, 100_000], [200]);
        foreach ($sizes as $keys) {
            for ($round = $this->options->number('rounds', $this->options->size(3, 1)); $round > 0; $round--) {
                foreach ([self::SHARED, self::OWN, [self::FLUSHES[0]], [self::FLUSHES[1]]] as $commands) {
                    $involved = $commands === self::OWN ? ['oxide' => $blogs['oxide']] : self::rotate($blogs, $round);
                    array_map(static fn($blog) => self::fill($blog, $keys), $involved);
                    foreach ($commands as $command) {
                        foreach ($involved as $name => $blog) {
                            $times[$command]["{$name}, " . number_format($keys)][] = $this->time($blog, $command);
                        }
                    }
                }
            }
        }
        $columns = array_keys($times[self::SHARED[0]]);
        sort($columns, SORT_NATURAL);
        foreach ($times as $command => $samples) {
            $cell = static fn($column) => array_filter($samples[$column] ?? [])
                ? self::percentile($samples[$column])
                : '-';
            $rows[] = [$command, ...array_map($cell, $columns)];
        }
        self::table("wp, in ms, by the number of keys. {$targets['oxide']->describeLink()}", ['', ...$columns], $rows);
    }

    private static function fill(Blog $blog, int $keys): void
    {
        [$groups, $size] = [self::GROUPS, intdiv($keys, self::GROUPS)];
        $blog->site->run(static function () use ($groups, $size) {
            foreach (range(1, $groups) as $group) {
                Keys::fill("g{$group}", $size);
            }
        });
        array_map($blog->site->visitor()->get(...), $blog->paths);
    }

    /** Null if the command fails, as one that a peer lacks does. */
    private function time(Blog $blog, string $command): ?float
    {
        $arguments = explode(' ', str_replace('{url}', "{$blog->site->url}/", $command));
        if (end($arguments) === '{manifest}') {
            $manifest = $blog->site->wp('redis', 'preset', 'export')->stdout;
            array_splice($arguments, -1, 1, Scratch::write(Scratch::dir() . '/preset.json', $manifest));
        }
        // The process notes its own end, since waiting for it is coarse.
        $start = microtime(true);
        $result = $blog->site->wp(
            "--exec=register_shutdown_function(fn() => fwrite(STDERR, ' ' . microtime(true)));",
            ...$arguments,
        );
        $time = 1e3 * ((float) strrchr($result->stderr, ' ') - $start);
        $this->report($blog->target, $result->status === 0 ? '' : "wp {$command}: {$result->stderr}");
        return $result->status === 0 ? $time : null;
    }
}
