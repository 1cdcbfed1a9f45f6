<?php

/**
 * Drop-in Name: Oxide Cache
 * Description: Binds WordPress's object cache to the ocp extension.
 * Version: 0.2.0
 * Requires PHP: 8.1
 * License: MIT
 *
 * It has no plugin name, because WordPress would offer the plugin's copy of it for activation.
 *
 * This file is copied alone into wp-content and runs before most of WordPress, so it loads nothing
 * of the plugin. Without a usable extension it serves a request-only cache, and records each change
 * as a pending invalidation, which the processes that do reach Redis apply.
 */

declare(strict_types=1);

if (!defined('ABSPATH')) {
    exit();
}

/** Chooses the cache for this request and connects it to WordPress. */
final class OxideCacheDropIn
{
    public const VERSION = '0.2.0';
    public const API_VERSION = 2;

    private static ?WP_Object_Cache $cache = null;
    private static bool $isDatabaseAttached = false;

    /** Why the extension cannot serve this site, or null when it can. */
    public static function obstacle(): ?string
    {
        if (self::isFlagSet('WP_REDIS_DISABLED')) {
            return 'WP_REDIS_DISABLED is set';
        }
        if (!defined('Ocp\API_VERSION')) {
            return 'the ocp extension is not loaded in PHP ' . PHP_VERSION . ' (' . PHP_SAPI . ')';
        }
        $version = (int) constant('Ocp\API_VERSION');
        if ($version !== self::API_VERSION) {
            return "the ocp extension has API version {$version} and this drop-in needs " . self::API_VERSION;
        }
        return Ocp\configuration_error();
    }

    /** @return array{version: string, mode: 'native'|'request-only', reason: ?string} */
    public static function status(): array
    {
        $mode = OXIDE_CACHE_NATIVE ? 'native' : 'request-only';
        return ['version' => self::VERSION, 'mode' => $mode, 'reason' => OXIDE_CACHE_NATIVE ? null : self::obstacle()];
    }

    /** Empties the whole cache: now if Redis can be reached, else before it is next read. */
    public static function oweEverything(): void
    {
        OxideCacheTransientStore::flush();
        OXIDE_CACHE_NATIVE ? Ocp\flush_all() : OxideCacheOutbox::recordInvalidations(['everything']);
    }

    /**
     * Applies invalidations now if Redis can be reached, and else records them.
     *
     * @param list<string> $lines
     */
    public static function invalidateLines(array $lines): void
    {
        if (OXIDE_CACHE_NATIVE !== true || !Ocp\pay_debts($lines)) {
            OxideCacheOutbox::recordInvalidations($lines);
        }
    }

    /** A page cache or a db.php may call this before `$wpdb` exists. */
    public static function init(): void
    {
        if (self::$cache === null) {
            OxideCacheHelpers::register();
        }
        if (OXIDE_CACHE_NATIVE) {
            OxideCacheInstallation::bindNamespace();
            Ocp\wp_cache_init();
            self::$cache = new WP_Object_Cache();
            Ocp\attach(self::$cache, self::$isDatabaseAttached ? OxideCacheOutbox::publish(...) : null);
        } else {
            self::$cache = OxideCacheFallback::createAfter(self::$cache);
            OxideCacheInvalidationFile::getName();
            self::logHourly('Oxide Cache is request-only: ' . (string) self::obstacle());
        }
        $GLOBALS['wp_object_cache'] = self::$cache;
        self::attachDatabase();
    }

    /**
     * The "database is ready" step. It runs once per request, as soon as `$wpdb` has its table prefix
     * and before WordPress reads the cache. If the cache was started earlier, WordPress does not call
     * wp_cache_init() again but wp_cache_switch_to_blog(), which therefore calls this too.
     */
    public static function attachDatabase(): void
    {
        $cache = self::$cache;
        if (self::$isDatabaseAttached || $cache === null || !OxideCacheDatabase::isReady()) {
            return;
        }
        self::$isDatabaseAttached = true;
        add_filter('query', OxideCacheTransactions::observeQuery(...), PHP_INT_MAX);
        add_action('delete_expired_transients', OxideCacheTransientStore::deleteExpired(...), 10, 0);
        OxideCacheCronLock::addHooks();
        OxideCacheOutbox::flushQueue();
        if (OXIDE_CACHE_NATIVE) {
            OxideCacheInstallation::bindNamespace();
            Ocp\attach($cache, OxideCacheOutbox::publish(...));
            if (Ocp\is_due('outbox', OxideCacheOutboxPoller::INTERVAL_SECONDS)) {
                OxideCacheOutboxPoller::pollOutbox();
            }
        }
    }

    /** Whether the constant `$name`, or else the environment variable, has a value that does not say no. */
    public static function isFlagSet(string $name): bool
    {
        /** @var scalar|null $value */
        $value = defined($name) ? constant($name) : getenv($name);
        return (bool) $value && filter_var($value, FILTER_VALIDATE_BOOL, FILTER_NULL_ON_FAILURE) !== false;
    }

    /** The marker is a directory, since making one is atomic and follows no link. */
    private static function logHourly(string $message): void
    {
        $subject = [$message, WP_CONTENT_DIR, ini_get('error_log'), OxideCacheInvalidationFile::getUserId()];
        $marker = sys_get_temp_dir() . '/.oxide-cache-logged-' . md5(serialize($subject));
        OxideCacheInvalidationFile::suppressWarnings(static function () use ($marker, $message): void {
            if (abs(time() - (int) filemtime($marker)) >= 3600) {
                rmdir($marker);
                mkdir($marker, 0o700);
                error_log($message);
            }
        });
    }
}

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

/**
 * A snapshot of the properties of `$wpdb`, restored after a statement of the drop-in has gone through it.
 *
 * @mago-expect analysis:mixed-assignment(6)
 */
final class OxideCacheWpdbState
{
    /** How HyperDB and LudicrousDB track their open connections. Restoring these would orphan a new one. */
    private const POOL_PROPERTIES = [
        'db_connections',
        'dbh2host',
        'dbhname_heartbeats',
        'dbhs',
        'open_connections',
        'unique_servers',
        'used_servers',
    ];
    private const PROTECTED_PROPERTIES = ['result', 'col_info', 'check_current_query'];

    /** @var array<string, mixed> */
    private readonly array $properties;
    private readonly ?mysqli $connection;

    /**
     * Takes the snapshot, silences errors, and detaches the caller's result, which a query would free.
     *
     * @param wpdb $wpdb
     */
    public function __construct(
        private readonly object $wpdb,
    ) {
        $protected = array_intersect_key(self::readProperties($wpdb), array_flip(self::PROTECTED_PROPERTIES));
        /** @var array<string, mixed> $public */
        $public = get_object_vars($wpdb);
        $this->properties = array_diff_key($public + $protected, array_flip([...self::POOL_PROPERTIES, 'dbh']));
        $this->connection = self::getConnection($wpdb);
        self::writeProperties($wpdb, ['result' => null, 'suppress_errors' => true]);
    }

    /** Returns the connection that ran the last statement of `$wpdb`, if it uses mysqli. */
    public static function getConnection(object $wpdb): ?mysqli
    {
        $connection = $wpdb->dbh ?? null;
        return $connection instanceof mysqli ? $connection : null;
    }

    /** Whether `$connection` is in the connection pool of HyperDB or LudicrousDB. */
    public static function isPooled(object $wpdb, mysqli $connection): bool
    {
        $pool = get_object_vars($wpdb)['dbhs'] ?? null;
        return is_array($pool) && in_array($connection, $pool, true);
    }

    /** Restores each changed property, except one that holds a connection opened since the snapshot. */
    public function restore(): void
    {
        $current = self::readProperties($this->wpdb);
        $changed = [];
        foreach ($this->properties as $name => $value) {
            $currentValue = $current[$name] ?? null;
            if ($currentValue !== $value && !self::isConnection($currentValue)) {
                $changed[$name] = $value;
            }
        }
        // After a reconnect the previous connection is dead, and the new one stays.
        if ($this->connection !== null && self::isAlive($this->connection)) {
            $changed['dbh'] = $this->connection;
        }
        self::writeProperties($this->wpdb, $changed);
    }

    private static function isConnection(mixed $value): bool
    {
        $value = is_array($value) ? end($value) : $value;
        return $value instanceof mysqli || $value instanceof PDO || $value instanceof wpdb;
    }

    private static function isAlive(mysqli $connection): bool
    {
        try {
            return !in_array($connection->errno, [2006, 2013, 4031], true);
        } catch (Throwable) {
            return false; // The connection is closed.
        }
    }

    /** @return array<string, mixed> The public and protected properties of `$wpdb`. */
    private static function readProperties(object $wpdb): array
    {
        /** @var Closure(): array<string, mixed> $reader */
        $reader = Closure::bind(static fn(): array => get_object_vars($wpdb), null, $wpdb::class);
        return $reader();
    }

    /**
     * @param array<string, mixed> $properties
     * @mago-expect analysis:string-member-selector, analysis:ambiguous-object-property-access
     */
    private static function writeProperties(object $wpdb, array $properties): void
    {
        $writer = static function () use ($wpdb, $properties): void {
            foreach ($properties as $name => $value) {
                $wpdb->{$name} = $value;
            }
        };
        Closure::bind($writer, null, $wpdb::class)?->__invoke();
    }
}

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

/**
 * The lines that describe pending invalidations, in the format of the extension's src/invalidation_log/mod.rs.
 *
 * A key line is `key <scope> <group> <key>`, optionally followed by a condition: `before`,
 * `before-wall` or `fence` with a time in microseconds, or `token` with a number. A flush may end
 * with `once` and a time, by which the extension applies it only once.
 */
final class OxideCacheInvalidations
{
    public const MAX_LINES = 3000;
    public const MAX_BYTES = 256 * 1024;

    /** Core's groups of row copies and query results. The extension knows more. */
    private const DATABASE_GROUP = '/^(?:bookmark|comment|networks|options|posts|site-details|site-options|sites|terms
        |useremail|userlogins|users|userslugs|(?:blog|comment|post|term|user)_meta|.+_relationships|.+-queries)$/Dx';

    public static function formatLine(string ...$fields): string
    {
        return implode(' ', array_map(rawurlencode(...), $fields));
    }

    /** Whether the entries of `$group` are known to be copies of database rows, which may always be dropped. */
    public static function isDatabaseGroup(string $group): bool
    {
        return preg_match(self::DATABASE_GROUP, $group) === 1;
    }

    /**
     * Gives each key line without a condition the current time, so that its replay spares newer locks and
     * values. The record of an entity is removed whenever it was written. A flush gets the time as its id.
     *
     * @param list<string> $lines
     * @return list<string>
     */
    public static function addCurrentTime(array $lines): array
    {
        $time = (int) (microtime(true) * 1_000_000);
        $patterns = ['/^key \S+ (?!entity-)\S+ \S+$/D', '/^(?:everything|(?:group|scope|tag) \S+)$/D'];
        /** @var list<string> */
        return preg_replace($patterns, ["\$0 before-wall {$time}", "\$0 once {$time}"], $lines);
    }

    /** Returns the encoded group of a key line, or `null` for another kind of line. */
    public static function getGroup(string $line): ?string
    {
        return str_starts_with($line, 'key ') ? explode(' ', $line, 4)[2] ?? null : null;
    }

    /**
     * Splits a line into the part that identifies it in a set, and the time of its condition.
     *
     * @return array{string, ?int}
     */
    public static function splitTime(string $line): array
    {
        $match = [];
        return (
            preg_match('/^(key \S+ \S+ \S* (?:before|before-wall|fence)|(?!key ).* once) (\d{1,18})$/D', $line, $match)
            === 1
                ? [$match[1], (int) $match[2]]
                : [$line, null]
        );
    }

    /**
     * Adds `$lines` to `$set`, keeping the latest time per key and kind of condition.
     * A set that exceeds MAX_LINES is widened.
     *
     * @param array<string, string> $set
     * @param array<string> $lines
     */
    public static function merge(array &$set, array $lines): void
    {
        foreach ($lines as $line) {
            $group = self::getGroup($line);
            if (isset($set['everything']) || $group !== null && isset($set["group {$group}"])) {
                continue;
            }
            [$identity, $time] = self::splitTime($line);
            if (!isset($set[$identity]) || (int) $time > (int) self::splitTime($set[$identity])[1]) {
                $set[$identity] = $line;
            }
        }
        if (count($set) > self::MAX_LINES) {
            // The headroom keeps the next call from widening again.
            $set = self::widen($set, intdiv(self::MAX_LINES * 9, 10), PHP_INT_MAX);
        }
    }

    /**
     * Deduplicates `$lines` and widens them to at most `$maxBytes`, counting `$lineOverhead` bytes more per line.
     *
     * @param array<string> $lines
     * @return list<string>
     */
    public static function compact(array $lines, int $maxBytes = self::MAX_BYTES, int $lineOverhead = 1): array
    {
        $set = [];
        self::merge($set, $lines);
        return array_values(self::widen($set, self::MAX_LINES, $maxBytes, $lineOverhead));
    }

    /**
     * Makes `$set` fit the limits. It drops the `token` lines, then replaces the keys of one group after
     * another by a `group` line, largest group first. The last resort is `everything`.
     *
     * @param array<string, string> $set
     * @return array<string, string>
     */
    private static function widen(array $set, int $maxLines, int $maxBytes, int $lineOverhead = 1): array
    {
        $countBytes = static fn(array $lines): int => (
            (int) array_sum(array_map(strlen(...), $lines)) + (count($lines) * $lineOverhead)
        );
        if (count($set) <= $maxLines && $countBytes($set) <= $maxBytes) {
            return $set;
        }
        /** @var array<string, string> $set */
        $set = preg_grep('/^key \S+ \S+ \S* token /', $set, PREG_GREP_INVERT);
        $groups = [];
        foreach ($set as $identity => $line) {
            $group = self::getGroup($line);
            if ($group !== null) {
                $groups["group {$group}"][$identity] = $line;
            }
        }
        $sizes = array_map(count($set) > $maxLines ? count(...) : $countBytes, $groups);
        arsort($sizes);
        $byteCount = $countBytes($set);
        foreach (array_keys($sizes) as $groupLine) {
            if (count($set) <= $maxLines && $byteCount <= $maxBytes) {
                break;
            }
            foreach (array_keys($groups[$groupLine]) as $identity) {
                unset($set[$identity]);
            }
            $byteCount += (isset($set[$groupLine]) ? 0 : $countBytes([$groupLine])) - $countBytes($groups[$groupLine]);
            $set[$groupLine] = $groupLine;
        }
        return count($set) <= self::MAX_LINES && $byteCount <= $maxBytes ? $set : ['everything' => 'everything'];
    }
}

