<?php

declare(strict_types=1);

/**
 * Core's request-only cache, which records each change as a pending invalidation for Redis. WordPress
 * hands its transients to any drop-in, so this one stores them in the database.
 *
 * @property array<array-key, true> $global_groups
 * @mago-ignore analysis:non-existent-method(3) The checker takes the native class for the parent.
 * @mago-expect analysis:mixed-assignment(8)
 */
final class OxideCacheFallback extends WP_Object_Cache
{
    /** Past this many missed keys the list starts over, and their next set counts as a change. */
    private const MAX_MISSED_KEYS = 20_000;

    /** @var array<array-key, true> */
    private array $non_persistent_groups = [];
    /** @var array<array-key, array<string, array{int, mixed, mixed}>> Site, key and group, by tag. */
    private array $tagged = [];
    /** @var array<string, true> The key lines of the misses that no change has followed. */
    private array $missedKeys = [];
    private int $site;
    private int $invalidationCount = 0;

    /** Core's constructor needs absint(), which WordPress 6.1 has not loaded when a page cache starts. */
    public function __construct()
    {
        $this->site = is_multisite() ? abs((int) ($GLOBALS['blog_id'] ?? 1)) : 1;
        parent::__set('multisite', is_multisite());
        parent::switch_to_blog($this->site);
    }

    /** Returns an empty cache. As in the extension, the groups that `$previous` knew stay declared. */
    public static function createAfter(?object $previous): self
    {
        $cache = new self();
        if ($previous instanceof self) {
            $cache->global_groups = $previous->global_groups;
            $cache->non_persistent_groups = $previous->non_persistent_groups;
        }
        return $cache;
    }

    public static function current(): self
    {
        /** @var self */
        return $GLOBALS['wp_object_cache'];
    }

    public function get(mixed $key, mixed $group = 'default', mixed $force = false, mixed &$found = null): mixed
    {
        $this->loadTransient($key, $group, boolval($force));
        $value = parent::get($key, $group, $force, $found);
        if ($found === false && self::isUsableKey($key)) {
            $this->missedKeys = count($this->missedKeys) < self::MAX_MISSED_KEYS ? $this->missedKeys : [];
            $this->missedKeys[$this->formatKeyLine($key, $group)] = true;
        }
        return $value;
    }

    public function set(mixed $key, mixed $data, mixed $group = 'default', mixed $expire = 0): bool
    {
        if (!$this->is_valid_key($key)) {
            return false;
        }
        $isFill = $this->isFill($key, $group);
        $isStored = $this->storeValue($key, $data, $group, $expire);
        if (!$isFill) {
            $this->recordChange($key, $group);
        }
        return $isStored;
    }

    /** An add overwrites nothing, so it invalidates nothing. */
    public function add(mixed $key, mixed $data, mixed $group = 'default', mixed $expire = 0): bool
    {
        // A page cache calls this before WordPress has loaded the function.
        if (function_exists('wp_suspend_cache_addition') && wp_suspend_cache_addition()) {
            return false;
        }
        $this->loadTransient($key, $group);
        return (
            $this->is_valid_key($key)
            && !$this->isHeld($key, $group)
            && $this->storeValue($key, $data, $group, $expire)
        );
    }

    /** Redis may hold a key that this request does not, so a failed change is recorded as well. */
    public function replace(mixed $key, mixed $data, mixed $group = 'default', mixed $expire = 0): bool
    {
        $this->loadTransient($key, $group);
        $isStored =
            $this->is_valid_key($key) && $this->isHeld($key, $group) && $this->storeValue($key, $data, $group, $expire);
        $this->recordChange($key, $group);
        return $isStored;
    }

    public function delete(mixed $key, mixed $group = 'default', mixed $deprecated = false): bool
    {
        $this->invalidationCount++;
        $this->loadTransient($key, $group);
        $this->getTransientStore($key, $group)?->delete([(string) $key]);
        $this->recordChange($key, $group);
        return parent::delete($key, $group);
    }

