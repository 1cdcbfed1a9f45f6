<?php

declare(strict_types=1);

namespace OxideCache\Insights;

use OxideCache\Extension;
use OxideCache\Failure;

/**
 * One site's running totals, and those of the entity families.
 *
 * @phpstan-import-type MetricsReport from Shapes
 */
final class Metrics
{
    public const CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

    /**
     * @return MetricsReport
     * @throws Failure
     */
    public function report(?int $site = null): array
    {
        /** @var MetricsReport */
        return Extension::call(static fn(): array => \Ocp\metrics_report($site ?? get_current_blog_id()));
    }

    /** @throws Failure */
    public function prometheus(?int $site = null): string
    {
        return Extension::call(static fn(): string => \Ocp\metrics_text($site ?? get_current_blog_id()));
    }
}
