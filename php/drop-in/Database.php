<?php

declare(strict_types=1);

/**
 * The drop-in's only way to the database. It works with any db.php and leaves `$wpdb` unchanged.
 *
 * A statement runs on the mysqli connection that `$wpdb` uses to write its table, so it joins the
 * caller's transaction and bypasses replicas and query caches. Without such a connection it
 * goes through `$wpdb->query()`.
 *
 * In a statement, each `?` is replaced by an argument. `{table}` is the table that all hosts and
 * sites share (options, or a network's sitemeta), and `{id}`, `{name}`, `{value}` and `{extra}` are
 * its columns. `{prefix}` is the base table prefix. No method throws or prints: `null` or `false` reports a failure.
 */
final class OxideCacheDatabase
{
    /** Ends each statement. Transaction tracking ignores statements with this suffix. */
    public const STATEMENT_SUFFIX = ' /* oxide-cache */';
    /** No database selected, no such table, server gone: a cached connection may be outdated. */
    private const RETRYABLE_ERRORS = [1046, 1146, 2006];

    /** @var array<string, mysqli|false> The write connection by table; `false` if it is not accessible. */
    private static array $connections = [];
    private static ?object $connectionOwner = null;
    private static bool $isBusy = false;
    private static bool $hasUserVariables = true;

    /** Whether `$wpdb` exists and has its table prefix. */
    public static function isReady(): bool
    {
        return is_object($GLOBALS['wpdb'] ?? null) && isset($GLOBALS['wpdb']->base_prefix);
    }

    /** Whether the caller may still read FOUND_ROWS(), which a SELECT would change. */
    public static function isFoundRowsPending(): bool
    {
        // Inside a `query` filter some db.php files have already cleared last_query.
        return (
            self::isReady()
            && (doing_filter('query') || str_contains(strval(self::getWpdb()->last_query), 'SQL_CALC_FOUND_ROWS'))
        );
    }

    /** @return list<array<string, ?string>>|null */
    public static function selectRows(string $sql, string|int ...$arguments): ?array
    {
        $result = self::runSingleStatement($sql, $arguments);
        return is_array($result) ? $result : null;
    }

    /** Runs an UPDATE or DELETE, and returns the number of changed rows. */
    public static function changeRows(string $sql, string|int ...$arguments): ?int
    {
        $result = self::runSingleStatement($sql, $arguments);
        return is_int($result) ? $result : null;
    }

    /** Runs an INSERT without changing `LAST_INSERT_ID()`, and returns the number of inserted rows. */
    public static function insertRows(string $sql, string|int ...$arguments): ?int
    {
        $result = self::runExclusively($sql, static function (?mysqli $connection) use ($sql, $arguments) {
            $isSaved =
                self::$hasUserVariables
                && self::runStatement($connection, 'SET @oxide_cache_id = LAST_INSERT_ID()') !== null;
            $rowCount = self::runStatement($connection, $sql, $arguments);
            if ($rowCount !== null && $isSaved) {
                self::runStatement($connection, 'DO LAST_INSERT_ID(@oxide_cache_id)');
            } elseif ($rowCount !== null) {
                self::$hasUserVariables = false;
            }
            return $rowCount;
        });
        return is_int($result) ? $result : null;
    }

    /**
     * Calls `$operation` with the write connection for the table of `$sql`. A nested call fails, as
     * does one made while `$wpdb` has yet to read the status of its own statement from the connection.
     *
     * @param Closure(?mysqli): (list<array<string, ?string>>|int|null) $operation
     * @return list<array<string, ?string>>|int|null
     */
    private static function runExclusively(string $sql, Closure $operation): array|int|null
    {
        if (self::$isBusy || !self::isReady() || doing_filter('log_query_custom_data')) {
            return null;
        }
        self::$isBusy = true;
        try {
            $match = [];
            preg_match('/\b(?:FROM|INTO|UPDATE)\s+`?(\w+)/', self::expandNames($sql), $match);
            $table = $match[1] ?? self::expandNames('{table}');
            $connection = self::getCachedConnection($table);
            if ($connection !== null) {
                $result = $operation($connection === false ? null : $connection);
                if ($result !== null || !$connection || !in_array($connection->errno, self::RETRYABLE_ERRORS, true)) {
                    return $result;
                }
            }
            $connection = self::probeConnection($table);
            self::$connections[$table] = $connection;
            return $operation($connection === false ? null : $connection);
        } catch (Throwable) {
            self::$connections = [];
            return null;
        } finally {
            self::$isBusy = false;
        }
    }

    /** Returns `null` if the write connection for `$table` must be probed. */
    private static function getCachedConnection(string $table): mysqli|false|null
    {
        $wpdb = self::getWpdb();
        if (self::$connectionOwner !== $wpdb) {
            [self::$connectionOwner, self::$connections] = [$wpdb, []];
        }
        $current = OxideCacheWpdbState::getConnection($wpdb);
        // W3 Total Cache has one connection unless it is clustered, and a probe would flush its query cache.
        $hasOneConnection = method_exists($wpdb, 'default_query')
            ? !class_exists('W3TC\Enterprise_Dbcache_WpdbInjection_Cluster', false)
            && str_starts_with($wpdb::class, 'W3TC\\')
            : (new ReflectionMethod($wpdb, 'query'))->class === 'wpdb';
        if ($hasOneConnection) {
            return $current ?? false;
        }
        $cached = self::$connections[$table] ?? null;
        return !$cached || $cached === $current || OxideCacheWpdbState::isPooled($wpdb, $cached) ? $cached : null;
    }

