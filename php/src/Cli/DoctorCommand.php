<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Service\Doctor;
use WP_CLI;

final class DoctorCommand extends Command
{
    private const MARKS = ['good' => '%G[ ok ]%n', 'warning' => '%Y[warn]%n', 'failure' => '%R[FAIL]%n'];

    /**
     * Checks the installation, the settings and Redis, and says what to do.
     *
     * Exits with 1 if a check fails; warnings leave it at 0.
     *
     * ## OPTIONS
     *
     * [--acl]
     * : Print the smallest Redis ACL under which everything works, and check nothing.
     *
     * [--skip-web]
     * : Do not ask the site over HTTP whether its PHP has the same extension and settings.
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
     *     $ wp redis doctor
     *     $ wp redis doctor --acl
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        if (self::flag($options, 'acl')) {
            $this->guard(static fn() => WP_CLI::line((new Doctor())->acl()));

            return;
        }

        $findings = (new Doctor())->findings(!self::flag($options, 'skip-web'));

        Output::isTable($options)
            ? array_map(self::describe(...), $findings)
            : Output::items($findings, ['id', 'status', 'label', 'message', 'remedy'], $options);

        $counts = array_count_values(array_column($findings, 'status'));
        [$failures, $warnings] = [$counts['failure'] ?? 0, $counts['warning'] ?? 0];

        if ($failures > 0) {
            Output::error("Failures: {$failures}. Warnings: {$warnings}.");
        }

        if (Output::isTable($options)) {
            Output::success("No check failed. Warnings: {$warnings}.");
        }
    }

    /** @param array{status: string, label: string, message: string, remedy: ?string, ...} $finding */
    private static function describe(array $finding): void
    {
        WP_CLI::log(
            WP_CLI::colorize(self::MARKS[$finding['status']]) . ' '
                . Text::safe("{$finding['label']}: {$finding['message']}"),
        );

        if ($finding['remedy'] !== null) {
            Output::line("       {$finding['remedy']}");
        }
    }
}
