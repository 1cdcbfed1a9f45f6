<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use RuntimeException;

/** What the tests run against. `scripts/test` sets the OCP_* variables. */
final class Env
{
    /** A path inside the checkout. */
    public static function root(string $path = ''): string
    {
        return rtrim(dirname(__DIR__, 2) . "/{$path}", '/');
    }

    public static function extension(): string
    {
        return self::existing('OCP_EXTENSION', self::root('target/release/libocp.so'));
    }

    public static function wordpress(): string
    {
        $cache = getenv('XDG_CACHE_HOME') ?: getenv('HOME') . '/.cache';
        return self::existing('OCP_WORDPRESS', "{$cache}/oxide-cache/wordpress-7.1");
    }

    public static function redisServer(): string
    {
        return getenv('OCP_REDIS_SERVER') ?: self::program('redis-server');
    }

    /** The PHP-FPM that belongs to the running PHP, if it has one. */
    public static function fpm(): ?string
    {
        $sbin = dirname(PHP_BINARY, 2) . '/sbin';
        $version = PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION;
        $candidates = [(string) getenv('OCP_PHP_FPM'), "{$sbin}/php-fpm{$version}", "{$sbin}/php-fpm"];
        return current(array_filter($candidates, is_executable(...))) ?: null;
    }

    /** Seeds the random tests. Set OCP_SEED to try other sequences. */
    public static function seed(): int
    {
        return (int) (getenv('OCP_SEED') ?: 1);
    }

    public static function find(string $name): ?string
    {
        foreach ([...explode(':', (string) getenv('PATH')), '/usr/sbin'] as $directory) {
            if (is_file("{$directory}/{$name}") && is_executable("{$directory}/{$name}")) {
                return "{$directory}/{$name}";
            }
        }
        return null;
    }

    public static function program(string $name): string
    {
        return self::find($name) ?? throw new RuntimeException("{$name} is not installed; run scripts/test.");
    }

    private static function existing(string $variable, string $default): string
    {
        $path = getenv($variable) ?: $default;
        return (
            realpath($path) ?: throw new RuntimeException("{$path} is missing; set {$variable} or run scripts/test.")
        );
    }
}
