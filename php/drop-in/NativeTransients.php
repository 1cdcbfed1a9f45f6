<?php

declare(strict_types=1);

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
