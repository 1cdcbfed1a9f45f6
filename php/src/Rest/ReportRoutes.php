<?php

declare(strict_types=1);

namespace OxideCache\Rest;

use OxideCache\Admin\Summary;
use OxideCache\Insights\KeyGrowth;
use OxideCache\Insights\Metrics;
use OxideCache\Insights\Reports;

/** Routes for the reports. Each is about one site. */
final class ReportRoutes
{
    /** @return list<Route> */
    public static function all(): array
    {
        $site = Arguments::site();
        $period = $site + Arguments::hours();
        $budget = [
            Arguments::count('scans', __('The most SCAN commands to send.', 'oxide-cache'), 200, 2000),
            Arguments::count('keys', __('The most keys to examine.', 'oxide-cache'), 100_000, 1_000_000),
            Arguments::count('seconds', __('When to stop, in seconds.', 'oxide-cache'), 5, 30),
        ];

        return [
            (new Route('/summary', self::summary(...), ReportSchemas::summary(...)))->takes($period),
            (new Route('/series', self::series(...), ReportSchemas::series(...)))->takes($period),
            (new Route('/insights', self::insights(...), ReportSchemas::insights(...)))->takes($period),
            (new Route('/ttl_history', self::ttlHistory(...), ReportSchemas::ttlHistory(...)))->takes($period),
            (new Route('/key_growth', self::keyGrowth(...), KeyGrowthSchemas::report(...)))->takes(
                $site,
                Arguments::hours(24),
                Arguments::group(),
            ),
            (new Route('/key_growth/scan', self::scan(...), KeyGrowthSchemas::scan(...)))
                ->post()
                ->takes($site, Arguments::group(required: true), ...$budget)
                ->networkWide(static fn(Input $input): bool => (new KeyGrowth())->isGlobal((string) $input->group())),
            (new Route('/metrics', self::metrics(...), ReportSchemas::metrics(...)))->takes($site),
            (new Route('/metrics/prometheus', self::prometheus(...), static fn(): array => [
                'type' => 'string',
            ]))->takes($site),
        ];
    }

    /** @return array<string, mixed> */
    private static function summary(Input $input): array
    {
        return Summary::get($input->integer('hours'), $input->site());
    }

    /** @return array<string, mixed> */
    private static function series(Input $input): array
    {
        return (new Reports())->series($input->integer('hours'), $input->site());
    }

    /** @return array<string, mixed> */
    private static function insights(Input $input): array
    {
        return (new Reports())->insights($input->integer('hours'), $input->site());
    }

    /** @return array<string, mixed> */
    private static function ttlHistory(Input $input): array
    {
        return (new Reports())->ttlHistory($input->integer('hours'), $input->site());
    }

    /** @return array<string, mixed> */
    private static function keyGrowth(Input $input): array
    {
        return (new KeyGrowth())->report($input->group(), $input->integer('hours'), $input->site());
    }

    /** @return array<string, mixed> */
    private static function scan(Input $input): array
    {
        $budget = [
            'scans' => $input->integer('scans'),
            'keys' => $input->integer('keys'),
            'seconds' => $input->integer('seconds'),
        ];
        return (new KeyGrowth())->scan((string) $input->group(), $budget, $input->site());
    }

    /** @return array<string, mixed> */
    private static function metrics(Input $input): array
    {
        return (new Metrics())->report($input->site());
    }

    private static function prometheus(Input $input): TextResponse
    {
        return TextResponse::of((new Metrics())->prometheus($input->site()), Metrics::CONTENT_TYPE);
    }
}
