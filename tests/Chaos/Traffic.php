<?php

declare(strict_types=1);

namespace OxideCache\Tests\Chaos;

use OxideCache\Tests\Support\Process;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\Wait;

/** Visitors that keep two pools busy, and the log of what they got. */
final class Traffic
{
    private const VISITORS_PER_POOL = 3;

    private readonly string $directory;
    private array $visitors = [];
    private array $logs = [];
    private array $pages = [0, 0];
    /** Per pool, the pages in a row that met no error. */
    private array $healthy = [0, 0];

    /** @param array{Pool, Pool} $pools */
    public function __construct(array $pools, int $seed)
    {
        $this->directory = Scratch::dir('traffic');
        for ($index = 0; $index < (2 * self::VISITORS_PER_POOL); $index++) {
            $log = Scratch::write("{$this->directory}/{$index}.log", '');
            $arguments = [$pools[$index % 2]->url, (100 * $seed) + $index, $log, "{$this->directory}/stop"];
            $this->visitors[] = new Process([PHP_BINARY, '-n', __DIR__ . '/runtime/visitor.php', ...$arguments]);
            $this->logs[] = fopen($log, 'r');
        }
    }

    public function operations(): int
    {
        $this->follow();
        return array_sum($this->pages) * Page::OPERATIONS;
    }

    /** Lets each pool serve so many more pages. */
    public function serve(int $pages): void
    {
        $this->follow();
        $goal = array_map(static fn($served) => $served + $pages, $this->pages);
        Wait::until(
            fn() => $this->follow() && $this->pages[0] >= $goal[0] && $this->pages[1] >= $goal[1],
            'pages',
            300,
        );
    }

    /** Waits until both pools have served so many pages in a row without an error. */
    public function recover(int $pages): void
    {
        $this->follow();
        $this->healthy = [0, 0];
        Wait::until(fn() => $this->follow() && min($this->healthy) >= $pages, 'the cache to recover', 300);
    }

    public function stop(): Checker
    {
        touch("{$this->directory}/stop");
        array_map(static fn($visitor) => $visitor->wait()->ok(), $this->visitors);
        return new Checker(function (): iterable {
            foreach ($this->logs as $index => $log) {
                for (rewind($log); ($line = fgets($log)) !== false;) {
                    yield [$index % 2, $line];
                }
            }
        });
    }

    /** Reads the new lines, and returns true so that it can start a condition. */
    private function follow(): bool
    {
        foreach ($this->logs as $index => $log) {
            for (fseek($log, 0, SEEK_CUR); ($line = fgets($log)) !== false;) {
                $pool = $index % 2;
                $this->pages[$pool] += (int) str_ends_with($line, "\n");
                $this->healthy[$pool] = preg_match('/"errors":[1-9]/', $line) ? 0 : $this->healthy[$pool] + 1;
            }
        }
        return true;
    }
}
