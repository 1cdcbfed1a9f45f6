<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use OxideCache\Tests\Support\Env;

/** One worker's memory over many requests, with a working set ten times its budget. */
final class Memory extends Benchmark
{
    /** Decoded, a value of 400 distinct 32-byte strings takes a little over this. */
    private const VALUE_BYTES = 32_000;

    protected function measure(): void
    {
        $budget = $this->options->size(32, 4);
        $requests = $this->options->size(100_000, 2000);
        $keys = intdiv((10 * $budget) << 20, self::VALUE_BYTES);
        $target = new Target($this->options, 'oxide', Env::root('php/object-cache.php'), true, [
            'worker_memory' => "{$budget}M",
        ]);
        $writer = new Pool($target->start());
        foreach (array_chunk(range(1, $keys), 200) as $batch) {
            $writer->call(self::class . '::visit', [[], $batch]);
        }

        $pool = new Pool($target);
        [$pid] = $pool->call(self::class . '::visit', [[1], []]);
        $rows = [[0, $start = self::privateMemory($pid), 0]];
        mt_srand(Env::seed());
        for ($number = 1; $number <= $requests; $number++) {
            // Half of the reads go to a hot fiftieth of the keys.
            $reads = array_map(static fn($index) => mt_rand(1, $index % 2 ? $keys : intdiv($keys, 50)), range(1, 8));
            $writes = $number % 10 ? [] : [$reads[0], $reads[1]];
            [$worker, $wrong] = $pool->call(
                self::class . '::visit',
                [$reads, $writes],
                ['REQUEST_URI' => "/page-{$reads[0]}/"],
            );
            if ($worker !== $pid || $wrong > 0) {
                $this->report($target, "request {$number} had {$wrong} wrong reads, or the worker was replaced");
                break;
            }
            if (($number % intdiv($requests, 10)) === 0) {
                $rows[] = [$number, self::privateMemory($pid), sprintf('%+.2f', self::privateMemory($pid) - $start)];
            }
        }
        $this->report($target, $pool->php->log());
        self::table(
            "A worker's private resident memory, with a budget of {$budget} MB and {$keys} keys",
            ['requests', 'MB', 'growth'],
            $rows,
        );
    }

    /** Runs inside the pool. */
    public static function visit(array $reads, array $writes): array
    {
        Pool::loadCache();
        $field = static fn($key, $index) => md5("{$key}-{$index}");
        $wrong = array_filter($reads, static fn($key) => (wp_cache_get($key, 'g')[399] ?? null) !== $field($key, 399));
        foreach ($writes as $key) {
            wp_cache_set($key, array_map(static fn($index) => $field($key, $index), range(0, 399)), 'g');
        }
        return [getmypid(), count($wrong)];
    }
}
