<?php

declare(strict_types=1);

namespace OxideCache\Bench;

abstract class Benchmark
{
    protected array $problems = [];

    public function __construct(
        protected readonly Options $options,
    ) {}

    /** @return list<string> what went wrong */
    public function run(): array
    {
        $this->measure();
        return $this->problems;
    }

    abstract protected function measure(): void;

    /** Another drop-in's faults are reported, but do not fail the run. */
    protected function report(Target $target, string $fault): void
    {
        $text = "{$target->name}: " . substr(trim($fault), 0, 600);
        if ($fault !== '') {
            $target->isOurs() ? ($this->problems[] = $text) : fwrite(STDERR, "note: {$text}\n");
        }
    }

    /** Targets take turns at going first, so that a machine's noise reaches them alike. */
    protected static function rotate(array $items, int $turn): array
    {
        $split = $turn % count($items);
        return array_slice($items, $split, preserve_keys: true) + $items;
    }

    protected static function percentile(array $values, float $share = 0.5): float
    {
        sort($values);
        return $values[min(count($values) - 1, (int) (count($values) * $share))];
    }

    protected static function milliseconds(callable $action): float
    {
        $start = hrtime(true);
        $action();
        return (hrtime(true) - $start) / 1e6;
    }

    /** A process's resident memory in MB, less the files and shared memory that it maps. */
    protected static function privateMemory(int $pid): float
    {
        preg_match('/RssAnon:\s+(\d+)/', file_get_contents("/proc/{$pid}/status"), $match);
        return $match[1] / 1024;
    }

    /** Three significant digits, without an exponent. */
    protected static function figure(float $value): string
    {
        return number_format($value, $value <= 0 ? 0 : max(0, 2 - (int) floor(log10($value))));
    }

    protected static function table(string $title, array $head, array $rows): void
    {
        $cell = static fn($value) => is_float($value) ? self::figure($value) : (string) $value;
        $rows = array_map(static fn($row) => array_map($cell, array_values($row)), [$head, ...$rows]);
        $widths = array_map(static fn($column) => max(3, ...array_map(
            strlen(...),
            array_column($rows, $column),
        )), array_keys($head));
        array_splice($rows, 1, 0, [array_map(static fn($width) => str_repeat('-', $width), $widths)]);
        echo "\n{$title}\n\n";
        foreach ($rows as $row) {
            echo '| ', implode(' | ', array_map(str_pad(...), $row, $widths)), " |\n";
        }
    }
}
