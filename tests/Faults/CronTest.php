<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use PHPUnit\Framework\Attributes\DataProvider;

final class CronTest extends FaultCase
{
    /** Notes the spawning request instead of sending it, and notes each job. */
    private const SPY = <<<'PHP'
        add_filter('pre_get_ready_cron_jobs', function ($jobs) {
            $cron = _get_cron_array();
            return array_intersect_key($cron, [1 => 0, 2 => 0, 3 => 0]);
        });
        add_filter('pre_http_request', function ($response, $arguments, $url) {
            str_contains($url, 'wp-cron.php') && error_log("spawned {$url} ");
            return new WP_Error('noted', 'Noted.');
        }, 10, 3);
        add_action('job', fn($number) => error_log("job {$number}"));
        PHP;

    public static function conditions(): array
    {
        return [
            'healthy' => ['healthy'],
            'down' => ['down'],
            'full' => ['full'],
            'no row can be written' => ['no row'],
            'disabled' => ['disabled'],
        ];
    }

    /** @dataProvider conditions */
    #[DataProvider('conditions')]
    public function testOnePageSpawnsCronAndItRunsEveryJob(string $condition): void
    {
        $constants = [
            'DISABLE_WP_CRON' => false,
            'WP_CRON_LOCK_TIMEOUT' => 600,
            'WP_REDIS_DISABLED' => $condition === 'disabled',
        ];
        $site = $this->site(redis: $this->proxy(), constants: $constants);
        $site->addMuPlugin('spy', self::SPY);
        $site->run(static function (): void {
            remove_action('shutdown', '_wp_cron');
            array_map(static fn($number) => wp_schedule_single_event($number, 'job', [$number]), [1, 2, 3]);
        });
        match ($condition) {
            'down' => $this->proxy()->refuse(),
            'full' => $this->redis()->call('CONFIG', 'SET', 'maxmemory', 1),
            'no row' => $site->addMuPlugin(
                'deny',
                'add_filter("query", fn($sql) => str_contains($sql, "cache-cron") ? "" : $sql);',
            ),
            default => null,
        };

        for ($pages = 0; $pages < 3; $pages++) {
            self::assertSame(200, $site->visitor()->get('/robots.txt')->status);
        }
        self::assertSame(1, preg_match_all('~spawned \S+(/wp-cron\.php\S+)~', $site->log(), $spawned));

        $site->visitor()->get('/wp-cron.php?doing_wp_cron=1');
        self::assertStringNotContainsString('job', $site->log());
        $site->visitor()->get($spawned[1][0]);
        self::assertSame(3, preg_match_all('/job \d/', $site->log()));
        self::assertFalse($site->call('get_transient', 'doing_cron'));
    }
}
