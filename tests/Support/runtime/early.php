<?php

/** Stands in for wp-settings.php until just before wp_start_object_cache(). */

declare(strict_types=1);

define('WPINC', 'wp-includes');
define('WP_PLUGIN_DIR', WP_CONTENT_DIR . '/plugins');
define('WP_LANG_DIR', WP_CONTENT_DIR . '/languages');

// Older versions of WordPress lack the two UTF-8 files.
$ocp_files = 'version compat-utf8 compat load default-constants plugin utf8 formatting functions class-wp-error';
foreach (explode(' ', $ocp_files) as $ocp_file) {
    if (is_file(ABSPATH . WPINC . "/{$ocp_file}.php")) {
        require_once ABSPATH . WPINC . "/{$ocp_file}.php";
    }
}
wp_initial_constants();
