<?php

declare(strict_types=1);

namespace OxideCache\Service;

use Generator;
use OxideCache\Extension;
use OxideCache\Failure;

/**
 * A walk over the cache's keys, which the extension takes in budgeted steps.
 *
 * @phpstan-type Tally array{group: string, global: bool, keys: int, dead: int, queries: int, bytes: ?int}
 * @phpstan-type Step array{groups: list<Tally>, memory: bool, examined: int, scans: int, deleted: int, progress: float, done: bool, cursor: ?string}
 * @phpstan-type Preview array{examined: int, matched: int, dead: int, queries: int, sample: bool, progress: float, estimate: ?int, groups: list<array{group: string, keys: int}>}
 */
final class Scan
{
    private const PREVIEWED_GROUPS = 20;

    /** @param array{site?: ?int, group?: ?string, memory?: bool, queries?: bool, delete?: bool} $options */
    public function __construct(
        private readonly array $options,
    ) {}

    /**
     * @return Step
     * @throws Failure
     */
    public function step(?string $cursor = null): array
    {
        $holder = get_current_user_id() . ':' . get_current_blog_id();

        $options = $this->options;

        if (isset($options['group'])) {
            $options['group'] = rawurlencode($options['group']);
        }

        $step = Extension::call(static fn(): array => \Ocp\admin_scan($options, $cursor, wp_salt('nonce'), $holder));

        foreach ($step['groups'] as $index => $tally) {
            $step['groups'][$index]['group'] = rawurldecode($tally['group']);
        }

        return $step;
    }

    /**
     * @param null|callable(float): void $progress Told the share that is done.
     * @return Generator<int, Step>
     * @throws Failure
     */
    public function steps(?callable $progress): Generator
    {
        $cursor = null;

        do {
            $step = $this->step($cursor);
            $cursor = $step['cursor'];

            if ($progress !== null) {
                $progress($step['progress']);
            }

            yield $step;
        } while ($cursor !== null);
    }

    /**
     * What one step finds, as a forecast for the whole walk.
     *
     * @param callable(Tally): int $affected
     * @return Preview
     * @throws Failure
     */
    public function preview(callable $affected): array
    {
        $step = $this->step();
        $groups = array_map(static fn(array $tally): array => [
            'group' => $tally['group'],
            'keys' => $affected($tally),
        ], $step['groups']);
        $groups = array_filter($groups, static fn(array $group): bool => $group['keys'] > 0);
        usort($groups, static fn(array $a, array $b): int => $b['keys'] <=> $a['keys']);
        $matched = (int) array_sum(array_column($groups, 'keys'));

        return [
            'examined' => $step['examined'],
            'matched' => $matched,
            'dead' => (int) array_sum(array_column($step['groups'], 'dead')),
            'queries' => (int) array_sum(array_column($step['groups'], 'queries')),
            'sample' => !$step['done'],
            'progress' => $step['progress'],
            'estimate' => $step['done'] || $step['progress'] <= 0 ? null : (int) round($matched / $step['progress']),
            'groups' => array_slice($groups, 0, self::PREVIEWED_GROUPS),
        ];
    }
}
