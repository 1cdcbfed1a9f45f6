<?php

declare(strict_types=1);

namespace OxideCache\Rest;

/** What ReportRoutes answer, key growth aside. */
final class ReportSchemas
{
    private const COUNTS = [
        'calls' => 'integer',
        'hits' => 'integer',
        'misses' => 'integer',
        'writes' => 'integer',
        'deletes' => 'integer',
        'time_ms' => 'number',
        'bytes' => 'integer',
        'largest' => 'integer',
        'hit_ratio' => '?number',
    ];

    private const FIGURES = [
        'requests' => '?integer',
        'sampled_requests' => '?integer',
        'hits' => '?integer',
        'misses' => '?integer',
        'writes' => '?integer',
        'errors' => '?integer',
        'round_trips' => '?integer',
        'hit_ratio' => '?number',
        'request_hit_ratio' => '?number',
        'worker_hit_ratio' => '?number',
        'redis_hit_ratio' => '?number',
        'round_trips_per_request' => '?number',
        'cache_ms_per_request' => '?number',
    ];

    /** @return array<string, mixed> */
    public static function summary(): array
    {
        return Schema::object([
            'site' => 'integer',
            'hours' => 'integer',
            'sample_rate' => 'number',
            'sampled_requests' => 'integer',
            'hit_ratio' => '?number',
            'saved' => '?integer',
            'saved_per_request' => '?number',
            'attention' => Schema::orNull(Schema::object([
                'component' => 'string',
                'name' => 'string',
                'advised' => 'boolean',
                'reason' => 'string',
            ])),
        ]);
    }

    /** @return array<string, mixed> */
    public static function series(): array
    {
        return self::report([
            'step' => 'integer',
            'points' => Schema::rows(['time' => 'integer', ...self::FIGURES]),
            'totals' => Schema::object(self::FIGURES),
        ]);
    }

    /** @return array<string, mixed> */
    public static function insights(): array
    {
        return self::report([
            'sampled_requests' => 'integer',
            'estimated_requests' => 'integer',
            'totals' => Schema::object(self::COUNTS),
            'components' => Schema::rows(['component' => 'string', 'groups' => 'integer', ...self::COUNTS]),
            'groups' => Schema::rows([
                'group' => 'group',
                'persistent' => 'boolean',
                'components' => Schema::listOf('string'),
                ...self::COUNTS,
            ]),
            'pairs' => Schema::rows(['component' => 'string', 'group' => 'group', ...self::COUNTS]),
            'other' => Schema::orNull(Schema::object(self::COUNTS)),
            'overflow' => 'boolean',
            'advice' => Schema::rows([
                'kind' => Schema::oneOf('never_read', 'mostly_missed', 'oversized'),
                'group' => 'group',
                'component' => 'string',
                'message' => 'string',
            ]),
        ]);
    }

    /** @return array<string, mixed> */
    public static function ttlHistory(): array
    {
        $histogram = Schema::object(['counts' => Schema::listOf('integer'), 'min' => '?integer', 'max' => '?integer']);
        $row = [
            'measured' => 'integer',
            'confirmed' => 'integer',
            'negative' => 'integer',
            'requested' => $histogram,
            'limited' => $histogram,
            'sent' => $histogram,
        ];
        return self::report([
            'enabled' => 'boolean',
            'sampled_requests' => 'integer',
            'bins' => Schema::rows(['label' => 'string', 'min' => 'integer', 'max' => '?integer']),
            'measured' => 'integer',
            'confirmed' => 'integer',
            'skipped' => 'integer',
            'groups' => Schema::rows([
                'group' => 'group',
                'components' => Schema::listOf('string'),
                'finding' => '?string',
                ...$row,
            ]),
            'other' => Schema::orNull(Schema::object($row)),
            'overflow' => 'boolean',
        ]);
    }

    /** @return array<string, mixed> */
    public static function metrics(): array
    {
        return Schema::object([
            'site' => 'integer',
            'metrics' => Schema::rows([
                'name' => 'string',
                'type' => 'string',
                'help' => 'string',
                'labels' => 'map',
                'value' => 'number',
            ]),
        ]);
    }

    /** @return array<string, mixed> */
    public static function coverage(): array
    {
        return Schema::object(array_fill_keys(['from', 'to', 'hours', 'recorded', 'missing', 'damaged'], 'integer'));
    }

    /**
     * @param array<string, string|array<string, mixed>> $fields
     * @return array<string, mixed>
     */
    private static function report(array $fields): array
    {
        return Schema::object([
            'site' => 'integer',
            'sample_rate' => 'number',
            'coverage' => self::coverage(),
            ...$fields,
            'notes' => Schema::listOf('string'),
        ]);
    }
}
