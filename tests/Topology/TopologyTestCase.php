<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology;

use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\TestCase;
use OxideCache\Tests\Support\Wait;

/** Hosts on a topology's servers, and the checks that several topologies need. */
abstract class TopologyTestCase extends TestCase
{
    /** Unless a test is about timeouts, a busy machine must not cause any. */
    private const DEFAULTS = ['prefix' => 'site', 'timeout' => 30, 'read_timeout' => 30, 'insights_sample_rate' => 0];

    protected function hostOn(array $config, mixed ...$options): Host
    {
        return $this->host(...$options, config: $config + self::DEFAULTS);
    }

    /** The servers as `wp redis status` reports them. */
    protected static function servers(Host $host): array
    {
        return $host->run(static function () {
            wp_cache_get('connect');
            return \Ocp\admin_status()['redis'];
        });
    }

    /** Reads $key in group "g" until a request gets it from worker memory, for a single round trip. */
    protected static function assertWarm(Host $host, string $key, mixed $expected): void
    {
        Wait::until(static function () use ($host, $key, $expected): bool {
            [$value, $stats] = $host->run(static fn() => [wp_cache_get($key, 'g'), \Ocp\request_stats()]);
            self::assertSame($expected, $value);
            return $stats['round_trips'] === 1;
        }, 'a request of one round trip');
    }

    /** Stores a value once the servers take it again, after a failover or an outage. */
    protected static function setEventually(Host $host, string $key, mixed $value): void
    {
        Wait::until(static fn() => $host->set($key, $value, 'g'), 'a write to succeed');
    }

    /** The host answers from request memory, and its log names the cause. */
    protected static function assertUnusable(Host $host, string $cause): void
    {
        self::assertSame([false, 1], $host->run(static fn() => [wp_cache_set('k', 1, 'g'), wp_cache_get('k', 'g')]));
        self::assertStringContainsString($cause, $host->log());
    }
}
