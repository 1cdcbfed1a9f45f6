<?php

declare(strict_types=1);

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
