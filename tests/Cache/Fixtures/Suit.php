<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache\Fixtures;

enum Suit: string
{
    case Hearts = 'H';
}
