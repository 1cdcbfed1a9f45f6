<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Failure;

/** Older cache plugins, which also claim `wp redis` and the drop-in. */
final class Rivals
{
    private const MAIN_FILES = [
        'redis-cache.php' => 'Redis Object Cache',
        'wp-redis.php' => 'WP Redis',
        'object-cache-pro.php' => 'Object Cache Pro',
        'redis-cache-pro.php' => 'Object Cache Pro',
    ];

    /** @return list<string> */
    public static function active(): array
    {
        $files = [...wp_get_mu_plugins(), ...wp_get_active_and_valid_plugins()];

        if (is_multisite()) {
            $files = [...$files, ...wp_get_active_network_plugins()];
        }

        $names = array_intersect_key(self::MAIN_FILES, array_flip(array_map(basename(...), $files)));

        return array_values(array_unique($names));
    }

    /** @throws Failure */
    public static function requireNone(): void
    {
        $advice = self::advice();

        if ($advice !== null) {
            throw new Failure('conflict', $advice);
        }
    }

    /** What to tell the operator, or null when none is active. */
    public static function advice(): ?string
    {
        $names = self::active();

        /* translators: %s: the names of plugins */
        $advice = __(
            '%s is still active, and also manages the drop-in and `wp redis`. Deactivate it (or remove it from mu-plugins), then run `wp redis enable`.',
            'oxide-cache',
        );

        return $names === [] ? null : sprintf($advice, implode(', ', $names));
    }
}
