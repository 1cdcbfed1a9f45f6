<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology\Fixtures;

/** One request against a full Redis. It runs in the host's process. */
final class EvictionWorkload
{
    public const HOT_KEY_COUNT = 100;
    public const VALUE_BYTES = 10_000;

    /**
     * Reads 1 MB of hot keys, checks the lock of the previous request, takes its own, and writes `$coldKeyCount`
     * keys that nobody reads.
     *
     * @return array{hit_count: int, has_lost_lock: bool}
     */
    public static function serveRequest(int $requestIndex, int $coldKeyCount): array
    {
        $hitCount = 0;
        for ($index = 0; $index < self::HOT_KEY_COUNT; $index++) {
            wp_cache_get("key{$index}", 'hot') === false
                ? wp_cache_set("key{$index}", random_bytes(self::VALUE_BYTES), 'hot', 86_400)
                : $hitCount++;
        }
        $hasLostLock = wp_cache_get('lock' . ($requestIndex - 1), 'locks', true) === false;
        wp_cache_add("lock{$requestIndex}", 1, 'locks', 600);
        for ($index = 0; $index < $coldKeyCount; $index++) {
            wp_cache_set("key{$requestIndex}-{$index}", random_bytes(self::VALUE_BYTES), 'cold', 3600);
        }
        return ['hit_count' => $hitCount, 'has_lost_lock' => $hasLostLock];
    }
}