    public function incr(mixed $key, mixed $offset = 1, mixed $group = 'default'): int|float|false
    {
        $expiresAt = $this->loadTransient($key, $group, force: true);
        return $this->storeCounter($key, $group, parent::incr($key, $offset, $group), $expiresAt);
    }

    public function decr(mixed $key, mixed $offset = 1, mixed $group = 'default'): int|float|false
    {
        $expiresAt = $this->loadTransient($key, $group, force: true);
        return $this->storeCounter($key, $group, parent::decr($key, $offset, $group), $expiresAt);
    }

    public function flush(): bool
    {
        OxideCacheDropIn::oweEverything();
        return $this->flush_runtime();
    }

    public function flush_runtime(): bool
    {
        $this->invalidationCount++;
        [$this->tagged, $this->missedKeys] = [[], []];
        return parent::flush();
    }

    public function flush_group(mixed $group): bool
    {
        $this->invalidationCount++;
        $name = self::normalizeGroup($group);
        if (!isset($this->non_persistent_groups[$name])) {
            OxideCacheTransientStore::flush($name);
            OxideCacheOutbox::recordInvalidations([OxideCacheInvalidations::formatLine('group', $name)]);
        }
        return parent::flush_group($name);
    }

    /** Core's method loses a group whose name is a number. */
    public function add_global_groups(mixed $groups): void
    {
        $this->global_groups += self::indexGroups($groups);
    }

    public function add_non_persistent_groups(mixed $groups): void
    {
        $this->non_persistent_groups += self::indexGroups($groups);
    }

    public function switch_to_blog(mixed $blog_id): void
    {
        parent::switch_to_blog($blog_id);
        $this->site = is_multisite() ? (int) $blog_id : 1;
    }

    /** @param array<array-key, mixed> $options */
    public function remember(mixed $key, callable $callback, mixed $group, array $options = []): mixed
    {
        OxideCacheRememberOptions::validateOptions($options);
        $found = false;
        $value = $this->get($key, $group, false, $found);
        if ($found) {
            return $value;
        }
        $before = [$this->site, $this->invalidationCount];
        $value = $callback();
        $isCurrent = $before === [$this->site, $this->invalidationCount];
        // For this request only, even as a transient, since a row would know neither TTL nor tags.
        if ($isCurrent && !$this->isHeld($key, $group) && parent::set($key, $value, $group)) {
            /** @var array<string> $tags */
            $tags = $options['tags'] ?? [];
            foreach ($tags as $tag) {
                $this->tagged[$tag][$this->formatKeyLine($key, $group)] = [$this->site, $key, $group];
            }
        }
        return $value;
    }

    /** Returns false, as any invalidation does that Redis has not confirmed. */
    public function invalidate_tags(string ...$tags): bool
    {
        OxideCacheRememberOptions::validateTags($tags);
        $this->invalidationCount++;
        foreach ($tags as $tag) {
            foreach ($this->tagged[$tag] ?? [] as [$site, $key, $group]) {
                parent::switch_to_blog($site);
                parent::delete($key, $group);
            }
            unset($this->tagged[$tag]);
            OxideCacheOutbox::recordInvalidations([OxideCacheInvalidations::formatLine('tag', $tag)]);
        }
        parent::switch_to_blog($this->site);
        return $tags === [];
    }

