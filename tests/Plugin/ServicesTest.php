<?php

declare(strict_types=1);

namespace OxideCache\Tests\Plugin;

use OxideCache\Capability;
use OxideCache\Failure;
use OxideCache\Service\Cleanup;
use OxideCache\Service\Doctor;
use OxideCache\Service\Flush;
use OxideCache\Service\Groups;
use OxideCache\Service\Presets;
use OxideCache\Service\Verifier;
use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\TestCase;

/** What the commands do, on real sites and without WP-CLI. */
final class ServicesTest extends TestCase
{
    public function testOnlyAdministratorsManageASingleSite(): void
    {
        $site = $this->site(sapi: 'web');
        $editor = $site->addUser('editor', 'editor');

        self::assertSame([[true, true], [false, false], [false, false]], self::rights($site, [1, $editor, 0]));
    }

    public function testOnANetworkASitesUserNeedsAGrantAndStaysWithinTheSite(): void
    {
        $site = $this->site(multisite: true, sapi: 'web');
        [$plain, $granted] = [$site->addUser('plain', 'administrator'), $site->addUser('granted', 'administrator')];
        $site->run(static fn() => get_userdata($granted)->add_cap('objectcache_manage'));

        self::assertSame([[true, true], [false, false], [true, false]], self::rights($site, [1, $plain, $granted]));
    }

    private static function rights(Site $site, array $users): array
    {
        return $site->run(static fn() => array_map(static function ($user) {
            wp_set_current_user($user);
            return [Capability::canManage(), Capability::canManageNetwork()];
        }, $users));
    }

    public function testAFlushOnANetworkReachesAsFarAsTheSettingSays(): void
    {
        $site = $this->site(multisite: true, sapi: 'web');
        $site->addSite('second');
        $survivors = static fn(string $method, array $arguments = []) => $site->run(static function () use (
            $method,
            $arguments,
        ) {
            $places = [[1, 'local'], [2, 'local'], [1, 'site-transient']];
            array_map(static fn($at) => switch_to_blog($at[0]) && wp_cache_set('key', 1, $at[1]), $places);
            switch_to_blog(2);
            (new Flush())->$method(...$arguments);
            return array_map(static fn($at) => switch_to_blog($at[0]) && wp_cache_get('key', $at[1], true), $places);
        });

        self::assertSame([false, false, false], $survivors('current'));
        self::assertSame([false, true, true], $survivors('site', [1]));
        self::assertSame([false, false, true], $survivors('group', ['local']));
        $site->configure(config: ['network_flush' => 'site']);
        self::assertSame([true, false, true], $survivors('current'));
        self::assertSame([false, false, false], $survivors('all'));
        $site->configure(config: ['network_flush' => 'global']);
        self::assertSame([true, false, false], $survivors('current'));
        self::assertSame([false, true, false], $survivors('site', [1]));
    }

    public function testTheLogNamesWhoFlushedAndOutlivesFlushes(): void
    {
        $site = $this->site(sapi: 'web');
        $site->addMuPlugin('eager', 'function eager_purge() { wp_cache_flush(); }');

        $request = $site->open(sapi: 'web', user: 1);
        $request->run(static fn() => [eager_purge(), eager_purge()]);
        $request->end();
        $site->run(static fn() => array_map('wp_cache_flush_group', [...range(1, 60), "\xFF<b>"]));
        $log = $site->run(static fn() => (new Flush())->log());

        self::assertCount(51, $log);
        self::assertSame(['group', "\xFF<b>", 'cli', null], [
            $log[0]['scope'],
            $log[0]['group'],
            $log[0]['via'],
            $log[0]['user'],
        ]);
        self::assertEqualsWithDelta(time(), $log[50]['time'], 300);
        self::assertEquals(
            [
                'scope' => 'all',
                'site' => null,
                'group' => null,
                'count' => 2,
                'component' => 'mu-plugin:eager',
                'caller' => 'eager_purge (wp-content/mu-plugins/eager.php:2)',
                'via' => 'web',
                'user' => 1,
            ],
            array_diff_key($log[50], ['time' => 0]),
        );
    }

