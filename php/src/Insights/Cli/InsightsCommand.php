<?php

declare(strict_types=1);

namespace OxideCache\Insights\Cli;

use OxideCache\Cli\Command;
use OxideCache\Insights\Reports;

/**
 * @phpstan-import-type InsightsReport from \OxideCache\Insights\Shapes
 * @phpstan-import-type TtlReport from \OxideCache\Insights\Shapes
 * @phpstan-import-type TtlRow from \OxideCache\Insights\Shapes
 */
final class InsightsCommand extends Command
{
    private const SHOWN_GROUPS = 25;

    /**
     * Shows which plugins and groups cause the cache's traffic.
     *
     * The figures are sums over the sampled requests of the site that --url names.
     *
     * ## OPTIONS
     *
     * [--hours=<n>]
     * : The period, up to 168.
     * ---
     * default: 24
     * ---
     *
     * [--ttl-review]
     * : Show the TTLs written in completed hours instead. Needs insights_ttl_tracking.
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
     *     $ wp redis insights --hours=168
     *     $ wp redis insights --ttl-review
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        $this->guard(static function () use ($options): void {
            $hours = self::integer($options['hours'] ?? 24, '--hours', 1, 168);

            self::flag($options, 'ttl-review')
                ? self::ttls(new Page($options), (new Reports())->ttlHistory($hours))
                : self::calls(new Page($options), (new Reports())->insights($hours));
        });
    }

    /** @param InsightsReport $report */
    private static function calls(Page $page, array $report): void
    {
        if ($page->printedWhole($report)) {
            return;
        }

        $since = Page::time($report['coverage']['from']);
        $page->lines(
            $report['sampled_requests'] === 0
                ? "No request has been sampled since {$since}."
                : "Sampled requests since {$since}: {$report['sampled_requests']}, of about {$report['estimated_requests']}.",
        );
        $page->table('Components', $report['components'], Page::figures('component'));

        $pairs = $page->isTable() ? array_slice($report['pairs'], 0, self::SHOWN_GROUPS) : $report['pairs'];
        $hidden = count($report['pairs']) - count($pairs);
        $title = $hidden > 0 ? "Busiest groups (--format=csv has {$hidden} more)" : 'Groups';
        $page->mainTable($title, Page::withOther($pairs, $report['other']), Page::figures('component', 'group'));

        foreach ($report['advice'] as $advice) {
            $page->lines('', "{$advice['group']} ({$advice['component']}): {$advice['message']}");
        }

        $page->lines('', ...$report['notes']);
    }

    /** @param TtlReport $report */
    private static function ttls(Page $page, array $report): void
    {
        if ($page->printedWhole($report)) {
            return;
        }

        $period = 'from ' . Page::time($report['coverage']['from']) . ' to ' . Page::time($report['coverage']['to']);
        $page->lines(
            $report['coverage']['recorded'] === 0
                ? "There is no TTL history {$period}."
                : "Sampled writes {$period}: {$report['measured']} measured, {$report['confirmed']} confirmed, {$report['skipped']} skipped.",
        );

        $groups = $report['groups'];
        $fields = ['group', 'components', 'measured', 'confirmed', 'negative', 'finding'];
        $page->table('Groups', $groups, $fields);

        $bins = array_column($report['bins'], 'label');
        $rows = array_map(static fn(array $row): array => self::histograms($row, $bins), $groups);
        $rows[] = $report['other'] === null ? [] : self::histograms($report['other'], $bins);
        $page->mainTable('Writes by TTL (min and max in seconds)', array_merge(...$rows), [
            'group',
            'ttl',
            ...$bins,
            'min',
            'max',
        ]);
        $page->lines('', ...$report['notes']);
    }

    /**
     * @param TtlRow $row
     * @param list<string> $bins
     * @return list<array<string, mixed>>
     */
    private static function histograms(array $row, array $bins): array
    {
        $rows = [];

        foreach ([
            'requested' => $row['requested'],
            'limited' => $row['limited'],
            'sent' => $row['sent'],
        ] as $step => $ttls) {
            $names = [
                'group' => $row['group'] ?? '(other)',
                'ttl' => $step,
                'min' => $ttls['min'],
                'max' => $ttls['max'],
            ];
            $rows[] = $names + array_combine($bins, $ttls['counts']);
        }

        return $rows;
    }
}