/** Appends to the extension's file of pending invalidations (src/invalidation_log) from a request-only process. */
final class OxideCacheInvalidationFile
{
    private const HEADER = '<?php exit; __halt_compiler();';
    private const MAX_BYTES = 512 * 1024;
    /** The total time that a request waits for the file's lock. */
    private const LOCK_TIMEOUT_NANOSECONDS = 500_000_000;

    private static ?string $name = null;
    private static int $lockWaitNanoseconds = 0;
    /** @var array<string, string> */
    private static array $unwritten = [];

    /** Fixed at the first call: a network changes $table_prefix later. */
    public static function getName(): string
    {
        $site =
            (defined('DB_NAME') ? (string) constant('DB_NAME') : '') . "\n" . (string) ($GLOBALS['table_prefix'] ?? '');
        return self::$name ??= '.ht-oxide-cache-' . substr(hash('sha256', $site), 0, 16);
    }

    public static function getUserId(): int
    {
        if (function_exists('posix_geteuid')) {
            return posix_geteuid();
        }
        $probe = tmpfile();
        return $probe ? (int) (fstat($probe)['uid'] ?? -1) : -1;
    }

    /** Keeps the warnings of failed file operations from the site's error handler. */
    public static function suppressWarnings(Closure $operation): void
    {
        set_error_handler(static fn(): bool => true);
        try {
            $operation();
        } finally {
            restore_error_handler();
        }
    }

    /**
     * If neither wp-content nor the temporary directory takes `$lines`, the next call tries them again.
     *
     * @param list<string> $lines
     */
    public static function append(array $lines): void
    {
        OxideCacheInvalidations::merge(self::$unwritten, OxideCacheInvalidations::addCurrentTime($lines));
        self::suppressWarnings(static function (): void {
            $name = self::getName();
            $file = self::openLocked(WP_CONTENT_DIR . "/{$name}.php", isExposed: false);
            if ($file === null || !self::writeLines($file, self::$unwritten)) {
                $file = self::openLocked(
                    sys_get_temp_dir() . "/{$name}-" . self::getUserId() . '.php',
                    isExposed: true,
                );
                if ($file === null || !self::writeLines($file, self::$unwritten)) {
                    return;
                }
            }
            self::$unwritten = [];
        });
    }

    /**
     * @param bool $isExposed Whether other local users can create files and links at `$path`.
     * @return resource|null The lock ends when the handle is freed.
     */
    private static function openLocked(string $path, bool $isExposed): mixed
    {
        while (true) {
            $startedAt = (int) hrtime(true);
            clearstatcache(true, $path);
            if (!lstat($path) && !self::createFile($path, $isExposed)) {
                return null;
            }
            $owners = [0, self::getUserId(), fileowner(WP_CONTENT_DIR)];
            if (filetype($path) !== 'file' || $isExposed && !in_array(fileowner($path), $owners, true)) {
                return null;
            }
            $file = fopen($path, 'r+');
            if (!$file && file_exists($path)) {
                return null;
            }
            $wouldBlock = 0;
            if ($file && (flock($file, LOCK_EX | LOCK_NB, $wouldBlock) || !$wouldBlock)) {
                // Another process may have applied and removed the file since it was opened.
                clearstatcache();
                $opened = (array) fstat($file);
                if ($opened['ino'] === (lstat($path)['ino'] ?? null) && !($isExposed && (int) $opened['nlink'] > 1)) {
                    return $file;
                }
            }
            if (self::$lockWaitNanoseconds >= self::LOCK_TIMEOUT_NANOSECONDS) {
                return null;
            }
            usleep(200);
            self::$lockWaitNanoseconds += (int) hrtime(true) - $startedAt;
        }
    }

    /**
     * @param resource $file
     * @param array<string> $lines
     */
    private static function writeLines(mixed $file, array $lines): bool
    {
        $offset = (int) (fstat($file)['size'] ?? 0);
        $text = ($offset === 0 ? self::HEADER : '') . self::formatEntries($lines);
        if (($offset + strlen($text)) > self::MAX_BYTES) {
            [$offset, $text] = [
                0,
                self::compactContents((string) stream_get_contents($file, self::MAX_BYTES, 0), $lines),
            ];
        }
        return (
            fseek($file, $offset) === 0
            && fwrite($file, $text) === strlen($text)
            && ftruncate($file, $offset + strlen($text))
        );
    }

    /**
     * Returns the contents of a full file with `$lines` added. Only entries that request-only processes wrote
     * and no prefix has applied are widened: the others have receipts or schedules, and the extension bounds them.
     *
     * @param array<string> $lines
     */
    private static function compactContents(string $contents, array $lines): string
    {
        $receipts = [];
        preg_match_all('/^\S+ (\S+) \S+ paid$/m', $contents, $receipts);
        $appliedIds = array_flip($receipts[1]);
        [$kept, $pending] = [self::HEADER, []];
        foreach (array_diff(explode("\n", $contents), ['', self::HEADER]) as $entry) {
            [$checksum, $id, $prefix, $schedule, $line] = explode(' ', $entry, 5) + ['', '', '', '', ''];
            $isIntact = $checksum === hash('crc32b', substr($entry, 9));
            if ($isIntact && $prefix === '*' && $schedule === 'now' && !isset($appliedIds[$id])) {
                $pending[] = $line;
            } else {
                $kept .= "\n{$entry}";
            }
        }
        // Half of the free space stays free, so that compaction is rare.
        $maxBytes = intdiv(self::MAX_BYTES - strlen($kept), 2);
        $lines = OxideCacheInvalidations::compact(
            [...$pending, ...array_values($lines)],
            $maxBytes,
            strlen(self::formatEntries([''])),
        );
        return ($lines === ['everything'] ? self::HEADER : $kept) . self::formatEntries($lines);
    }

    /** @param array<string> $lines */
    private static function formatEntries(array $lines): string
    {
        $text = '';
        foreach ($lines as $line) {
            $body = bin2hex(random_bytes(8)) . " * now {$line}";
            $text .= "\n" . hash('crc32b', $body) . " {$body}";
        }
        return $text;
    }

    /** The file gets the owner and group of wp-content, so that a pool can acknowledge what root recorded. */
    private static function createFile(string $path, bool $isExposed): bool
    {
        // fopen() follows links even in mode x, so an exposed file is made under a random name.
        $mask = umask(0o077);
        $new = $isExposed ? tempnam(dirname($path), '.oxide-cache-') : $path;
        $created = $isExposed || fopen($path, 'x') !== false;
        umask($mask);
        if ($created && $new !== false) {
            $content = (int) fileperms(WP_CONTENT_DIR);
            $group = chgrp($new, (int) filegroup(WP_CONTENT_DIR)) ? 0o040 | ($content & 0o020) : 0;
            chmod($new, 0o600 | $group | (!$isExposed && $content & 0o002 ? 0o066 : 0));
            if ($isExposed && function_exists('link')) {
                link($new, $path);
            }
            chown($new, (int) fileowner(WP_CONTENT_DIR));
            if ($isExposed) {
                unlink($new);
            }
        }
        clearstatcache();
        return lstat($path) !== false;
    }
}

/** Publishes pending invalidations as database rows, for the hosts that do not see this host's file. */
final class OxideCacheOutbox
{
    /** Matches the names of all outbox rows. */
    public const ROW_PATTERN = 'debt-%';

    /** More rows than this are merged into one. */
    private const COMPACTION_THRESHOLD = 32;

    /** @var array<string, string> Lines that are in no row yet. */
    private static array $queue = [];
    private static ?OxideCacheOutboxWindow $window = null;
    private static bool $isShutdownRegistered = false;
    private static bool $isShuttingDown = false;
    private static bool $isFlushing = false;
    private static bool $isWaitingForWrite = false;

    /**
     * Records the invalidations of a request-only process, in the file and in the outbox.
     *
     * @param list<string> $lines
     */
    public static function recordInvalidations(array $lines): void
    {
        $lines = OxideCacheInvalidations::addCurrentTime($lines);
        OxideCacheTransactions::recordLines($lines);
        OxideCacheInvalidationFile::append($lines);
        self::publish($lines);
    }

    /**
     * A row covers `$lines` when this returns. The exception is a GET request that has not written to the
     * database, which inserts one row at its end.
     *
     * @param list<string> $lines
     */
    public static function publish(array $lines): void
    {
        OxideCacheInvalidations::merge(self::$queue, $lines);
        if (self::$window === null) {
            self::$window = new OxideCacheOutboxWindow();
            if (function_exists('add_filter')) {
                add_filter('query', self::observeQuery(...), PHP_INT_MAX);
            }
        }
        if (!self::$isShutdownRegistered) {
            self::$isShutdownRegistered = true;
            register_shutdown_function(self::finishRequest(...));
        }
        self::flushQueue();
    }

    /** Writes the queue to the database, unless it may wait. After a failure the lines stay queued. */
    public static function flushQueue(): void
    {
        $isPageView = PHP_SAPI !== 'cli' && ($_SERVER['REQUEST_METHOD'] ?? '') === 'GET';
        self::$isWaitingForWrite = $isPageView && !self::$isShuttingDown && !OxideCacheTransactions::hasWritten();
        // A plugin's query filter may write to the cache, and so call this again.
        if (self::$isWaitingForWrite || self::$isFlushing || self::$queue === [] || self::$window === null) {
            return;
        }
        [$lines, self::$queue, self::$isFlushing] = [self::$queue, [], true];
        try {
            if (self::$window->hasExpired()) {
                self::$window = self::$window->close();
                self::compactRows();
            }
            if (!self::$window->publish($lines)) {
                OxideCacheInvalidations::merge(self::$queue, $lines);
            }
        } finally {
            self::$isFlushing = false;
        }
    }

    /**
     * Inserts a row, as part of the open transaction if there is one.
     *
     * @param array<string> $lines
     * @param int|null $retainUntil The Unix time before which pollers apply the row without deleting it.
     * @return string|null The row's name, or `null` after a failure.
     */
    public static function insertRow(array $lines, ?int $retainUntil = null): ?string
    {
        $name = 'debt-' . bin2hex(random_bytes(8)) . ($retainUntil === null ? '' : "-until-{$retainUntil}");
        return OxideCacheTable::insertRow($name, implode("\n", OxideCacheInvalidations::compact($lines)))
            ? $name
            : null;
    }

