<?php

declare(strict_types=1);

namespace OxideCache\Insights\Cli;

use OxideCache\Cli\Command;
use OxideCache\Failure;
use OxideCache\Insights\KeyGrowth;

/**
 * @phpstan-import-type GrowthReport from \OxideCache\Insights\Shapes
 * @phpstan-import-type Scan from \OxideCache\Insights\Shapes
 * @phpstan-import-type Comparison from \OxideCache\Insights\Shapes
 */
final class KeyGrowthCommand extends Command
{
    private const SCAN_FIELDS = ['group', 'time', 'live_keys', 'ended', 'primaries', 'comparison', 'increase', 'ratio'];

    /**
     * Shows which groups gain keys.
     *
     * Without --scan it only reads: the keys that sampled requests wrote (this needs
     * insights_key_tracking), and the scans of the last 24 hours.
     *
     * ## OPTIONS
     *
     * [--group=<group>]
     * : Only this group.
     *
     * [--hours=<n>]
     * : The period of the sampled writes, up to 24.
     * ---
     * default: 24
     * ---
     *
     * [--scan]
     * : Count the group's live keys now, and compare with the last complete scan.
     *
     * [--max-scans=<n>]
     * : The most SCAN commands: 200, or up to 2000.
     *
     * [--max-keys=<n>]
     * : The most keys to examine: 100000, or up to 1000000.
     *
     * [--max-seconds=<n>]
     * : When to stop scanning: after 5 seconds, or up to 30.
     *
     * [--format=<format>]
     * : A table, the whole report as JSON or YAML, or the rows of the main table as CSV.
     * ---
     * default: table
     * options:
     *   - table
     *   - json
     *   - csv
     *   - yaml
     * ---
     *
     * ## EXAMPLES
     *
     *     $ wp redis key-growth
     *     $ wp redis key-growth --group=transient --scan
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        $this->guard(static function () use ($options): void {
            $group = is_string($options['group'] ?? null) ? $options['group'] : null;
            $page = new Page($options);
            $budget = self::budget($options);

            if (self::flag($options, 'scan')) {
                self::scan($page, $group ?? throw new Failure('invalid', '--scan needs --group=<group>.'), $budget);

                return;
            }

            if ($budget !== []) {
                throw new Failure('invalid', '--max-scans, --max-keys and --max-seconds need --scan.');
            }

            $hours = self::integer($options['hours'] ?? 24, '--hours', 1, 24);
            self::report($page, (new KeyGrowth())->report($group, $hours));
        });
    }

    /**
     * @param array<string, string|bool> $options
     * @return array{scans?: int, keys?: int, seconds?: int}
     */
    private static function budget(array $options): array
    {
        $limit = static fn(string $name, int $most): ?int => array_key_exists($name, $options)
            ? self::integer($options[$name], "--{$name}", 1, $most)
            : null;

        return array_filter([
            'scans' => $limit('max-scans', 2000),
            'keys' => $limit('max-keys', 1_000_000),
            'seconds' => $limit('max-seconds', 30),
        ]);
    }

    /** @param array{scans?: int, keys?: int, seconds?: int} $budget */
    private static function scan(Page $page, string $group, array $budget): void
    {
        $result = (new KeyGrowth())->scan($group, $budget);

        if ($page->printedWhole($result)) {
            return;
        }

        ['examined' => $keys, 'scans' => $scans, 'duration_ms' => $time] = $result['latest'];
        $page->lines("Keys examined: {$keys}. SCANs: {$scans}. Time: {$time} ms.");
        $page->mainTable('Live scan', [self::scanRow($result)], self::SCAN_FIELDS);
        $page->lines('', $result['comparison']['message'], ...$result['notes']);
    }

    /** @param GrowthReport $report */
    private static function report(Page $page, array $report): void
    {
        if ($page->printedWhole($report)) {
            return;
        }

        ['sampled' => $sampled, 'scans' => ['groups' => $scans]] = $report;
        $patterns = [];

        foreach ($sampled['groups'] as $group) {
            foreach ($group['patterns'] as $pattern) {
                $patterns[] = ['group' => $group['group']] + $pattern;
            }
        }

        $page->lines(
            $sampled['coverage']['recorded'] === 0
                ? 'No writes have been sampled.'
                : "Sampled requests with writes: {$sampled['sampled_requests']}. Writes skipped: {$sampled['skipped']}.",
        );
        $page->mainTable('Sampled writes', $sampled['groups'], [
            'group',
            'writes',
            'distinct_keys',
            'pattern_overflow',
        ]);
        $page->table('Key patterns', $patterns, ['group', 'component', 'fingerprint', 'shapes', 'writes']);
        $page->table('Live scans', array_map(self::scanRow(...), $scans), self::SCAN_FIELDS);

        foreach ($scans as $scan) {
            $page->lines("{$scan['group']}: {$scan['comparison']['message']}");
        }

        $page->lines('', ...$report['notes']);
    }

    /**
     * @param array{group: string, latest: Scan, comparison: Comparison, ...} $entry
     * @return array<string, mixed>
     */
    private static function scanRow(array $entry): array
    {
        ['latest' => $scan, 'comparison' => $comparison] = $entry;
        $covered = implode(', ', $scan['primaries_covered']);

        return [
            'group' => $entry['group'],
            'time' => Page::time($scan['time']),
            'live_keys' => $scan['live_keys'],
            'ended' => $scan['ended'],
            'primaries' => ($covered === '' ? 'none' : $covered) . " of {$scan['primaries']}",
            'comparison' => $comparison['state'],
            'increase' => $comparison['increase'],
            'ratio' => $comparison['ratio'],
        ];
    }
}
