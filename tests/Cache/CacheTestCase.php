<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\TestCase;

/** These tests are not about timeouts, so a busy machine must not cause any. */
abstract class CacheTestCase extends TestCase
{
    protected const HOST_CONFIG = self::LONG_TIMEOUTS + ['prefix' => 'site'];

    /** The key in Redis, for names that need no escaping. */
    protected static function key(string $key, string $group = 'g', int|string $scope = 1): string
    {
        return "site:{$scope}:{$group}:{$key}";
    }

    /** Counts the lines of a host's error log that the cache wrote or PHP wrote about it. */
    protected static function logLines(Host $host): int
    {
        return substr_count($host->log(), "\n");
    }
}
