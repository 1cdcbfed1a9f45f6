<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache\Fixtures;

final class Packed
{
    public function __construct(
        private array $items,
    ) {}

    public function __serialize(): array
    {
        return ['csv' => implode(',', $this->items)];
    }

    public function __unserialize(array $data): void
    {
        $this->items = explode(',', $data['csv']);
    }
}
