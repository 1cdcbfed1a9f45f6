<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache\Fixtures;

/** Awake only if it was constructed or unserialized in the current request. */
final class Sleeper
{
    private static ?string $request = null;
    private ?string $awakeIn = null;

    public function __construct(
        public string $name,
    ) {
        $this->__wakeup();
    }

    public function __sleep(): array
    {
        return ['name'];
    }

    public function __wakeup(): void
    {
        $this->awakeIn = self::$request ??= uniqid('', true);
    }

    public function isAwake(): bool
    {
        return $this->awakeIn !== null && $this->awakeIn === self::$request;
    }
}
