<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Failure;
use OxideCache\Service\Presets;
use WP_CLI;

/**
 * Shows, compares and exchanges presets. None of these commands changes a setting.
 *
 * ## EXAMPLES
 *
 *     $ wp redis preset diff woocommerce
 *     $ wp redis preset export > shop.json
 *     $ wp redis preset import shop.json
 *
 * @phpstan-import-type Detail from Presets
 */
final class PresetCommand extends Command
{
    /**
     * Lists the built-in presets.
     *
     * ## OPTIONS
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
     *     $ wp redis preset list
     *
     * @subcommand list
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function catalogue(array $args, array $options): void
    {
        $this->guard(static fn() => Output::items(
            (new Presets())->all(),
            ['id', 'name', 'active', 'description'],
            $options,
        ));
    }

    /**
     * Shows what a preset sets.
     *
     * ## OPTIONS
     *
     * <preset>
     * : A built-in preset's id, or a manifest file.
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
     *     $ wp redis preset show woocommerce
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function show(array $args, array $options): void
    {
        $this->guard(static function () use ($args, $options): void {
            $preset = self::find($args[0]);
            Output::record([
                'schema' => 1,
                'id' => $preset['id'],
                'name' => $preset['name'],
                'settings' => $preset['settings'],
            ], $options);
        });
    }

    /**
     * Prints a manifest of this site's portable settings, or of a built-in preset.
     *
     * It never holds an address, a prefix or a credential.
     *
     * ## OPTIONS
     *
     * [<preset>]
     * : A built-in preset's id, instead of this site's settings.
     *
     * [--id=<id>]
     * : The id for this site's settings.
     * ---
     * default: custom
     * ---
     *
     * [--name=<name>]
     * : The name for this site's settings.
     * ---
     * default: Custom
     * ---
     *
     * ## EXAMPLES
     *
     *     $ wp redis preset export --id=shop --name="Our shop" > shop.json
     *     $ wp redis preset export woocommerce > start.json
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function export(array $args, array $options): void
    {
        $this->guard(static function () use ($args, $options): void {
            $presets = new Presets();

            echo
                $args === []
                    ? $presets->export((string) $options['id'], (string) $options['name'])
                    : $presets->show($args[0])['manifest'];
        });
    }

    /**
     * Validates a manifest and prints the setting to paste into the configuration.
     *
     * ## OPTIONS
     *
     * <file>
     * : A local manifest file, `-` for standard input, or a built-in preset's id.
     *
     * [--format=<format>]
     * : PHP for WP_REDIS_CONFIG, or JSON for OBJECTCACHE_CONFIG.
     * ---
     * default: php
     * options:
     *   - php
     *   - json
     * ---
     *
     * ## EXAMPLES
     *
     *     $ wp redis preset import shop.json
     *     $ wp redis preset import shop.json --format=json
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function import(array $args, array $options): void
    {
        $this->guard(static fn() => WP_CLI::line(self::find($args[0])[$options['format'] === 'json' ? 'json' : 'php']));
    }

    /**
     * Shows each portable setting now and under a preset.
     *
     * A setting that the site states itself is marked explicit, and stays.
     *
     * ## OPTIONS
     *
     * <preset>
     * : A built-in preset's id, or a manifest file.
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
     *     $ wp redis preset diff woocommerce
     *     $ wp redis preset diff shop.json --format=json
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function diff(array $args, array $options): void
    {
        $this->guard(static function () use ($args, $options): void {
            $preset = self::find($args[0]);
            Output::items($preset['diff'], ['setting', 'current', 'resulting', 'changed', 'explicit'], $options);

            if (Output::isTable($options)) {
                Output::line($preset['effect']);
            }
        });
    }

    /**
     * @return Detail
     * @throws Failure
     */
    private static function find(string $name): array
    {
        $presets = new Presets();

        // PHP's file functions would also open URLs and archives.
        if (preg_match('~^([a-z][a-z0-9+.-]*://|data:)~i', $name) === 1) {
            throw new Failure('invalid', 'A manifest must be a local file.');
        }

        if ($name !== '-' && (!is_readable($name) || is_dir($name))) {
            return strpbrk($name, './') === false
                ? $presets->show($name)
                : throw new Failure('invalid', "Cannot read the file '{$name}'.");
        }

        return $presets->import((string) file_get_contents(
            $name === '-' ? 'php://stdin' : $name,
            length: Presets::READ_LIMIT,
        ));
    }
}
