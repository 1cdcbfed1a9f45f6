<?php

declare(strict_types=1);

namespace OxideCache\Service;

use FilesystemIterator;
use OxideCache\Plugin;
use RecursiveDirectoryIterator;
use RecursiveIteratorIterator;

/** The active theme, and the active and must-use plugins other than this one. */
final class ActiveCode
{
    /** @return list<string> The paths of the readable PHP files. */
    public static function listFiles(): array
    {
        $plugins = [...wp_get_active_and_valid_plugins(), ...(is_multisite() ? wp_get_active_network_plugins() : [])];
        $roots = [(string) constant('WPMU_PLUGIN_DIR'), get_stylesheet_directory(), get_template_directory()];

        foreach ($plugins as $file) {
            $roots[] = dirname($file) === constant('WP_PLUGIN_DIR') ? $file : dirname($file);
        }

        $roots = array_map(static fn(string $root): string => (string) realpath($root), $roots);
        $roots = array_diff(array_unique(array_filter($roots, is_readable(...))), [(string) realpath(Plugin::path(
            '',
        ))]);

        return array_merge(...array_map(self::findPhpFiles(...), array_values($roots)));
    }

    /** @return list<string> */
    private static function findPhpFiles(string $root): array
    {
        if (!is_dir($root)) {
            return [$root];
        }

        $flags = FilesystemIterator::SKIP_DOTS | FilesystemIterator::CURRENT_AS_PATHNAME;
        /** @var list<string> $paths */
        $paths = iterator_to_array(
            new RecursiveIteratorIterator(
                new RecursiveDirectoryIterator($root, $flags),
                flags: RecursiveIteratorIterator::CATCH_GET_CHILD,
            ),
            false,
        );

        return array_values(array_filter(
            $paths,
            static fn(string $path): bool => str_ends_with($path, '.php') && is_file($path) && is_readable($path),
        ));
    }
}
