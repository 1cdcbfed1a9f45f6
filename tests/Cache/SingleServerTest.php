<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Support\TestCase;

final class SingleServerTest extends TestCase
{
    use Behaviour;

    protected function backend(): array
    {
        return $this->redis()->config();
    }
}
