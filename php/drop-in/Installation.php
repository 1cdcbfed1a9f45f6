<?php

declare(strict_types=1);

/** Lends the database to the extension, which finds the installation's namespace there (src/installation). */
final class OxideCacheInstallation
{
    private const CHECK_INTERVAL_NANOSECONDS = 5_000_000_000;

    private static bool $isBound = false;
    private static float $checkedAt = 0;

    /** Call it before the cache starts, and again when the database is ready. */
    public static function bindNamespace(): void
    {
        if (self::$isBound) {
            return;
        }
        if (OxideCacheDatabase::isReady()) {
            self::$isBound = true;
            self::$checkedAt = (float) hrtime(true);
            Ocp\bind_installation(self::queryRow(...));
            add_filter('query', self::checkBeforeWrite(...));
        } elseif (class_exists('WP_Recovery_Mode', false)) {
            // wp-settings.php loads that class before a page cache or a db.php, and a database afterwards.
            Ocp\expect_database();
        }
    }

    /** Moves the whole installation to this process's configured prefix, unless another database owns that. */
    public static function resetNamespace(): void
    {
        Ocp\bind_installation(self::queryRow(...), true);
    }

    /** Lets a long-running process follow its database to another namespace. */
    private static function checkBeforeWrite(mixed $query): mixed
    {
        if (
            (hrtime(true) - self::$checkedAt) > self::CHECK_INTERVAL_NANOSECONDS
            && is_string($query)
            && preg_match('/^\s*(INSERT|UPDATE|DELETE|REPLACE|BEGIN|START)\b/i', $query) === 1
            // The gateway's own statements cannot be interrupted, and a statement may depend on the previous one.
            && preg_match('/oxide-cache|ROW_COUNT|FOUND_ROWS/i', $query) === 0
            && !OxideCacheTransactions::isOpen()
        ) {
            self::$checkedAt = (float) hrtime(true);
            Ocp\bind_installation(self::queryRow(...));
        }
        return $query;
    }

    /** @return array<string, ?string>|null The first row, which is empty if there is none; `null` on an error. */
    private static function queryRow(string $sql, string ...$arguments): ?array
    {
        /** @var wpdb $wpdb */
        $wpdb = $GLOBALS['wpdb'];
        $sql = strtr($sql, [
            '{options}' => "{$wpdb->base_prefix}options",
            '{extra_value}' => is_multisite() ? '0' : "'no'",
        ]);
        if (str_starts_with($sql, 'INSERT')) {
            return OxideCacheDatabase::insertRows($sql, ...$arguments) === null ? null : [];
        }
        if (str_starts_with($sql, 'UPDATE')) {
            return OxideCacheDatabase::changeRows($sql, ...$arguments) === null ? null : [];
        }
        $rows = OxideCacheDatabase::selectRows($sql, ...$arguments);
        return $rows === null ? null : $rows[0] ?? [];
    }
}