    /**
     * Returns those of `$rows` that no writer relied on at `$time`. A retention far in the future
     * comes from a wrong clock, and is ignored.
     *
     * @param list<array{id: string, name: string, value: string}> $rows
     * @return list<array{id: string, name: string, value: string}>
     */
    public static function filterDeletable(array $rows, int $time): array
    {
        return array_values(array_filter($rows, static function (array $row) use ($time): bool {
            $retainUntil = (int) (explode('-until-', $row['name'])[1] ?? 0);
            return $retainUntil < $time || $retainUntil > ($time + 600);
        }));
    }

    /**
     * @param list<array{value: string, ...}> $rows
     * @return list<string>
     */
    public static function readLines(array $rows): array
    {
        $set = [];
        foreach ($rows as $row) {
            OxideCacheInvalidations::merge($set, explode("\n", $row['value']));
        }
        return array_values($set);
    }

    /** A `query` filter. It publishes waiting lines before the first write, and notices a rollback of rows. */
    private static function observeQuery(mixed $query): mixed
    {
        if (is_string($query) && !str_ends_with($query, OxideCacheDatabase::STATEMENT_SUFFIX)) {
            if (self::$isWaitingForWrite) {
                self::flushQueue();
            }
            if (stripos(substr($query, 0, 200), 'ROLLBACK') !== false) {
                self::$window?->forgetUncommittedRows();
            }
        }
        return $query;
    }

    private static function finishRequest(): void
    {
        self::$isShuttingDown = true;
        self::flushQueue();
        self::$isFlushing = true;
        self::$window = self::$window?->close();
        if (random_int(0, 7) === 0) {
            self::compactRows();
        }
        // A later shutdown function that writes to the cache registers this one again.
        [self::$isFlushing, self::$isShutdownRegistered] = [false, false];
    }

    /** Keeps the table small while no host can reach Redis. */
    private static function compactRows(): void
    {
        if (OxideCacheTransactions::isOpen() || OxideCacheDatabase::isFoundRowsPending()) {
            return;
        }
        $time = time();
        $rows = self::filterDeletable(OxideCacheTable::findRows(self::ROW_PATTERN), $time);
        if (count($rows) > self::COMPACTION_THRESHOLD && self::insertRow(self::readLines($rows)) !== null) {
            OxideCacheTable::deleteRows($rows);
        }
    }
}

/**
 * Limits the outbox rows that a process inserts in a few seconds, and loses none if it is killed.
 *
 * The first changes of a window get a row each. After those, a retained row covers changes in advance:
 * it names whole database-backed groups, and the keys that core derives from posts. Pollers apply it but
 * do not delete it until the window is over, so a covered change needs no statement. Closing the window
 * replaces the retained rows with the exact lines. Covering any other key could remove a newer lock,
 * so each change of one gets a row, which supersedes this process's earlier row for the same keys.
 */
final class OxideCacheOutboxWindow
{
    private const DURATION_SECONDS = 4;
    private const MAX_EXACT_ROWS = 16;
    /** Superseded rows are deleted this many at a time. */
    private const DELETE_BATCH_SIZE = 32;
    /** The keys outside database-backed groups that core derives from posts, and deletes at each change of one. */
    private const DERIVED_KEY = '/^key \S+ (?:(?:timeinfo|calendar) \S+|general wp_get_archives|transient is_multi_author)(?= |$)/D';

    /** On the clock of hrtime(). The window starts with its first change. */
    private ?int $deadline = null;
    private int $rowCount = 0;
    /** @var array<string, string> Lines for the next retained row, by identity. */
    private array $candidates = [];
    /** @var array<string, bool> By the identity of each retained line, whether it is in a transaction. */
    private array $retained = [];
    /** @var list<string> */
    private array $retainedRowNames = [];
    /** @var array<string, string> The exact lines that only retained rows cover. */
    private array $deferred = [];
    /** @var array<string, string> The name of the latest committed exact row, by the identities of its lines. */
    private array $latestRowNames = [];
    /** @var list<string> */
    private array $supersededRowNames = [];

    public function hasExpired(): bool
    {
        return $this->deadline !== null && hrtime(true) >= $this->deadline;
    }

    /**
     * Returns whether rows cover all of `$lines`.
     *
     * @param array<string, string> $lines By identity.
     */
    public function publish(array $lines): bool
    {
        $this->deadline ??= (int) hrtime(true) + (self::DURATION_SECONDS * 1_000_000_000);
        $remainingMicroseconds = max(0, intdiv($this->deadline - (int) hrtime(true), 1000));
        [$exact, $covered, $needsRetainedRow] = [[], [], false];
        foreach ($lines as $identity => $line) {
            $cover = $this->findCover($line);
            if ($cover !== null && $this->rowCount >= self::MAX_EXACT_ROWS) {
                $covered[] = $line;
                $needsRetainedRow = $needsRetainedRow || !isset($this->retained[$cover]);
            } else {
                $exact[$identity] = $line;
            }
        }
        if ($needsRetainedRow && !$this->insertRetainedRow($remainingMicroseconds)) {
            return false;
        }
        OxideCacheInvalidations::merge($this->deferred, $covered);
        $this->rowCount += (int) ($exact !== []);
        return $exact === [] || $this->insertExactRow($exact);
    }

    /** After a ROLLBACK, the rows that were inserted in the transaction may be gone. */
    public function forgetUncommittedRows(): void
    {
        $this->retained = array_filter($this->retained, static fn(bool $isUncommitted): bool => !$isUncommitted);
    }

    /**
     * Replaces the retained rows, and returns the next window. Inside a transaction they are left to
     * the pollers, which would otherwise wait for its locks.
     */
    public function close(): self
    {
        $next = new self();
        [$next->latestRowNames, $next->supersededRowNames] = [$this->latestRowNames, $this->supersededRowNames];
        if ($this->retainedRowNames === []) {
            return $next;
        }
        if (OxideCacheOutbox::insertRow($this->deferred) !== null && !OxideCacheTransactions::isOpen()) {
            OxideCacheTable::deleteByName(...$this->retainedRowNames);
        }
        // A process that is still busy does not start over with exact rows.
        if (((int) hrtime(true) - (int) $this->deadline) < 1_000_000_000) {
            $next->rowCount = self::MAX_EXACT_ROWS;
        }
        return $next;
    }

    /** Makes the line that would cover `$line` for the rest of the window a candidate, and returns its identity. */
    private function findCover(string $line): ?string
    {
        $group = OxideCacheInvalidations::getGroup($line);
        $match = [];
        $cover = match (true) {
            $group !== null && OxideCacheInvalidations::isDatabaseGroup($group) => "group {$group}",
            preg_match(self::DERIVED_KEY, $line, $match) === 1 => $match[0],
            default => null,
        };
        if ($cover !== null) {
            $this->candidates[$cover] = $cover;
        }
        return $cover;
    }

    /** @param array<string, string> $lines By identity. */
    private function insertExactRow(array $lines): bool
    {
        $name = OxideCacheOutbox::insertRow($lines);
        // A row inside a transaction may be rolled back, so it supersedes nothing.
        if ($name === null || OxideCacheTransactions::isOpen()) {
            return $name !== null;
        }
        $digest = md5(implode("\n", array_keys($lines)));
        if (isset($this->latestRowNames[$digest])) {
            $this->supersededRowNames[] = $this->latestRowNames[$digest];
        } elseif (count($this->latestRowNames) >= OxideCacheInvalidations::MAX_LINES) {
            $this->latestRowNames = [];
        }
        $this->latestRowNames[$digest] = $name;
        if (count($this->supersededRowNames) >= self::DELETE_BATCH_SIZE) {
            OxideCacheTable::deleteByName(...$this->supersededRowNames);
            $this->supersededRowNames = [];
        }
        return true;
    }

    private function insertRetainedRow(int $remainingMicroseconds): bool
    {
        $lines = array_diff_key($this->candidates, $this->retained);
        $name = OxideCacheOutbox::insertRow($lines, time() + intdiv($remainingMicroseconds, 1_000_000) + 2);
        if ($name !== null) {
            $this->retainedRowNames[] = $name;
            $this->retained += array_fill_keys(array_keys($lines), OxideCacheTransactions::isOpen());
        }
        return $name !== null;
    }
}

/**
 * Applies the invalidations that any host has published. A row is deleted only after Redis has acknowledged it.
 *
 * Hosts on one database can have different prefixes, and each prefix must apply each line. So each has an
 * inbox row, to which the others forward what they delete: a token of 16 characters, then the lines.
 */
final class OxideCacheOutboxPoller
{
    /** How often each worker polls. */
    public const INTERVAL_SECONDS = 5.0;
    /** Matches the names of all inbox rows. */
    public const INBOX_PATTERN = 'payer-%';

    private const MAX_INBOX_BYTES = 64 * 1024;
    private const MAX_FORWARD_ATTEMPTS = 5;
    /** The token is a version: the statement changes nothing if lines were forwarded since the row was read. */
    private const UPDATE_INBOX = 'UPDATE {table} SET {value} = ? WHERE {id} = ? AND SUBSTR({value}, 1, 16) = ?';

    public static function pollOutbox(): void
    {
        ['database' => $database, 'prefix' => $prefix] = Ocp\admin_config();
        $inboxName = 'payer-' . substr(hash('sha256', "{$database}:{$prefix}"), 0, 16);
        $lastName = '';
        do {
            $time = time();
            $rows = OxideCacheTable::findRows(OxideCacheOutbox::ROW_PATTERN, $lastName);
            if ($rows === [] || !Ocp\pay_debts(OxideCacheOutbox::readLines($rows))) {
                break;
            }
            $deletable = OxideCacheOutbox::filterDeletable($rows, $time);
            if (self::forwardLines(OxideCacheOutbox::readLines($deletable), $inboxName)) {
                OxideCacheTable::deleteRows($deletable);
            }
            $lastName = $rows[count($rows) - 1]['name'];
        } while (count($rows) === OxideCacheTable::PAGE_SIZE);
        self::applyInbox($inboxName);
    }

    private static function applyInbox(string $inboxName): void
    {
        $rows = OxideCacheTable::findRows($inboxName);
        if ($rows === []) {
            OxideCacheTable::insertRow($inboxName, self::createToken());
        }
        foreach ($rows as $row) {
            [$token, $lines] = self::parseInbox($row['value']);
            if ($lines !== [] && Ocp\pay_debts($lines)) {
                OxideCacheDatabase::changeRows(self::UPDATE_INBOX, $token, (int) $row['id'], $token);
            }
        }
    }

    /**
     * Adds `$lines` to every inbox but `$ownInboxName`. The inbox of an unused prefix stays within MAX_INBOX_BYTES.
     *
     * @param list<string> $lines
     */
    private static function forwardLines(array $lines, string $ownInboxName): bool
    {
        $doneIds = [];
        for ($attempt = 0; $lines !== [] && $attempt < self::MAX_FORWARD_ATTEMPTS; $attempt++) {
            $sql = 'SELECT {id} AS id, {value} AS value FROM {table} WHERE {name} LIKE ? AND {name} <> ?';
            $prefix = OxideCacheTable::NAME_PREFIX;
            $rows = OxideCacheDatabase::selectRows($sql, $prefix . self::INBOX_PATTERN, $prefix . $ownInboxName);
            $isComplete = $rows !== null;
            foreach (array_diff_key(array_column($rows ?? [], 'value', 'id'), $doneIds) as $id => $value) {
                [$token, $waiting] = self::parseInbox((string) $value);
                $merged = OxideCacheInvalidations::compact([...$waiting, ...$lines], self::MAX_INBOX_BYTES);
                $value = implode("\n", [self::createToken(), ...$merged]);
                if (OxideCacheDatabase::changeRows(self::UPDATE_INBOX, $value, (int) $id, $token) === 1) {
                    $doneIds[$id] = true;
                } else {
                    $isComplete = false;
                }
            }
            if ($isComplete) {
                return true;
            }
        }
        return $lines === [];
    }

    /** @return array{string, list<string>} The token and the lines. */
    private static function parseInbox(string $value): array
    {
        return [substr($value, 0, 16), array_slice(explode("\n", $value), 1)];
    }

