<?php

declare(strict_types=1);

namespace OxideCache\Tests\Rest;

use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\Wait;

/** Fills a site's cache and its reports, for the tests of the routes and of the screen. */
final class Traffic
{
    public const PLUGIN = __DIR__ . '/noisy/noisy.php';
    public const GROUP = '<img src=x onerror=alert(1)>';
    public const CONFIG = [
        'insights_sample_rate' => 1,
        'insights_key_tracking' => true,
        'insights_key_groups' => [self::GROUP],
        'prefix' => 'site',
        'timeout' => 30,
        'read_timeout' => 30,
        'insights_ttl_tracking' => true,
    ];

    /** Visits the site until the reports, which are written after each response, advise on the noisy plugin. */
    public static function visit(Site $site, string $path = ''): void
    {
        $admin = $site->login();
        Wait::until(static function () use ($site, $admin, $path): bool {
            foreach (range(1, 5) as $ignored) {
                $site->visitor()->get("{$path}/?robots=1");
            }
            $summary = $admin->rest('GET', '/objectcache/v1/summary', site: $path)->json();
            return $summary['saved'] > 0 && ($summary['attention']['advised'] ?? false);
        }, 'advice on the noisy plugin');
    }

    public static function plant(Site $site, string $group, int $count, string $path = '/'): void
    {
        $request = $site->open(path: $path);
        $request->run(static function () use ($group, $count): void {
            for ($first = 1; $first <= $count; $first += 5000) {
                wp_cache_set_multiple(array_fill_keys(range($first, min($count, $first + 4999)), 'value'), $group);
                wp_cache_flush_runtime();
            }
        });
        $request->end();
    }

    /** Whether the first key that plant() wrote is still served. */
    public static function holds(Site $site, string $group, string $path = '/'): bool
    {
        $request = $site->open(path: $path);
        $value = $request->get(1, $group);
        $request->end();
        return $value === 'value';
    }

    /** Adds a site administrator who may manage that site's cache. */
    public static function addManager(Site $site, string $login, string $path): void
    {
        $id = $site->addUser($login, 'administrator', $path);
        $request = $site->open(path: $path);
        $request->run(static fn() => get_userdata($id)->add_cap('objectcache_manage'));
        $request->end();
    }
}
