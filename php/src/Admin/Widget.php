<?php

declare(strict_types=1);

namespace OxideCache\Admin;

use OxideCache\Capability;
use OxideCache\Failure;
use OxideCache\Plugin;
use OxideCache\Service\Status;

/** The dashboard widget. It loads no script. */
final class Widget
{
    public static function add(): void
    {
        if (Capability::canManage()) {
            wp_add_dashboard_widget('oxide_cache', esc_html__('Object Cache', 'oxide-cache'), [self::class, 'render']);
            wp_enqueue_style('oxide-cache-widget', Plugin::url('assets/css/widget.css'), [], Plugin::VERSION);
        }
    }

    public static function render(): void
    {
        $status = (new Status())->get();
        $connected = $status['state'] === 'connected';
        printf(
            '<p class="oxide-widget-state %s">%s</p>',
            $connected ? 'is-good' : 'is-failure',
            esc_html($status['label']),
        );
        if ($connected) {
            self::figures();
        } elseif (Capability::canManageNetwork()) {
            printf('<p>%s</p>', Html::prose($status['message']));
        }
        printf(
            '<p class="oxide-widget-link"><a href="%s">%s</a></p>',
            esc_url(Screen::url(is_multisite() ? ['site' => get_current_blog_id()] : [])),
            esc_html__('Open the object cache overview', 'oxide-cache'),
        );
    }

    private static function figures(): void
    {
        try {
            $summary = Summary::get(24, get_current_blog_id());
        } catch (Failure) {
            printf('<p>%s</p>', esc_html__('The figures cannot be read now. The overview says why.', 'oxide-cache'));
            return;
        }
        if ($summary['saved'] === null) {
            printf('<p>%s</p>', esc_html__('Figures appear here once the site has had some visits.', 'oxide-cache'));
            return;
        }
        printf(
            '<dl class="oxide-widget-figures"><div><dt>%s</dt><dd>%s%%</dd></div><div><dt>%s</dt><dd>%s</dd></div></dl>',
            esc_html__('Hit ratio, last 24 hours', 'oxide-cache'),
            esc_html(number_format_i18n(100 * (float) $summary['hit_ratio'], 1)),
            esc_html__('Lookups saved, estimated', 'oxide-cache'),
            esc_html(number_format_i18n($summary['saved'])),
        );
        $attention = $summary['attention'];
        if ($attention !== null && $attention['advised']) {
            printf(
                '<p><strong>%s</strong> %s</p>',
                /* translators: %s: the name of a plugin or theme. */
                esc_html(sprintf(__('Look at %s.', 'oxide-cache'), $attention['name'])),
                esc_html($attention['reason']),
            );
        }
    }
}
