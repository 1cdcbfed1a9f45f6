<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Failure;
use RuntimeException;

/**
 * What the subcommands of `wp redis` share.
 *
 * @phpstan-type Options array<string, string|bool>
 */
abstract class Command
{
    /**
     * Turns a failure into one line of error and exit status 1.
     *
     * @param callable(): mixed $work
     */
    protected function guard(callable $work): void
    {
        try {
            $work();
        } catch (RuntimeException $error) {
            Output::error($error->getMessage());
        }
    }

    /** @throws Failure */
    protected static function integer(mixed $value, string $name, int $min, int $max): int
    {
        $number = is_bool($value) ? false : filter_var($value, FILTER_VALIDATE_INT, ['options' => [
                'min_range' => $min,
                'max_range' => $max,
            ]]);

        if ($number === false) {
            throw new Failure('invalid', "{$name} must be a whole number from {$min} to {$max}.");
        }

        return $number;
    }

    /**
     * Reads `--flag`, `--no-flag` and `--flag=false`.
     *
     * @param Options $options
     */
    protected static function flag(array $options, string $name): bool
    {
        return filter_var($options[$name] ?? false, FILTER_VALIDATE_BOOL);
    }

    /**
     * The site that `--site` narrows a network's keys to: the one that `--url` chose.
     *
     * @param Options $options
     */
    protected static function site(array $options): ?int
    {
        return is_multisite() && self::flag($options, 'site') ? get_current_blog_id() : null;
    }
}