    private static function createToken(): string
    {
        return bin2hex(random_bytes(8));
    }
}

/** The rows in which core keeps the transients of one group and site: options, or a network's sitemeta. */
final class OxideCacheTransientTable
{
    /** Core's limit for a site transient. The name of its timeout row then has 191 characters. */
    private const MAX_KEY_BYTES = 167;

    public readonly string $table;
    public readonly string $namePrefix;
    private readonly string $nameColumn;
    private readonly string $valueColumn;
    private readonly bool $isNetworkTable;

    /** @param int $site Ignored for the group `site-transient`. */
    public function __construct(
        public readonly string $group,
        public readonly int $site,
    ) {
        $this->isNetworkTable = $group === 'site-transient' && is_multisite();
        $this->namePrefix = $group === 'transient' ? '_transient_' : '_site_transient_';
        [$table, $this->nameColumn, $this->valueColumn] = $this->isNetworkTable
            ? ['sitemeta', 'meta_key', 'meta_value']
            : [($site > 1 && is_multisite() ? "{$site}_" : '') . 'options', 'option_name', 'option_value'];
        $this->table = "{prefix}{$table}";
    }

    /** Whether `$key` can be part of a row name without colliding with another key's rows. */
    public static function acceptsKey(string $key): bool
    {
        return strlen($key) <= self::MAX_KEY_BYTES && preg_match('/^(?!timeout_)[ -~]*[!-~]$/Di', $key) === 1;
    }

    /** @return array{string, int}|null The stored text and its expiry as a Unix time, which is 0 for none. */
    public function read(string $key): ?array
    {
        [$name, $timeoutName] = $this->getRowNames($key);
        $sql = "SELECT {$this->nameColumn} AS name, {$this->valueColumn} AS value FROM {$this->table}
            WHERE {$this->nameColumn} IN (?, ?){$this->getNetworkCondition()}";
        // The collation ignores case, and an array's keys do not.
        $values = array_column(OxideCacheDatabase::selectRows($sql, $name, $timeoutName) ?? [], 'value', 'name');
        return isset($values[$name]) ? [$values[$name], (int) ($values[$timeoutName] ?? 0)] : null;
    }

    public function write(string $key, string $text, int $expiresAt): bool
    {
        [$name, $timeoutName] = $this->getRowNames($key);
        if ($expiresAt !== 0) {
            return $this->upsertRow($timeoutName, (string) $expiresAt) && $this->upsertRow($name, $text);
        }
        return $this->upsertRow($name, $text) && $this->deleteByName([$timeoutName]) !== null;
    }

    /** @param list<string> $keys */
    public function delete(array $keys): void
    {
        foreach (array_chunk(array_filter($keys, self::acceptsKey(...)), 500) as $chunk) {
            $this->deleteByName(array_merge(...array_map($this->getRowNames(...), $chunk)));
        }
    }

    public function deleteAll(): bool
    {
        $sql = "DELETE FROM {$this->table} WHERE {$this->getPrefixCondition()}";
        return $this->disableAutoload() && OxideCacheDatabase::changeRows($sql) !== null;
    }

    /** Takes the rows that core autoloaded out of `alloptions`, so that a change to one needs no invalidation. */
    public function disableAutoload(): bool
    {
        $sql = "UPDATE {$this->table} SET autoload = 'no' WHERE {$this->getPrefixCondition()} AND autoload NOT IN ('no', 'off')";
        $rowCount = $this->isNetworkTable ? 0 : OxideCacheDatabase::changeRows($sql);
        if ((int) $rowCount > 0) {
            OxideCacheDropIn::invalidateLines(["key {$this->site} options alloptions"]);
        }
        return $rowCount !== null;
    }

    private function upsertRow(string $name, string $text): bool
    {
        $condition = "{$this->nameColumn} = ?{$this->getNetworkCondition()}";
        $exists = OxideCacheDatabase::selectRows("SELECT 1 FROM {$this->table} WHERE {$condition}", $name) !== [];
        [$extraColumn, $extra] = $this->isNetworkTable ? ['site_id', self::getNetworkId()] : ['autoload', 'no'];
        $insert = "INSERT INTO {$this->table} ({$this->nameColumn}, {$this->valueColumn}, {$extraColumn}) VALUES (?, ?, ?)";
        $update = "UPDATE {$this->table} SET {$this->nameColumn} = ?, {$this->valueColumn} = ? WHERE {$condition}";
        // The INSERT fails if another process has created the row meanwhile.
        return (
            !$exists
            && OxideCacheDatabase::insertRows($insert, $name, $text, $extra) !== null
            || OxideCacheDatabase::changeRows($update, $name, $text, $name) !== null
        );
    }

    /** @param list<string> $names */
    private function deleteByName(array $names): ?int
    {
        $placeholders = implode(',', array_fill(0, count($names), '?'));
        $sql = "DELETE FROM {$this->table} WHERE {$this->nameColumn} IN ({$placeholders})";
        return OxideCacheDatabase::changeRows($sql, ...$names);
    }

    /** @return list{string, string} The names of the value's row and of the timeout's row. */
    private function getRowNames(string $key): array
    {
        return [$this->namePrefix . $key, "{$this->namePrefix}timeout_{$key}"];
    }

    private function getPrefixCondition(): string
    {
        return "{$this->nameColumn} LIKE '" . str_replace('_', '!_', $this->namePrefix) . "%' ESCAPE '!'";
    }

    private function getNetworkCondition(): string
    {
        return $this->isNetworkTable ? ' AND site_id = ' . self::getNetworkId() : '';
    }

    /** get_current_network_id() cannot be called while the network is still loading. */
    private static function getNetworkId(): int
    {
        return (int) ($GLOBALS['current_site']->id ?? 1);
    }
}

/**
 * The transients of request-only processes, for one group and site.
 *
 * They are in core's rows. One whose name or bytes those cannot hold is in an encoded row, named
 * `oxide-cache-transient-<group>-<digest>`, as all were in version 0.2.0.
 *
 * A process that uses Redis deletes the rows of each transient that it changes, but only where a
 * marker row exists, which the first request-only write creates. Without the marker, core's rows are
 * outdated once any process has used Redis or flushed the cache.
 */
final class OxideCacheTransientStore
{
    private const GROUPS = ['transient', 'site-transient'];
    private const MARKER_PREFIX = 'tracked-';
    /** Exists once a request-only process has flushed. */
    private const FLUSHED_ROW = 'flushed';
    private const NO_EXPIRY = 9_999_999_999;
    /** How long a process relies on the state that it read. A writer that changes the state waits this long. */
    private const STATE_TTL_MICROSECONDS = 100_000;

    /** @var array<string, self> */
    private static array $instances = [];

    /** @var array{marker: ?string, encoded: ?string, outdated: ?string}|null */
    private ?array $state = null;
    private int|float $stateExpiresAt = 0;

    private function __construct(
        private readonly OxideCacheTransientTable $table,
    ) {}

    /** Returns `null` if `$group` holds no transients, or if there is no database yet. */
    public static function forGroup(mixed $group, int $site): ?self
    {
        if ($group !== 'transient' && $group !== 'site-transient' || !OxideCacheDatabase::isReady()) {
            return null;
        }
        $site = $group === 'transient' && is_multisite() ? $site : 1;
        return self::$instances["{$group}-{$site}"] ??= new self(new OxideCacheTransientTable($group, $site));
    }

    /** Deletes the stored transients of `$group` and `$site`. `null` selects all; the site of `site-transient` is 1. */
    public static function flush(?string $group = null, ?int $site = null): void
    {
        foreach (array_intersect(self::GROUPS, $group === null ? self::GROUPS : [$group]) as $name) {
            if (OXIDE_CACHE_NATIVE !== true) {
                OxideCacheTable::setValue(self::FLUSHED_ROW, '1');
            }
            // The digest does not tell the site.
            OxideCacheTable::deleteMatching("transient-{$name}-%");
            $prefix = self::MARKER_PREFIX . "{$name}-";
            $sql = 'SELECT {name} AS name FROM {table} WHERE {name} LIKE ?';
            $markers = OxideCacheDatabase::selectRows($sql, OxideCacheTable::NAME_PREFIX . $prefix . ($site ?? '%'));
            foreach ($markers ?? [] as $marker) {
                $markedSite = (int) substr((string) $marker['name'], strlen(OxideCacheTable::NAME_PREFIX . $prefix));
                self::forGroup($name, $markedSite)?->table->deleteAll();
                OxideCacheTable::deleteByName($prefix . $markedSite);
            }
        }
        self::$instances = [];
    }

    public static function deleteExpired(): void
    {
        // Core skips its own cleanup when there is a drop-in.
        delete_expired_transients(true);
        $sql = 'DELETE FROM {table} WHERE {name} LIKE ? AND {value} < ?';
        OxideCacheDatabase::changeRows($sql, OxideCacheTable::NAME_PREFIX . 'transient-%', (string) time());
    }

    /** @return array{mixed, int}|null The value and its expiry as a Unix time, which is 0 for none. */
    public function read(string $key): ?array
    {
        $state = $this->getState();
        $encoded = isset($state['encoded']) ? OxideCacheTable::getValue($this->getEncodedName($key)) : null;
        if ($encoded !== null) {
            $row = [
                (string) base64_decode(substr($encoded, 11), true),
                (int) substr($encoded, 0, 10) % self::NO_EXPIRY,
            ];
        } else {
            $row = OxideCacheTransientTable::acceptsKey($key) && self::areRowsCurrent($state)
                ? $this->table->read($key)
                : null;
        }
        return $row === null || $row[1] !== 0 && $row[1] < time() ? null : [maybe_unserialize($row[0]), $row[1]];
    }

    /** @param int $expiresAt A Unix time, or 0 for none. */
    public function write(string $key, mixed $value, int $expiresAt): bool
    {
        $expiresAt = min($expiresAt, self::NO_EXPIRY);
        // Unlike core, this serializes numbers and booleans too, so they keep their type.
        $text = is_string($value) && !is_serialized($value, false) ? $value : serialize($value);
        if (!$this->startTracking()) {
            return false;
        }
        if ($this->writeToCoreRows($key, $text, $expiresAt)) {
            $this->deleteEncodedRows([$key], $this->getState());
            return true;
        }
        $this->table->delete([$key]);
        $isFirstEncodedRow = !isset($this->state['encoded']);
        $encoded = ($expiresAt === 0 ? self::NO_EXPIRY : $expiresAt) . ' ' . base64_encode(serialize($value));
        $isStored = OxideCacheTable::setValue($this->getEncodedName($key), $encoded);
        if ($isStored && $isFirstEncodedRow) {
            usleep(self::STATE_TTL_MICROSECONDS);
        }
        return $isStored;
    }

    /**
     * Costs one query per STATE_TTL_MICROSECONDS where no request-only process has stored a transient.
     *
     * @param list<string> $keys
     */
    public function delete(array $keys): void
    {
        $state = OxideCacheDatabase::isFoundRowsPending() ? null : $this->getState();
        if ($state === null || self::areRowsCurrent($state)) {
            $this->table->delete($keys);
        }
        $this->deleteEncodedRows($keys, $state);
    }

    /** Creates the marker, after deleting the rows that may have missed a change. */
    private function startTracking(): bool
    {
        $this->state = null; // A flush may have deleted the marker.
        $state = $this->getState();
        if ($state === null || $state['marker'] === 'ready') {
            return $state !== null;
        }
        if ($state['marker'] === null) {
            $isPrepared = self::areRowsCurrent($state) ? $this->table->disableAutoload() : $this->table->deleteAll();
            if (!$isPrepared || !OxideCacheTable::setValue($this->getMarkerName(), 'new')) {
                return false;
            }
        }
        usleep(self::STATE_TTL_MICROSECONDS);
        return OxideCacheTable::setValue($this->getMarkerName(), 'ready');
    }

    /** A column's character set may not hold every byte, so text that is not ASCII is read back. */
    private function writeToCoreRows(string $key, string $text, int $expiresAt): bool
    {
        return (
            OxideCacheTransientTable::acceptsKey($key)
            && preg_match('//u', $text) === 1
            && $this->table->write($key, $text, $expiresAt)
            && (preg_match('/[\x80-\xff]/', $text) === 0 || ($this->table->read($key)[0] ?? null) === $text)
        );
    }

