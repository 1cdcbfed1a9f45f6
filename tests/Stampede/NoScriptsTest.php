<?php

declare(strict_types=1);

namespace OxideCache\Tests\Stampede;

use OxideCache\Tests\Support\RedisServer;

final class NoScriptsTest extends LeaseCase
{
    public static function setUpBeforeClass(): void
    {
        self::$server = (new RedisServer())->addUser('site', '~* +@all -@scripting');
    }
}
