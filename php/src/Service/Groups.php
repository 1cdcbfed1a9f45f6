<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Failure;

/**
 * Counts the keys in each group.
 *
 * @phpstan-import-type Step from Scan
 * @phpstan-type Group array{group: string, global: bool, keys: int, dead: int, bytes: ?int}
 */
final class Groups
{
    /**
     * @param ?int $site One site's keys, or with null every site's and the global groups.
     * @param null|callable(float): void $progress
     * @return array{groups: list<Group>, totals: array{keys: int, dead: int, bytes: ?int}, memory: bool}
     * @throws Failure
     */
    public function all(bool $memory = false, ?int $site = null, ?callable $progress = null): array
    {
        /** @var array<string, Group> $groups */
        $groups = [];

        foreach ((new Scan(['site' => $site, 'memory' => $memory]))->steps($progress) as $step) {
            $memory = $memory && $step['memory'];

            foreach ($step['groups'] as $tally) {
                $id = ($tally['global'] ? 'global:' : 'site:') . $tally['group'];
                $groups[$id] = [
                    'group' => $tally['group'],
                    'global' => $tally['global'],
                    'keys' => ($groups[$id]['keys'] ?? 0) + $tally['keys'],
                    'dead' => ($groups[$id]['dead'] ?? 0) + $tally['dead'],
                    'bytes' => $memory ? ($groups[$id]['bytes'] ?? 0) + (int) $tally['bytes'] : null,
                ];
            }
        }

        usort($groups, static fn(array $a, array $b): int => [$b['keys'], $a['group']] <=> [$a['keys'], $b['group']]);

        return [
            'groups' => $groups,
            'totals' => [
                'keys' => (int) array_sum(array_column($groups, 'keys')),
                'dead' => (int) array_sum(array_column($groups, 'dead')),
                'bytes' => $memory ? (int) array_sum(array_filter(array_column($groups, 'bytes'))) : null,
            ],
            'memory' => $memory,
        ];
    }

    /**
     * One step of a listing. Its counts are this step's alone; the caller adds them up.
     *
     * @return Step
     * @throws Failure
     */
    public function scan(?string $cursor = null, bool $memory = false, ?int $site = null): array
    {
        return (new Scan(['site' => $site, 'memory' => $memory]))->step($cursor);
    }
}
