<?php

declare(strict_types=1);

namespace OxideCache\Insights;

use OxideCache\Extension;
use OxideCache\Failure;

/**
 * Reads the hourly records of one site, by default the current one. Nothing here writes.
 *
 * @phpstan-import-type InsightsReport from Shapes
 * @phpstan-import-type SeriesReport from Shapes
 * @phpstan-import-type TtlReport from Shapes
 */
final class Reports
{
    /**
     * Calls by component and group over the last 1 to 168 hours, the current one included.
     *
     * @return InsightsReport
     * @throws Failure
     */
    public function insights(int $hours = 24, ?int $site = null): array
    {
        /** @var InsightsReport */
        return Extension::call(static fn(): array => \Ocp\insights_report($site ?? get_current_blog_id(), $hours));
    }

    /**
     * Site-wide figures, step by step.
     *
     * @return SeriesReport
     * @throws Failure
     */
    public function series(int $hours = 24, ?int $site = null): array
    {
        /** @var SeriesReport */
        return Extension::call(static fn(): array => \Ocp\insights_series($site ?? get_current_blog_id(), $hours));
    }

    /**
     * The TTLs written in the last 1 to 168 completed hours.
     *
     * @return TtlReport
     * @throws Failure
     */
    public function ttlHistory(int $hours = 24, ?int $site = null): array
    {
        /** @var TtlReport */
        return Extension::call(static fn(): array => \Ocp\insights_ttl_history($site ?? get_current_blog_id(), $hours));
    }

    /**
     * Whether each feature that is turned on can record its samples.
     *
     * @return list<array{id: string, status: 'good'|'warning', message: string}>
     * @throws Failure
     */
    public function health(): array
    {
        return Extension::call(static fn(): array => \Ocp\insights_health(get_current_blog_id()));
    }
}
