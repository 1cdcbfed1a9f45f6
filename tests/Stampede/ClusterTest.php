<?php

declare(strict_types=1);

namespace OxideCache\Tests\Stampede;

use OxideCache\Tests\Topology\Fixtures\Cluster;

final class ClusterTest extends LeaseCase
{
    public static function setUpBeforeClass(): void
    {
        self::$server = (new Cluster())->config();
    }
}
