<?php

declare(strict_types=1);

/** This cache's rows, named `oxide-cache-<name>`, in the table that all hosts and sites share. */
final class OxideCacheTable
{
    public const PAGE_SIZE = 64;
    public const NAME_PREFIX = 'oxide-cache-';

    public static function getValue(string $name): ?string
    {
        $sql = 'SELECT {value} AS value FROM {table} WHERE {name} = ? LIMIT 1';
        return OxideCacheDatabase::selectRows($sql, self::NAME_PREFIX . $name)[0]['value'] ?? null;
    }

    /**
     * Returns a page of the rows whose name matches the LIKE `$pattern`, ordered by their full names.
     *
     * @param string $after The full name of the previous page's last row.
     * @return list<array{id: string, name: string, value: string}>
     */
    public static function findRows(string $pattern, string $after = ''): array
    {
        $sql = 'SELECT {id} AS id, {name} AS name, {value} AS value FROM {table}
            WHERE {name} LIKE ? AND {name} > ? ORDER BY {name} LIMIT ?';
        /** @var list<array{id: string, name: string, value: string}> */
        return OxideCacheDatabase::selectRows($sql, self::NAME_PREFIX . $pattern, $after, self::PAGE_SIZE) ?? [];
    }

    public static function setValue(string $name, string $value): bool
    {
        $sql = 'UPDATE {table} SET {value} = ? WHERE {name} = ?';
        $rowCount = OxideCacheDatabase::changeRows($sql, $value, self::NAME_PREFIX . $name);
        if ($rowCount !== 0) {
            return $rowCount !== null;
        }
        // A row that already has the value is not counted, and sitemeta would accept a duplicate name.
        return self::getValue($name) !== null || self::insertRow($name, $value) || self::getValue($name) !== null;
    }

    public static function insertRow(string $name, string $value): bool
    {
        $sql = 'INSERT INTO {table} ({name}, {value}, {extra}) VALUES (?, ?, ?)';
        return (
            OxideCacheDatabase::insertRows($sql, self::NAME_PREFIX . $name, $value, is_multisite() ? 0 : 'no') !== null
        );
    }

    public static function deleteByName(string ...$names): void
    {
        $placeholders = implode(',', array_fill(0, count($names), '?'));
        $fullNames = array_map(static fn(string $name): string => self::NAME_PREFIX . $name, $names);
        OxideCacheDatabase::changeRows("DELETE FROM {table} WHERE {name} IN ({$placeholders})", ...$fullNames);
    }

    public static function deleteMatching(string $pattern): void
    {
        OxideCacheDatabase::changeRows('DELETE FROM {table} WHERE {name} LIKE ?', self::NAME_PREFIX . $pattern);
    }

    /**
     * Deletes by primary key, which takes no lock on a row that an open transaction has inserted.
     *
     * @param array<array{id: string, ...}> $rows
     */
    public static function deleteRows(array $rows): void
    {
        if ($rows !== []) {
            $ids = implode(',', array_map(intval(...), array_column($rows, 'id')));
            OxideCacheDatabase::changeRows("DELETE FROM {table} WHERE {id} IN ({$ids})");
        }
    }
}
