<?php

/** Plugin Name: Offline */

declare(strict_types=1);

// Only the site itself may be called, by PHP or by a browser that shows its pages.
add_filter(
    'pre_http_request',
    static function ($response, $arguments, $url) {
        $own = !wp_installing() && str_starts_with("{$url}/", network_home_url('/'));
        return $own ? $response : new WP_Error('http_request_not_executed', 'This site is offline.');
    },
    PHP_INT_MAX,
    3,
);
add_filter('pre_wp_mail', '__return_true');
add_filter('pre_option_show_avatars', '__return_zero');
add_filter('pre_get_avatar_data', static fn($avatar) => ['url' => includes_url('images/blank.gif')] + $avatar);
remove_action('wp_head', 'print_emoji_detection_script', 7);
add_action('admin_init', static fn() => remove_action('admin_print_scripts', 'print_emoji_detection_script'));

remove_action('init', 'wp_schedule_update_checks');
foreach (['core', 'plugins', 'themes'] as $ocp_kind) {
    remove_action('admin_init', "_maybe_update_{$ocp_kind}");
}
foreach (['plugins', 'themes', 'update', 'update-core'] as $ocp_page) {
    remove_action("load-{$ocp_page}.php", 'wp_update_plugins');
    remove_action("load-{$ocp_page}.php", 'wp_update_themes');
}

// Before WordPress 6.6, a new site's domain loses the colon in front of its port.
add_filter(
    'wp_normalize_site_data',
    static function ($site) {
        $mangled =
            defined('DOMAIN_CURRENT_SITE') && ($site['domain'] ?? '') === str_replace(':', '', DOMAIN_CURRENT_SITE);
        return $mangled ? ['domain' => DOMAIN_CURRENT_SITE] + $site : $site;
    },
    20,
);
