<?php

declare(strict_types=1);

namespace OxideCache\Entities;

/**
 * Where one record is stored.
 *
 * @internal
 */
final class Address
{
    public function __construct(
        private readonly string $family,
        private readonly ?int $site,
        private readonly string $key,
        private readonly ?string $literal,
    ) {}

    /** @return array{family: string, site: ?int, key: string, literal: ?string} */
    public function toArray(): array
    {
        return ['family' => $this->family, 'site' => $this->site, 'key' => $this->key, 'literal' => $this->literal];
    }

    /**
     * The invalidation of these records, as lines of the invalidation log.
     *
     * @param list<self> $addresses
     * @return list<string>
     */
    public static function formatLines(array $addresses): array
    {
        $lines = [];
        foreach ($addresses as $address) {
            $lines[] =
                'key ' . ($address->site ?? 'global') . " entity-{$address->family} " . rawurlencode($address->key);
            if ($address->literal !== null) {
                $lines[] = 'literal ' . rawurlencode($address->literal);
            }
        }
        return $lines;
    }
}
