<?php

/** Starts the object cache before `$wpdb` exists, as LudicrousDB does. */

declare(strict_types=1);

wp_start_object_cache();
wp_cache_get('reachable', 'database-servers');
