<?php

declare(strict_types=1);

namespace OxideCache\Tests\Stampede;

use OxideCache\Tests\Topology\Fixtures\Sentinels;

final class SentinelTest extends LeaseCase
{
    public static function setUpBeforeClass(): void
    {
        self::$server = (new Sentinels())->config();
    }
}
