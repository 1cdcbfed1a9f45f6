<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use Closure;
use WP_CLI;

use function WP_CLI\Utils\make_progress_bar;

/**
 * Prints reports. Keys, groups and labels come from visitors and plugins, so they must stay text
 * in a terminal and in a spreadsheet.
 *
 * @phpstan-import-type Options from Command
 */
final class Output
{
    private const PROGRESS_STEPS = 200;

    /** @param Options $options */
    public static function isTable(array $options): bool
    {
        return self::format($options) === 'table';
    }

    /**
     * @param list<array<string, mixed>> $rows
     * @param list<string> $fields The columns, unless `--fields` chooses others.
     * @param Options $options
     */
    public static function items(array $rows, array $fields, array $options): void
    {
        if (is_string($options['fields'] ?? null)) {
            $fields = array_map(trim(...), explode(',', $options['fields']));
        }

        (new Renderer(self::format($options)))->rows($rows, $fields);
    }

    /**
     * Prints one nested report: whole as JSON or YAML, otherwise as a row per field.
     *
     * @param array<string, mixed> $data
     * @param Options $options
     */
    public static function record(array $data, array $options): void
    {
        (new Renderer(self::format($options)))->record($data);
    }

    public static function line(string $text = ''): void
    {
        WP_CLI::log(Text::safe($text));
    }

    public static function success(string $text): void
    {
        WP_CLI::success(Text::safe($text));
    }

    public static function warning(string $text): void
    {
        WP_CLI::warning(Text::safe($text));
    }

    /** Ends the command with exit status 1. */
    public static function error(string $text): never
    {
        WP_CLI::error(Text::safe($text));
    }

    public static function bytes(?int $bytes): string
    {
        return $bytes === null ? '' : (string) size_format($bytes, $bytes < 1024 ? 0 : 1);
    }

    /**
     * A progress bar, which WP-CLI draws only in a terminal.
     *
     * @return Closure(float): void Takes the share that is done; 1 ends the bar.
     */
    public static function progress(string $label): Closure
    {
        $bar = make_progress_bar($label, self::PROGRESS_STEPS);
        $drawn = 0;

        return static function (float $share) use ($bar, &$drawn): void {
            $steps = (int) (min(1.0, $share) * self::PROGRESS_STEPS);

            if ($steps > $drawn) {
                $steps === self::PROGRESS_STEPS ? $bar->finish() : $bar->tick($steps - $drawn);
                $drawn = $steps;
            }
        };
    }

    /** @param Options $options */
    private static function format(array $options): string
    {
        return (string) ($options['format'] ?? 'table');
    }
}
