<?php

/** Loads all of WordPress for Site::open(). */

declare(strict_types=1);

use OxideCache\Tests\Support\Remote\Worker;

$_SERVER['HTTP_HOST'] = $ocp_test['host'];
$_SERVER['SERVER_NAME'] = $_SERVER['REMOTE_ADDR'] = '127.0.0.1';
$_SERVER['REQUEST_URI'] = $ocp_test['path'];

require "{$ocp_test['root']}/wp-load.php";

if ($ocp_test['admin']) {
    require_once ABSPATH . 'wp-admin/includes/admin.php';
}
if ($ocp_test['user'] !== null) {
    wp_set_current_user(get_user_by(is_int($ocp_test['user']) ? 'id' : 'login', $ocp_test['user'])->ID);
}

Worker::serve();
