<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use OxideCache\Tests\Support\Host;

/** How long a flush takes, by the number of keys that it removes. */
final class Flush extends Benchmark
{
    protected function measure(): void
    {
        $targets = array_slice(Target::all($this->options), 1, preserve_keys: true);
        $hosts = array_map(
            static fn($target) => new Host(...$target->start()->settings(), sapi: 'fpm', multisite: true),
            $targets,
        );
        $flushes = [
            'a group' => ['wp_cache_flush_group', 'g'],
            'a site' => ['Ocp\flush_site', 1],
            'everything' => ['wp_cache_flush'],
        ];
        foreach ($flushes as $what => $call) {
            foreach ([1000, $this->options->size(1_000_000, 20_000)] as $keys) {
                $cells = array_map(fn($target, $host) => $this->median($target, $host, $keys, $call), $targets, $hosts);
                $rows[] = ["{$what}, " . number_format($keys) . ' keys', ...$cells];
            }
        }
        self::table("Flushing, in ms. {$targets['oxide']->describeLink()}", ['', ...array_keys($targets)], $rows);
    }

    private function median(Target $target, Host $host, int $keys, array $call): float|string
    {
        if (!$host->call('function_exists', $call[0])) {
            return '-';
        }
        for ($round = $this->options->number('rounds', $this->options->size(3, 1)); $round > 0; $round--) {
            $target->redis->call('FLUSHALL');
            for ($first = 0; $first < $keys; $first += 50_000) {
                $host->run(static function () use ($first, $keys) {
                    foreach (array_chunk(range($first, min($keys, $first + 50_000) - 1), 1000) as $batch) {
                        wp_cache_set_multiple(array_fill_keys($batch, 'value'), 'g');
                        wp_cache_flush_runtime();
                    }
                });
            }
            [$before, $times[]] = $host->run(static function () use ($call, $keys) {
                $before = wp_cache_get($keys - 1, 'g', true);
                $start = hrtime(true);
                $call[0](...array_slice($call, 1));
                return [$before, (hrtime(true) - $start) / 1e6];
            });
            $worked = $before === 'value' && $host->get($keys - 1, 'g') === false;
            $this->report(
                $target,
                $worked ? '' : "{$call[0]} of {$keys} keys: the last was not stored, or not flushed",
            );
        }
        return self::percentile($times);
    }
}
