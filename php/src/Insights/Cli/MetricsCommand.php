<?php

declare(strict_types=1);

namespace OxideCache\Insights\Cli;

use OxideCache\Cli\Command;
use OxideCache\Cli\Output;
use OxideCache\Failure;
use OxideCache\Insights\Metrics;
use OxideCache\Insights\Reports;
use WP_CLI;

final class MetricsCommand extends Command
{
    private const SERIES_FIELDS = [
        'time',
        'requests',
        'hit_ratio',
        'request_hit_ratio',
        'worker_hit_ratio',
        'redis_hit_ratio',
        'round_trips_per_request',
        'cache_ms_per_request',
        'errors',
    ];

    /**
     * Shows the site's running totals, and those of the entity families.
     *
     * ## OPTIONS
     *
     * [--hours=<n>]
     * : Show the site's figures over time instead, for up to 168 hours.
     *
     * [--format=<format>]
     * : Render output in a particular format.
     * ---
     * default: table
     * options:
     *   - table
     *   - prometheus
     *   - json
     *   - csv
     *   - yaml
     * ---
     *
     * ## EXAMPLES
     *
     *     $ wp redis metrics --format=prometheus
     *     $ wp redis metrics --hours=6
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        $this->guard(static function () use ($options): void {
            $hours = $options['hours'] ?? null;

            match (true) {
                ($options['format'] ?? null) === 'prometheus' => $hours === null
                    ? WP_CLI::line(rtrim((new Metrics())->prometheus()))
                    : throw new Failure('invalid', 'Prometheus text has no periods. Leave out --hours.'),
                $hours === null => self::totals($options),
                default => self::series(new Page($options), self::integer($hours, '--hours', 1, 168)),
            };
        });
    }

    /** @param array<string, string|bool> $options */
    private static function totals(array $options): void
    {
        $report = (new Metrics())->report();

        if ((new Page($options))->printedWhole($report)) {
            return;
        }

        $rows = [];

        foreach ($report['metrics'] as $metric) {
            $rows[] = ['labels' => http_build_query($metric['labels'], '', ' ')] + $metric;
        }

        Output::items($rows, ['name', 'labels', 'value', 'help'], $options);
    }

    private static function series(Page $page, int $hours): void
    {
        $report = (new Reports())->series($hours);

        if ($page->printedWhole($report)) {
            return;
        }

        $points = array_values(array_filter(
            $report['points'],
            static fn(array $point): bool => $point['requests'] !== null,
        ));
        $rows = array_map(static fn(array $point): array => ['time' => Page::time($point['time'])] + $point, $points);

        $page->lines(
            'Requests reported since '
            . Page::time($report['coverage']['from'])
            . ': '
            . ($report['totals']['requests'] ?? 'none')
            . '.',
        );
        $page->mainTable('Steps of ' . intdiv($report['step'], 60) . ' minutes', $rows, self::SERIES_FIELDS);
        $page->lines('', ...$report['notes']);
    }
}
