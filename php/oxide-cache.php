<?php

/**
 * Plugin Name: Oxide Cache
 * Description: A persistent object cache on Redis, run by a native PHP extension.
 * Version: 0.2.0
 * Requires at least: 6.1
 * Requires PHP: 8.1
 * License: MIT
 * Text Domain: oxide-cache
 * Network: true
 */

declare(strict_types=1);

namespace OxideCache;

// A second copy, such as a must-use one beside an ordinary one, must not register everything again.
if (!defined('ABSPATH') || defined('OXIDE_CACHE_FILE')) {
    return;
}

define('OXIDE_CACHE_FILE', __FILE__);

spl_autoload_register(static function (string $class): void {
    if (!str_starts_with($class, __NAMESPACE__ . '\\')) {
        return;
    }

    $file = __DIR__ . '/src' . strtr(substr($class, strlen(__NAMESPACE__)), '\\', '/') . '.php';

    if (is_file($file)) {
        require $file;
    }
});

add_filter('user_has_cap', [Capability::class, 'grant']);
add_action('rest_api_init', [Rest\Routes::class, 'register']);
add_filter('site_status_tests', [Admin\SiteHealth::class, 'addTests']);
add_filter('qm/collectors', [Admin\QueryMonitor\Hooks::class, 'addCollector']);

if (is_admin()) {
    Admin\Admin::register();
    add_action('admin_init', [Lifecycle::class, 'updateDropIn']);
    add_action('all_admin_notices', [Notices::class, 'show']);
    add_action('wp_ajax_nopriv_' . Service\WebComparison::ACTION, [Service\WebComparison::class, 'answer']);
}

register_deactivation_hook(__FILE__, [Lifecycle::class, 'deactivate']);

if (class_exists('WP_CLI', false)) {
    // Late, so that these replace the subcommands of an older cache plugin that is still active.
    add_action('wp_loaded', static fn() => Cli\Commands::register([
        'status' => Cli\StatusCommand::class,
        'doctor' => Cli\DoctorCommand::class,
        'enable' => Cli\EnableCommand::class,
        'disable' => Cli\DisableCommand::class,
        'update-dropin' => Cli\UpdateDropInCommand::class,
        'flush' => Cli\FlushCommand::class,
        'flush-group' => Cli\FlushGroupCommand::class,
        'flush-log' => Cli\FlushLogCommand::class,
        'groups' => Cli\GroupsCommand::class,
        'cleanup' => Cli\CleanupCommand::class,
        'why' => Cli\WhyCommand::class,
        'verify' => Cli\VerifyCommand::class,
        'preset' => Cli\PresetCommand::class,
        'insights' => Insights\Cli\InsightsCommand::class,
        'profile' => Insights\Cli\ProfileCommand::class,
        'key-growth' => Insights\Cli\KeyGrowthCommand::class,
        'metrics' => Insights\Cli\MetricsCommand::class,
        'cli' => Cli\RedisCliCommand::class,
    ]));
}