    public function testListingsAndPreviewsKeepSitesApartAndSayWhenTheyAreSamples(): void
    {
        $site = $this->site(multisite: true, sapi: 'web');
        $site->addSite('second');
        $request = $site->open();
        $request->run(static fn() => [
            Keys::fill('mine', 7),
            switch_to_blog(2),
            Keys::fill('mine', 3),
            Keys::fill('site-transient', 2),
        ]);
        $counts = static fn(?int $only) => array_column(
            $request->run(static fn() => (new Groups())->all(site: $only))['groups'],
            'keys',
            'group',
        );

        self::assertSame([10, 3], [$counts(null)['mine'], $counts(2)['mine']]);
        self::assertArrayNotHasKey('site-transient', $counts(2));
        $whole = $request->run(static fn() => (new Flush())->preview(group: 'mine'));
        self::assertSame([10, false, null], [$whole['matched'], $whole['sample'], $whole['estimate']]);

        $request->run(static fn() => [Keys::fill('big', 6000), wp_cache_flush_group('big')]);
        $sample = $request->run(static fn() => (new Cleanup())->preview());
        self::assertTrue($sample['sample']);
        self::assertEqualsWithDelta(6000, $sample['estimate'], 900);
        self::assertSame(0, $request->run(static fn() => (new Cleanup())->run(dryRun: true))['deleted']);
        $request->run(static fn() => (new Cleanup())->run(site: 1));
        self::assertCount(6000, $this->redis()->keys('*:2:big:*'));

        $refusals = $request->run(static function () {
            wp_set_current_user(1);
            $cursor = (new Groups())->scan()['cursor'];
            return array_map(static function ($as) use ($cursor) {
                wp_set_current_user($as[0]);
                switch_to_blog($as[1]);
                try {
                    return (new Groups())->scan($cursor)['examined'] > 0;
                } catch (Failure $failure) {
                    return $failure->reason;
                }
            }, [[1, 2], [0, 2], [1, 1]]);
        });
        self::assertSame([true, 'cursor', 'cursor'], $refusals);
    }

    public function testVerifyFindsAndRepairsOnlyWhatDiffers(): void
    {
        $site = $this->site(redis: $this->proxy(), sapi: 'web');
        $site->run(static function () {
            foreach ([
                'int' => 5,
                'true' => true,
                'list' => [1, 'a'],
                'text' => 's:1:"a";',
                'alone' => 'a',
            ] as $name => $value) {
                add_option($name, $value, '', $name !== 'alone');
            }
            [
                get_option('absent'),
                get_post(1),
                get_post(2),
                get_post(3),
                get_term(1),
                get_userdata(1),
                get_userdata(99),
            ];
        });
        $verify = static fn(bool $repair = false) => $site->run(static fn() => (new Verifier())->run(repair: $repair));
        $clean = $verify();
        self::assertSame([], $clean['differences']);
        self::assertGreaterThanOrEqual(8, $clean['checked']);

        $site->query("UPDATE wp_options SET option_value = 'b' WHERE option_name IN ('alone', 'int')");
        $site->query("INSERT INTO wp_options (option_name, option_value, autoload) VALUES ('absent', '', 'no')");
        $site->query("UPDATE wp_posts SET post_title = 'Imported' WHERE ID = 1");
        $site->query('DELETE FROM wp_posts WHERE ID = 2');
        $site->query('UPDATE wp_term_taxonomy SET count = 9 WHERE term_id = 1');
        $site->query("UPDATE wp_users SET user_pass = 'changed'");
        $expected = [
            'options alloptions differs in int',
            'options notoptions differs in absent',
            'options alone differs in alone',
            'posts 1 differs in post_title',
            'posts 2 has no row in the database',
            'terms 1 differs in count',
            'users 1 differs in user_pass',
        ];
        $found = static fn(array $report) => array_map(
            static fn($row) => "{$row['group']} {$row['key']} {$row['problem']}",
            $report['differences'],
        );
        self::assertSame($expected, $found($verify()));

        $this->proxy()->denyCommands('SCAN');
        self::assertSame(array_values(array_diff($expected, [$expected[4]])), $found($verify()));
        $this->proxy()->denyCommands();

        self::assertSame(array_fill(0, 7, true), array_column($verify(true)['differences'], 'repaired'));
        self::assertSame([], $verify()['differences']);
        self::assertNotFalse($site->call('wp_cache_get', 3, 'posts'));
    }

