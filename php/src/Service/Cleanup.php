<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Failure;

/**
 * Frees the memory of records that a flush left behind, and optionally of cached queries.
 *
 * @phpstan-import-type Preview from Scan
 */
final class Cleanup
{
    /**
     * @return Preview
     * @throws Failure
     */
    public function preview(bool $queries = false, ?int $site = null): array
    {
        $scan = new Scan(['site' => $site, 'queries' => $queries]);

        return $scan->preview(static fn(array $tally): int => $tally['dead'] + $tally['queries']);
    }

    /**
     * @param null|callable(float): void $progress
     * @return array{examined: int, dead: int, queries: int, deleted: int}
     * @throws Failure
     */
    public function run(
        bool $queries = false,
        bool $dryRun = false,
        ?int $site = null,
        ?callable $progress = null,
    ): array {
        $total = ['examined' => 0, 'dead' => 0, 'queries' => 0, 'deleted' => 0];

        foreach ((new Scan(['site' => $site, 'queries' => $queries, 'delete' => !$dryRun]))->steps(
            $progress,
        ) as $step) {
            $total['examined'] += $step['examined'];
            $total['dead'] += (int) array_sum(array_column($step['groups'], 'dead'));
            $total['queries'] += (int) array_sum(array_column($step['groups'], 'queries'));
            $total['deleted'] += $step['deleted'];
        }

        return $total;
    }
}
