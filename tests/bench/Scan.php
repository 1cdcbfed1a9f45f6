<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use OxideCache\Service\Cleanup;
use OxideCache\Service\Groups;
use OxideCache\Tests\Plugin\Keys;
use OxideCache\Tests\Support\Site;

/** What `wp redis groups` and `cleanup` cost, by the number of keys. */
final class Scan extends Benchmark
{
    private const GROUPS = 20;

    protected function measure(): void
    {
        $target = Target::all($this->options)['oxide']->start();
        $site = new Site(...$target->settings(), sapi: 'web');
        $target->redis->call('CONFIG', 'SET', 'slowlog-log-slower-than', 200);
        $target->redis->call('CONFIG', 'SET', 'slowlog-max-len', 100_000);
        $rows = [];
        foreach ($this->options->size([250_000, 1_000_000], [2000]) as $keys) {
            $target->redis->call('FLUSHALL');
            foreach (range(1, self::GROUPS) as $group) {
                $size = intdiv($keys, self::GROUPS);
                $site->run(static fn() => Keys::fill("g{$group}", $size));
            }
            foreach (['groups', 'groups --memory', 'cleanup'] as $command) {
                $command === 'cleanup' && $site->call('wp_cache_flush');
                $rows[] = [
                    "{$command}, " . number_format($keys) . ' keys',
                    ...$this->time($target, $site, $command, $keys),
                ];
            }
        }
        self::table(
            "Scanning. {$target->describeLink()}",
            ['', 'seconds', 'peak RSS, MB', 'slowest command, ms'],
            $rows,
        );
    }

    private function time(Target $target, Site $site, string $command, int $keys): array
    {
        $target->redis->call('SLOWLOG', 'RESET');
        [$count, $seconds, $megabytes] = $site->run(static function () use ($command) {
            $start = hrtime(true);
            $count = $command === 'cleanup'
                ? (new Cleanup())->run()['deleted']
                : (new Groups())->all(memory: $command !== 'groups')['totals']['keys'];
            return [$count, (hrtime(true) - $start) / 1e9, getrusage()['ru_maxrss'] / 1024];
        });
        $this->report($target, $count >= $keys ? '' : "{$command} covered {$count} of {$keys} keys");
        $slowest = max([200, ...array_column($target->redis->call('SLOWLOG', 'GET', 100_000), 2)]);
        return [$seconds, $megabytes, $slowest / 1000];
    }
}
