<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Failure;
use OxideCache\Service\Verifier;

final class VerifyCommand extends Command
{
    /**
     * Compares a sample of cached rows with the database.
     *
     * It covers options, posts, terms, comments, users and their metadata, and lists what it did not
     * check. Differences come from writes that bypassed WordPress, such as plain SQL. Exits with 1 if
     * any remains.
     *
     * ## OPTIONS
     *
     * [--repair]
     * : Delete the keys that differ, and no others.
     *
     * [--sample=<keys>]
     * : The most keys to compare in each group.
     * ---
     * default: 500
     * ---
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
     *     $ wp redis verify
     *     Not checked: query results; term relationships; transients; all other groups, including those of plugins.
     *     Success: All 412 cached keys in the sample match the database.
     *
     *     $ wp redis verify --repair --url=shop.example.com
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        $this->guard(static function () use ($options): void {
            $sample = self::integer($options['sample'] ?? 500, '--sample', 1, 100_000);
            $isTable = Output::isTable($options);
            $progress = $isTable ? Output::progress('Comparing') : null;
            ['checked' => $checked, 'differences' => $differences, 'unchecked' => $unchecked] = (new Verifier())->run(
                $sample,
                self::flag($options, 'repair'),
                $progress,
            );
            $count = count($differences);

            if ($progress !== null) {
                $progress(1.0);
            }

            if ($count > 0 || !$isTable) {
                Output::items($differences, ['group', 'key', 'problem', 'repaired'], $options);
            }

            // Other formats keep standard output for the data.
            $note = 'Not checked: ' . implode('; ', $unchecked) . '.';
            $isTable ? Output::line($note) : Output::warning($note);

            if (in_array(false, array_column($differences, 'repaired'), true)) {
                throw new Failure(
                    'conflict',
                    "{$count} of {$checked} cached keys differ from the database. `wp redis verify --repair` deletes them.",
                );
            }

            if ($isTable) {
                Output::success(match (true) {
                    $count > 0 => "Deleted the {$count} of {$checked} cached keys that differed from the database.",
                    default => "All {$checked} cached keys in the sample match the database.",
                });
            }
        });
    }
}
