<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache\Fixtures;

/** Runs $GLOBALS['hooks'][<magic method>], once, when PHP calls that method. */
final class Hooked
{
    /** For each magic method, code that makes the cache call it. $class is this class, and the key "hooked" holds one. */
    public const TRIGGERS = [
        '__wakeup' => 'wp_cache_get_multiple(["plain", "hooked"], "g");',
        '__clone' => 'wp_cache_set("other", new $class(), "g"); wp_cache_get("other", "g");',
        '__sleep' => 'wp_cache_set_multiple(["first" => 1, "other" => [new $class()]], "g");',
        '__destruct' => 'wp_cache_set("other", [new $class()], "g"); wp_cache_set("other", 1, "g"); wp_cache_flush_runtime();',
    ];

    /** Ways for a hook not to return. */
    public const ENDINGS = [
        'throw new RuntimeException("thrown");',
        'exit;',
        'eval("class stdClass {}");',
        'ini_set("memory_limit", "32M"); str_repeat("x", 1 << 30);',
        'set_time_limit(1); posix_kill(getmypid(), 27); while (true);', // SIGPROF is how PHP's timer fires
    ];

    public string $name = 'hooked';

    public function __sleep(): array
    {
        self::fire('__sleep');
        return ['name'];
    }

    public function __wakeup(): void
    {
        self::fire('__wakeup');
    }

    public function __clone()
    {
        self::fire('__clone');
    }

    public function __destruct()
    {
        self::fire('__destruct');
    }

    private static function fire(string $method): void
    {
        $hook = $GLOBALS['hooks'][$method] ?? null;
        unset($GLOBALS['hooks'][$method]);
        $hook && $hook();
    }
}