    /** Lets `$wpdb` route a write that matches no row of `$table`, and returns the connection that ran it. */
    private static function probeConnection(string $table): mysqli|false
    {
        $wpdb = self::getWpdb();
        $column = str_ends_with($table, 'sitemeta') ? 'meta_id' : 'option_id';
        $sql = "UPDATE {$table} SET {$column} = 0 WHERE {$column} = 0" . self::STATEMENT_SUFFIX;
        $state = new OxideCacheWpdbState($wpdb);
        try {
            $isSuccessful = $wpdb->query($sql) !== false;
            $connection = OxideCacheWpdbState::getConnection($wpdb);
            // `info` is the server's summary of the connection's last statement, and is empty after a SELECT.
            return $isSuccessful && $connection !== null && (string) $connection->info !== '' ? $connection : false;
        } finally {
            $state->restore();
        }
    }

    /**
     * @param array<string|int> $arguments
     * @return list<array<string, ?string>>|int|null
     */
    private static function runSingleStatement(string $sql, array $arguments): array|int|null
    {
        return self::runExclusively($sql, static fn(?mysqli $connection): array|int|null => self::runStatement(
            $connection,
            $sql,
            $arguments,
        ));
    }

    /**
     * @param array<string|int> $arguments
     * @return list<array<string, ?string>>|int|null The rows of a SELECT, or else the number of changed rows.
     */
    private static function runStatement(?mysqli $connection, string $sql, array $arguments = []): array|int|null
    {
        $parts = explode('?', self::expandNames($sql));
        $sql = array_shift($parts);
        foreach (array_values($arguments) as $index => $argument) {
            $sql .=
                (is_int($argument) ? (string) $argument : self::quoteString($connection, $argument)) . $parts[$index];
        }
        if ($connection === null) {
            return self::runThroughWpdb($sql);
        }
        $sql = self::applyQueryFilters($sql);
        // A plugin may have made mysqli warn or throw.
        set_error_handler(static fn(): bool => true);
        try {
            $result = mysqli_query($connection, $sql);
        } catch (mysqli_sql_exception) {
            return null;
        } finally {
            restore_error_handler();
        }
        if (!$result instanceof mysqli_result) {
            return $result ? (int) $connection->affected_rows : null;
        }
        /** @var list<array<string, mixed>> $rows */
        $rows = $result->fetch_all(MYSQLI_ASSOC);
        return self::normalizeRows($rows);
    }

    /** Plugins rewrite and log statements in the `query` filter, and may run queries of their own there. */
    private static function applyQueryFilters(string $sql): string
    {
        $state = new OxideCacheWpdbState(self::getWpdb());
        try {
            $sql = (string) apply_filters('query', $sql . self::STATEMENT_SUFFIX);
        } finally {
            $state->restore();
        }
        return str_ends_with($sql, self::STATEMENT_SUFFIX) ? $sql : $sql . self::STATEMENT_SUFFIX;
    }

    /** @return list<array<string, ?string>>|int|null */
    private static function runThroughWpdb(string $sql): array|int|null
    {
        $wpdb = self::getWpdb();
        $isRead = str_starts_with($sql, 'SELECT');
        // Routers send to a replica only what starts with SELECT, and query caches go by the text.
        $comment = $isRead ? '/* ' . bin2hex(random_bytes(8)) . ' */ ' : '';
        $state = new OxideCacheWpdbState($wpdb);
        try {
            $result = $wpdb->query($comment . $sql . self::STATEMENT_SUFFIX);
            if ($result === false) {
                return null;
            }
            /** @var array<object> $rows */
            $rows = $wpdb->last_result ?? [];
            return $isRead ? self::normalizeRows($rows) : (int) $result;
        } finally {
            $state->restore();
        }
    }

    /**
     * @param array<array<mixed>|object> $rows
     * @return list<array<string, ?string>>
     */
    private static function normalizeRows(array $rows): array
    {
        $castValue = static fn(mixed $value): ?string => $value === null ? null : (string) $value;
        /** @var list<array<string, ?string>> */
        return array_map(static fn(array|object $row): array => array_map(
            $castValue,
            is_object($row) ? get_object_vars($row) : $row,
        ), array_values($rows));
    }

    private static function quoteString(?mysqli $connection, string $text): string
    {
        $wpdb = self::getWpdb();
        $escaped = $connection?->real_escape_string($text) ?? $wpdb->remove_placeholder_escape($wpdb->_real_escape(
            $text,
        ));
        return "'{$escaped}'";
    }

    private static function expandNames(string $sql): string
    {
        $prefix = self::getWpdb()->base_prefix;
        $names = is_multisite()
            ? ["{$prefix}sitemeta", 'meta_id', 'meta_key', 'meta_value', 'site_id']
            : ["{$prefix}options", 'option_id', 'option_name', 'option_value', 'autoload'];
        return str_replace(['{table}', '{id}', '{name}', '{value}', '{extra}', '{prefix}'], [...$names, $prefix], $sql);
    }

    /** @return wpdb */
    private static function getWpdb(): object
    {
        /** @var wpdb */
        return $GLOBALS['wpdb'];
    }
}
