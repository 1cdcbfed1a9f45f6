<?php

declare(strict_types=1);

namespace OxideCache\Cli;

use OxideCache\Service\Rivals;
use OxideCache\Service\Status;

/** @phpstan-import-type Report from Status */
final class StatusCommand extends Command
{
    private const ROWS = [
        'Plugin' => ['versions', 'plugin'],
        'Extension' => ['versions', 'extension'],
        'Drop-in' => ['dropin', 'state'],
        'Configured by' => ['config', 'source'],
        'Preset' => ['config', 'preset'],
        'Servers' => ['config', 'servers'],
        'TLS' => ['config', 'tls'],
        'Database' => ['config', 'database'],
        'Prefix' => ['config', 'prefix'],
        'Serializer' => ['config', 'serializer'],
        'Compression' => ['config', 'compression'],
        'Worker memory' => ['config', 'worker_memory'],
        'Server' => ['redis', 'server'],
        'Server version' => ['redis', 'version'],
        'Topology' => ['redis', 'topology'],
        'Latency (ms)' => ['redis', 'latency_ms'],
        'Memory used' => ['redis', 'used_memory'],
        'Memory limit' => ['redis', 'max_memory'],
        'Eviction policy' => ['redis', 'eviction_policy'],
        'Lost features' => ['redis', 'lost_features'],
    ];

    /**
     * Shows whether the cache is running, and on what.
     *
     * Exits with 1 unless the cache is enabled and Redis answers.
     *
     * ## OPTIONS
     *
     * [--format=<format>]
     * : Render output in a particular format.
     * ---
     * default: table
     * options:
     *   - table
     *   - json
     *   - csv
     *   - yaml
     * ---
     *
     * ## EXAMPLES
     *
     *     $ wp redis status
     *     $ wp redis status --format=json | jq .redis.used_memory
     *
     * @param list<string> $args
     * @param array<string, string|bool> $options
     */
    public function __invoke(array $args, array $options): void
    {
        $status = (new Status())->get();
        Output::record(Output::isTable($options) ? self::summarize($status) : $status, $options);

        /** @var list<string> $warnings */
        $warnings = $status['config']['warnings'] ?? [];
        array_map(Output::warning(...), array_filter([...$warnings, Rivals::advice()]));

        if ($status['state'] !== 'connected') {
            Output::error($status['message']);
        }
    }

    /**
     * @param Report $status
     * @return array<string, mixed>
     */
    private static function summarize(array $status): array
    {
        $rows = [];

        foreach (self::ROWS as $label => [$section, $name]) {
            $rows[$label] = $status[$section][$name] ?? null;
        }

        foreach (['Worker memory', 'Memory used', 'Memory limit'] as $label) {
            $rows[$label] = $rows[$label] === 0 ? 'none' : Output::bytes(is_int($rows[$label]) ? $rows[$label] : null);
        }

        $rows = ['Status' => $status['label'], ...$rows, 'Unpaid debts' => $status['debts']];

        return array_filter($rows, static fn(mixed $value): bool => Text::cell($value) !== '');
    }
}
