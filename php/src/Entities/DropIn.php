<?php

declare(strict_types=1);

namespace OxideCache\Entities;

use Ocp;
use OxideCacheOutbox;
use OxideCacheTable;
use OxideCacheTransactions;

/**
 * The drop-in, which may be absent or lack the extension. Where it is absent nothing is cached.
 *
 * @internal
 */
final class DropIn
{
    public static function isNative(): bool
    {
        return self::isLoaded() && constant('OXIDE_CACHE_NATIVE') === true;
    }

    public static function isInTransaction(): bool
    {
        return self::isLoaded() && OxideCacheTransactions::isOpen();
    }

    /**
     * False if the invalidation is unconfirmed, and so recorded as pending.
     *
     * @param list<Address> $addresses
     */
    public static function invalidate(array $addresses): bool
    {
        if ($addresses === [] || !self::isLoaded()) {
            return true;
        }
        if (self::isNative()) {
            return Ocp\entity_invalidate(array_map(
                static fn(Address $address): array => $address->toArray(),
                $addresses,
            ));
        }
        OxideCacheOutbox::recordInvalidations(Address::formatLines($addresses));
        return false;
    }

    /** @param list<Address> $addresses */
    public static function insertOutboxRow(array $addresses): ?string
    {
        return $addresses !== [] && self::isLoaded()
            ? OxideCacheOutbox::insertRow(Address::formatLines($addresses))
            : null;
    }

    public static function deleteOutboxRow(?string $rowName): void
    {
        if ($rowName !== null) {
            OxideCacheTable::deleteByName($rowName);
        }
    }

    private static function isLoaded(): bool
    {
        return defined('OXIDE_CACHE_NATIVE');
    }
}
