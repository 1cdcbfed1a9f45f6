<?php

declare(strict_types=1);

namespace OxideCache\Tests\Compatibility;

/** The records, generations and prefetch profile that 0.2.0 left in Redis. */
final class RecordsTest extends CompatibilityTestCase
{
    public function testEveryFormatAndCodecIsReadExactly(): void
    {
        Fixture::loadKeys($this->redis(), 'values');
        $host = $this->host();
        $expected = Samples::getValues();

        // Redis answers the first request, and worker memory the later ones.
        foreach (range(1, 3) as $requestNumber) {
            $request = $host->open();
            foreach (Samples::SERIALIZERS as $serializer) {
                foreach (Samples::COMPRESSIONS as $compression) {
                    foreach ($expected as $key => $value) {
                        self::assertSame(
                            serialize([$value, true]),
                            serialize($request->lookup($key, "{$serializer}-{$compression}")),
                            "{$key}, {$serializer}, {$compression}, request {$requestNumber}",
                        );
                    }
                }
            }
            $request->end();
        }
    }

    public function testLiveRecordsKeepTheirValuesAndTtls(): void
    {
        Fixture::loadKeys($this->redis(), 'records');
        $host = $this->host();

        self::assertSame('escaped', $host->get(Samples::ESCAPED_KEY, Samples::ESCAPED_KEY));
        self::assertSame('value', $host->get('expiring', 'transient'));
        self::assertFalse($host->add('lock', 'second', 'locks', 600));
        self::assertSame('holder', $host->get('lock', 'locks'));
        self::assertSame(42, $host->incr('counter', 1, 'counters'));
        self::assertEqualsWithDelta(3300, $this->redis()->call('TTL', 'shop:1:counters:counter'), 300);
    }

    public function testDeletedFlushedAndExpiredRecordsStayAbsent(): void
    {
        Fixture::loadKeys($this->redis(), 'records');
        $request = $this->host()->open();

        $keysByGroup = ['posts' => 'deleted', 'flushed' => 'key', 'post_meta' => 'key', 'reports' => 'invalidated'];
        foreach ($keysByGroup as $group => $key) {
            self::assertSame([false, false], $request->lookup($key, $group), $group);
            self::assertTrue($request->add($key, 'new', $group), $group);
        }
        self::assertSame([false, false], $request->lookup('stale', 'reports'));
    }

    public function testRememberedValuesKeepTheirTags(): void
    {
        $remember = static fn() => ocp_remember('tagged', 60, static fn() => 'computed', 'reports');
        foreach (['sales', 'stock'] as $tag) {
            $this->redis()->call('FLUSHALL');
            Fixture::loadKeys($this->redis(), 'records');
            $host = $this->host(sapi: 'cli');

            self::assertSame(['report'], $host->run($remember));
            self::assertTrue($host->call('ocp_invalidate_tags', $tag));
            self::assertSame('computed', $host->run($remember));
        }
    }

    public function testLeasesAreRespected(): void
    {
        Fixture::loadKeys($this->redis(), 'records');
        $host = $this->host();
        $options = ['wait_ms' => 0, 'stale' => 3600];
        $remember = static fn($key) => ocp_remember($key, 60, static fn() => 'computed', 'reports', $options);

        self::assertSame('computed', $host->run($remember, 'leased'));
        self::assertSame([false, false], $host->lookup('leased', 'reports'));
        self::assertSame('previous', $host->run($remember, 'refreshing'));
        self::assertSame([false, false], $host->lookup('refreshing', 'reports'));
        $host->run($remember, 'stale');
        self::assertSame('computed', $host->get('stale', 'reports'));
    }

    public function testANetworksSitesAndGlobalGroupsStayApart(): void
    {
        Fixture::loadKeys($this->redis(), 'network');
        $request = $this->host(multisite: true)->open();
        $request->add_global_groups('users');

        foreach ([1, 2] as $siteId) {
            $request->switch_to_blog($siteId);
            self::assertSame(["site {$siteId}", 'global'], [
                $request->get('key', 'posts'),
                $request->get('key', 'users'),
            ]);
        }
    }

    public function testEntityRecordsAndMetricsAreRead(): void
    {
        Fixture::loadKeys($this->redis(), 'entities');
        $request = $this->site()->open();
        $reloaded = ['owner' => 'reloaded'] + Samples::AUTHORITY;
        $read = static fn($name, $id, $prefix = null) => Samples::createFamily($name, $reloaded, $prefix)->get($id);

        self::assertHasFields(Fixture::readJson('entity-metrics'), $request->call('Ocp\entity_metrics'));
        self::assertSame(Samples::AUTHORITY, $request->run($read, 'authority', 88));
        self::assertSame(Samples::AUTHORITY, $request->run($read, 'device', 88, 'shared:'));
        self::assertNull($request->run($read, 'absent', 88));
        self::assertSame('reloaded', $request->run($read, 'authority', 89)['owner']);
    }

    public function testThePrefetchProfileIsUsed(): void
    {
        Fixture::loadKeys($this->redis(), 'prefetch');
        $request = $this->host(uri: '/shop')->open();
        $request->run('$_SERVER["HTTP_HOST"] = "example.test";');

        self::assertSame(range(0, 19), $request->call(Samples::class . '::readPageKeys'));
        // Without the profile each of the 20 keys takes a round trip.
        self::assertLessThan(10, $request->call('Ocp\request_stats')['round_trips']);
    }

    public function testTheDefaultPrefixIsUnchanged(): void
    {
        $constants = [
            'AUTH_KEY' => 'the key of the compatibility test',
            'AUTH_SALT' => 'the salt of the compatibility test',
            'DB_HOST' => 'db.example.test:3306',
            'DB_NAME' => 'shop',
        ];
        $host = $this->host(config: ['prefix' => null], constants: $constants, globals: ['table_prefix' => 'blog_']);

        self::assertTrue($host->set('key', 'value', 'group'));
        self::assertSame(['wp-ba3f09a5f056:1:group:key'], $this->redis()->keys('*:group:key'));
    }
}
