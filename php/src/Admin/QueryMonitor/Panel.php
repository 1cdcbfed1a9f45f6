<?php

declare(strict_types=1);

namespace OxideCache\Admin\QueryMonitor;

use QM_Collector;
use QM_Output_Html;

/** What the cache did in this request. */
final class Panel extends QM_Output_Html
{
    private const LISTED_GROUPS = 100;

    public function __construct(QM_Collector $collector)
    {
        parent::__construct($collector);
        add_filter('qm/output/menus', [$this, 'admin_menu'], 100);
    }

    public function name(): string
    {
        return __('Oxide Cache', 'oxide-cache');
    }

    public function output(): void
    {
        $stats = \Ocp\request_stats();
        $groups = $stats['groups'];
        arsort($groups);

        $this->before_non_tabular_output();
        self::table(__('Reads', 'oxide-cache'), [
            __('Request memory', 'oxide-cache') => $stats['request_hits'],
            __('Worker memory', 'oxide-cache') => $stats['worker_hits'],
            __('Redis', 'oxide-cache') => $stats['redis_hits'],
            __('Missed', 'oxide-cache') => $stats['misses'],
        ]);
        self::table(__('Redis', 'oxide-cache'), [
            __('Round trips', 'oxide-cache') => $stats['round_trips'],
            __('Time, in milliseconds', 'oxide-cache') => number_format_i18n($stats['redis_time_us'] / 1000, 2),
            __('Writes', 'oxide-cache') => $stats['writes'],
            __('Errors', 'oxide-cache') => $stats['errors'],
        ]);
        self::table(__('This worker', 'oxide-cache'), [
            __('Entries', 'oxide-cache') => $stats['worker_keys'],
            __('Memory', 'oxide-cache') => (string) size_format($stats['worker_bytes'], 1),
        ]);
        self::table(
            __('Groups with most keys in this request', 'oxide-cache'),
            array_slice($groups, 0, self::LISTED_GROUPS, true),
        );
        $this->after_non_tabular_output();
    }

    /** @param array<array-key, int|string> $rows */
    private static function table(string $title, array $rows): void
    {
        printf('<section><h3>%s</h3><table><tbody>', esc_html($title));
        foreach ($rows as $label => $value) {
            printf(
                '<tr><th scope="row">%s</th><td class="qm-num">%s</td></tr>',
                esc_html((string) $label),
                esc_html(is_int($value) ? number_format_i18n($value) : $value),
            );
        }
        echo '</tbody></table></section>';
    }
}
