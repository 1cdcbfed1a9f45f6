<?php

/** Takes the database from the environment. The cache reads its own settings from OBJECTCACHE_CONFIG. */

declare(strict_types=1);

define('DB_HOST', getenv('WORDPRESS_DB_HOST') ?: 'mariadb');
define('DB_NAME', getenv('WORDPRESS_DB_NAME') ?: 'wordpress');
define('DB_USER', getenv('WORDPRESS_DB_USER') ?: 'wordpress');
define('DB_PASSWORD', (string) getenv('WORDPRESS_DB_PASSWORD'));
define('DB_CHARSET', 'utf8mb4');
define('DB_COLLATE', '');
$table_prefix = getenv('WORDPRESS_TABLE_PREFIX') ?: 'wp_';

// The container's first start puts this site's own secrets here.
// SECRETS

defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-settings.php';
