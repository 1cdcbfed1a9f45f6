<?php

declare(strict_types=1);

namespace OxideCache\Rest;

/** What StatusRoutes answer. */
final class StatusSchemas
{
    private const PRESET = [
        'id' => 'string',
        'name' => 'string',
        'description' => '?string',
        'active' => 'boolean',
        'settings' => 'map',
    ];

    /** @return array<string, mixed> */
    public static function status(): array
    {
        return Schema::object([
            'state' => Schema::oneOf(
                'connected',
                'not_enabled',
                'foreign_dropin',
                'extension_missing',
                'extension_incompatible',
                'misconfigured',
                'disabled',
                'unreachable',
            ),
            'label' => 'string',
            'available' => 'boolean',
            'message' => '?string',
            'versions' => Schema::orNull(Schema::object([
                'plugin' => 'string',
                'extension' => '?string',
                'dropin' => '?string',
                'php' => 'string',
            ])),
            'dropin' => Schema::orNull(self::dropIn()),
            'config' => Schema::orNull(self::config()),
            'redis' => Schema::orNull(self::redis()),
            'worker' => Schema::orNull(Schema::object([
                'used' => 'integer',
                'budget' => 'integer',
                'entries' => 'integer',
            ])),
            'debts' => '?integer',
            'error' => '?string',
        ]);
    }

    /** @return array<string, mixed> */
    public static function doctor(): array
    {
        return Schema::object(['findings' => Schema::rows([
            'id' => 'string',
            'status' => Schema::oneOf('good', 'warning', 'failure'),
            'label' => 'string',
            'message' => 'string',
            'remedy' => '?string',
        ])]);
    }

    /** @return array<string, mixed> */
    public static function dropInChange(): array
    {
        return Schema::object(['changed' => 'boolean', 'dropin' => self::dropIn()]);
    }

    /** @return array<string, mixed> */
    public static function presets(): array
    {
        return Schema::object(['presets' => Schema::rows(self::PRESET)]);
    }

    /** @return array<string, mixed> */
    public static function preset(): array
    {
        return Schema::object([
            ...self::PRESET,
            'manifest' => 'string',
            'php' => 'string',
            'json' => 'string',
            'effect' => 'string',
            'diff' => Schema::rows([
                'setting' => 'string',
                'current' => 'any',
                'preset' => 'any',
                'resulting' => 'any',
                'changed' => 'boolean',
                'explicit' => 'boolean',
            ]),
        ]);
    }

    /** @return array<string, mixed> */
    private static function dropIn(): array
    {
        return Schema::object([
            'state' => Schema::oneOf('missing', 'current', 'outdated', 'foreign'),
            'path' => 'string',
            'name' => '?string',
            'version' => '?string',
            'can_modify' => 'boolean',
            'rivals' => Schema::listOf('string'),
        ]);
    }

    /** @return array<string, mixed> */
    private static function config(): array
    {
        return Schema::object([
            'source' => 'string',
            'prefix' => 'string',
            'database' => 'integer',
            'topology' => 'string',
            'servers' => Schema::listOf('string'),
            'tls' => 'boolean',
            'serializer' => 'string',
            'compression' => 'string',
            'maxttl' => 'integer',
            'queryttl' => 'integer',
            'prefetch' => 'boolean',
            'network_flush' => 'string',
            'worker_memory' => 'integer',
            'preset' => '?string',
            'secrets' => 'boolean',
            'warnings' => Schema::listOf('string'),
        ]);
    }

    /** @return array<string, mixed> */
    private static function redis(): array
    {
        return Schema::object([
            'server' => '?string',
            'version' => '?string',
            'topology' => 'string',
            'primaries' => 'integer',
            'tracking' => 'boolean',
            'latency_ms' => 'number',
            'used_memory' => '?integer',
            'max_memory' => '?integer',
            'eviction_policy' => '?string',
            'evicted_keys' => '?integer',
            'keys' => '?integer',
            'clients' => '?integer',
            'uptime' => '?integer',
            'lost_features' => Schema::listOf('string'),
        ]);
    }
}