    /**
     * @param list<string> $keys
     * @param array{encoded: ?string, ...}|null $state
     */
    private function deleteEncodedRows(array $keys, ?array $state): void
    {
        if ($keys !== [] && ($state === null || isset($state['encoded']))) {
            OxideCacheTable::deleteByName(...array_map($this->getEncodedName(...), $keys));
        }
    }

    /** @param array{marker: ?string, encoded: ?string, outdated: ?string}|null $state */
    private static function areRowsCurrent(?array $state): bool
    {
        return $state !== null && ($state['marker'] !== null || $state['outdated'] === null);
    }

    /**
     * Returns the marker, whether an encoded row exists, and whether rows without a marker are outdated.
     *
     * @return array{marker: ?string, encoded: ?string, outdated: ?string}|null
     */
    private function getState(): ?array
    {
        if ($this->state === null || hrtime(true) >= $this->stateExpiresAt) {
            $this->stateExpiresAt = (int) hrtime(true) + (self::STATE_TTL_MICROSECONDS * 1000);
            $sql = 'SELECT (SELECT {value} FROM {table} WHERE {name} = ? LIMIT 1) AS marker,
                (SELECT 1 FROM {table} WHERE {name} LIKE ? LIMIT 1) AS encoded,
                (SELECT 1 FROM {table} WHERE {name} LIKE ? OR {name} = ? LIMIT 1) AS outdated';
            $names = [
                $this->getMarkerName(),
                "transient-{$this->table->group}-%",
                OxideCacheOutboxPoller::INBOX_PATTERN,
                self::FLUSHED_ROW,
            ];
            $names = array_map(static fn(string $name): string => OxideCacheTable::NAME_PREFIX . $name, $names);
            /** @var array{marker: ?string, encoded: ?string, outdated: ?string}|null $state */
            $state = OxideCacheDatabase::selectRows($sql, ...$names)[0] ?? null;
            $this->state = $state;
        }
        return $this->state;
    }

    private function getMarkerName(): string
    {
        return self::MARKER_PREFIX . "{$this->table->group}-{$this->table->site}";
    }

    private function getEncodedName(string $key): string
    {
        $group = $this->table->group;
        $scope = $group === 'transient' ? (string) $this->table->site : 'global';
        return "transient-{$group}-" . hash('sha256', OxideCacheInvalidations::formatLine('key', $scope, $group, $key));
    }
}

/** Deletes the database copy of each transient that a process changes in Redis. See OxideCacheTransientStore. */
final class OxideCacheNativeTransients
{
    /** @param array<mixed> $keys */
    public static function deleteRows(array $keys, string $group): void
    {
        $keys = array_filter($keys, static fn(mixed $key): bool => is_string($key) || is_int($key));
        if ($keys !== []) {
            OxideCacheTransientStore::forGroup($group, self::getSiteId())?->delete(array_map(
                strval(...),
                array_values($keys),
            ));
        }
    }

    /**
     * For a write that may be refused. Returns `$result`, which is `false` if it was.
     *
     * @template T
     * @param T $result
     * @return T
     */
    public static function deleteRowIfChanged(mixed $result, mixed $key, string $group): mixed
    {
        self::deleteRows($result === false ? [] : [$key], $group);
        return $result;
    }

    /**
     * Deletes the rows that a flush covers.
     *
     * @param string $scope `all`, `site`, `global` (the site and the global groups) or `group`.
     */
    public static function flushRows(string $scope, ?int $site = null, ?string $group = null): void
    {
        if ($scope === 'group' || $scope === 'all' || !is_multisite()) {
            OxideCacheTransientStore::flush($group);
            return;
        }
        OxideCacheTransientStore::flush('transient', $site ?? self::getSiteId());
        if ($scope === 'global') {
            OxideCacheTransientStore::flush('site-transient');
        }
    }

    private static function getSiteId(): int
    {
        return abs((int) ($GLOBALS['blog_id'] ?? 1));
    }
}

/**
 * Keeps WP-Cron's lock in the database, as it is without an object cache. In a cache that is down or
 * full every page would spawn cron, and cron would never find its lock.
 */
final class OxideCacheCronLock
{
    public static function addHooks(): void
    {
        add_filter('transient_doing_cron', self::readLock(...), PHP_INT_MIN);
        add_filter('pre_set_transient_doing_cron', self::writeLock(...), PHP_INT_MAX);
        add_action('delete_transient_doing_cron', self::deleteLock(...), 10, 0);
    }

    /** Returns the lock's row, or `$cached` if there is none. */
    public static function readLock(mixed $cached): mixed
    {
        return OxideCacheTable::getValue(self::getRowName()) ?? $cached;
    }

    /** Whether this read is wp-cron.php checking its lock, which bypasses the transient filters. */
    public static function isLockCheck(mixed $key, mixed $group): bool
    {
        return $key === 'doing_cron' && $group === 'transient' && defined('DOING_CRON');
    }

    private static function writeLock(mixed $lock): mixed
    {
        OxideCacheTable::setValue(self::getRowName(), is_scalar($lock) ? (string) $lock : '');
        return $lock;
    }

    private static function deleteLock(): void
    {
        OxideCacheTable::deleteByName(self::getRowName());
    }

    private static function getRowName(): string
    {
        return 'cron_' . get_current_blog_id();
    }
}

/**
 * Declares wp_cache_remember() and wp_cache_sear().
 *
 * Themes and plugins declare functions of these names with other parameters, at any point of a request,
 * and PHP cannot take a declaration back. So where WordPress may load such code, ours are opt-in.
 */
final class OxideCacheHelpers
{
    /** Called whenever the cache starts. */
    public static function register(): void
    {
        if (OxideCacheDropIn::isFlagSet('WP_REDIS_DISABLE_HELPERS')) {
            return;
        }
        // wp-settings.php starts the cache from a page cache, or after it has loaded the class wpdb.
        $isStandalone = !class_exists('wpdb', false) && !(defined('WP_CACHE') && boolval(constant('WP_CACHE')));
        if ($isStandalone || defined('SHORTINIT') && boolval(constant('SHORTINIT'))) {
            self::declareFunctions();
        } elseif (OxideCacheDropIn::isFlagSet('WP_REDIS_HELPERS')) {
            // A plugin's own functions win.
            add_action('plugins_loaded', self::declareFunctions(...), PHP_INT_MIN, 0);
        }
    }

    private static function declareFunctions(): void
    {
        if (!function_exists('wp_cache_remember')) {
            function wp_cache_remember(mixed $key, mixed $expire, callable $callback, mixed $group = ''): mixed
            {
                return OXIDE_CACHE_NATIVE
                    ? Ocp\wp_cache_remember($key, (int) $expire, $callback, $group)
                    : OxideCacheFallback::current()->remember($key, $callback, $group);
            }
        }
        if (!function_exists('wp_cache_sear')) {
            function wp_cache_sear(mixed $key, callable $callback, mixed $group = ''): mixed
            {
                return OXIDE_CACHE_NATIVE
                    ? Ocp\wp_cache_sear($key, $callback, $group)
                    : OxideCacheFallback::current()->remember($key, $callback, $group);
            }
        }
    }
}

/**
 * Follows transactions through the `query` filter, for a process without the extension or without mysqli.
 *
 * A request-only process stores nothing in Redis, so a rollback leaves nothing to undo. But until its COMMIT
 * other requests cache the old rows, so its invalidations are repeated.
 */
