<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Extension;
use OxideCache\Failure;
use OxideCache\Plugin;

/**
 * Whether the cache is running, and on what.
 *
 * @phpstan-import-type State from DropIn
 * @phpstan-type Report array{state: string, label: string, message: string, versions: array{plugin: string, extension: ?string, dropin: ?string, php: string}, dropin: State, config: ?array<string, mixed>, redis: ?array<string, mixed>, worker: ?array<string, int>, debts: ?int, error: ?string}
 */
final class Status
{
    /** @return Report */
    public function get(): array
    {
        $dropIn = (new DropIn())->state();
        $obstacle = Extension::obstacle();
        KeyNamespace::bindWithoutDropIn();
        $config = $obstacle === null ? \Ocp\admin_config() : null;
        $live = $obstacle === null ? \Ocp\admin_status() : null;
        $error = $obstacle['message'] ?? $live['error'] ?? null;
        $state = $obstacle['state'] ?? match (true) {
            $dropIn['state'] === 'foreign' => 'foreign_dropin',
            $dropIn['state'] === 'missing' => 'not_enabled',
            $config['disabled'] ?? false => 'disabled',
            $error !== null => 'unreachable',
            default => 'connected',
        };
        [$label, $message] = self::describe($state, (string) $error);

        return [
            'state' => $state,
            'label' => $label,
            'message' => $message,
            'versions' => [
                'plugin' => Plugin::VERSION,
                'extension' => Extension::version(),
                'dropin' => $dropIn['state'] === 'foreign' ? null : $dropIn['version'],
                'php' => PHP_VERSION,
            ],
            'dropin' => $dropIn,
            'config' => $config,
            'redis' => $live['redis'] ?? null,
            'worker' => $live['worker'] ?? null,
            'debts' => $live['debts'] ?? null,
            'error' => $error,
        ];
    }

    /**
     * Throws unless the cache would run once its drop-in is installed.
     *
     * @throws Failure
     */
    public static function requireUsable(): void
    {
        if (Extension::call(static fn(): bool => \Ocp\admin_config()['disabled'])) {
            throw new Failure('unavailable', __('WP_REDIS_DISABLED is set. Remove it first.', 'oxide-cache'));
        }

        foreach (\Ocp\admin_findings() as $finding) {
            if ($finding['status'] === 'failure') {
                throw new Failure('redis', "{$finding['message']} {$finding['remedy']}");
            }
        }
    }

    /** @return array{string, string} */
    private static function describe(string $state, string $error): array
    {
        return match ($state) {
            'extension_missing' => [__('Extension missing', 'oxide-cache'), $error],
            'extension_incompatible' => [__('Extension incompatible', 'oxide-cache'), $error],
            'misconfigured' => [__('Misconfigured', 'oxide-cache'), $error],
            'unreachable' => [__('Redis unreachable', 'oxide-cache'), $error],
            'foreign_dropin' => [
                __('Another cache is installed', 'oxide-cache'),
                __('object-cache.php belongs to another cache. `wp redis enable --force` replaces it.', 'oxide-cache'),
            ],
            'not_enabled' => [
                __('Not enabled', 'oxide-cache'),
                __('The drop-in is not installed. `wp redis enable` installs it.', 'oxide-cache'),
            ],
            'disabled' => [
                __('Disabled', 'oxide-cache'),
                __(
                    'WP_REDIS_DISABLED is set, so nothing is cached between requests. Remove it to resume.',
                    'oxide-cache',
                ),
            ],
            default => [__('Connected', 'oxide-cache'), __('The object cache is running on Redis.', 'oxide-cache')],
        };
    }
}
