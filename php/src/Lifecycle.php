<?php

declare(strict_types=1);

namespace OxideCache;

use OxideCache\Service\DropIn;

/** Keeps the drop-in in step with the plugin. What fails here shows in the status. */
final class Lifecycle
{
    /** Replaces a drop-in that an earlier release installed. */
    public static function updateDropIn(): void
    {
        $isPinned =
            defined('WP_REDIS_DISABLE_DROPIN_AUTOUPDATE')
            && filter_var(constant('WP_REDIS_DISABLE_DROPIN_AUTOUPDATE'), FILTER_VALIDATE_BOOL);

        if ($isPinned || wp_doing_ajax() || !Capability::canManageNetwork()) {
            return;
        }

        $dropIn = new DropIn();
        $state = $dropIn->state();

        if (
            $state['state'] === 'outdated'
            && $state['can_modify']
            && version_compare((string) $state['version'], Plugin::VERSION, '<')
        ) {
            self::attempt($dropIn->update(...));
        }
    }

    public static function deactivate(): void
    {
        $dropIn = new DropIn();

        if ($dropIn->state()['state'] !== 'foreign') {
            self::attempt($dropIn->disable(...));
        }
    }

    /** @param callable(): bool $change */
    private static function attempt(callable $change): void
    {
        try {
            $change();
        } catch (Failure $failure) {
            error_log('Oxide Cache left its drop-in as it was: ' . $failure->getMessage());
        }
    }
}
