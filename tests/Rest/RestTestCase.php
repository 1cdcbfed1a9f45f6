<?php

declare(strict_types=1);

namespace OxideCache\Tests\Rest;

use OxideCache\Tests\Support\Response;
use OxideCache\Tests\Support\TestCase;
use OxideCache\Tests\Support\Visitor;

abstract class RestTestCase extends TestCase
{
    protected const SITE_READS = [
        'status',
        'summary',
        'series',
        'insights',
        'ttl_history',
        'key_growth',
        'metrics',
        'metrics/prometheus',
        'groups',
        'groups/scan',
        'cleanup/preview',
        'flush/preview',
    ];
    protected const NETWORK_READS = ['doctor', 'flush/log', 'presets', 'presets/woocommerce'];
    protected const WRITES = [
        'flush' => ['scope' => 'all'],
        'dropin' => ['action' => 'disable'],
        'key_growth/scan' => ['group' => 'users'],
    ];

    protected static function read(Visitor $visitor, string $route, array $query = [], string $site = ''): Response
    {
        return $visitor->rest('GET', "/objectcache/v1/{$route}?" . http_build_query($query), site: $site);
    }

    protected static function write(Visitor $visitor, string $route, array $body, string $site = ''): Response
    {
        return $visitor->rest('POST', "/objectcache/v1/{$route}", $body, $site);
    }

    protected static function ok(Response $response): array
    {
        self::assertSame(200, $response->status, $response->body);
        return $response->json();
    }

    protected static function assertError(int $status, string $code, Response $response, string $case = ''): void
    {
        self::assertSame($status, $response->status, "{$case}: {$response->body}");
        self::assertSame($code, $response->json()['code'], $case);
    }

    protected static function assertEveryRouteRefuses(Visitor $visitor, int $status, string $site = ''): void
    {
        foreach ([...self::SITE_READS, ...self::NETWORK_READS] as $route) {
            self::assertError($status, 'rest_forbidden', self::read($visitor, $route, site: $site), $route);
        }
        foreach (self::WRITES as $route => $body) {
            self::assertError($status, 'rest_forbidden', self::write($visitor, $route, $body, $site), $route);
        }
    }

    /** Live keys by group. */
    protected static function keysByGroup(Response $response): array
    {
        return array_column(self::ok($response)['groups'], 'keys', 'group');
    }
}
