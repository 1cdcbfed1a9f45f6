<?php

declare(strict_types=1);

namespace OxideCache\Tests\Compatibility;

use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Site;

/** Reads the files in fixtures/ and loads them into the servers, as if they had just been captured. */
final class Fixture
{
    public const DIRECTORY = __DIR__ . '/fixtures';

    /** The byte offsets of written_at, expires_at and leased_until in a record's header. */
    private const TIMESTAMP_OFFSETS = [40, 48, 56];

    /** Insights history is loaded this many hours back, since TTL history covers completed hours only. */
    private const HISTORY_AGE_HOURS = 2;

    public static function readJson(string $name): array
    {
        return json_decode(file_get_contents(self::DIRECTORY . "/{$name}.json"), true, flags: JSON_THROW_ON_ERROR);
    }

    /** Loads the Redis snapshot $name. README.md lists the bytes that are rewritten. */
    public static function loadKeys(RedisServer $redis, string $name): void
    {
        ['captured_at' => $capturedAt, 'keys' => $entries] = self::readJson($name);
        $elapsedSeconds = time() - $capturedAt;
        $elapsedHours = intdiv(time(), 3600) - intdiv($capturedAt, 3600) - self::HISTORY_AGE_HOURS;
        foreach ($entries as $key => $entry) {
            $value = isset($entry['hex']) ? hex2bin($entry['hex']) : $entry['text'] ?? null;
            if (str_contains($key, ':_:insights:')) {
                $shiftHour = static fn(array $match): string => (string) ((int) $match[0] + $elapsedHours);
                $key = preg_replace_callback('/(?<=\.)\d{6}\b/', $shiftHour, $key);
                $value = str_ends_with($key, 'scans') ? self::shiftScanTimes($value, $elapsedSeconds) : $value;
            } elseif ($key === 'shop:_:stamp:cache') {
                $value = substr($value, 0, 8) . self::hashReplicationId($redis);
            } elseif (str_starts_with((string) $value, "\xC1\x01") && !str_contains($key, ':_:')) {
                $value = self::shiftRecordTimes($value, $elapsedSeconds);
            }
            match (true) {
                isset($entry['list']) => $redis->call('RPUSH', $key, ...$entry['list']),
                isset($entry['hash']) => $redis->call('HSET', $key, ...$entry['hash']),
                default => $redis->call('SET', $key, $value),
            };
            if ($entry['ttl'] > 0) {
                $redis->call('EXPIRE', $key, $entry['ttl']);
            }
        }
    }

    /** Writes the pending-invalidation file $name into $contentDirectory, under its captured file name. */
    public static function loadFile(string $contentDirectory, string $name): void
    {
        foreach (self::readJson($name) as $fileName => $lines) {
            file_put_contents("{$contentDirectory}/{$fileName}", implode("\n", $lines));
        }
    }

    /** Inserts the rows $name into the options table of $site. */
    public static function loadRows(Site $site, string $name): void
    {
        $sql = 'INSERT INTO wp_options (option_name, option_value, autoload) VALUES (?, ?, ?)';
        foreach (self::readJson($name) as $row) {
            $site->query($sql, ...array_values($row));
        }
    }

    /** Returns $report without the fields that depend on the current time, prose, and points that have no sample. */
    public static function normalizeReport(array $report): array
    {
        $report = array_diff_key($report, array_flip(['from', 'to', 'time', 'hour', 'since', 'notes', 'message']));
        if (isset($report['points'])) {
            $report['points'] = array_values(array_filter($report['points'], static fn($point) => $point['requests']));
        }
        return array_map(static fn($field) => is_array($field) ? self::normalizeReport($field) : $field, $report);
    }

    private static function shiftRecordTimes(string $record, int $seconds): string
    {
        foreach (self::TIMESTAMP_OFFSETS as $offset) {
            $microseconds = unpack('J', $record, $offset)[1];
            if ($microseconds > 0) {
                $record = substr_replace($record, pack('J', $microseconds + ($seconds * 1_000_000)), $offset, 8);
            }
        }
        return $record;
    }

    private static function shiftScanTimes(string $archive, int $seconds): string
    {
        $shiftTime = static fn(array $match): string => (string) ((int) $match[0] + $seconds);
        $json = preg_replace_callback('/(?<="time":)\d+/', $shiftTime, explode(' ', $archive, 3)[2]);
        return sprintf('v1 %08x %s', crc32($json), $json);
    }

    /** The eight bytes by which 0.2.0 binds the cache's generation to the primary $redis. */
    private static function hashReplicationId(RedisServer $redis): string
    {
        return substr(hash('sha256', $redis->info('replication')['master_replid'] . "\0", true), 0, 8);
    }
}
