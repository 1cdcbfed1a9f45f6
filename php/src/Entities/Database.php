<?php

declare(strict_types=1);

namespace OxideCache\Entities;

use mysqli;
use RuntimeException;
use wpdb;

/**
 * `$wpdb`, with exceptions.
 *
 * @internal
 */
final class Database
{
    public static function execute(string $sql): void
    {
        if (!self::attempt($sql)) {
            throw new RuntimeException("{$sql} failed: " . self::wpdb()->last_error);
        }
    }

    public static function attempt(string $sql): bool
    {
        $wpdb = self::wpdb();
        $suppressed = $wpdb->suppress_errors();
        try {
            return $wpdb->query($sql) !== false;
        } finally {
            $wpdb->suppress_errors($suppressed);
        }
    }

    /** Whether the last statement warned, as a rollback does that could not undo a MyISAM table's changes. */
    public static function warned(): bool
    {
        /** @var mysqli|object|null $connection */
        $connection = self::wpdb()->__get('dbh');
        return !$connection instanceof mysqli || $connection->warning_count > 0;
    }

    public static function queryCount(): int
    {
        return isset($GLOBALS['wpdb']) ? self::wpdb()->num_queries : 0;
    }

    /** `get_row()` gives null for an error as for no row, and an error must not be cached as absence. */
    public static function rejectFailedQuery(string $family, int $countBefore): void
    {
        if (self::queryCount() > $countBefore && self::wpdb()->last_error !== '') {
            throw new RuntimeException("The loader of {$family} failed: " . self::wpdb()->last_error);
        }
    }

    private static function wpdb(): wpdb
    {
        /** @var wpdb */
        return $GLOBALS['wpdb'];
    }
}
