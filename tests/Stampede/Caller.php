<?php

declare(strict_types=1);

namespace OxideCache\Tests\Stampede;

use OxideCache\Tests\Support\Remote\Worker;
use OxideCache\Tests\Support\Request;
use PHPUnit\Framework\Assert;

/** Calls of ocp_remember() on the key 'key' in the group 'g'. Each gives [value, how often it computed]. */
final class Caller
{
    /** No lease runs out by accident, and nobody waits for one. */
    private const DEFAULTS = ['lease_ms' => 600_000, 'wait_ms' => 0];

    public static function remember(object $host, mixed $value, array $options = [], int $expire = 0): array
    {
        return $host->call(self::class . '::inside', $value, $options, $expire, false);
    }

    /** Returns once the request is inside its callback; resume() gives its result. */
    public static function hold(Request $request, mixed $value, array $options = [], int $expire = 0): Request
    {
        Assert::assertSame('computing', $request->call(self::class . '::inside', $value, $options, $expire, true));
        return $request;
    }

    /** Runs in the request. */
    public static function inside(mixed $value, array $options, int $expire = 0, bool $pause = false): array
    {
        $computed = 0;
        $callback = static function () use ($value, $pause, &$computed): mixed {
            $computed++;
            $pause && Worker::pause('computing');
            return $value;
        };
        return [ocp_remember('key', $expire, $callback, 'g', $options + self::DEFAULTS), $computed];
    }
}
