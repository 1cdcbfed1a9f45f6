<?php

declare(strict_types=1);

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
