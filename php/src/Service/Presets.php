<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Extension;
use OxideCache\Failure;

/**
 * The catalogue of presets and what each would change. Nothing here changes a setting.
 *
 * @phpstan-type Change array{setting: string, current: mixed, preset: mixed, resulting: mixed, changed: bool, explicit: bool}
 * @phpstan-type Native array{id: string, name: string, description: ?string, active: bool, settings: array<string, mixed>, manifest: string, php: string, json: string, diff: list<Change>}
 * @phpstan-type Detail array{id: string, name: string, description: ?string, active: bool, settings: array<string, mixed>, manifest: string, php: string, json: string, diff: list<Change>, effect: string}
 */
final class Presets
{
    /** One byte more than a manifest may have: enough to refuse a file without reading all of it. */
    public const READ_LIMIT = (64 * 1024) + 1;

    /**
     * @return list<Native>
     * @throws Failure
     */
    public function all(): array
    {
        return Extension::call(static fn(): array => \Ocp\admin_presets());
    }

    /**
     * @return null|array{id: string, name: string}
     * @throws Failure
     */
    public function current(): ?array
    {
        $config = Extension::call(static fn(): array => \Ocp\admin_config());

        return (
            $config['preset'] === null ? null : ['id' => $config['preset'], 'name' => (string) $config['preset_name']]
        );
    }

    /**
     * @return Detail
     * @throws Failure
     */
    public function show(string $id): array
    {
        return self::withEffect(Extension::call(static fn(): array => \Ocp\admin_preset($id)));
    }

    /**
     * Validates the bytes of a manifest file.
     *
     * @return Detail
     * @throws Failure
     */
    public function import(string $json): array
    {
        $encoded = rawurlencode(substr($json, 0, self::READ_LIMIT));

        return self::withEffect(Extension::call(static fn(): array => \Ocp\admin_preset_import($encoded)));
    }

    /**
     * This site's portable settings as a manifest file.
     *
     * @throws Failure
     */
    public function export(string $id = 'custom', string $name = 'Custom'): string
    {
        return Extension::call(static fn(): string => \Ocp\admin_preset_export($id, $name));
    }

    /**
     * @param Native $preset
     * @return Detail
     */
    private static function withEffect(array $preset): array
    {
        $preset['effect'] = is_multisite()
            ? __(
                'A preset applies to every site of the network, from the next request on. Existing keys keep their TTLs.',
                'oxide-cache',
            )
            : __(
                'A preset applies to the whole site, from the next request on. Existing keys keep their TTLs.',
                'oxide-cache',
            );

        return $preset;
    }
}
