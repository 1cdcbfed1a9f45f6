<?php

declare(strict_types=1);

namespace OxideCache\Tests\Runtime;

/** A plain object with typed properties. */
final class Row
{
    public bool $found = false;

    public function __construct(
        public int $id,
        public string $title,
        public array $tags,
    ) {}
}
