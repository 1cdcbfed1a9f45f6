<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Extension;
use OxideCache\Failure;

/**
 * Flushes, and the log of who flushed. Each flush throws unless Redis confirmed it.
 *
 * @phpstan-import-type Preview from Scan
 * @phpstan-type Flushed array{scope: string, site: ?int, group: ?string}
 */
final class Flush
{
    /**
     * What `wp_cache_flush()` covers: `all`, `site`, or `global` (the site and the global groups).
     *
     * @throws Failure
     */
    public function currentScope(): string
    {
        return is_multisite() ? Extension::call(static fn(): string => \Ocp\admin_config()['network_flush']) : 'all';
    }

    /**
     * Whether flushing one site by its id takes the global groups with it.
     *
     * @throws Failure
     */
    public function siteFlushIsShared(): bool
    {
        return $this->currentScope() === 'global';
    }

    /**
     * @return Flushed
     * @throws Failure
     */
    public function current(): array
    {
        return $this->currentScope() === 'all' ? $this->all() : $this->site(get_current_blog_id());
    }

    /**
     * @return Flushed
     * @throws Failure
     */
    public function all(): array
    {
        return self::flush('all', null, null);
    }

    /**
     * @return Flushed
     * @throws Failure
     */
    public function site(int $id): array
    {
        self::requireSite($id);

        return is_multisite() ? self::flush($this->siteFlushIsShared() ? 'global' : 'site', $id, null) : $this->all();
    }

    /**
     * Flushes a group on every site.
     *
     * @return Flushed
     * @throws Failure
     */
    public function group(string $name): array
    {
        if ($name === '') {
            throw new Failure('invalid', __('Name the group to flush.', 'oxide-cache'));
        }

        return self::flush('group', null, $name);
    }

    /**
     * The live keys that flushing a site, a group or (with neither) everything would invalidate.
     *
     * @return Preview
     * @throws Failure
     */
    public function preview(?int $site = null, ?string $group = null): array
    {
        return (new Scan(['site' => $site, 'group' => $group]))->preview(
            static fn(array $tally): int => $tally['keys'],
        );
    }

    /**
     * @return list<array{time: int, scope: string, site: ?int, group: ?string, count: int, component: string, caller: string, via: string, user: ?int}> The newest first.
     * @throws Failure
     */
    public function log(): array
    {
        $log = [];

        foreach (Extension::call(static fn(): array => \Ocp\admin_flush_log()) as $entry) {
            $entry['group'] = $entry['group'] === null ? null : rawurldecode($entry['group']);
            $log[] = $entry;
        }

        return $log;
    }

    /** @throws Failure */
    public static function requireSite(int $id): void
    {
        if ($id < 1 || (is_multisite() ? get_site($id) === null : $id !== 1)) {
            /* translators: %d: a site's id */
            throw new Failure('invalid', sprintf(__('There is no site %d.', 'oxide-cache'), $id));
        }
    }

    /**
     * @return Flushed
     * @throws Failure
     */
    private static function flush(string $scope, ?int $site, ?string $group): array
    {
        if (class_exists(\OxideCacheNativeTransients::class, false)) {
            \OxideCacheNativeTransients::flushRows($scope, $site, $group);
        }

        Extension::call(static fn(): bool => \Ocp\admin_flush($scope, $site, rawurlencode((string) $group)));

        return ['scope' => $scope, 'site' => $site, 'group' => $group];
    }
}