    public function testTheSnippetOfAPresetIsOnlyDataAndGivesItsSettings(): void
    {
        $site = $this->site(sapi: 'web');
        $groups = ["'.exit().'\\" => 1, "\"{\$x}\n?>é" => 2, '0' => 3];
        $manifest = json_encode([
            'schema' => 1,
            'id' => 'odd',
            'name' => '?> */',
            'settings' => ['group_ttl' => $groups, 'queryttl' => 7],
        ]);

        $snippet = $site->run(static fn() => (new Presets())->import($manifest))['php'];
        $site->configure(config: eval("return [\n{$snippet}\n];"));
        $exported = json_decode($site->run(static fn() => (new Presets())->export()), true)['settings'];

        self::assertEquals([$groups, 7], [$exported['group_ttl'], $exported['queryttl']]);
        self::assertSame(['id' => 'odd', 'name' => '?> */'], $site->run(static fn() => (new Presets())->current()));
    }

    public function testDoctorHasOneFindingAboutDebts(): void
    {
        $site = $this->site(sapi: 'web');
        $debts = static function (): array {
            $findings = array_filter((new Doctor())->findings(), static fn($row) => $row['label'] === 'Debts');
            return array_column($findings, 'status', 'id');
        };
        $request = $site->open();
        self::assertSame(['debts' => 'good'], $request->run($debts));
        $site->query("INSERT INTO wp_options (option_name, option_value) VALUES ('oxide-cache-debt-1', 'group g')");
        self::assertSame(['shared_debts' => 'warning'], $request->run($debts));

        $this->redis()->stop();
        $request->delete('key');
        self::assertSame(['debts' => 'warning'], $request->run($debts));
    }

    public function testDoctorComparesThisProcessWithTheWebServer(): void
    {
        $site = $this->site();
        $web = static function (array $open = []) use ($site): array {
            $findings = $site->open(...$open)->run(static fn() => (new Doctor())->findings(compareWeb: true));
            return array_column($findings, null, 'id')['web'];
        };

        self::assertSame('good', $web()['status']);
        self::assertSame(
            403,
            $site->visitor()->post('/wp-admin/admin-ajax.php', [
                'action' => 'oxide_cache_describe',
                'time' => time(),
                'signature' => 'x',
            ])->status,
        );

        $withoutExtension = $web(['php' => ['extension' => false]]);
        self::assertSame('failure', $withoutExtension['status']);
        self::assertStringContainsString('on the web and null here', $withoutExtension['message']);

        $site->configure(
            config: false,
            constants: ['WP_REDIS_PORT' => $this->redis()->port],
            prelude: 'define("WP_REDIS_PREFIX", PHP_SAPI === "cli" ? "a" : "b");',
        );
        $otherPrefix = $web();
        // Both still use the prefix that the database records.
        self::assertSame('warning', $otherPrefix['status']);
        self::assertStringContainsString('configured_prefix is "b" on the web and "a" here', $otherPrefix['message']);
    }

    public function testWhyFollowsAKeyThroughItsLife(): void
    {
        $request = $this->host(sapi: 'cli', multisite: true, config: [
            'prefix' => 'p',
            'group_ttl' => ['feeds' => 600],
        ])->open();
        $why = static fn(string $group = 'feeds') => $request->call('Ocp\admin_why', 'a%20key', $group, 0);

        self::assertSame(['absent', 'p:1:feeds:a%20key', 'site'], [
            $why()['state'],
            $why()['redis_key'],
            $why()['scope'],
        ]);
        self::assertSame(
            ['requested' => 0, 'set_by' => 'group_ttl', 'limited' => 600, 'shortest' => 540],
            $why()['ttl'],
        );
        $request->set('a key', 'value', 'feeds', 300);
        self::assertSame('live', $why()['state']);
        self::assertEqualsWithDelta(270, $why()['remaining_ttl'], 30);
        $request->call('wp_cache_flush_group', 'feeds');
        self::assertStringContainsString('its group has been invalidated', implode($why()['explanation']));
        $request->delete('a key', 'feeds');
        self::assertSame('deleted', $why()['state']);

        $request->call('wp_cache_add_global_groups', 'shared');
        $request->call('wp_cache_add_non_persistent_groups', 'fleeting');
        self::assertSame(['global', 'p:global:shared:a%20key'], [$why('shared')['scope'], $why('shared')['redis_key']]);
        self::assertSame([false, null], [$why('fleeting')['persistent'], $why('fleeting')['ttl']]);
    }
}