final class OxideCacheTransactions
{
    private const STATEMENT = '~^(?:\s++|/\*(?!M?!).*?\*/|(?:--\s|\#)[^\n]*+|/\*M?!\d*+)*+(?:
          (?:ROLLBACK(?:\s+WORK)?\s+TO)\b (*MARK:write)
        | (?:START\s+TRANSACTION|BEGIN(?!\s+NOT\b)|XA\s+(?:START|BEGIN)|(?:COMMIT|ROLLBACK)(?:\s+WORK)?\s+AND\s+CHAIN)\b (*MARK:begin)
        | SET\s(?:(?:[^\'"]|\'[^\']*+\')*?[\s,.@])?(?<!GLOBAL\s|GLOBAL\.)autocommit\s*:?=\s*[\'"]?(?:(?:0|OFF|FALSE)\b(*MARK:manual)|(*MARK:auto))
        | (?:COMMIT|ROLLBACK|XA\s+(?:COMMIT|ROLLBACK)|LOCK\s+TABLES?|ALTER|RENAME|TRUNCATE
            |(?:CREATE|DROP)(?!\s+(?:OR\s+REPLACE\s+)?TEMPORARY))\b (*MARK:end)
        | (?:INSERT|UPDATE|DELETE|REPLACE|CALL|LOAD)\b (*MARK:write)
    )~isx';

    private static bool $isOpen = false;
    private static bool $isAutocommitOff = false;
    private static bool $hasBegun = false;
    private static bool $hasWritten = false;
    private static bool $isShutdownRegistered = false;

    /** @var array<string, string> The invalidations since the last statement that may have committed. */
    private static array $uncommitted = [];
    /** @var list<string> The flushes to repeat once that statement has run. */
    private static array $dueFlushes = [];
    /** @var array<string, string> This request's invalidations of keys, with their times. */
    private static array $keyLines = [];

    public static function isOpen(): bool
    {
        return OXIDE_CACHE_NATIVE ? Ocp\in_transaction() : self::$isOpen;
    }

    /** Whether this request has written to the database. */
    public static function hasWritten(): bool
    {
        return OXIDE_CACHE_NATIVE ? Ocp\has_written() : self::$hasWritten;
    }

    /** The last `query` filter. It runs before its statement, and so after the previous one. */
    public static function observeQuery(mixed $query): mixed
    {
        if (!is_string($query) || str_ends_with($query, OxideCacheDatabase::STATEMENT_SUFFIX)) {
            return $query;
        }
        if (OXIDE_CACHE_NATIVE) {
            Ocp\observe_statement($query);
            return $query;
        }
        self::repeatFlushes();
        $match = [];
        if (preg_match(self::STATEMENT, $query, $match) === 1) {
            self::$hasWritten = true;
            OxideCacheOutbox::flushQueue();
            self::followStatement($match['MARK']);
        }
        return $query;
    }

    /**
     * Remembers the invalidations of a request-only process.
     *
     * @param list<string> $lines
     */
    public static function recordLines(array $lines): void
    {
        // The filter cannot tell connections apart, so after one BEGIN any later COMMIT may be the real one.
        if (self::$hasBegun) {
            OxideCacheInvalidations::merge(self::$uncommitted, $lines);
        }
        if (self::$hasWritten) {
            $dated = array_filter($lines, static fn(string $line): bool => str_contains($line, ' before-wall '));
            OxideCacheInvalidations::merge(self::$keyLines, $dated);
        }
        if (!self::$isShutdownRegistered) {
            self::$isShutdownRegistered = true;
            register_shutdown_function(self::finishRequest(...));
        }
    }

    private static function followStatement(string $kind): void
    {
        if ($kind === 'write') {
            return;
        }
        if ($kind !== 'manual' && ($kind !== 'auto' || self::$isAutocommitOff)) {
            self::writeFences();
            self::$isOpen = false;
        }
        self::$isAutocommitOff = $kind === 'manual' || self::$isAutocommitOff && $kind !== 'auto';
        if (self::$isAutocommitOff || $kind === 'begin') {
            [self::$isOpen, self::$hasBegun] = [true, true];
        }
    }

    /** Makes the changed keys refuse fills while the COMMIT runs. The outbox row is part of the transaction. */
    private static function writeFences(): void
    {
        [$time, $fences] = [(int) (microtime(true) * 1_000_000), []];
        foreach (self::$uncommitted as $line) {
            $fields = explode(' ', $line);
            if ($fields[0] === 'key') {
                $fences[] = implode(' ', [...array_slice($fields, 0, 4), 'fence', $time]);
            } else {
                self::$dueFlushes[] = (string) preg_replace('/ once \d+$/D', '', $line);
            }
        }
        self::$uncommitted = [];
        self::publishLines($fences);
    }

    private static function repeatFlushes(): void
    {
        [$lines, self::$dueFlushes] = [self::$dueFlushes, []];
        self::publishLines(OxideCacheInvalidations::addCurrentTime($lines));
    }

    /**
     * A transaction that was begun on the connection directly is not seen, so every key is invalidated again.
     * The lines keep their times, and so remove only copies of rows.
     */
    private static function finishRequest(): void
    {
        [$lines, self::$keyLines, self::$isShutdownRegistered] = [array_values(self::$keyLines), [], false];
        self::repeatFlushes();
        self::publishLines($lines);
    }

    /** @param list<string> $lines */
    private static function publishLines(array $lines): void
    {
        if ($lines !== []) {
            OxideCacheInvalidationFile::append($lines);
            OxideCacheOutbox::publish($lines);
        }
    }
}

define('OXIDE_CACHE_NATIVE', OxideCacheDropIn::obstacle() === null);

if (OXIDE_CACHE_NATIVE) {
    /**
     * The extension's cache, for code that uses $wp_object_cache. Every instance is the same cache.
     * Return types are left to the comments, so that a subclass written for core's class loads.
     */
    #[AllowDynamicProperties]
    class WP_Object_Cache
    {
        /** @var int */
        public $cache_hits = 0;
        /** @var int */
        public $cache_misses = 0;

        public function __construct() {}

        /** @return mixed */
        public function __get(mixed $name)
        {
            return match ($name) {
                'global_groups' => array_fill_keys(Ocp\groups()['global'], true),
                'non_persistent_groups' => array_fill_keys(Ocp\groups()['non_persistent'], true),
                'multisite' => is_multisite(),
                'blog_prefix' => is_multisite() ? get_current_blog_id() . ':' : '',
                'cache', 'stats', 'group_ops', 'memcache_debug' => [],
                default => null,
            };
        }

        /**
         * Importers and queue runners assign to `cache` to free memory.
         *
         * @mago-expect analysis:string-member-selector
         */
        public function __set(string $name, mixed $value)
        {
            match ($name) {
                'cache' => Ocp\wp_cache_flush_runtime(),
                'global_groups' => Ocp\wp_cache_add_global_groups(is_array($value) ? array_keys($value) : []),
                default => $this->{$name} = $value,
            };
        }

        /** @return void */
        public function __unset(mixed $name)
        {
            if ($name === 'cache') {
                Ocp\wp_cache_flush_runtime();
            }
        }

        /** @return bool */
        public function __isset(mixed $name)
        {
            return $this->__get($name) !== null;
        }

        /** @return mixed */
        public function get(mixed $key, mixed $group = 'default', mixed $force = false, mixed &$found = null)
        {
            return Ocp\wp_cache_get($key, $group, $force, $found);
        }

        /** @return array */
        public function get_multiple(mixed $keys, mixed $group = 'default', mixed $force = false)
        {
            return Ocp\wp_cache_get_multiple($keys, $group, $force);
        }

        /** @return bool */
        public function add(mixed $key, mixed $data, mixed $group = 'default', mixed $expire = 0)
        {
            return wp_cache_add($key, $data, $group, $expire);
        }

        /** @return array */
        public function add_multiple(array $data, mixed $group = '', mixed $expire = 0)
        {
            return wp_cache_add_multiple($data, $group, $expire);
        }

        /** @return bool */
        public function set(mixed $key, mixed $data, mixed $group = 'default', mixed $expire = 0)
        {
            return wp_cache_set($key, $data, $group, $expire);
        }

        /** @return array */
        public function set_multiple(array $data, mixed $group = '', mixed $expire = 0)
        {
            return wp_cache_set_multiple($data, $group, $expire);
        }

        /** @return bool */
        public function replace(mixed $key, mixed $data, mixed $group = 'default', mixed $expire = 0)
        {
            return wp_cache_replace($key, $data, $group, $expire);
        }

        /** @return bool */
        public function delete(mixed $key, mixed $group = 'default', mixed $deprecated = false)
        {
            return wp_cache_delete($key, $group);
        }

        /** @return array */
        public function delete_multiple(array $keys, mixed $group = '')
        {
            return wp_cache_delete_multiple($keys, $group);
        }

        /** @return int|float|false */
        public function incr(mixed $key, mixed $offset = 1, mixed $group = 'default')
        {
            return wp_cache_incr($key, $offset, $group);
        }

        /** @return int|float|false */
        public function decr(mixed $key, mixed $offset = 1, mixed $group = 'default')
        {
            return wp_cache_decr($key, $offset, $group);
        }

        /** @return bool */
        public function flush()
        {
            return wp_cache_flush();
        }

        /** @return bool */
        public function flush_runtime()
        {
            return Ocp\wp_cache_flush_runtime();
        }

        /** @return bool */
        public function flush_group(mixed $group)
        {
            return wp_cache_flush_group($group);
        }

        /** @return void */
        public function add_global_groups(mixed $groups)
        {
            Ocp\wp_cache_add_global_groups($groups);
        }

        /** @return void */
        public function add_non_persistent_groups(mixed $groups)
        {
            Ocp\wp_cache_add_non_persistent_groups($groups);
        }

        /** @return void */
        public function switch_to_blog(mixed $blog_id)
        {
            Ocp\wp_cache_switch_to_blog($blog_id);
        }

        /** @return void */
        public function reset()
        {
            Ocp\wp_cache_reset();
        }

        /** @return void */
        public function stats()
        {
            printf(
                '<p><strong>Cache Hits:</strong> %d<br /><strong>Cache Misses:</strong> %d</p><pre>%s</pre>',
                $this->cache_hits,
                $this->cache_misses,
                htmlspecialchars((string) json_encode(
                    Ocp\request_stats(),
                    JSON_PRETTY_PRINT | JSON_INVALID_UTF8_SUBSTITUTE,
                )),
            );
        }

        public function redis_status(): bool
        {
            return Ocp\is_connected();
        }

        /** The connection lives in the extension, so there is no client to hand out. */
        public function redis_instance(): ?object
        {
            return null;
        }
    }

    // Without the extension, WordPress supplies these four itself.
    function wp_cache_get_salted(mixed $cache_key, mixed $group, mixed $salt): mixed
    {
        return Ocp\wp_cache_get_salted($cache_key, $group, $salt);
    }

    function wp_cache_set_salted(mixed $cache_key, mixed $data, mixed $group, mixed $salt, mixed $expire = 0): bool
    {
        return Ocp\wp_cache_set_salted($cache_key, $data, $group, $salt, $expire);
    }

    function wp_cache_get_multiple_salted(mixed $cache_keys, mixed $group, mixed $salt): array
    {
        return Ocp\wp_cache_get_multiple_salted($cache_keys, $group, $salt);
    }

    function wp_cache_set_multiple_salted(array $data, mixed $group, mixed $salt, mixed $expire = 0): array
    {
        return Ocp\wp_cache_set_multiple_salted($data, $group, $salt, $expire);
    }
} else {
    require_once (string) ABSPATH . 'wp-includes/class-wp-object-cache.php';

    /** Validates the options and tags of ocp_remember() in request-only mode, with the extension's messages. */
    final class OxideCacheRememberOptions
    {
        private const RANGES = [
            'lease_ms' => [1, 600_000],
            'wait_ms' => [0, 60_000],
            'poll_ms' => [1, 1000],
            'stale' => [0, 2_592_000],
            'beta' => [0, 100],
        ];
        private const TAG_RULE = 'a string of 1 to 255 bytes';

        /**
         * @param array<array-key, mixed> $options
         * @mago-expect analysis:mixed-assignment
         */
        public static function validateOptions(array $options): void
        {
            foreach ($options as $name => $value) {
                $violation = self::findViolation($name, $value);
                if ($violation !== null) {
                    throw new ValueError("ocp_remember(): option \"{$name}\" {$violation}");
                }
            }
        }

        /** @param array<array-key, string> $tags */
        public static function validateTags(array $tags): void
        {
            if (!self::areValidTags($tags)) {
                throw new ValueError('ocp_invalidate_tags(): every tag must be ' . self::TAG_RULE);
            }
        }

        private static function findViolation(int|string $name, mixed $value): ?string
        {
            if ($name === 'tags') {
                $isValid = is_array($value) && count($value) <= 32 && self::areValidTags($value);
                return $isValid ? null : 'must be a list of 0 to 32 tags, each ' . self::TAG_RULE;
            }
            if (!isset(self::RANGES[$name])) {
                return 'is unknown; the options are ' . implode(', ', array_keys(self::RANGES)) . ' and tags';
            }
            [$minimum, $maximum] = self::RANGES[$name];
            $number = is_numeric($value) ? (float) $value : NAN;
            $isValid = $number >= $minimum && $number <= $maximum && ($name === 'beta' || floor($number) === $number);
            return $isValid
                ? null
                : 'must be ' . ($name === 'beta' ? 'a number' : 'an integer') . " from {$minimum} to {$maximum}";
        }

        /** @param array<array-key, mixed> $tags */
        private static function areValidTags(array $tags): bool
        {
            return !array_filter(
                $tags,
                static fn(mixed $tag): bool => !is_string($tag) || $tag === '' || strlen($tag) > 255,
            );
        }
    }

    /**
     * Core's request-only cache, which records each change as a pending invalidation for Redis. WordPress
     * hands its transients to any drop-in, so this one stores them in the database.
     *
     * @property array<array-key, true> $global_groups
     * @mago-ignore analysis:non-existent-method(3) The checker takes the native class for the parent.
     * @mago-expect analysis:mixed-assignment(8)
     */
    final class OxideCacheFallback extends WP_Object_Cache
    {
        /** Past this many missed keys the list starts over, and their next set counts as a change. */
        private const MAX_MISSED_KEYS = 20_000;

        /** @var array<array-key, true> */
        private array $non_persistent_groups = [];
        /** @var array<array-key, array<string, array{int, mixed, mixed}>> Site, key and group, by tag. */
        private array $tagged = [];
        /** @var array<string, true> The key lines of the misses that no change has followed. */
        private array $missedKeys = [];
        private int $site;
        private int $invalidationCount = 0;

        /** Core's constructor needs absint(), which WordPress 6.1 has not loaded when a page cache starts. */
        public function __construct()
        {
            $this->site = is_multisite() ? abs((int) ($GLOBALS['blog_id'] ?? 1)) : 1;
            parent::__set('multisite', is_multisite());
            parent::switch_to_blog($this->site);
        }

        /** Returns an empty cache. As in the extension, the groups that `$previous` knew stay declared. */
        public static function createAfter(?object $previous): self
        {
            $cache = new self();
            if ($previous instanceof self) {
                $cache->global_groups = $previous->global_groups;
                $cache->non_persistent_groups = $previous->non_persistent_groups;
            }
            return $cache;
        }

        public static function current(): self
        {
            /** @var self */
            return $GLOBALS['wp_object_cache'];
        }

        public function get(mixed $key, mixed $group = 'default', mixed $force = false, mixed &$found = null): mixed
        {
            $this->loadTransient($key, $group, boolval($force));
            $value = parent::get($key, $group, $force, $found);
            if ($found === false && self::isUsableKey($key)) {
                $this->missedKeys = count($this->missedKeys) < self::MAX_MISSED_KEYS ? $this->missedKeys : [];
                $this->missedKeys[$this->formatKeyLine($key, $group)] = true;
            }
            return $value;
        }

        public function set(mixed $key, mixed $data, mixed $group = 'default', mixed $expire = 0): bool
        {
            if (!$this->is_valid_key($key)) {
                return false;
            }
            $isFill = $this->isFill($key, $group);
            $isStored = $this->storeValue($key, $data, $group, $expire);
            if (!$isFill) {
                $this->recordChange($key, $group);
            }
            return $isStored;
        }

        /** An add overwrites nothing, so it invalidates nothing. */
        public function add(mixed $key, mixed $data, mixed $group = 'default', mixed $expire = 0): bool
        {
            // A page cache calls this before WordPress has loaded the function.
            if (function_exists('wp_suspend_cache_addition') && wp_suspend_cache_addition()) {
                return false;
            }
            $this->loadTransient($key, $group);
            return (
                $this->is_valid_key($key)
                && !$this->isHeld($key, $group)
                && $this->storeValue($key, $data, $group, $expire)
            );
        }

        /** Redis may hold a key that this request does not, so a failed change is recorded as well. */
        public function replace(mixed $key, mixed $data, mixed $group = 'default', mixed $expire = 0): bool
        {
            $this->loadTransient($key, $group);
            $isStored =
                $this->is_valid_key($key) && $this->isHeld($key, $group) && $this->storeValue($key, $data, $group, $expire);
            $this->recordChange($key, $group);
            return $isStored;
        }

        public function delete(mixed $key, mixed $group = 'default', mixed $deprecated = false): bool
        {
            $this->invalidationCount++;
            $this->loadTransient($key, $group);
            $this->getTransientStore($key, $group)?->delete([(string) $key]);
            $this->recordChange($key, $group);
            return parent::delete($key, $group);
        }

        public function incr(mixed $key, mixed $offset = 1, mixed $group = 'default'): int|float|false
        {
            $expiresAt = $this->loadTransient($key, $group, force: true);
            return $this->storeCounter($key, $group, parent::incr($key, $offset, $group), $expiresAt);
        }

        public function decr(mixed $key, mixed $offset = 1, mixed $group = 'default'): int|float|false
        {
            $expiresAt = $this->loadTransient($key, $group, force: true);
            return $this->storeCounter($key, $group, parent::decr($key, $offset, $group), $expiresAt);
        }

        public function flush(): bool
        {
            OxideCacheDropIn::oweEverything();
            return $this->flush_runtime();
        }

        public function flush_runtime(): bool
        {
            $this->invalidationCount++;
            [$this->tagged, $this->missedKeys] = [[], []];
            return parent::flush();
        }

        public function flush_group(mixed $group): bool
        {
            $this->invalidationCount++;
            $name = self::normalizeGroup($group);
            if (!isset($this->non_persistent_groups[$name])) {
                OxideCacheTransientStore::flush($name);
                OxideCacheOutbox::recordInvalidations([OxideCacheInvalidations::formatLine('group', $name)]);
            }
            return parent::flush_group($name);
        }

        /** Core's method loses a group whose name is a number. */
        public function add_global_groups(mixed $groups): void
        {
            $this->global_groups += self::indexGroups($groups);
        }

        public function add_non_persistent_groups(mixed $groups): void
        {
            $this->non_persistent_groups += self::indexGroups($groups);
        }

        public function switch_to_blog(mixed $blog_id): void
        {
            parent::switch_to_blog($blog_id);
            $this->site = is_multisite() ? (int) $blog_id : 1;
        }

        /** @param array<array-key, mixed> $options */
        public function remember(mixed $key, callable $callback, mixed $group, array $options = []): mixed
        {
            OxideCacheRememberOptions::validateOptions($options);
            $found = false;
            $value = $this->get($key, $group, false, $found);
            if ($found) {
                return $value;
            }
            $before = [$this->site, $this->invalidationCount];
            $value = $callback();
            $isCurrent = $before === [$this->site, $this->invalidationCount];
            // For this request only, even as a transient, since a row would know neither TTL nor tags.
            if ($isCurrent && !$this->isHeld($key, $group) && parent::set($key, $value, $group)) {
                /** @var array<string> $tags */
                $tags = $options['tags'] ?? [];
                foreach ($tags as $tag) {
                    $this->tagged[$tag][$this->formatKeyLine($key, $group)] = [$this->site, $key, $group];
                }
            }
            return $value;
        }

        /** Returns false, as any invalidation does that Redis has not confirmed. */
        public function invalidate_tags(string ...$tags): bool
        {
            OxideCacheRememberOptions::validateTags($tags);
            $this->invalidationCount++;
            foreach ($tags as $tag) {
                foreach ($this->tagged[$tag] ?? [] as [$site, $key, $group]) {
                    parent::switch_to_blog($site);
                    parent::delete($key, $group);
                }
                unset($this->tagged[$tag]);
                OxideCacheOutbox::recordInvalidations([OxideCacheInvalidations::formatLine('tag', $tag)]);
            }
            parent::switch_to_blog($this->site);
            return $tags === [];
        }

        /** Whether a set only caches what the request has read, so that Redis's entry stays valid. */
        private function isFill(mixed $key, mixed $group): bool
        {
            $name = self::normalizeGroup($group);
            if ($name === 'transient' || $name === 'site-transient') {
                return false;
            }
            if ($key === 'last_changed') {
                // Core reads this key before every set, so only the caller tells a fill from a change.
                /** @var list<array{function: string}> $frames */
                $frames = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 6);
                $callers = array_column($frames, 'function');
                if (array_intersect($callers, ['wp_cache_get_last_changed', 'wp_cache_set_last_changed']) !== []) {
                    return in_array('wp_cache_get_last_changed', $callers, true);
                }
            }
            $wasMissed = isset($this->missedKeys[$this->formatKeyLine($key, $group)]);
            return str_ends_with($name, '-queries')
                ? $wasMissed || $this->isHeld($key, $group)
                : $wasMissed && !OxideCacheTransactions::hasWritten();
        }

        private function storeValue(mixed $key, mixed $data, mixed $group, mixed $expire): bool
        {
            parent::set($key, $data, $group);
            $expiresAt = (int) $expire > 0 ? time() + min((int) $expire, 1 << 40) : 0;
            return $this->getTransientStore($key, $group)?->write((string) $key, $data, $expiresAt) ?? true;
        }

        /** A transient keeps its expiry. */
        private function storeCounter(mixed $key, mixed $group, int|float|false $value, ?int $expiresAt): int|float|false
        {
            if ($value !== false && $expiresAt !== null) {
                $this->getTransientStore($key, $group)?->write((string) $key, $value, $expiresAt);
            }
            $this->recordChange($key, $group);
            return $value;
        }

        /** Reads a transient into request memory, unless it is there. Returns its expiry if it was read. */
        private function loadTransient(mixed $key, mixed $group, bool $force = false): ?int
        {
            $store = $this->getTransientStore($key, $group);
            if ($store === null || !$force && $this->isHeld($key, $group)) {
                return null;
            }
            $stored = $store->read((string) $key);
            $stored === null ? parent::delete($key, $group) : parent::set($key, $stored[0], $group);
            return $stored[1] ?? null;
        }

        private function getTransientStore(mixed $key, mixed $group): ?OxideCacheTransientStore
        {
            $store = OxideCacheTransientStore::forGroup($group, $this->site);
            return $store !== null && $this->isPersistent($key, $group) ? $store : null;
        }

        /** Looks in request memory without counting a hit or a miss, and without core's notice about an invalid key. */
        private function isHeld(mixed $key, mixed $group): bool
        {
            [$counts, $found] = [[$this->cache_hits, $this->cache_misses], false];
            if (self::isUsableKey($key)) {
                parent::get($key, $group, false, $found);
            }
            [$this->cache_hits, $this->cache_misses] = $counts;
            return $found === true;
        }

        private function isPersistent(mixed $key, mixed $group): bool
        {
            return self::isUsableKey($key) && !isset($this->non_persistent_groups[self::normalizeGroup($group)]);
        }

        private function recordChange(mixed $key, mixed $group): void
        {
            if ($this->isPersistent($key, $group)) {
                $line = $this->formatKeyLine($key, $group);
                unset($this->missedKeys[$line]);
                OxideCacheOutbox::recordInvalidations([$line]);
            }
        }

        /** Must name the key as the extension does; tests/Faults/Fixtures/key-names.json binds the two. */
        private function formatKeyLine(mixed $key, mixed $group): string
        {
            $name = self::normalizeGroup($group);
            $scope = is_multisite() && isset($this->global_groups[$name]) ? 'global' : sprintf('%u', $this->site);
            return OxideCacheInvalidations::formatLine('key', $scope, $name, (string) $key);
        }

        private static function isUsableKey(mixed $key): bool
        {
            return is_int($key) || is_string($key) && trim($key) !== '';
        }

        /** Core uses the group as an array key, which makes an integer of a float or of `true`. */
        private static function normalizeGroup(mixed $group): string
        {
            if (!$group) {
                return 'default';
            }
            return is_string($group) ? $group : (string) (int) $group;
        }

        /** @return array<array-key, true> */
        private static function indexGroups(mixed $groups): array
        {
            $names = array_filter(
                is_array($groups) ? $groups : [$groups],
                static fn(mixed $name): bool => is_scalar($name) && (bool) $name,
            );
            return array_fill_keys(array_map(self::normalizeGroup(...), $names), true);
        }
    }
}

if (OXIDE_CACHE_NATIVE === true && !defined('DOING_CRON') && !defined('ALTERNATE_WP_CRON')) {
    /**
     * The hottest function of a page. Declared types, and a reference that nobody asked for, would
     * each cost a measurable share of a hit.
     *
     * @param int|string $key
     * @param string $group
     * @param bool $force
     * @param bool|null $found
     * @return mixed
     */
    function wp_cache_get($key, $group = '', $force = false, &$found = null)
    {
        if (func_num_args() > 2) {
            return Ocp\wp_cache_get($key, $group, $force, $found);
        }
        return Ocp\wp_cache_get($key, $group);
    }
} else {
    /** @mago-expect analysis:duplicate-definition */
    function wp_cache_get(mixed $key, mixed $group = '', mixed $force = false, mixed &$found = null): mixed
    {
        $value = OXIDE_CACHE_NATIVE
            ? Ocp\wp_cache_get($key, $group, $force, $found)
            : OxideCacheFallback::current()->get($key, $group, $force, $found);
        return (bool) $force && OxideCacheCronLock::isLockCheck($key, $group)
            ? OxideCacheCronLock::readLock($value)
            : $value;
    }
}

// If preloading this file declared the function, WordPress would never run the file.
if (!function_exists('wp_cache_init')) {
    function wp_cache_init(): void
    {
        OxideCacheDropIn::init();
    }
}

function wp_cache_get_multiple(mixed $keys, mixed $group = '', mixed $force = false): array
{
    return OXIDE_CACHE_NATIVE
        ? Ocp\wp_cache_get_multiple($keys, $group, $force)
        : OxideCacheFallback::current()->get_multiple($keys, $group, $force);
}

function wp_cache_add(mixed $key, mixed $data, mixed $group = '', mixed $expire = 0): bool
{
    if (!OXIDE_CACHE_NATIVE) {
        return OxideCacheFallback::current()->add($key, $data, $group, $expire);
    }
    if ($group === 'transient' || $group === 'site-transient') {
        return OxideCacheNativeTransients::deleteRowIfChanged(
            Ocp\wp_cache_add($key, $data, $group, $expire),
            $key,
            $group,
        );
    }
    return Ocp\wp_cache_add($key, $data, $group, $expire);
}

function wp_cache_add_multiple(array $data, mixed $group = '', mixed $expire = 0): array
{
    if (!OXIDE_CACHE_NATIVE) {
        return OxideCacheFallback::current()->add_multiple($data, $group, $expire);
    }
    if ($group === 'transient' || $group === 'site-transient') {
        $results = Ocp\wp_cache_add_multiple($data, $group, $expire);
        OxideCacheNativeTransients::deleteRows(array_keys($results, true, true), $group);
        return $results;
    }
    return Ocp\wp_cache_add_multiple($data, $group, $expire);
}

function wp_cache_set(mixed $key, mixed $data, mixed $group = '', mixed $expire = 0): bool
{
    if (!OXIDE_CACHE_NATIVE) {
        return OxideCacheFallback::current()->set($key, $data, $group, $expire);
    }
    if ($group === 'transient' || $group === 'site-transient') {
        OxideCacheNativeTransients::deleteRows([$key], $group);
    }
    return Ocp\wp_cache_set($key, $data, $group, $expire);
}

function wp_cache_set_multiple(array $data, mixed $group = '', mixed $expire = 0): array
{
    if (!OXIDE_CACHE_NATIVE) {
        return OxideCacheFallback::current()->set_multiple($data, $group, $expire);
    }
    if ($group === 'transient' || $group === 'site-transient') {
        OxideCacheNativeTransients::deleteRows(array_keys($data), $group);
    }
    return Ocp\wp_cache_set_multiple($data, $group, $expire);
}

function wp_cache_replace(mixed $key, mixed $data, mixed $group = '', mixed $expire = 0): bool
{
    if (!OXIDE_CACHE_NATIVE) {
        return OxideCacheFallback::current()->replace($key, $data, $group, $expire);
    }
    if ($group === 'transient' || $group === 'site-transient') {
        return OxideCacheNativeTransients::deleteRowIfChanged(
            Ocp\wp_cache_replace($key, $data, $group, $expire),
            $key,
            $group,
        );
    }
    return Ocp\wp_cache_replace($key, $data, $group, $expire);
}

function wp_cache_delete(mixed $key, mixed $group = ''): bool
{
    if (!OXIDE_CACHE_NATIVE) {
        return OxideCacheFallback::current()->delete($key, $group);
    }
    if ($group === 'transient' || $group === 'site-transient') {
        OxideCacheNativeTransients::deleteRows([$key], $group);
    }
    return Ocp\wp_cache_delete($key, $group);
}

function wp_cache_delete_multiple(array $keys, mixed $group = ''): array
{
    if (!OXIDE_CACHE_NATIVE) {
        return OxideCacheFallback::current()->delete_multiple($keys, $group);
    }
    if ($group === 'transient' || $group === 'site-transient') {
        OxideCacheNativeTransients::deleteRows($keys, $group);
    }
    return Ocp\wp_cache_delete_multiple($keys, $group);
}

function wp_cache_incr(mixed $key, mixed $offset = 1, mixed $group = ''): int|float|false
{
    if (!OXIDE_CACHE_NATIVE) {
        return OxideCacheFallback::current()->incr($key, $offset, $group);
    }
    if ($group === 'transient' || $group === 'site-transient') {
        return OxideCacheNativeTransients::deleteRowIfChanged(Ocp\wp_cache_incr($key, $offset, $group), $key, $group);
    }
    return Ocp\wp_cache_incr($key, $offset, $group);
}

function wp_cache_decr(mixed $key, mixed $offset = 1, mixed $group = ''): int|float|false
{
    if (!OXIDE_CACHE_NATIVE) {
        return OxideCacheFallback::current()->decr($key, $offset, $group);
    }
    if ($group === 'transient' || $group === 'site-transient') {
        return OxideCacheNativeTransients::deleteRowIfChanged(Ocp\wp_cache_decr($key, $offset, $group), $key, $group);
    }
    return Ocp\wp_cache_decr($key, $offset, $group);
}

function wp_cache_flush(): bool
{
    if (!OXIDE_CACHE_NATIVE) {
        return OxideCacheFallback::current()->flush();
    }
    $isNetwork = function_exists('is_multisite') && is_multisite();
    OxideCacheNativeTransients::flushRows($isNetwork ? Ocp\admin_config()['network_flush'] : 'all');
    return Ocp\wp_cache_flush();
}

function wp_cache_flush_runtime(): bool
{
    return OXIDE_CACHE_NATIVE ? Ocp\wp_cache_flush_runtime() : OxideCacheFallback::current()->flush_runtime();
}

function wp_cache_flush_group(mixed $group): bool
{
    if (!OXIDE_CACHE_NATIVE) {
        return OxideCacheFallback::current()->flush_group($group);
    }
    if ($group === 'transient' || $group === 'site-transient') {
        OxideCacheTransientStore::flush($group);
    }
    return Ocp\wp_cache_flush_group($group);
}

function wp_cache_add_global_groups(mixed $groups): void
{
    OXIDE_CACHE_NATIVE
        ? Ocp\wp_cache_add_global_groups($groups)
        : OxideCacheFallback::current()->add_global_groups($groups);
}

function wp_cache_add_non_persistent_groups(mixed $groups): void
{
    OXIDE_CACHE_NATIVE
        ? Ocp\wp_cache_add_non_persistent_groups($groups)
        : OxideCacheFallback::current()->add_non_persistent_groups($groups);
}

function wp_cache_switch_to_blog(mixed $blog_id): void
{
    OXIDE_CACHE_NATIVE
        ? Ocp\wp_cache_switch_to_blog($blog_id)
        : OxideCacheFallback::current()->switch_to_blog($blog_id);
    OxideCacheDropIn::attachDatabase();
}

function wp_cache_reset(): void
{
    OXIDE_CACHE_NATIVE ? Ocp\wp_cache_reset() : OxideCacheFallback::current()->reset();
}

function wp_cache_supports(mixed $feature): bool
{
    $features = ['add_multiple', 'set_multiple', 'get_multiple', 'delete_multiple', 'flush_runtime', 'flush_group'];
    return OXIDE_CACHE_NATIVE ? Ocp\wp_cache_supports($feature) : in_array($feature, $features, true);
}

function wp_cache_close(): bool
{
    return !OXIDE_CACHE_NATIVE || Ocp\wp_cache_close();
}

/**
 * The extension checks the types. Declaring them here too would cost a tenth of a hit.
 *
 * @param int|string $key
 * @param int|numeric-string $expire
 * @param callable(): mixed $callback
 * @param string|int $group
 * @param array{lease_ms?: int, wait_ms?: int, poll_ms?: int, stale?: int, beta?: float, tags?: list<string>} $options
 * @return mixed
 */
function ocp_remember($key, $expire, $callback, $group = '', $options = [])
{
    if (OXIDE_CACHE_NATIVE) {
        return Ocp\ocp_remember($key, (int) $expire, $callback, (string) $group, $options);
    }
    return OxideCacheFallback::current()->remember($key, $callback, (string) $group, $options);
}

function ocp_invalidate_tags(string ...$tags): bool
{
    return OXIDE_CACHE_NATIVE
        ? Ocp\ocp_invalidate_tags(...$tags)
        : OxideCacheFallback::current()->invalidate_tags(...$tags);
}

/**
 * Declares that `$groups` hold copies of database rows.
 *
 * @param string|array<string> $groups
 */
function ocp_add_database_groups(mixed $groups): void
{
    if (OXIDE_CACHE_NATIVE) {
        Ocp\add_database_groups($groups);
    }
}

if (class_exists('WP_CLI', false)) {
    /** Invalidates the cache after WP-CLI commands that change the database with plain SQL. */
    final class OxideCacheCommandObserver
    {
        /** The commands that send such SQL through `$wpdb`. */
        private const WPDB_COMMANDS = ['search-replace', 'site empty'];

        /** The most SQL that is read from a file on standard input. */
        private const MAX_INPUT_BYTES = 1024 * 1024;

        /** A comment that the server does not execute, or a quoted string or name. */
        private const OPAQUE_SQL = '~/\*(?!M?!).*?\*/|(?:#|--\s)[^\n]*+|`[^`]*+`|([\'"])(?:(?!\1)[^\\\\]|\\\\.)*+\1~s';

        private const READ_STATEMENT = '~^[\s(]*+(?:$|(?:SELECT|SHOW|DESC|DESCRIBE|EXPLAIN|USE|SET|CHECK|CHECKSUM|OPTIMIZE)\b
            (?!\s+STATEMENT\b)|ANALYZE\s+TABLE\b|WITH\b(?!.*\b(?:UPDATE|DELETE)\b))~isx';

        private static bool $hasChangedRows = false;
        private static bool $hasReplacedTables = false;

        /** Transients that contain this string are invalidated with the rows; '' matches all, and null none. */
        private static ?string $transientFilter = null;

        /** The search string of `search-replace`; '' if it is unknown or a regular expression, and null for other commands. */
        private static ?string $searchString = '';
        private static bool $isLastQueryUpdate = false;

        public static function registerHooks(): void
        {
            WP_CLI::add_hook('before_run_command', self::readSearchString(...));
            foreach (self::WPDB_COMMANDS as $command) {
                WP_CLI::add_hook("before_invoke:{$command}", static function (): void {
                    add_filter('query', [self::class, 'observeQuery'], PHP_INT_MAX);
                });
            }
            foreach (['db', ...self::WPDB_COMMANDS] as $command) {
                WP_CLI::add_hook("after_invoke:{$command}", self::invalidateChanges(...));
            }
            // A command that fails exits without its after_invoke hook, and may have changed some rows.
            register_shutdown_function(self::invalidateChanges(...));
        }

        /** The extension calls this when WP-CLI starts the SQL client with the shell command `$command`. */
        public static function observeProcess(string $command): void
        {
            $match = [];
            if (preg_match("~ --execute=((?:'[^']*+'|\\\\')++)~", $command, $match)) {
                self::observeSql(str_replace("'\\''", "'", substr($match[1], 1, -1)));
                return;
            }
            // Opening this path does not move the offset that the client inherits.
            $input = '/proc/self/fd/0';
            if (array_slice(WP_CLI::get_runner()->arguments, 0, 2) === ['db', 'import']) {
                self::$hasReplacedTables = true;
            } elseif (is_file($input) && (int) filesize($input) <= self::MAX_INPUT_BYTES) {
                self::observeSql((string) file_get_contents($input));
            } else {
                self::$hasChangedRows = true;
            }
        }

        /** The `query` filter. It runs before `$wpdb` discards the result of the previous query. */
        public static function observeQuery(string $query): string
        {
            self::readAffectedRows();
            self::$isLastQueryUpdate = str_starts_with($query, 'UPDATE `');
            self::$hasChangedRows = self::$hasChangedRows || str_starts_with($query, 'TRUNCATE ');
            // Without an object cache, transients would be rows of these tables.
            if (preg_match('~^(?:UPDATE|SELECT .+? FROM) `\w+(?:options|sitemeta)`~', $query)) {
                self::$transientFilter = self::$searchString;
            }
            return $query;
        }

        /**
         * @param list<string> $arguments
         * @param array<string, string|bool> $options
         */
        private static function readSearchString(array $arguments = [], array $options = []): void
        {
            self::$searchString = match (true) {
                ($arguments[0] ?? 'search-replace') !== 'search-replace' => null,
                ($options['regex'] ?? false) !== false => '',
                default => (string) ($options['old'] ?? $arguments[1] ?? ''),
            };
        }

        private static function readAffectedRows(): void
        {
            /** @var wpdb|null $wpdb */
            $wpdb = $GLOBALS['wpdb'] ?? null;
            self::$hasChangedRows = self::$hasChangedRows || self::$isLastQueryUpdate && (int) $wpdb?->rows_affected > 0;
            self::$isLastQueryUpdate = false;
        }

        /** A statement that is not known to be a read counts as a write. */
        private static function observeSql(string $sql): void
        {
            // The client's \G and \g end a statement too.
            $statements = explode(';', str_ireplace('\g', ';', preg_replace(self::OPAQUE_SQL, ' ', $sql) ?? $sql));
            $writes = implode(';', array_filter(
                $statements,
                static fn(string $statement): bool => !preg_match(self::READ_STATEMENT, $statement),
            ));
            if ($writes === '') {
                return;
            }
            self::$hasChangedRows = true;
            $replacesOptions =
                preg_match('~(?:^|;)\s*(?:DROP|RENAME|TRUNCATE)\b~i', $writes)
                && preg_match('~options\b|sitemeta\b~', $sql);
            if ($replacesOptions || preg_match('~(?:^|;)\s*(?:DROP\s+(?:DATABASE|SCHEMA)\b|SOURCE\b|\\\\\.)~i', $writes)) {
                self::$hasReplacedTables = true;
            }
            if (stripos($sql, 'transient') !== false) {
                self::$transientFilter = '';
            }
        }

        private static function invalidateChanges(): void
        {
            self::readAffectedRows();
            if (function_exists('remove_filter')) {
                remove_filter('query', [self::class, 'observeQuery'], PHP_INT_MAX);
            }
            [$hasChangedRows, $needsFlush, $filter] = [
                self::$hasChangedRows,
                self::$hasReplacedTables,
                self::$transientFilter,
            ];
            [self::$hasChangedRows, self::$hasReplacedTables, self::$transientFilter] = [false, false, null];
            if ($needsFlush || $hasChangedRows && !self::removeCopies($filter)) {
                self::flushCache();
            }
        }

        /** Returns false if the keys cannot be listed, or Redis does not confirm their removal. */
        private static function removeCopies(?string $transientFilter): bool
        {
            if (!OXIDE_CACHE_NATIVE) {
                return false;
            }
            try {
                $isConfirmed = Ocp\admin_remove_copies($transientFilter === null ? null : rawurlencode($transientFilter));
            } catch (RuntimeException) {
                return false;
            }
            return Ocp\wp_cache_flush_runtime() && $isConfirmed;
        }

        private static function flushCache(): void
        {
            $isConfirmed = false;
            if (OXIDE_CACHE_NATIVE) {
                try {
                    $isConfirmed = Ocp\flush_all();
                } catch (RuntimeException) {
                    $isConfirmed = false; // With `strict`. The flush is logged as pending all the same.
                }
            } elseif (function_exists('is_multisite')) {
                OxideCacheDropIn::oweEverything();
            } else {
                // Without WordPress there is no database in which to record it.
                OxideCacheInvalidationFile::append(['everything']);
            }
            if (!$isConfirmed) {
                WP_CLI::warning(
                    'Redis has not confirmed the flush of the object cache. This host repeats it before its next read.',
                );
            }
        }
    }

    OxideCacheCommandObserver::registerHooks();
}
