<?php

declare(strict_types=1);

namespace OxideCache\Insights;

use OxideCache\Extension;
use OxideCache\Failure;

/**
 * Which groups gain keys, on one site.
 *
 * @phpstan-import-type GrowthReport from Shapes
 * @phpstan-import-type ScanReport from Shapes
 */
final class KeyGrowth
{
    /**
     * Sampled writes of the last 1 to 24 hours, and the archived scans. It starts no scan.
     *
     * @return GrowthReport
     * @throws Failure
     */
    public function report(?string $group = null, int $hours = 24, ?int $site = null): array
    {
        $site ??= get_current_blog_id();

        /** @var GrowthReport */
        return Extension::call(static fn(): array => \Ocp\key_growth_report($site, $group, $hours));
    }

    /**
     * Whether all sites of a network share the group.
     *
     * @throws Failure
     */
    public function isGlobal(string $group): bool
    {
        return Extension::call(static fn(): bool => in_array($group, \Ocp\groups()['global'], true));
    }

    /**
     * Counts a group's live keys, and archives the result.
     *
     * @param array{scans?: int, keys?: int, seconds?: int} $budget
     * @return ScanReport
     * @throws Failure
     */
    public function scan(string $group, array $budget = [], ?int $site = null): array
    {
        // Only the running cache knows which groups are global.
        Extension::requireActive();
        $site ??= get_current_blog_id();
        $global = $this->isGlobal($group);

        /** @var ScanReport */
        return Extension::call(static fn(): array => \Ocp\key_growth_scan($site, $group, $global, $budget));
    }
}
