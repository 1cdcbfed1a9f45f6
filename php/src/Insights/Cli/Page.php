<?php

declare(strict_types=1);

namespace OxideCache\Insights\Cli;

use OxideCache\Cli\Output;

/** Lays a report out as several tables. JSON and YAML get the report itself, and CSV its main table. */
final class Page
{
    private const FIGURES = ['calls', 'hits', 'misses', 'hit_ratio', 'writes', 'deletes', 'time_ms', 'bytes'];

    /** @param array<string, string|bool> $options */
    public function __construct(
        private readonly array $options,
    ) {}

    public function isTable(): bool
    {
        return Output::isTable($this->options);
    }

    /**
     * Prints the whole report, if that is the format.
     *
     * @param array<string, mixed> $report
     */
    public function printedWhole(array $report): bool
    {
        $isWhole = in_array($this->options['format'] ?? null, ['json', 'yaml'], true);

        if ($isWhole) {
            Output::record($report, $this->options);
        }

        return $isWhole;
    }

    /**
     * @param list<array<string, mixed>> $rows
     * @param list<string> $fields
     */
    public function mainTable(string $title, array $rows, array $fields): void
    {
        $this->isTable() ? $this->table($title, $rows, $fields) : Output::items($rows, $fields, $this->options);
    }

    /**
     * @param list<array<string, mixed>> $rows
     * @param list<string> $fields
     */
    public function table(string $title, array $rows, array $fields): void
    {
        if ($rows !== [] && $this->isTable()) {
            $this->lines('', $title);
            Output::items(array_map(self::rounded(...), $rows), $fields, []);
        }
    }

    public function lines(string ...$lines): void
    {
        foreach ($this->isTable() ? $lines : [] as $line) {
            Output::line($line);
        }
    }

    /** @return list<string> */
    public static function figures(string ...$names): array
    {
        return [...array_values($names), ...self::FIGURES];
    }

    /**
     * Adds the row for the calls that did not fit in the record.
     *
     * @param list<array<string, mixed>> $pairs
     * @param array<string, mixed>|null $other
     * @return list<array<string, mixed>>
     */
    public static function withOther(array $pairs, ?array $other): array
    {
        return $other === null ? $pairs : [...$pairs, ['component' => null, 'group' => '(other)'] + $other];
    }

    public static function time(int $time): string
    {
        return gmdate('Y-m-d H:i', $time) . ' UTC';
    }

    /**
     * @param array<string, mixed> $row
     * @return array<string, mixed>
     */
    private static function rounded(array $row): array
    {
        foreach (array_filter($row, is_float(...)) as $name => $number) {
            $row[$name] = str_ends_with($name, 'hit_ratio')
                ? sprintf('%.1F%%', 100 * $number)
                : sprintf('%.3F', $number);
        }

        return $row;
    }
}
