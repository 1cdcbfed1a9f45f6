<?php

declare(strict_types=1);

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
