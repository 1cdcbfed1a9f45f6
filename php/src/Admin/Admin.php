<?php

declare(strict_types=1);

namespace OxideCache\Admin;

use OxideCache\Plugin;

/** Hooks the screen and the dashboard widget into wp-admin. */
final class Admin
{
    public static function register(): void
    {
        add_action('admin_menu', [Screen::class, 'addPage']);
        add_action('network_admin_menu', [Screen::class, 'addPage']);
        add_action('wp_dashboard_setup', [Widget::class, 'add']);
        add_action('wp_network_dashboard_setup', [Widget::class, 'add']);
        add_filter('debug_information', [DebugInformation::class, 'add']);

        $plugin = plugin_basename(Plugin::file());
        add_filter("plugin_action_links_{$plugin}", [Links::class, 'plugin']);
        add_filter("network_admin_plugin_action_links_{$plugin}", [Links::class, 'plugin']);
        add_filter('manage_sites_action_links', [Links::class, 'site'], 10, 2);
    }
}
