<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

/**
 * Stops what a test started when that test ends, and what setUpBeforeClass() started when the class ends.
 * Whatever is left when this process dies, even by SIGKILL, is removed by runtime/reaper.sh.
 */
final class Cleanup
{
    private static array $actions = [];
    private static array $reaper = [];

    public static function defer(callable $action): void
    {
        self::$actions[] = $action;
    }

    public static function mark(): int
    {
        return count(self::$actions);
    }

    /** Runs the actions deferred since $mark, newest first. */
    public static function release(int $mark): void
    {
        while (count(self::$actions) > $mark) {
            array_pop(self::$actions)();
        }
    }

    /** Whatever $start starts lives until the end of the run. */
    public static function keep(callable $start): mixed
    {
        $mark = self::mark();
        $started = $start();
        array_splice(self::$actions, $mark);
        return $started;
    }

    /** @param 'kill'|'spare'|'remove' $order */
    public static function tellReaper(string $order, int|string $subject): void
    {
        if (self::$reaper === []) {
            $process = proc_open(['setsid', 'bash', __DIR__ . '/runtime/reaper.sh'], [['pipe', 'r']], $pipes);
            self::$reaper = [$process, $pipes[0]];
            // Registered at shutdown, it runs after every other shutdown function.
            register_shutdown_function('register_shutdown_function', static fn() => proc_close($process));
        }
        fwrite(self::$reaper[1], "{$order} {$subject}\n");
    }
}
