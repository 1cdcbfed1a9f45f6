<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use RuntimeException;

/** Polls for a condition, so that no test depends on how fast the machine is. */
final class Wait
{
    /** Returns the first truthy result of $condition. */
    public static function until(callable $condition, string $what = 'a condition', float $seconds = 60): mixed
    {
        $deadline = microtime(true) + $seconds;
        for ($pause = 1000; !($result = $condition()); $pause = min(2 * $pause, 25_000)) {
            if (microtime(true) > $deadline) {
                throw new RuntimeException("Waited {$seconds} s for {$what}.");
            }
            usleep($pause);
        }
        return $result;
    }
}
