<?php

declare(strict_types=1);

namespace OxideCache\Tests\Rest;

use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\Visitor;

/** Who may do what on a network. The second site has a manager, and an administrator without the capability. */
final class NetworkRoutesTest extends RestTestCase
{
    private static Site $site;
    private static Visitor $admin;
    private static Visitor $manager;

    public static function setUpBeforeClass(): void
    {
        self::$site = new Site(
            redis: new RedisServer(),
            multisite: true,
            config: Traffic::CONFIG,
            plugins: [Traffic::PLUGIN],
        );
        self::$site->addSite('second');
        self::$site->addUser('owner', 'administrator', '/second/');
        Traffic::addManager(self::$site, 'manager', '/second/');
        self::$admin = self::$site->login();
        self::$manager = self::$site->login('manager');
    }

    protected function setUp(): void
    {
        self::$site->configure(config: Traffic::CONFIG);
        Traffic::plant(self::$site, 'first-only', 2);
        Traffic::plant(self::$site, 'second-only', 3, '/second/');
    }

    public function testASiteAdministratorIsRefused(): void
    {
        self::assertEveryRouteRefuses(self::$site->login('owner'), 403, '/second');
    }

    public function testAManagerHasNoRightsOnAnotherSite(): void
    {
        self::assertEveryRouteRefuses(self::$manager, 403);
        foreach (array_diff(self::SITE_READS, ['status']) as $route) {
            self::assertSame(200, self::read(self::$manager, $route, ['site' => 2], '/second')->status, $route);
            self::assertError(
                403,
                'rest_forbidden',
                self::read(self::$manager, $route, ['site' => 1], '/second'),
                $route,
            );
        }
    }

    public function testAManagerCannotReachTheNetwork(): void
    {
        foreach (self::NETWORK_READS as $route) {
            self::assertError(403, 'rest_forbidden', self::read(self::$manager, $route, site: '/second'), $route);
        }
        $writes = [
            ['flush', ['scope' => 'all']],
            ['flush', ['scope' => 'site', 'site' => 1]],
            ['flush', ['scope' => 'group', 'group' => 'first-only']],
            ['dropin', ['action' => 'disable']],
            ['key_growth/scan', ['group' => 'users']],
            ['key_growth/scan', ['group' => 'first-only', 'site' => 1]],
        ];
        foreach ($writes as [$route, $body]) {
            self::assertError(403, 'rest_forbidden', self::write(self::$manager, $route, $body, '/second'), $route);
        }
        $preview = self::read(self::$manager, 'flush/preview', ['group' => 'first-only'], '/second');
        self::assertError(403, 'rest_forbidden', $preview);
        self::assertTrue(Traffic::holds(self::$site, 'first-only'));
    }

    public function testAManagerSeesOnlyTheirSite(): void
    {
        $status = self::ok(self::read(self::$manager, 'status', site: '/second'));
        $keys = self::keysByGroup(self::read(self::$manager, 'groups', site: '/second'));
        $scan = self::ok(self::write(self::$manager, 'key_growth/scan', ['group' => 'second-only'], '/second'));

        self::assertSame(['state' => 'connected', 'label' => 'Connected', 'available' => true], array_filter($status));
        self::assertSame(3, $keys['second-only']);
        self::assertArrayNotHasKey('first-only', $keys);
        self::assertArrayNotHasKey('users', $keys);
        self::assertSame([2, 3], [$scan['site'], $scan['latest']['live_keys']]);
    }

    public function testAManagerFlushesTheirSiteUnlessGlobalGroupsGoWithIt(): void
    {
        self::ok(self::write(self::$manager, 'flush', ['scope' => 'site'], '/second'));
        self::assertFalse(Traffic::holds(self::$site, 'second-only', '/second/'));
        self::assertTrue(Traffic::holds(self::$site, 'first-only'));

        self::$site->configure(config: ['network_flush' => 'global']);
        self::assertError(403, 'rest_forbidden', self::write(self::$manager, 'flush', ['scope' => 'site'], '/second'));
    }

    public function testANetworkAdministratorChoosesTheSite(): void
    {
        $own = ['first-only' => 0, 'second-only' => 0];
        $keys = static fn($query) => array_intersect_key(
            self::keysByGroup(self::read(self::$admin, 'groups', $query)),
            $own,
        );
        self::assertEquals(['first-only' => 2, 'second-only' => 3], $keys([]));
        self::assertSame(['second-only' => 3], $keys(['site' => 2]));
        self::assertSame(2, self::ok(self::read(self::$admin, 'insights', ['site' => 2]))['site']);
        self::assertError(404, 'objectcache_site', self::write(self::$admin, 'flush', [
            'scope' => 'site',
            'site' => 9,
        ]));

        self::ok(self::write(self::$admin, 'flush', ['scope' => 'site', 'site' => 2]));

        self::assertFalse(Traffic::holds(self::$site, 'second-only', '/second/'));
        self::assertTrue(Traffic::holds(self::$site, 'first-only'));
    }

    public function testACursorIsBoundToItsSite(): void
    {
        Traffic::plant(self::$site, 'many', 2500, '/second/');
        $query = ['cursor' => self::ok(self::read(self::$admin, 'groups/scan', ['site' => 2]))['cursor']];

        self::assertError(400, 'objectcache_cursor', self::read(self::$admin, 'groups/scan', $query));
        self::assertError(400, 'objectcache_cursor', self::read(self::$admin, 'groups/scan', $query + ['site' => 1]));
        self::ok(self::read(self::$admin, 'groups/scan', $query + ['site' => 2]));
    }

    public function testAManagerLearnsNoAddressFromAnError(): void
    {
        $gone = $this->redis();
        $gone->stop();
        self::$site->configure(config: $gone->config());
        $toManager = self::read(self::$manager, 'groups', site: '/second');
        $toAdmin = self::read(self::$admin, 'groups');

        self::assertError(503, 'objectcache_redis', $toManager);
        self::assertStringNotContainsString((string) $gone->port, $toManager->body);
        self::assertStringContainsString((string) $gone->port, $toAdmin->body);
    }
}
