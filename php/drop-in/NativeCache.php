<?php

declare(strict_types=1);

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
