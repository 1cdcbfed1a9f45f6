<?php

declare(strict_types=1);

namespace OxideCache\Entities;

use InvalidArgumentException;

/** How a family's records are stored. */
final class Options
{
    /**
     * @param int $minTtl In seconds. Each write draws its TTL from this to `$maxTtl`.
     * @param string|null $literalPrefix If set, even to '', each record is also stored as plain JSON under this
     *                                   prefix and its key, for other services.
     * @param int $leaseMs How long a load may take and still be stored.
     * @param int $waitMs How long to wait for another process's load.
     */
    public function __construct(
        public readonly int $minTtl = 300,
        public readonly int $maxTtl = 900,
        public readonly ?string $literalPrefix = null,
        public readonly int $leaseMs = 10_000,
        public readonly int $waitMs = 1000,
    ) {
        self::check('minTtl', $minTtl, 1, 2_592_000);
        self::check('maxTtl', $maxTtl, $minTtl, 2_592_000);
        self::check('leaseMs', $leaseMs, 1, 60_000);
        self::check('waitMs', $waitMs, 0, 60_000);
    }

    private static function check(string $name, int $value, int $least, int $most): void
    {
        if ($value < $least || $value > $most) {
            throw new InvalidArgumentException("{$name} must be from {$least} to {$most}, not {$value}.");
        }
    }
}
