<?php

declare(strict_types=1);

namespace OxideCache\Tests\Rest;

use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\Visitor;

/** The routes on a single site with some traffic behind it. */
final class SiteRoutesTest extends RestTestCase
{
    private static Site $site;
    private static Visitor $admin;

    public static function setUpBeforeClass(): void
    {
        self::$site = new Site(redis: new RedisServer(), config: Traffic::CONFIG, plugins: [Traffic::PLUGIN]);
        self::$admin = self::$site->login();
        Traffic::visit(self::$site);
    }

    protected function assertPostConditions(): void
    {
        self::assertSame('', self::$site->log());
    }

    public function testTheseTestsKnowEveryRoute(): void
    {
        $index = array_keys(self::ok(self::$admin->rest('GET', '/objectcache/v1'))['routes']);
        $routes = preg_replace(['~^/objectcache/v1/?~', '~\(.*\)~'], ['', 'woocommerce'], $index);
        self::assertEqualsCanonicalizing(
            ['', ...self::SITE_READS, ...self::NETWORK_READS, ...array_keys(self::WRITES)],
            $routes,
        );
    }

    public function testEveryResponseFitsItsPublishedSchema(): void
    {
        $responses = [
            'key_growth/scan' => self::write(self::$admin, 'key_growth/scan', ['group' => Traffic::GROUP]),
            'flush' => self::write(self::$admin, 'flush', ['scope' => 'group', 'group' => 'unused']),
            'dropin' => self::write(self::$admin, 'dropin', ['action' => 'update']),
        ];
        foreach (array_diff([...self::SITE_READS, ...self::NETWORK_READS], ['metrics/prometheus']) as $route) {
            $responses[$route] = self::read(self::$admin, $route);
        }
        $wordpress = self::$site->open();
        foreach ($responses as $route => $response) {
            $body = self::ok($response);
            $schema = self::ok(self::$admin->rest('OPTIONS', "/objectcache/v1/{$route}"))['schema'];
            self::assertSame($schema['required'], array_keys($body), $route);
            self::assertTrue($wordpress->run(static function () use ($body, $schema, $route) {
                $result = rest_validate_value_from_schema($body, $schema, $route);
                return $result === true ?: $result->get_error_message();
            }));
        }
        $wordpress->end();
    }

    public function testVisitorsAndSubscribersAreRefused(): void
    {
        self::$site->addUser('reader', 'subscriber');
        self::assertEveryRouteRefuses(self::$site->visitor(), 401);
        self::assertEveryRouteRefuses(self::$site->login('reader'), 403);
    }

    public function testACookieIsNotEnoughWithoutItsNonce(): void
    {
        Traffic::plant(self::$site, 'guarded', 1);
        $flush = static fn($headers) => self::$admin->post(
            '/wp-json/objectcache/v1/flush',
            ['scope' => 'all'],
            $headers,
        );

        self::assertError(401, 'rest_forbidden', $flush([]));
        self::assertError(403, 'rest_cookie_invalid_nonce', $flush(['X-WP-Nonce' => 'abcdef0123']));
        self::assertError(401, 'rest_forbidden', self::$admin->get('/wp-json/objectcache/v1/status'));
        self::assertTrue(Traffic::holds(self::$site, 'guarded'));
    }

    public function testAGetChangesNothing(): void
    {
        Traffic::plant(self::$site, 'kept', 3);
        $state = static fn() => [
            self::ok(self::read(self::$admin, 'flush/log')),
            self::ok(self::read(self::$admin, 'key_growth'))['scans'],
            self::keysByGroup(self::read(self::$admin, 'groups'))['kept'],
            is_file(self::$site->content . '/object-cache.php'),
        ];
        $before = $state();

        foreach ([...self::SITE_READS, ...self::NETWORK_READS] as $route) {
            self::assertSame(200, self::read(self::$admin, $route, ['group' => 'kept', 'scan' => 1])->status, $route);
        }
        foreach (self::WRITES as $route => $body) {
            self::assertError(404, 'rest_no_route', self::read(self::$admin, $route, $body), $route);
            $disguised = self::read(self::$admin, $route, $body + ['_method' => 'POST']);
            self::assertError(405, 'objectcache_method', $disguised, $route);
        }

        self::assertSame($before, $state());
    }

    public function testReportsNameThePluginAndItsGroup(): void
    {
        $summary = self::ok(self::read(self::$admin, 'summary'));
        $insights = self::ok(self::read(self::$admin, 'insights', ['hours' => 168]));
        $growth = self::ok(self::read(self::$admin, 'key_growth', ['group' => Traffic::GROUP]));

        self::assertSame('Noisy & "Loud"', $summary['attention']['name']);
        self::assertSame(168, $insights['coverage']['hours']);
        self::assertSame('plugin:noisy', array_column($insights['advice'], 'component', 'group')[Traffic::GROUP]);
        self::assertSame([Traffic::GROUP], array_column($growth['sampled']['groups'], 'group'));
    }

    public function testSavingsLeaveOutWhatCoreWouldHaveHit(): void
    {
        $saved = self::ok(self::read(self::$admin, 'summary'))['saved'];
        $totals = self::ok(self::read(self::$admin, 'series'))['totals'];
        $repeats = $totals['request_hit_ratio'] * ($totals['hits'] + $totals['misses']);

        self::assertGreaterThan(0, $saved);
        self::assertLessThanOrEqual($totals['hits'] - $repeats + 1, $saved);
    }

