<?php

declare(strict_types=1);

namespace OxideCache\Admin;

use OxideCache\Failure;
use OxideCache\Insights\Reports;
use OxideCache\Rest\Wire;

/**
 * What the cache saves and which plugin to look at, for the overview and the dashboard.
 *
 * @phpstan-import-type InsightsReport from \OxideCache\Insights\Shapes
 * @phpstan-type Attention array{component: string, name: string, advised: bool, reason: string}
 */
final class Summary
{
    /**
     * `saved` counts hits in worker memory and Redis. A hit in request memory is one without this cache too.
     *
     * @return array{site: int, hours: int, sample_rate: float, sampled_requests: int, hit_ratio: ?float,
     *     saved: ?int, saved_per_request: ?float, attention: ?Attention}
     * @throws Failure
     */
    public static function get(int $hours, int $site): array
    {
        $reports = new Reports();
        $totals = $reports->series($hours, $site)['totals'];
        $insights = $reports->insights($hours, $site);

        $reads = (int) $totals['hits'] + (int) $totals['misses'];
        $share = (float) $totals['worker_hit_ratio'] + (float) $totals['redis_hit_ratio'];
        $saved = $reads > 0 ? (int) round($reads * $share) : null;

        return [
            'site' => $site,
            'hours' => $hours,
            'sample_rate' => $insights['sample_rate'],
            'sampled_requests' => $insights['sampled_requests'],
            'hit_ratio' => $totals['hit_ratio'],
            'saved' => $saved,
            'saved_per_request' => $saved === null ? null : fdiv($saved, max(1, (int) $totals['requests'])),
            'attention' => self::attention($insights),
        ];
    }

    /**
     * Of the plugins and themes with advice, or else of all, the one that spends most time in the cache.
     *
     * @param InsightsReport $report
     * @return ?Attention
     */
    private static function attention(array $report): ?array
    {
        $advice = [];
        foreach ($report['advice'] as $item) {
            $advice[$item['component']] ??= sprintf(
                /* translators: 1: the name of a cache group, 2: advice on it. */
                __('Group “%1$s”: %2$s', 'oxide-cache'),
                Wire::encodeName($item['group']),
                $item['message'],
            );
        }
        $times = [];
        foreach ($report['components'] as $row) {
            $times[(string) ($row['component'] ?? '')] = $row['time_ms'];
        }
        $others = array_diff_key($times, array_flip(['core', 'unknown', 'plugin:oxide-cache']));
        $advised = array_intersect_key($others, $advice);
        $candidates = $advised === [] ? $others : $advised;
        arsort($candidates);
        $component = array_key_first($candidates);
        if ($component === null) {
            return null;
        }
        return [
            'component' => $component,
            'name' => Components::names()[$component] ?? $component,
            'advised' => $advised !== [],
            'reason' => $advice[$component] ?? self::share($candidates[$component], $report['totals']['time_ms']),
        ];
    }

    private static function share(float $time, float $total): string
    {
        /* translators: %s: a number. */
        $text = __('It takes %s%% of the time spent in the cache, more than any other plugin or theme.', 'oxide-cache');
        return sprintf($text, number_format_i18n($total > 0 ? (100 * $time) / $total : 0, 1));
    }
}
