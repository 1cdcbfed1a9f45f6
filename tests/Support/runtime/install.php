<?php

/** Installs WordPress. Arguments: its directory, its host, 'site' or 'network'. */

declare(strict_types=1);

[, $ocp_root, $_SERVER['HTTP_HOST']] = $argv;
define('WP_INSTALLING', true);
define('WP_SITEURL', "http://{$_SERVER['HTTP_HOST']}");

require "{$ocp_root}/wp-load.php";
require ABSPATH . 'wp-admin/includes/upgrade.php';

wp_install('Oxide Cache', 'admin', 'admin@example.test', true, '', wp_generate_password());
update_option('permalink_structure', '/%postname%/');
update_option('admin_email_lifespan', PHP_INT_MAX);
delete_option('rewrite_rules');

if ($argv[3] === 'network') {
    foreach ($wpdb->tables('ms_global') as $ocp_table => $ocp_name) {
        $wpdb->{$ocp_table} = $ocp_name;
    }
    install_network();
    $ocp_result = populate_network(1, $_SERVER['HTTP_HOST'], 'admin@example.test', 'Oxide Cache network');
    exit(is_wp_error($ocp_result) ? 1 : 0);
}
