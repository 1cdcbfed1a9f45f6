<?php

declare(strict_types=1);

namespace OxideCache;

/** Who may manage the cache. */
final class Capability
{
    public const MANAGE = 'objectcache_manage';

    /**
     * Gives the capability to a single site's administrators, unless their role says otherwise.
     * On a network only its administrators have it, as they have every capability.
     *
     * @param array<string, bool> $capabilities
     * @return array<string, bool>
     */
    public static function grant(array $capabilities): array
    {
        if (($capabilities['manage_options'] ?? false) && !is_multisite()) {
            $capabilities[self::MANAGE] ??= true;
        }

        return $capabilities;
    }

    public static function canManage(): bool
    {
        return current_user_can(self::MANAGE);
    }

    /** Whether the user may do what reaches beyond one site. */
    public static function canManageNetwork(): bool
    {
        return self::canManage() && (!is_multisite() || current_user_can('manage_network_options'));
    }
}
