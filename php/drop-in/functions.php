<?php

declare(strict_types=1);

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
