<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use WP_CLI;

/**
 * Manages the Redis object cache.
 *
 * ## EXAMPLES
 *
 *     # Turn the cache on, then check it.
 *     $ wp redis enable
 *     $ wp redis doctor
 *
 *     # See what is in it.
 *     $ wp redis groups --memory
 */
final class Commands
{
    /** @param array<string, class-string> $subcommands */
    public static function register(array $subcommands): void
    {
        WP_CLI::add_command('redis', self::class);

        foreach ($subcommands as $name => $class) {
            WP_CLI::add_command("redis {$name}", $class);
        }
    }
}
