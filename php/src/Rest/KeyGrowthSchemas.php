<?php

declare(strict_types=1);

namespace OxideCache\Rest;

/** What the key-growth routes answer. */
final class KeyGrowthSchemas
{
    /** @return array<string, mixed> */
    public static function report(): array
    {
        return Schema::object([
            'site' => 'integer',
            'sampled' => Schema::object([
                'state' => Schema::oneOf('on', 'off', 'secrets', 'unavailable'),
                'sample_rate' => 'number',
                'coverage' => ReportSchemas::coverage(),
                'sampled_requests' => 'integer',
                'skipped' => 'integer',
                'overflow' => 'integer',
                'groups' => Schema::rows([
                    'group' => 'group',
                    'writes' => 'integer',
                    'distinct_keys' => '?integer',
                    'hours' => Schema::rows(['time' => 'integer', 'writes' => 'integer', 'distinct_keys' => 'integer']),
                    'pattern_overflow' => 'integer',
                    'patterns' => Schema::rows([
                        'fingerprint' => 'string',
                        'component' => 'string',
                        'shapes' => Schema::listOf(Schema::oneOf('uuid', 'numeric', 'long_hex')),
                        'writes' => 'integer',
                    ]),
                ]),
            ]),
            'scans' => Schema::object(['damaged' => 'boolean', 'groups' => Schema::rows(self::scanned())]),
            'notes' => Schema::listOf('string'),
        ]);
    }

    /** @return array<string, mixed> */
    public static function scan(): array
    {
        return Schema::object([
            'site' => 'integer',
            ...self::scanned(),
            'evicted' => '?group',
            'notes' => Schema::listOf('string'),
        ]);
    }

    /** @return array<string, string|array<string, mixed>> */
    private static function scanned(): array
    {
        $scan = Schema::object([
            'time' => 'integer',
            'complete' => 'boolean',
            'ended' => 'string',
            'live_keys' => 'integer',
            'examined' => 'integer',
            'scans' => 'integer',
            'duration_ms' => 'integer',
            'primaries' => 'integer',
            'primaries_covered' => Schema::listOf('integer'),
        ]);
        $states = ['growth', 'steady', 'no_baseline', 'zero_baseline', 'partial', 'too_soon', 'incomparable'];
        return [
            'group' => 'group',
            'global' => 'boolean',
            'latest' => $scan,
            'previous' => Schema::orNull($scan),
            'comparison' => Schema::object([
                'state' => Schema::oneOf(...$states),
                'increase' => '?integer',
                'ratio' => '?number',
                'seconds' => '?integer',
                'message' => 'string',
            ]),
        ];
    }
}
