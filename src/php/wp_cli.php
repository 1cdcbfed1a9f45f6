<?php

/** Passes WP-CLI's shell command `$command` to the site's drop-in, and loads that if WordPress has not. */
function oxide_cache_observe_process(string $command): void
{
    if (!defined('ABSPATH') || !class_exists('WP_CLI', false)) {
        return;
    }
    $directory = defined('WP_CONTENT_DIR') ? WP_CONTENT_DIR : ABSPATH . 'wp-content';
    $file = "{$directory}/object-cache.php";
    $canLoad = !function_exists('wp_cache_init') && is_readable($file);
    if ($canLoad && str_contains((string) file_get_contents($file), 'final class OxideCacheCommandObserver')) {
        if (!defined('WP_CONTENT_DIR')) {
            define('WP_CONTENT_DIR', $directory);
        }
        require_once $file;
    }
    if (class_exists('OxideCacheCommandObserver', false)) {
        OxideCacheCommandObserver::observeProcess($command);
    }
}
