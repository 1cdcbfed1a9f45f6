<?php

/** Follows the constants of a wp-config.php: loads WordPress as far as its database and cache, and serves a Page. */

declare(strict_types=1);

require ABSPATH . 'wp-settings.php';
require dirname(__DIR__) . '/Page.php';

$ocp_page = new OxideCache\Tests\Chaos\Page($wpdb->dbh, began: (int) $_GET['sent']);
$ocp_page->serve((int) $_GET['seed'], $_GET['only'] ?? null);
