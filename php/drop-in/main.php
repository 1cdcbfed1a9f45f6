<?php

/**
 * Drop-in Name: Oxide Cache
 * Description: Binds WordPress's object cache to the ocp extension.
 * Version: 0.2.0
 * Requires PHP: 8.1
 * License: MIT
 *
 * It has no plugin name, because WordPress would offer the plugin's copy of it for activation.
 *
 * This file is copied alone into wp-content and runs before most of WordPress, so it loads nothing
 * of the plugin. Without a usable extension it serves a request-only cache, and records each change
 * as a pending invalidation, which the processes that do reach Redis apply.
 */

declare(strict_types=1);

if (!defined('ABSPATH')) {
    exit();
}

require __DIR__ . '/DropIn.php';
require __DIR__ . '/Database.php';
require __DIR__ . '/WpdbState.php';
require __DIR__ . '/Installation.php';
require __DIR__ . '/Table.php';
require __DIR__ . '/Invalidations.php';
require __DIR__ . '/InvalidationFile.php';
require __DIR__ . '/Outbox.php';
require __DIR__ . '/OutboxWindow.php';
require __DIR__ . '/OutboxPoller.php';
require __DIR__ . '/TransientTable.php';
require __DIR__ . '/TransientStore.php';
require __DIR__ . '/NativeTransients.php';
require __DIR__ . '/CronLock.php';
require __DIR__ . '/Helpers.php';
require __DIR__ . '/Transactions.php';

define('OXIDE_CACHE_NATIVE', OxideCacheDropIn::obstacle() === null);

if (OXIDE_CACHE_NATIVE) {
    require __DIR__ . '/NativeCache.php';
    require __DIR__ . '/salted-functions.php';
} else {
    require_once (string) ABSPATH . 'wp-includes/class-wp-object-cache.php';

    require __DIR__ . '/RememberOptions.php';
    require __DIR__ . '/Fallback.php';
}

require __DIR__ . '/functions.php';

if (class_exists('WP_CLI', false)) {
    require __DIR__ . '/CommandObserver.php';
}
