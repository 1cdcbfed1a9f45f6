<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Failure;

/** Says how a cached value differs from the database. It names fields, never values. */
final class Comparison
{
    /** How many names the report of one key spells out. */
    private const NAMED = 10;

    public function __construct(
        private readonly Database $database,
    ) {}

    /**
     * @return string Empty if it does not.
     * @throws Failure
     */
    public function difference(string $group, string $key, mixed $cached): string
    {
        return match (true) {
            str_ends_with($group, '_meta') => self::compareMetadata($cached, $this->database->selectMetadata(
                $group,
                $key,
            )),
            $group !== 'options' => self::ofRow($cached, $this->database->rows($group, $key)),
            !in_array($key, ['alloptions', 'notoptions'], true) => $this->ofOptions($key, [$key => $cached]),
            is_array($cached) => $this->ofOptions($key, $cached),
            default => __('is not an array', 'oxide-cache'),
        };
    }

    /**
     * @param array<array-key, mixed> $options
     * @throws Failure
     */
    private function ofOptions(string $key, array $options): string
    {
        $stored = $this->database->options(array_keys($options));
        $differs = static fn(int|string $name): bool => (
            ($stored[strtolower((string) $name)] ?? null)
            !== ($key === 'notoptions' ? null : self::asStored($options[$name]))
        );

        return self::describe(array_filter(array_keys($options), $differs));
    }

    /** @param array<array-key, list<?string>> $stored */
    private static function compareMetadata(mixed $cached, array $stored): string
    {
        if (!is_array($cached)) {
            return __('is not an array', 'oxide-cache');
        }

        $differs = static fn(int|string $name): bool => ($cached[$name] ?? []) !== ($stored[$name] ?? []);

        return self::describe(array_filter(array_keys($cached + $stored), $differs));
    }

    /** @param list<array<string, ?string>> $rows */
    private static function ofRow(mixed $cached, array $rows): string
    {
        // A value that is no object stands for a row that was not found.
        if (!is_object($cached)) {
            return $rows === [] ? '' : __('hides a row of the database', 'oxide-cache');
        }

        if ($rows === []) {
            return __('has no row in the database', 'oxide-cache');
        }

        $fields = array_map(self::asStored(...), array_intersect_key(get_object_vars($cached), $rows[0]));
        // A term from before WordPress 4.2 may have one row per taxonomy; the closest one counts.
        $differing = array_map(static fn(array $row): array => array_keys(array_diff_assoc($fields, $row)), $rows);

        return self::describe(min($differing));
    }

    /** The text that the database holds after `$value` is saved. */
    private static function asStored(mixed $value): string
    {
        return is_scalar($value) || $value === null ? (string) $value : serialize($value);
    }

    /** @param array<array-key> $names */
    private static function describe(array $names): string
    {
        $shown = implode(', ', array_slice($names, 0, self::NAMED)) . (count($names) > self::NAMED ? ', …' : '');

        /* translators: %s: the names of fields or options */
        return $names === [] ? '' : sprintf(__('differs in %s', 'oxide-cache'), $shown);
    }
}
