<?php

declare(strict_types=1);

namespace OxideCache\Admin;

use OxideCache\Capability;
use OxideCache\Service\Doctor;
use OxideCache\Service\Status;

/** Tests for Tools, Site Health: whether the cache works, and what the doctor finds. */
final class SiteHealth
{
    /**
     * Filters `site_status_tests`.
     *
     * @param array<string, array<string, mixed>> $tests
     * @return array<string, array<string, mixed>>
     */
    public static function addTests(array $tests): array
    {
        // The weekly check runs without a user, and keeps only the number of results of each kind.
        if (!Capability::canManageNetwork() && !wp_doing_cron()) {
            return $tests;
        }
        $tests['direct']['oxide_cache_status'] = [
            'label' => __('Object cache status', 'oxide-cache'),
            'test' => [self::class, 'status'],
        ];
        $tests['direct']['oxide_cache_doctor'] = [
            'label' => __('Object cache set-up', 'oxide-cache'),
            'test' => [self::class, 'doctor'],
        ];
        return $tests;
    }

    /** @return array<string, mixed> */
    public static function status(): array
    {
        $status = (new Status())->get();
        [$result, $label] = match ($status['state']) {
            'connected' => ['good', __('The object cache is connected to Redis', 'oxide-cache')],
            'not_enabled', 'foreign_dropin', 'disabled' => [
                'recommended',
                __('Oxide Cache is not in use', 'oxide-cache'),
            ],
            default => ['critical', __('The object cache is not working', 'oxide-cache')],
        };
        return self::result(
            'oxide_cache_status',
            $result,
            $label,
            sprintf('<p>%s</p>', Html::prose($status['message'])),
        );
    }

    /** @return array<string, mixed> */
    public static function doctor(): array
    {
        $statuses = [];
        $description = '';
        foreach ((new Doctor())->findings() as $finding) {
            if ($finding['status'] === 'good') {
                continue;
            }
            $statuses[] = $finding['status'];
            $description .= sprintf(
                '<p><strong>%s</strong><br>%s %s</p>',
                esc_html($finding['label']),
                Html::prose($finding['message']),
                Html::prose($finding['remedy'] ?? ''),
            );
        }
        if ($statuses === []) {
            $description = esc_html__(
                'The extension, the drop-in, the settings and Redis were checked.',
                'oxide-cache',
            );
            $label = __('The object cache passed all of its checks', 'oxide-cache');
            return self::result('oxide_cache_doctor', 'good', $label, "<p>{$description}</p>");
        }
        // A cache that does not work is one critical issue, and the status test has reported it.
        $critical = in_array('failure', $statuses, true) && (new Status())->get()['state'] === 'connected';
        $label = __('The object cache has findings to review', 'oxide-cache');
        return self::result('oxide_cache_doctor', $critical ? 'critical' : 'recommended', $label, $description);
    }

    /** @return array<string, mixed> */
    private static function result(string $test, string $status, string $label, string $description): array
    {
        return [
            'test' => $test,
            'status' => $status,
            'label' => $label,
            'badge' => ['label' => __('Performance', 'oxide-cache'), 'color' => 'blue'],
            'description' => $description,
            'actions' => sprintf(
                '<p><a href="%s">%s</a></p>',
                esc_url(Screen::url()),
                esc_html__('Open the object cache overview', 'oxide-cache'),
            ),
        ];
    }
}
