<?php

/** Removes what the drop-in kept outside Redis. The keys in Redis expire by themselves. */

declare(strict_types=1);

// A drop-in that could not be removed still needs its pending invalidations.
if (!defined('WP_UNINSTALL_PLUGIN') || is_file(WP_CONTENT_DIR . '/object-cache.php')) {
    return;
}

/** @var wpdb $database */
$database = $GLOBALS['wpdb'];
$database->query(
    is_multisite()
        ? "DELETE FROM {$database->base_prefix}sitemeta WHERE meta_key LIKE 'oxide-cache-%'"
        : "DELETE FROM {$database->base_prefix}options WHERE option_name LIKE 'oxide-cache-%'",
);

foreach (new GlobIterator(WP_CONTENT_DIR . '/.ht-oxide-cache-*.php') as $path => $_) {
    wp_delete_file($path);
}
