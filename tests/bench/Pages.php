<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use OxideCache\Tests\Support\Cleanup;
use RuntimeException;

/** Whole warm pages for an anonymous visitor, through nginx and PHP-FPM. */
final class Pages extends Benchmark
{
    protected function measure(): void
    {
        $targets = Target::all($this->options);
        $mark = Cleanup::mark();
        $trips = $this->visit($this->blogs($targets, counting: true), $this->options->size(5, 1), static fn(
            $blog,
            $get,
        ) => $blog->target->proxy->roundTripsDuring($get));
        Cleanup::release($mark);

        $blogs = $this->blogs($targets, counting: false);
        $rounds = $this->options->number('rounds', $this->options->size(200, 2));
        $times = $this->visit($blogs, $rounds, static fn($blog, $get) => self::milliseconds($get));

        foreach ($times as $page => $samples) {
            $rows[] = [
                $page,
                ...array_map(static fn($name) => sprintf(
                    '%.1f / %.1f (%d)',
                    self::percentile($samples[$name]),
                    self::percentile($samples[$name], 0.95),
                    self::percentile($trips[$page][$name]),
                ), array_keys($blogs)),
            ];
        }
        $rows[] = ['worker MB', ...array_values(array_map(self::workerMemory(...), $blogs))];
        $rows[] = [
            'Redis MB',
            ...array_values(array_map(
                static fn($target) => $target->redis->info()['used_memory'] / 1048576.0,
                $targets,
            )),
        ];
        $title = "p50 / p95 in ms (round trips), over {$rounds} visits. {$targets['oxide']->describeLink()}";
        self::table($title, ['', ...array_keys($blogs)], $rows);
    }

    private function blogs(array $targets, bool $counting): array
    {
        return array_map(fn($target) => new Blog($target->start($counting), $this->options), $targets);
    }

    /** @return array measurements by page and target; those of the first visits are dropped */
    private function visit(array $blogs, int $rounds, callable $measure): array
    {
        $extra = $this->options->all('path');
        for ($round = -3 * $this->options->number('workers', 1); $round < $rounds; $round++) {
            foreach ($blogs['oxide']->paths + array_combine($extra, $extra) as $page => $path) {
                foreach (self::rotate($blogs, abs($round)) as $name => $blog) {
                    $sample = $measure($blog, static function () use ($blog, $path) {
                        $status = $blog->site->visitor()->get($path)->status;
                        $status === 200
                            || throw new RuntimeException("{$path} answered {$status}. {$blog->site->log()}");
                    });
                    $round < 0 || ($samples[$page][$name][] = $sample);
                }
            }
        }
        array_map(fn($blog) => $this->report($blog->target, $blog->site->log()), $blogs);
        return $samples;
    }

    private static function workerMemory(Blog $blog): float
    {
        $request = $blog->site->open(sapi: 'web');
        $request->end();
        return self::privateMemory($request->pid);
    }
}
