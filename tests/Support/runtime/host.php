<?php

/** One request on a Host. */

declare(strict_types=1);

use OxideCache\Tests\Support\Remote\Worker;

if (PHP_SAPI === 'cli-server') {
    $_SERVER['HTTP_HOST'] = 'example.test';
}
eval($ocp_test['config']);
require __DIR__ . '/early.php';

add_filter('enable_loading_object_cache_dropin', static fn() => !$ocp_test['core']);
wp_start_object_cache();
register_shutdown_function('shutdown_action_hook');

Worker::serve();
