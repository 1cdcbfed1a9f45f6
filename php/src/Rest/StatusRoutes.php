<?php

declare(strict_types=1);

namespace OxideCache\Rest;

use OxideCache\Capability;
use OxideCache\Service\Doctor;
use OxideCache\Service\DropIn;
use OxideCache\Service\Presets;
use OxideCache\Service\Status;

/** Routes for the state of the cache, its drop-in and its presets. */
final class StatusRoutes
{
    /** @return list<Route> */
    public static function all(): array
    {
        $actions = ['enable', 'disable', 'update'];
        $action = Arguments::choice('action', __('What to do with the drop-in.', 'oxide-cache'), $actions);
        $force = Arguments::flag('force', __('Replace or remove a drop-in of another plugin.', 'oxide-cache'));

        return [
            new Route('/status', self::status(...), StatusSchemas::status(...)),
            (new Route('/doctor', self::doctor(...), StatusSchemas::doctor(...)))->networkWide(),
            (new Route('/dropin', self::dropIn(...), StatusSchemas::dropInChange(...)))
                ->post()
                ->takes($action, $force)
                ->networkWide(),
            (new Route('/presets', self::presets(...), StatusSchemas::presets(...)))->networkWide(),
            (new Route('/presets/(?P<id>[\w-]+)', self::preset(...), StatusSchemas::preset(...)))
                ->takes(Arguments::text('id', __('The ID of a preset.', 'oxide-cache')))
                ->networkWide(),
        ];
    }

    /**
     * A site's own manager learns whether the cache works, and nothing about the servers.
     *
     * @return array<string, mixed>
     */
    private static function status(Input $_input): array
    {
        $status = (new Status())->get();
        $public = ['state' => $status['state'], 'label' => $status['label'], 'available' => $status['redis'] !== null];
        $hidden = array_fill_keys(array_keys($status), null);
        return $public + (Capability::canManageNetwork() ? $status : $hidden);
    }

    /** @return array<string, mixed> */
    private static function doctor(Input $_input): array
    {
        return ['findings' => (new Doctor())->findings()];
    }

    /** @return array<string, mixed> */
    private static function dropIn(Input $input): array
    {
        $dropIn = new DropIn();
        $force = $input->flag('force');
        $changed = match ($input->text('action')) {
            'enable' => $dropIn->enable($force),
            'disable' => $dropIn->disable($force),
            default => $dropIn->update($force),
        };
        return ['changed' => $changed, 'dropin' => $dropIn->state()];
    }

    /** @return array<string, mixed> */
    private static function presets(Input $_input): array
    {
        return ['presets' => (new Presets())->all()];
    }

    /** @return array<string, mixed> */
    private static function preset(Input $input): array
    {
        return (new Presets())->show((string) $input->text('id'));
    }
}
