<?php

declare(strict_types=1);

namespace OxideCache\Admin;

use OxideCache\Capability;
use OxideCache\Service\Status;

/** A section for Tools, Site Health, Info. */
final class DebugInformation
{
    /** People paste this information in public, so these stay out of the copy. */
    private const PRIVATE_FIELDS = ['servers', 'prefix', 'error'];

    /**
     * Filters `debug_information`.
     *
     * @param array<string, mixed> $sections
     * @return array<string, mixed>
     */
    public static function add(array $sections): array
    {
        if (!Capability::canManageNetwork()) {
            return $sections;
        }
        $status = (new Status())->get();
        $values = [
            'state' => $status['label'],
            'error' => $status['error'],
            'debts' => $status['debts'],
            ...$status['versions'],
            ...($status['config'] ?? []),
            ...($status['redis'] ?? []),
        ];
        $fields = [];
        foreach (self::labels() as $name => $label) {
            $value = self::text($name, $values[$name] ?? null);
            if ($value !== '') {
                $private = in_array($name, self::PRIVATE_FIELDS, true);
                $fields[$name] = ['label' => $label, 'value' => $value, 'private' => $private];
            }
        }
        return $sections + ['oxide-cache' => ['label' => __('Oxide Cache', 'oxide-cache'), 'fields' => $fields]];
    }

    private static function text(string $name, mixed $value): string
    {
        return match (true) {
            is_bool($value) => $value ? __('Yes', 'oxide-cache') : __('No', 'oxide-cache'),
            is_array($value) => implode(', ', array_filter($value, is_string(...))),
            is_int($value) && $value > 0 && str_ends_with($name, '_memory') => (string) size_format($value, 1),
            default => is_scalar($value) ? (string) $value : '',
        };
    }

    /** @return array<string, string> */
    private static function labels(): array
    {
        return [
            'state' => __('Status', 'oxide-cache'),
            'error' => __('Error', 'oxide-cache'),
            'plugin' => __('Plugin version', 'oxide-cache'),
            'extension' => __('Extension version', 'oxide-cache'),
            'dropin' => __('Drop-in version', 'oxide-cache'),
            'source' => __('Configuration source', 'oxide-cache'),
            'preset' => __('Preset', 'oxide-cache'),
            'topology' => __('Topology', 'oxide-cache'),
            'servers' => __('Servers', 'oxide-cache'),
            'tls' => __('TLS', 'oxide-cache'),
            'database' => __('Database', 'oxide-cache'),
            'prefix' => __('Key prefix', 'oxide-cache'),
            'server' => __('Server software', 'oxide-cache'),
            'version' => __('Server version', 'oxide-cache'),
            'used_memory' => __('Memory in use', 'oxide-cache'),
            'max_memory' => __('Memory limit', 'oxide-cache'),
            'eviction_policy' => __('Eviction policy', 'oxide-cache'),
            'lost_features' => __('Unavailable features', 'oxide-cache'),
            'tracking' => __('Client tracking', 'oxide-cache'),
            'worker_memory' => __('Memory for each worker', 'oxide-cache'),
            'serializer' => __('Serializer', 'oxide-cache'),
            'compression' => __('Compression', 'oxide-cache'),
            'prefetch' => __('Prefetch', 'oxide-cache'),
            'maxttl' => __('Longest TTL, in seconds', 'oxide-cache'),
            'queryttl' => __('Longest TTL of queries, in seconds', 'oxide-cache'),
            'network_flush' => __('Network flush', 'oxide-cache'),
            'debts' => __('Invalidations waiting for Redis', 'oxide-cache'),
        ];
    }
}
