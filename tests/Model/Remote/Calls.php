<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Remote;

use Closure;
use OxideCache\Tests\Model\Subject;
use OxideCache\Tests\Support\Remote\Worker;
use RuntimeException;
use wpdb;

/** The calls that an actor makes, other than those of Rows. Runs inside WordPress. */
final class Calls
{
    public const SUSPENDED = 'suspended';

    /** Longer than any run. */
    private const TTL_SECONDS = 86_400;

    private static ?wpdb $secondConnection = null;

    /**
     * Calls a static method, on the site of the Subject that is its first argument, if it has one.
     *
     * @return array{mixed, int, bool} its result, the request's count of Redis errors, and whether Redis is down
     */
    public static function dispatch(array $method, array $arguments): array
    {
        $siteId = $arguments[0]->siteId ?? get_current_blog_id();
        $result = self::runOnSite($siteId, static fn() => $method(...$arguments));
        if (($GLOBALS['EZSQL_ERROR'] ?? []) !== []) {
            throw new RuntimeException('A query failed: ' . json_encode($GLOBALS['EZSQL_ERROR']));
        }
        return self::buildReply($result);
    }

    /** Hands control to the test, in the middle of a call. */
    public static function suspendCall(): void
    {
        Worker::pause(self::buildReply(self::SUSPENDED));
    }

    public static function runOnSite(int $siteId, Closure $action): mixed
    {
        $isSwitched = $siteId !== get_current_blog_id() && switch_to_blog($siteId);
        $result = $action();
        $isSwitched && restore_current_blog();
        return $result;
    }

    /** Returns null for WordPress's results for "absent", and anything unexpected as it is. */
    public static function parseInteger(mixed $value): mixed
    {
        return is_numeric($value) ? (int) $value : ($value === false || $value === '' ? null : $value);
    }

    public static function getConnectionId(): int
    {
        return $GLOBALS['wpdb']->dbh->thread_id;
    }

    public static function flushRuntime(): bool
    {
        return wp_cache_flush_runtime();
    }

    public static function flushGroup(string $group): bool
    {
        return wp_cache_flush_group($group);
    }

    public static function getValue(Subject $subject): mixed
    {
        return self::parseInteger(match ($subject->type) {
            'transient' => get_transient($subject->name),
            'site_transient' => get_site_transient($subject->name),
            'value' => wp_cache_get($subject->name, $subject->owner),
        });
    }

    public static function setValue(Subject $subject, int $value): bool
    {
        return match ($subject->type) {
            'transient' => set_transient($subject->name, $value, self::TTL_SECONDS),
            'site_transient' => set_site_transient($subject->name, $value),
            'value', 'counter' => wp_cache_set($subject->name, $value, $subject->owner),
        };
    }

    public static function deleteValue(Subject $subject): bool
    {
        return match ($subject->type) {
            'transient' => delete_transient($subject->name),
            'site_transient' => delete_site_transient($subject->name),
            'value', 'lock' => wp_cache_delete($subject->name, $subject->owner),
        };
    }

    /** Every holder stores the same value, as most plugins do. */
    public static function acquireLock(Subject $lock): bool
    {
        return wp_cache_add($lock->name, 1, $lock->owner, self::TTL_SECONDS);
    }

    public static function acquireLockIfFree(Subject $lock): bool
    {
        return wp_cache_get($lock->name, $lock->owner) === false && self::acquireLock($lock);
    }

    public static function incrementCounter(Subject $counter, int $offset): mixed
    {
        return $offset < 0
            ? wp_cache_decr($counter->name, -$offset, $counter->owner)
            : wp_cache_incr($counter->name, $offset, $counter->owner);
    }

    /** @param 'wpdb'|'mysqli_query'|'mysqli' $api 'mysqli' uses the method that stands for `$sql`, if there is one */
    public static function runStatement(string $api, string $sql): bool
    {
        global $wpdb;
        $result = match ($api === 'mysqli' ? $sql : $api) {
            'wpdb' => $wpdb->query($sql),
            'START TRANSACTION' => $wpdb->dbh->begin_transaction(),
            'SET autocommit = 0' => $wpdb->dbh->autocommit(false),
            'SET autocommit = 1' => $wpdb->dbh->autocommit(true),
            'COMMIT' => $wpdb->dbh->commit(),
            'ROLLBACK' => $wpdb->dbh->rollback(),
            default => mysqli_query($wpdb->dbh, $sql),
        };
        return $result !== false ? true : throw new RuntimeException("{$sql} failed: {$wpdb->dbh->error}");
    }

    public static function runOnSecondConnection(string ...$statements): void
    {
        self::$secondConnection ??= new wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST);
        array_map(self::$secondConnection->query(...), $statements);
    }

    private static function buildReply(mixed $result): array
    {
        return (
            \OxideCacheDropIn::status()['mode'] === 'native'
                ? [$result, \Ocp\request_stats()['errors'], \Ocp\is_down()]
                : [$result, 0, true]
        );
    }
}
