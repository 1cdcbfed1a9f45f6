<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use WP_CLI;
use WP_CLI\Formatter;

/** Prints data in one of WP-CLI's formats. */
final class Renderer
{
    public function __construct(
        private readonly string $format,
    ) {}

    /**
     * @param list<array<string, mixed>> $rows
     * @param list<string> $fields
     */
    public function rows(array $rows, array $fields): void
    {
        $known = array_keys($rows[0] ?? array_flip($fields));

        foreach (array_diff($fields, $known) as $unknown) {
            Output::error("Invalid field: {$unknown}. Choose from " . implode(', ', $known) . '.');
        }

        $columns = array_fill_keys($fields, null);
        $rows = array_map(static fn(array $row): array => array_replace($columns, array_intersect_key(
            $row,
            $columns,
        )), $rows);

        match ($this->format) {
            'count' => WP_CLI::line((string) count($rows)),
            'json', 'yaml' => $this->data($rows),
            'csv' => self::csv([array_keys($columns), ...$rows]),
            default => self::table($rows, $fields),
        };
    }

    /** @param array<string, mixed> $data */
    public function record(array $data): void
    {
        in_array($this->format, ['json', 'yaml'], true)
            ? $this->data($data)
            : $this->rows(self::flatten($data, ''), ['Field', 'Value']);
    }

    /** @param array<array-key, mixed> $data */
    private function data(array $data): void
    {
        WP_CLI::line($this->format === 'json' ? Text::json($data) : Yaml::dump($data));
    }

    /** @param list<array<array-key, mixed>> $rows */
    private static function csv(array $rows): void
    {
        foreach ($rows as $row) {
            fputcsv(STDOUT, array_map(Text::csvCell(...), $row), escape: '');
        }
    }

    /**
     * @param list<array<string, mixed>> $rows
     * @param list<string> $fields
     */
    private static function table(array $rows, array $fields): void
    {
        $options = ['format' => 'table'];
        $cells = array_map(static fn(array $row): array => array_map(Text::cell(...), $row), $rows);

        (new Formatter($options, $fields))->display_items($cells);
    }

    /**
     * @param array<array-key, mixed> $data
     * @return list<array{Field: string, Value: mixed}>
     */
    private static function flatten(array $data, string $path): array
    {
        $rows = [];

        foreach (array_keys($data) as $name) {
            $rows[] = is_array($data[$name]) && !array_is_list($data[$name])
                ? self::flatten($data[$name], "{$path}{$name}.")
                : [['Field' => "{$path}{$name}", 'Value' => $data[$name]]];
        }

        return array_values(array_merge(...$rows));
    }
}
