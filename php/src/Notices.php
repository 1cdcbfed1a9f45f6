<?php

declare(strict_types=1);

namespace OxideCache;

use OxideCache\Service\DropInFile;
use OxideCache\Service\Rivals;

/** Tells those who manage the cache when it is not doing its job. It asks Redis nothing. */
final class Notices
{
    private const SCREENS = ['dashboard', 'dashboard-network', 'plugins', 'plugins-network'];

    public static function show(): void
    {
        if (!in_array(get_current_screen()?->id, self::SCREENS, true) || !Capability::canManageNetwork()) {
            return;
        }

        $problem = Rivals::advice() ?? Extension::obstacle()['message'] ?? self::problem();

        if ($problem !== null) {
            printf(
                '<div class="notice notice-warning"><p><strong>Oxide Cache:</strong> %s</p></div>',
                esc_html($problem),
            );
        }
    }

    private static function problem(): ?string
    {
        return match ((new DropInFile())->identify()['state']) {
            'missing', 'foreign' => __(
                'The cache is not enabled. Enable it under Settings, Object Cache.',
                'oxide-cache',
            ),
            'outdated' => __('The drop-in is out of date. Update it under Settings, Object Cache.', 'oxide-cache'),
            default => Extension::isActive() && \Ocp\is_down()
                ? __('Redis does not answer, so pages are served without it.', 'oxide-cache')
                : null,
        };
    }
}
