<?php

declare(strict_types=1);

namespace OxideCache\Insights\Cli;

use OxideCache\Cli\Command;
use OxideCache\Cli\Output;
use OxideCache\Insights\Profiler;
use OxideCache\Insights\TicketedRequest;

/** @phpstan-import-type Profile from \OxideCache\Insights\Shapes */
final class ProfileCommand extends Command
{
    private const SHOWN_CALLS = 10;

    /**
     * Records every cache call of one real request.
     *
     * Sends one anonymous GET with a single-use ticket, and follows no redirect.
     *
     * ## OPTIONS
     *
     * <url>
     * : A URL of the site that --url names, or a path such as /shop/.
     *
     * [--events=<n>]
     * : The most calls to list, up to 10000. Totals cover all calls.
     * ---
     * default: 2000
     * ---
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
     *     $ wp redis profile https://example.com/shop/
     *     $ wp redis profile /shop/ --events=10000 --format=csv
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        $this->guard(static function () use ($args, $options): void {
            $events = self::integer($options['events'] ?? 2000, '--events', 1, 10_000);
            $report = (new Profiler())->profile($args[0], $events);
            ['http' => $http, 'cache' => $cache] = $report;
            $page = new Page($options);

            if ($http['status'] >= 300) {
                Output::warning("This is the profile of an HTTP {$http['status']} response.");
            }

            if ($cache['partial']) {
                Output::warning(
                    "The list of calls is partial (calls left out: {$cache['skipped']}). Totals cover all of them.",
                );
            }

            if ($page->printedWhole($report)) {
                return;
            }

            $page->lines(
                sprintf(
                    'HTTP time:  %.1F ms (status %d, %s)',
                    $http['time_ms'],
                    $http['status'],
                    Output::bytes($http['bytes']),
                ),
                sprintf('Cache time: %.3F ms in %d calls', $cache['totals']['time_ms'], $cache['totals']['calls']),
            );
            self::tables($page, $cache);
            $page->lines('', TicketedRequest::describeRemoval($http['temporary_file_removed']));
        });
    }

    /** @param Profile $cache */
    private static function tables(Page $page, array $cache): void
    {
        $page->table('Components', $cache['components'], Page::figures('component'));
        $page->table('Groups', Page::withOther($cache['pairs'], $cache['other']), Page::figures('component', 'group'));

        $events = $cache['events'];

        if ($page->isTable()) {
            usort($events, static fn(array $left, array $right): int => $right['time_ms'] <=> $left['time_ms']);
            $events = array_slice($events, 0, self::SHOWN_CALLS);
        }

        $rows = [];

        foreach ($events as $event) {
            $ttls = array_map(
                static fn(array $ttl): string => "{$ttl['requested']}/{$ttl['limited']}/{$ttl['sent']}",
                $event['ttls'] ?? [],
            );
            $rows[] = ['ttl' => $page->isTable() && count($ttls) > 1 ? "{$ttls[0]}, …" : $ttls] + $event;
        }

        $fields = ['operation', 'component', 'group', 'time_ms', 'hits', 'misses', 'bytes', 'ttl'];
        $page->mainTable('Slowest calls (ttl: requested/limited/sent)', $rows, $fields);
    }
}
