<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Service\Cleanup;

final class CleanupCommand extends Command
{
    /**
     * Frees the memory of flushed records now, instead of over time.
     *
     * ## OPTIONS
     *
     * [--queries]
     * : Also delete the cached results in query groups, such as post-queries. WordPress recomputes those it still needs.
     *
     * [--dry-run]
     * : Only count.
     *
     * [--site]
     * : On a network, clean only the site that --url names, without the global groups.
     *
     * [--format=<format>]
     * : Render output in a particular format.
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
     *     $ wp redis cleanup --queries --dry-run
     *     Success: Would delete 5200 dead records and 310 cached queries, of 9000 keys.
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        $this->guard(static function () use ($options): void {
            [$queries, $dryRun] = [self::flag($options, 'queries'), self::flag($options, 'dry-run')];
            $progress = Output::isTable($options) ? Output::progress($dryRun ? 'Counting' : 'Cleaning') : null;
            $total = (new Cleanup())->run($queries, $dryRun, self::site($options), $progress);
            $found = "{$total['dead']} dead records" . ($queries ? " and {$total['queries']} cached queries" : '');

            match (true) {
                !Output::isTable($options) => Output::record($total, $options),
                $dryRun => Output::success("Would delete {$found}, of {$total['examined']} keys."),
                default => Output::success(
                    "Found {$found} in {$total['examined']} keys, and deleted {$total['deleted']}.",
                ),
            };
        });
    }
}
