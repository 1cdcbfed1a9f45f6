<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Support\Request;

/** Values that cannot be stored, and the bounds on memory. */
final class LimitsTest extends CacheTestCase
{
    private const NEST = '$value = "core"; while ($depth-- > 0) { $value = [$value]; }';

    public function testAValueThatCannotBeStoredLeavesNoOlderOneAndIsLoggedOnce(): void
    {
        $reader = $this->host();
        $values = [
            'closure' => '$value = ["call" => fn() => 1];',
            'anonymous class' => '$value = new class {};',
            'too large' => '$value = str_repeat("x", (64 << 20) + 1);',
            'too deep' => '$depth = 513; ' . self::NEST,
            'far too deep' => '$depth = 20000; ' . self::NEST,
            'too deep in objects' => '$value = null; for ($n = 0; $n < 600; $n++) { $value = (object) ["next" => $value]; }',
        ];
        foreach ($values as $name => $build) {
            $reader->set_multiple(['one' => 'old', 'many' => 'old'], 'g');
            $writer = $this->host(sapi: 'cli');
            $writer->run(
                $build . '
                wp_cache_set("one", $value, "g");
                wp_cache_set("one", $value, "g");
                wp_cache_set_multiple(["many" => $value, "fine" => $name], "g");',
                name: $name,
            );
            $expected = ['one' => false, 'many' => false, 'fine' => $name];
            self::assertSame($expected, $reader->get_multiple(['one', 'many', 'fine'], 'g'), $name);
            self::assertSame(1, self::logLines($writer), "{$name}: {$writer->log()}");
        }
    }

    public function testAValueThatCannotBeStoredStillServesItsOwnRequest(): void
    {
        $result = $this->host()->run(
            'wp_cache_set("k", ["call" => fn() => "called"], "g"); return wp_cache_get("k", "g")["call"]();',
        );
        self::assertSame('called', $result);
    }

    public function testValuesAtTheLimitsAreStored(): void
    {
        [$writer, $reader] = [$this->host(sapi: 'cli'), $this->host()];
        foreach (['$value = str_repeat("x", 64 << 20);', '$depth = 512; ' . self::NEST] as $build) {
            self::assertTrue($writer->run("{$build} return wp_cache_set('k', \$value, 'g');"));
            self::assertTrue($reader->run("{$build} return wp_cache_get('k', 'g') === \$value;"));
        }
    }

    public function testWorkerMemoryStaysWithinItsBudget(): void
    {
        // 400 values of about 100 kB each once decoded: ten times the budget.
        $this->host(sapi: 'cli')->run(
            'for ($n = 0; $n < 400; $n++) { wp_cache_set($n, array_fill(0, 1000, md5("$n")), "g"); }',
        );
        $host = $this->host(config: ['worker_memory' => '4M', 'prefetch' => false]);
        $page = 'for ($n = $from; $n < $from + 5; $n++) { $right[] = wp_cache_get($n, "g")[999] === md5("$n"); } return $right;';
        $sizes = [];
        for ($visit = 0; $visit < 160; $visit++) {
            $request = $host->open();
            self::assertNotContains(false, $request->run($page, from: ($visit * 5) % 400));
            $sizes[] = self::megabytes($request);
            $request->end();
        }
        self::assertLessThan(4 + 3, max($sizes) - $sizes[0]);
    }

    public function testALongProcessThatFlushesItsRuntimeCacheDoesNotGrow(): void
    {
        $process = $this->host(sapi: 'cli')->open();
        for ($batch = 0; $batch < 30; $batch++) {
            $process->run(static function () use ($batch) {
                wp_cache_set_multiple(
                    array_fill_keys(range(1000 * $batch, (1000 * $batch) + 999), str_repeat('x', 400)),
                    'posts',
                );
                wp_cache_get_multiple(range(1000 * $batch, (1000 * $batch) + 1999), 'posts', true);
                wp_cache_flush_runtime();
            });
            $sizes[] = self::megabytes($process);
        }
        self::assertLessThan(3, end($sizes) - $sizes[5]);
    }

    private static function megabytes(Request $request): float
    {
        preg_match('/RssAnon:\s+(\d+)/', file_get_contents("/proc/{$request->pid}/status"), $match);
        return $match[1] / 1024;
    }
}
