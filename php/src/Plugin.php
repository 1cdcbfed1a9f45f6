<?php

declare(strict_types=1);

namespace OxideCache;

/** The plugin's version and whereabouts. */
final class Plugin
{
    public const VERSION = '0.2.0';

    /** The `Ocp\API_VERSION` that this plugin and its drop-in are written for. */
    public const API_VERSION = 2;

    public static function file(): string
    {
        return self::path('oxide-cache.php');
    }

    public static function path(string $relative): string
    {
        return dirname(__DIR__) . '/' . $relative;
    }

    public static function url(string $relative): string
    {
        return plugins_url($relative, self::file());
    }
}
