<?php

declare(strict_types=1);

namespace OxideCache\Admin;

use OxideCache\Plugin;

/** Loads the screen's styles, its ES modules and their translations. */
final class Assets
{
    private const HANDLE = 'oxide-cache';
    private const ENTRY = 'assets/js/main.js';

    /** @param array<string, mixed> $settings */
    public static function enqueue(array $settings): void
    {
        $styles = ['vendor/uplot/uPlot.min', 'css/layout', 'css/controls', 'css/figures'];
        foreach ($styles as $style) {
            wp_enqueue_style(self::handle($style), Plugin::url("assets/{$style}.css"), [], Plugin::VERSION);
        }

        // Modules run after this script, which brings the globals that they use.
        $charts = Plugin::url('assets/vendor/uplot/uPlot.iife.min.js');
        wp_enqueue_script(self::HANDLE, $charts, ['wp-a11y', 'wp-api-fetch', 'wp-i18n'], Plugin::VERSION, true);
        $json = (string) wp_json_encode($settings, JSON_HEX_TAG | JSON_HEX_AMP);
        wp_add_inline_script(self::HANDLE, "var oxideCache = {$json};");

        $imports = self::imports();
        array_map(self::translate(...), [self::ENTRY, ...$imports]);
        self::enqueueModules($imports);
    }

    /** @return list<string> */
    private static function imports(): array
    {
        $imports = [];
        foreach (['lib', 'overview', 'insights', 'groups', 'presets'] as $folder) {
            $files = scandir(Plugin::path("assets/js/{$folder}"));
            foreach (is_array($files) ? $files : [] as $file) {
                $imports[] = "assets/js/{$folder}/{$file}";
            }
        }
        return array_values(array_filter($imports, static fn(string $file): bool => str_ends_with($file, '.js')));
    }

    /** WordPress finds translations by a classic script's handle, so each module gets one that is never printed. */
    private static function translate(string $module): void
    {
        $handle = self::handle($module);
        wp_scripts()->add($handle, Plugin::url($module));
        wp_set_script_translations($handle, 'oxide-cache', Plugin::path('languages'));
        $script = wp_scripts()->print_translations($handle, false);
        if (is_string($script)) {
            wp_add_inline_script(self::HANDLE, $script);
        }
    }

    /**
     * An import map adds the plugin's version to relative imports, so that an upgrade is not mixed with cached modules.
     *
     * @param list<string> $imports
     */
    private static function enqueueModules(array $imports): void
    {
        $entry = Plugin::url(self::ENTRY);
        $urls = array_map(Plugin::url(...), $imports);
        // From 6.6 on WordPress prints the page's one import map.
        if (is_wp_version_compatible('6.6')) {
            foreach ($urls as $url) {
                wp_register_script_module($url, $url, [], Plugin::VERSION);
            }
            wp_enqueue_script_module(self::HANDLE, $entry, $urls, Plugin::VERSION);
            return;
        }
        add_action('admin_print_footer_scripts', static function () use ($entry, $urls): void {
            $versioned = static fn(string $url): string => add_query_arg('ver', Plugin::VERSION, $url);
            $map = ['imports' => array_combine($urls, array_map($versioned, $urls))];
            wp_print_inline_script_tag((string) wp_json_encode($map), ['type' => 'importmap']);
            wp_print_script_tag(['type' => 'module', 'src' => $versioned($entry)]);
        });
    }

    private static function handle(string $path): string
    {
        return self::HANDLE . '-' . sanitize_title(strtr($path, '/', '-'));
    }
}
