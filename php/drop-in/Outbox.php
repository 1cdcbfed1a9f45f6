<?php

declare(strict_types=1);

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