    public function testPrometheusGetsPlainTextWithAnApplicationPassword(): void
    {
        self::$site->addMuPlugin('passwords', "add_filter('wp_is_application_passwords_available', '__return_true');");
        [$password] = self::$site->run(static fn() => \WP_Application_Passwords::create_new_application_password(1, [
            'name' => 'Prometheus',
        ]));
        $headers = ['Authorization' => 'Basic ' . base64_encode("admin:{$password}")];

        $response = self::$site->visitor()->get('/wp-json/objectcache/v1/metrics/prometheus', $headers);

        self::assertSame(200, $response->status);
        self::assertStringStartsWith('text/plain; version=0.0.4', $response->headers['content-type']);
        self::assertStringStartsWith('# HELP ', $response->body);
        $name = self::ok(self::read(self::$admin, 'metrics'))['metrics'][0]['name'];
        self::assertMatchesRegularExpression("/^{$name}(\{.*\})? [\d.]+$/m", $response->body);
    }

    public function testArgumentsAreCheckedAtTheirEdges(): void
    {
        $refused = [
            ['insights', ['hours' => 0]],
            ['series', ['hours' => 169]],
            ['ttl_history', ['hours' => '1.5']],
            ['key_growth', ['hours' => 25]],
            ['groups', ['memory' => 'perhaps']],
            ['groups/scan', ['cursor' => ['a']]],
            ['flush/preview', ['group' => '']],
            ['metrics', ['site' => 0]],
        ];
        foreach ($refused as [$route, $query]) {
            self::assertError(400, 'rest_invalid_param', self::read(self::$admin, $route, $query), $route);
        }
        $largest = ['scans' => 2000, 'keys' => 1_000_000, 'seconds' => 30];
        foreach ($largest as $name => $limit) {
            $response = self::write(self::$admin, 'key_growth/scan', ['group' => 'posts', $name => $limit + 1]);
            self::assertError(400, 'rest_invalid_param', $response, $name);
        }
        self::ok(self::write(self::$admin, 'key_growth/scan', ['group' => 'posts'] + $largest));
        self::assertError(404, 'objectcache_site', self::read(self::$admin, 'insights', ['site' => 2]));
        self::assertError(400, 'objectcache_invalid', self::read(self::$admin, 'presets/unheard-of'));
    }

    public function testAnAmbiguousFlushIsRefused(): void
    {
        Traffic::plant(self::$site, 'meant', 1);
        self::assertError(400, 'rest_missing_callback_param', self::write(self::$admin, 'flush', ['group' => 'meant']));
        foreach ([['all', ['group' => 'meant']], ['all', ['site' => 1]], ['group', []]] as [$scope, $body]) {
            self::assertError(400, 'objectcache_invalid', self::write(self::$admin, 'flush', ['scope' => $scope]
            + $body));
        }
        self::assertTrue(Traffic::holds(self::$site, 'meant'));
    }

    public function testAListedNameFlushesThatGroupAndNoOther(): void
    {
        $names = ["caf\xe9" => 'caf%E9', 'caf%E9' => 'caf%25E9', "a\0*" => 'a%00*', 'a b+c' => 'a b+c', '7' => '7'];
        foreach (array_keys($names) as $bytes) {
            Traffic::plant(self::$site, (string) $bytes, 2);
        }
        foreach ($names as $bytes => $listed) {
            self::assertSame(2, self::keysByGroup(self::read(self::$admin, 'groups'))[$listed]);
            self::assertSame(2, self::ok(self::read(self::$admin, 'flush/preview', ['group' => $listed]))['matched']);

            $flushed = self::ok(self::write(self::$admin, 'flush', ['scope' => 'group', 'group' => $listed]));

            self::assertSame($listed, $flushed['group']);
            self::assertFalse(Traffic::holds(self::$site, (string) $bytes));
            $entry = self::ok(self::read(self::$admin, 'flush/log'))['flushes'][0];
            self::assertSame([$listed, 'admin'], [$entry['group'], $entry['user_name']]);
        }
    }

    public function testAResumedScanKeepsItsBudgetAndAddsUp(): void
    {
        Traffic::plant(self::$site, 'many', 4500);
        [$cursor, $counted, $responses] = [null, 0, 0];
        do {
            $response = self::read(self::$admin, 'groups/scan', ['cursor' => $cursor]);
            $page = self::ok($response);
            self::assertLessThanOrEqual(2000, $page['examined']);
            self::assertLessThanOrEqual(20, $page['scans']);
            $counted += self::keysByGroup($response)['many'] ?? 0;
            $cursor = $page['cursor'];
            $responses++;
        } while (!$page['done']);

        self::assertSame(4500, $counted);
        self::assertGreaterThanOrEqual(3, $responses);
        self::assertTrue(self::ok(self::read(self::$admin, 'cleanup/preview'))['sample']);
    }

    public function testACursorServesOnlyTheUserWhoGotIt(): void
    {
        Traffic::plant(self::$site, 'many', 4500);
        self::$site->addUser('colleague', 'administrator');
        $cursor = self::ok(self::read(self::$admin, 'groups/scan'))['cursor'];
        $altered = substr_replace($cursor, $cursor[5] === 'A' ? 'B' : 'A', 5, 1);
        $resume = static fn($visitor, $cursor) => self::read($visitor, 'groups/scan', ['cursor' => $cursor]);

        self::assertError(400, 'objectcache_cursor', $resume(self::$site->login('colleague'), $cursor));
        self::assertError(400, 'objectcache_cursor', $resume(self::$admin, $altered));
        self::assertError(400, 'objectcache_cursor', $resume(self::$admin, '0'));
        self::assertError(400, 'objectcache_cursor', $resume(self::$admin, "\xff\xfe"));
        self::ok($resume(self::$admin, $cursor));
    }
}
