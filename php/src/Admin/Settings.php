<?php

declare(strict_types=1);

namespace OxideCache\Admin;

use OxideCache\Capability;
use OxideCache\Failure;
use OxideCache\Rest\Routes;
use OxideCache\Service\Flush;

/** What the scripts need to know before their first request. */
final class Settings
{
    /** Sites in the picker. The others are reached from the network's list of sites. */
    private const LISTED_SITES = 100;

    /** @return array<string, mixed> */
    public static function forScreen(string $tab): array
    {
        return [
            'tab' => $tab,
            'url' => Screen::url(),
            'namespace' => Routes::NAMESPACE,
            // Intl rejects some of WordPress's variants, such as pt_PT_ao90.
            'locale' => implode('-', array_slice(explode('_', get_user_locale()), 0, 2)),
            'multisite' => is_multisite(),
            'managesNetwork' => Capability::canManageNetwork(),
            'siteFlushIsShared' => self::siteFlushIsShared(),
            'currentSite' => get_current_blog_id(),
            'site' => self::site(),
            'sites' => is_network_admin() ? self::sites() : [],
            'components' => Components::names(),
        ];
    }

    /** The site that the address of the network's screen names. */
    public static function site(): ?int
    {
        $id = filter_var($_GET['site'] ?? null, FILTER_VALIDATE_INT, ['options' => ['min_range' => 1]]);
        return is_network_admin() && is_int($id) ? $id : null;
    }

    /** @return list<array{id: int, name: string}> */
    private static function sites(): array
    {
        /** @var list<int> $ids */
        $ids = get_sites(['fields' => 'ids', 'network_id' => get_current_network_id(), 'number' => self::LISTED_SITES]);
        $sites = [];
        foreach (array_unique([...$ids, self::site() ?? get_current_blog_id()]) as $id) {
            $site = get_site($id);
            $sites[] = ['id' => $id, 'name' => $site === null ? "#{$id}" : rtrim($site->domain . $site->path, '/')];
        }
        return $sites;
    }

    private static function siteFlushIsShared(): bool
    {
        try {
            return (new Flush())->siteFlushIsShared();
        } catch (Failure) {
            return true;
        }
    }
}
