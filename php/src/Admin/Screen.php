<?php

declare(strict_types=1);

namespace OxideCache\Admin;

use OxideCache\Capability;

/** The page under Settings: its menu entry, heading and tabs. The scripts fill in the rest. */
final class Screen
{
    public const SLUG = 'oxide-cache';

    /**
     * Where the current user finds the screen.
     *
     * @param array<string, int|string> $query
     */
    public static function url(array $query = []): string
    {
        $page = self::isNetworkScreen() ? network_admin_url('settings.php') : admin_url('options-general.php');
        return add_query_arg(['page' => self::SLUG] + $query, $page);
    }

    /** On a network, a site has the screen only for users who may manage that site's cache and no more. */
    public static function addPage(): void
    {
        if (is_network_admin() !== self::isNetworkScreen()) {
            return;
        }
        $title = __('Object Cache', 'oxide-cache');
        $parent = is_network_admin() ? 'settings.php' : 'options-general.php';
        $hook = add_submenu_page($parent, $title, $title, Capability::MANAGE, self::SLUG, [self::class, 'render']);
        if ($hook !== false) {
            add_action("load-{$hook}", [self::class, 'load']);
        }
    }

    public static function load(): void
    {
        add_filter('admin_body_class', static fn(string $classes): string => "{$classes} oxide-screen ");
        add_action('admin_enqueue_scripts', static function (): void {
            Assets::enqueue(Settings::forScreen(self::tab()));
        });
    }

    public static function render(): void
    {
        $site = Settings::site();
        $links = '';
        foreach (self::tabs() as $tab => $label) {
            $url = self::url(array_filter(['tab' => $tab, 'site' => $site]));
            $current = $tab === self::tab() ? ' aria-current="page"' : '';
            $links .= sprintf('<a class="oxide-tab" href="%s"%s>%s</a>', esc_url($url), $current, esc_html($label));
        }
        printf(
            '<div class="oxide">
                <div class="oxide-header">
                    <h1>%s</h1>
                    <p id="oxide-health" class="oxide-health"></p>
                    <nav class="oxide-tabs" aria-label="%s">%s</nav>
                </div>
                <div class="oxide-body">
                    <hr class="wp-header-end">
                    <div class="notice notice-error inline hide-if-js"><p>%s</p></div>
                    <div id="oxide-messages"></div>
                    <div id="oxide-view"></div>
                </div>
            </div>',
            esc_html__('Object Cache', 'oxide-cache'),
            esc_attr__('Object cache views', 'oxide-cache'),
            $links,
            esc_html__('This screen needs JavaScript. "wp redis" gives the same reports in a terminal.', 'oxide-cache'),
        );
    }

    private static function isNetworkScreen(): bool
    {
        return is_multisite() && Capability::canManageNetwork();
    }

    /** @return array<string, string> */
    private static function tabs(): array
    {
        $tabs = [
            'overview' => __('Overview', 'oxide-cache'),
            'insights' => __('Insights', 'oxide-cache'),
            'groups' => __('Groups', 'oxide-cache'),
        ];
        return $tabs + (Capability::canManageNetwork() ? ['presets' => __('Presets', 'oxide-cache')] : []);
    }

    private static function tab(): string
    {
        $tab = $_GET['tab'] ?? null;
        return is_string($tab) && isset(self::tabs()[$tab]) ? $tab : 'overview';
    }
}
