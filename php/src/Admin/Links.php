<?php

declare(strict_types=1);

namespace OxideCache\Admin;

use OxideCache\Capability;

/** Links to the screen from the lists of plugins and of sites. */
final class Links
{
    /**
     * @param array<array-key, mixed> $links
     * @return array<array-key, mixed>
     */
    public static function plugin(array $links): array
    {
        return Capability::canManage() ? self::to(Screen::url(), __('Status', 'oxide-cache')) + $links : $links;
    }

    /**
     * @param array<array-key, mixed> $links
     * @return array<array-key, mixed>
     */
    public static function site(array $links, int|string $site): array
    {
        $url = Screen::url(['site' => (int) $site]);
        return Capability::canManageNetwork() ? $links + self::to($url, __('Object Cache', 'oxide-cache')) : $links;
    }

    /** @return array<string, string> */
    private static function to(string $url, string $label): array
    {
        return [Screen::SLUG => sprintf('<a href="%s">%s</a>', esc_url($url), esc_html($label))];
    }
}
