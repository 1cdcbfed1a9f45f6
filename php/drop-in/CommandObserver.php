<?php

declare(strict_types=1);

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
