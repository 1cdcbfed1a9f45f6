<?php

declare(strict_types=1);

/**
 * Declares wp_cache_remember() and wp_cache_sear().
 *
 * Themes and plugins declare functions of these names with other parameters, at any point of a request,
 * and PHP cannot take a declaration back. So where WordPress may load such code, ours are opt-in.
 */
final class OxideCacheHelpers
{
    /** Called whenever the cache starts. */
    public static function register(): void
    {
        if (OxideCacheDropIn::isFlagSet('WP_REDIS_DISABLE_HELPERS')) {
            return;
        }
        // wp-settings.php starts the cache from a page cache, or after it has loaded the class wpdb.
        $isStandalone = !class_exists('wpdb', false) && !(defined('WP_CACHE') && boolval(constant('WP_CACHE')));
        if ($isStandalone || defined('SHORTINIT') && boolval(constant('SHORTINIT'))) {
            self::declareFunctions();
        } elseif (OxideCacheDropIn::isFlagSet('WP_REDIS_HELPERS')) {
            // A plugin's own functions win.
            add_action('plugins_loaded', self::declareFunctions(...), PHP_INT_MIN, 0);
        }
    }

    private static function declareFunctions(): void
    {
        if (!function_exists('wp_cache_remember')) {
            function wp_cache_remember(mixed $key, mixed $expire, callable $callback, mixed $group = ''): mixed
            {
                return OXIDE_CACHE_NATIVE
                    ? Ocp\wp_cache_remember($key, (int) $expire, $callback, $group)
                    : OxideCacheFallback::current()->remember($key, $callback, $group);
            }
        }
        if (!function_exists('wp_cache_sear')) {
            function wp_cache_sear(mixed $key, callable $callback, mixed $group = ''): mixed
            {
                return OXIDE_CACHE_NATIVE
                    ? Ocp\wp_cache_sear($key, $callback, $group)
                    : OxideCacheFallback::current()->remember($key, $callback, $group);
            }
        }
    }
}