    /** Whether a set only caches what the request has read, so that Redis's entry stays valid. */
    private function isFill(mixed $key, mixed $group): bool
    {
        $name = self::normalizeGroup($group);
        if ($name === 'transient' || $name === 'site-transient') {
            return false;
        }
        if ($key === 'last_changed') {
            // Core reads this key before every set, so only the caller tells a fill from a change.
            /** @var list<array{function: string}> $frames */
            $frames = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 6);
            $callers = array_column($frames, 'function');
            if (array_intersect($callers, ['wp_cache_get_last_changed', 'wp_cache_set_last_changed']) !== []) {
                return in_array('wp_cache_get_last_changed', $callers, true);
            }
        }
        $wasMissed = isset($this->missedKeys[$this->formatKeyLine($key, $group)]);
        return str_ends_with($name, '-queries')
            ? $wasMissed || $this->isHeld($key, $group)
            : $wasMissed && !OxideCacheTransactions::hasWritten();
    }

    private function storeValue(mixed $key, mixed $data, mixed $group, mixed $expire): bool
    {
        parent::set($key, $data, $group);
        $expiresAt = (int) $expire > 0 ? time() + min((int) $expire, 1 << 40) : 0;
        return $this->getTransientStore($key, $group)?->write((string) $key, $data, $expiresAt) ?? true;
    }

    /** A transient keeps its expiry. */
    private function storeCounter(mixed $key, mixed $group, int|float|false $value, ?int $expiresAt): int|float|false
    {
        if ($value !== false && $expiresAt !== null) {
            $this->getTransientStore($key, $group)?->write((string) $key, $value, $expiresAt);
        }
        $this->recordChange($key, $group);
        return $value;
    }

    /** Reads a transient into request memory, unless it is there. Returns its expiry if it was read. */
    private function loadTransient(mixed $key, mixed $group, bool $force = false): ?int
    {
        $store = $this->getTransientStore($key, $group);
        if ($store === null || !$force && $this->isHeld($key, $group)) {
            return null;
        }
        $stored = $store->read((string) $key);
        $stored === null ? parent::delete($key, $group) : parent::set($key, $stored[0], $group);
        return $stored[1] ?? null;
    }

    private function getTransientStore(mixed $key, mixed $group): ?OxideCacheTransientStore
    {
        $store = OxideCacheTransientStore::forGroup($group, $this->site);
        return $store !== null && $this->isPersistent($key, $group) ? $store : null;
    }

    /** Looks in request memory without counting a hit or a miss, and without core's notice about an invalid key. */
    private function isHeld(mixed $key, mixed $group): bool
    {
        [$counts, $found] = [[$this->cache_hits, $this->cache_misses], false];
        if (self::isUsableKey($key)) {
            parent::get($key, $group, false, $found);
        }
        [$this->cache_hits, $this->cache_misses] = $counts;
        return $found === true;
    }

    private function isPersistent(mixed $key, mixed $group): bool
    {
        return self::isUsableKey($key) && !isset($this->non_persistent_groups[self::normalizeGroup($group)]);
    }

    private function recordChange(mixed $key, mixed $group): void
    {
        if ($this->isPersistent($key, $group)) {
            $line = $this->formatKeyLine($key, $group);
            unset($this->missedKeys[$line]);
            OxideCacheOutbox::recordInvalidations([$line]);
        }
    }

    /** Must name the key as the extension does; tests/Faults/Fixtures/key-names.json binds the two. */
    private function formatKeyLine(mixed $key, mixed $group): string
    {
        $name = self::normalizeGroup($group);
        $scope = is_multisite() && isset($this->global_groups[$name]) ? 'global' : sprintf('%u', $this->site);
        return OxideCacheInvalidations::formatLine('key', $scope, $name, (string) $key);
    }

    private static function isUsableKey(mixed $key): bool
    {
        return is_int($key) || is_string($key) && trim($key) !== '';
    }

    /** Core uses the group as an array key, which makes an integer of a float or of `true`. */
    private static function normalizeGroup(mixed $group): string
    {
        if (!$group) {
            return 'default';
        }
        return is_string($group) ? $group : (string) (int) $group;
    }

    /** @return array<array-key, true> */
    private static function indexGroups(mixed $groups): array
    {
        $names = array_filter(
            is_array($groups) ? $groups : [$groups],
            static fn(mixed $name): bool => is_scalar($name) && (bool) $name,
        );
        return array_fill_keys(array_map(self::normalizeGroup(...), $names), true);
    }
}
