<?php

declare(strict_types=1);

namespace OxideCache\Tests\Insights;

use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\TestCase;
use OxideCache\Tests\Support\Wait;

abstract class InsightsTestCase extends TestCase
{
    protected const EVERYTHING = [
        'prefix' => 'shop',
        'insights_sample_rate' => 1,
        'insights_key_tracking' => true,
        'insights_ttl_tracking' => true,
        'timeout' => 30,
        'read_timeout' => 30,
    ];

    /** Calls a native function from a request that is not sampled itself. */
    protected static function native(Host $host, string $function, mixed ...$arguments): mixed
    {
        $request = $host->open(config: ['insights_sample_rate' => 0]);
        $result = $request->call("Ocp\\{$function}", ...$arguments);
        $request->end();
        return $result;
    }

    /** A site whose web requests are sampled, and whose commands are not. One worker never collides with itself. */
    protected function sampledSite(array $config = [], mixed ...$options): Site
    {
        $settings = var_export($config + self::EVERYTHING + $this->redis()->config(), true);
        $unsampled = "(PHP_SAPI === 'cli' ? ['insights_sample_rate' => 1e-30] : [])";
        return $this->site(
            ...$options
            + [
                'config' => false,
                'prelude' => "define('WP_REDIS_CONFIG', {$unsampled} + {$settings});",
                'workers' => 1,
            ],
        );
    }

    /** Samples are written after the response, so this waits until the site's one worker is free. */
    protected static function visit(Site $site, string $path, int $times = 1, array $headers = []): void
    {
        for ($visit = 0; $visit < $times; $visit++) {
            self::assertSame(200, $site->visitor()->get($path, $headers)->status);
        }
        file_put_contents("{$site->root}/idle.php", 'idle');
        Wait::until(static fn() => $site->visitor()->get('/idle.php')->body === 'idle');
    }

    protected static function row(array $rows, string $field, string $name): ?array
    {
        return array_column($rows, null, $field)[$name] ?? null;
    }

    protected static function pick(array $row, string ...$fields): array
    {
        return array_map(static fn($field) => $row[$field], $fields);
    }
}
