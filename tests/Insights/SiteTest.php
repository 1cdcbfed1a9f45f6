<?php

declare(strict_types=1);

namespace OxideCache\Tests\Insights;

use OxideCache\Entities\Family;
use OxideCache\Tests\Support\Scratch;

/** The reports on a real site, through WP-CLI. */
final class SiteTest extends InsightsTestCase
{
    /** Each is the body of a plugin's `init` action. */
    private const PLANTED = [
        'chatty' => 'for ($i = 0; $i < 3000; $i++) { get_option("blogname"); }',
        'hoarder' => 'wp_cache_set_multiple(["a" => 1, "b" => 2, "c" => 3], "hoard", 600);',
        'unique' => 'if (PHP_SAPI === "cli") { return; } $key = "visit_" . wp_generate_uuid4(); wp_cache_get_multiple(["a$key", "b$key", "c$key", "d$key", $key], "visits"); wp_cache_set($key, 1, "visits", 600);',
        'endless' => 'wp_cache_set("key", 1, "forever"); wp_cache_get("key", "forever");',
        'bulky' => 'wp_cache_get("key", "bulk") || wp_cache_set("key", str_repeat("x", 600000), "bulk", 600);',
    ];

    private static function plugin(string $file, string $code): string
    {
        return Scratch::write($file, "<?php\n/* Plugin Name: Planted */\nadd_action('init', function () { {$code} });");
    }

    public function testTheReportsNameEachPlantedPlugin(): void
    {
        $folder = Scratch::dir('plugins');
        $plugins = array_map(static fn($name) => self::plugin(
            "{$folder}/{$name}/main.php",
            self::PLANTED[$name],
        ), array_keys(self::PLANTED));
        $site = $this->sampledSite(['maxttl' => 0], plugins: $plugins);
        self::visit($site, '/robots.txt', 8);
        (new Records($this->redis(), 'shop'))->completeTtlHours();

        $report = $site->wp('redis', 'insights', '--format=json')->json();
        self::assertSame(8, $report['sampled_requests']);
        self::assertSame(['plugin:chatty', 'options'], self::pick($report['pairs'][0], 'component', 'group'));
        self::assertSame('plugin:chatty', $report['components'][0]['component']);
        $advice = array_map(static fn($advice) => self::pick($advice, 'kind', 'component', 'group'), $report['advice']);
        self::assertEqualsCanonicalizing(
            [
                ['never_read',    'plugin:hoarder', 'hoard'],
                ['mostly_missed', 'plugin:unique',  'visits'],
                ['oversized',     'plugin:bulky',   'bulk'],
            ],
            array_values(array_filter($advice, static fn($advice) => $advice[1] !== 'core')),
        );

        $visits = $site->wp('redis', 'key-growth', '--group=visits', '--format=json')->json()['sampled']['groups'][0];
        self::assertEqualsWithDelta(8, $visits['distinct_keys'], 1);
        self::assertSame(
            ['plugin:unique', ['uuid'], 8],
            self::pick($visits['patterns'][0], 'component', 'shapes', 'writes'),
        );

        $ttls = $site->wp('redis', 'insights', '--ttl-review', '--format=json')->json()['groups'];
        self::assertSame(
            ['endless', ['plugin:endless'], 8],
            self::pick(self::row($ttls, 'group', 'forever'), 'finding', 'components', 'confirmed'),
        );
        self::assertNull(self::row($ttls, 'group', 'hoard')['finding']);

        foreach ([
            'insights' => '/^plugin:hoarder\thoard\t8\t0\t0\t\t24\t.*^hoard \(plugin:hoarder\): Written 24 times/ms',
            'insights --format=csv' => '/\Acomponent,group,calls,.*\nplugin:chatty,options,/',
            'insights --ttl-review' => '/^forever\tplugin:endless\t8\t8\t0\tendless$.*^hoard\tsent\t0\t0\t0\t24\t/ms',
            'key-growth --group=visits --scan' => '/^visits\t.* UTC\t[678]\tcomplete\t1 of 1\tno_baseline/m',
            'key-growth' => '/^visits\tplugin:unique\t[0-9a-f]{16}\tuuid\t8$.*^Live scans$/ms',
            'metrics' => '/^oxide_cache_requests_total\tsite=1\t8\t/m',
            'metrics --hours=2' => '/^Requests reported since .*: 8\.$/m',
            'metrics --format=prometheus' => '/^oxide_cache_sampled_requests_total\{site="1"\} 8$/m',
        ] as $command => $expected) {
            self::assertMatchesRegularExpression($expected, $site->wp('redis', ...explode(' ', $command))->ok());
        }
        self::assertSame('', $site->log());
    }

    public function testCallsThroughCoreBelongToWhoeverMadeThem(): void
    {
        $site = $this->sampledSite();
        $outside = Scratch::dir('outside');
        $call = static fn(string $group) => "get_transient('a'); wp_cache_get('key', '{$group}');";
        self::plugin(
            "{$site->content}/plugins/folder/main.php",
            $call('folder') . " eval('wp_cache_get(1, \"evaluated\");'); apply_filters('asked', 1);",
        );
        self::plugin("{$site->content}/plugins/single.php", $call('single'));
        self::plugin("{$site->content}/mu-plugins/early.php", $call('early'));
        symlink(self::plugin("{$outside}/anything.php", $call('linked')), "{$site->content}/mu-plugins/linked.php");
        Scratch::write("{$outside}/design/style.css", '/* Theme Name: Design */');
        Scratch::write("{$outside}/design/index.php", '<?php ' . $call('template'));
        Scratch::write(
            "{$outside}/design/functions.php",
            "<?php add_filter('asked', fn() => wp_cache_get(1, 'filter'));",
        );
        mkdir("{$outside}/themes");
        symlink("{$outside}/design", "{$outside}/themes/dark");
        $site->addMuPlugin('themes', "register_theme_directory('{$outside}/themes');");
        $site->run(static fn() => [
            update_option('active_plugins', ['folder/main.php', 'single.php', 'oxide-cache/oxide-cache.php']),
            switch_theme('dark'),
        ]);
        self::visit($site, '/');

        $groups = array_column(
            $site->wp('redis', 'insights', '--format=json')->json()['groups'],
            'components',
            'group',
        );
        $expected = [
            'folder' => ['plugin:folder'],
            'evaluated' => ['plugin:folder'],
            'single' => ['plugin:single'],
            'early' => ['mu-plugin:early'],
            'linked' => ['mu-plugin:linked'],
            'template' => ['theme:dark'],
            'filter' => ['theme:dark'],
            'terms' => ['core'],
        ];
        self::assertEquals($expected, array_intersect_key($groups, $expected));
        self::assertEqualsCanonicalizing(
            ['plugin:folder', 'plugin:single', 'mu-plugin:early', 'mu-plugin:linked', 'theme:dark'],
            array_values(array_diff($groups['transient'], ['core'])),
        );
    }

    public function testANetworksSitesAreKeptApart(): void
    {
        $site = $this->sampledSite(['insights_key_groups' => ['own', 'visited', 'shared']], multisite: true);
        $second = $site->addSite('second');
        self::plugin("{$site->content}/mu-plugins/writer.php", <<<'PHP'
            wp_cache_add_global_groups('shared');
            if (PHP_SAPI !== 'cli') {
                wp_cache_set_multiple([1, 2], 'own');
                wp_cache_set_multiple([1, 2, 3], 'shared');
                add_action('shutdown', function () { switch_to_blog(1); wp_cache_set(1, 1, 'visited'); });
            }
            PHP);
        self::visit($site, '/second/feed/');
        $on = static fn(string $path, string ...$arguments) => $site->wp('redis', ...$arguments, ...[
            '--format=json',
            "--url={$site->url}{$path}",
        ]);
        $written = static fn(array $report) => array_values(array_intersect(
            ['own', 'visited', 'shared'],
            array_column($report['groups'], 'group'),
        ));

        self::assertSame([$second, 1], self::pick($on('/second/', 'insights')->json(), 'site', 'sampled_requests'));
        self::assertSame([1, 0], self::pick($on('/', 'insights')->json(), 'site', 'sampled_requests'));
        foreach (['/' => [1, ['visited']], '/second/' => [$second, ['own', 'shared']]] as $path => [$id, $groups]) {
            (new Records($this->redis(), 'shop', $id))->completeTtlHours();
            self::assertSame($groups, $written($on($path, 'insights', '--ttl-review')->json()));
            self::assertSame($groups, $written($on($path, 'key-growth')->json()['sampled']));
        }
        foreach ([
            ['/',        'own',    0],
            ['/second/', 'own',    2],
            ['/',        'shared', 3],
        ] as [$path, $group, $keys]) {
            self::assertSame(
                $keys,
                $on($path, 'key-growth', '--scan', "--group={$group}")->json()['latest']['live_keys'],
            );
        }

        self::assertSame($second, $on('/second/', 'profile', '/second/feed/')->json()['cache']['site']);
        self::assertStringContainsString('belongs to another site', $on('/', 'profile', '/second/')->stderr);
        self::assertStringContainsString('must lie within this site', $on('/second/', 'profile', '/')->stderr);
        $ticket = $site->call('Ocp\profile_issue', 1, "{$site->url}/second/feed/", $site->url, 10);
        self::visit($site, '/second/feed/', headers: ['X-OCP-Profile' => $ticket['header']]);
        self::assertSame(['state' => 'wrong_site'], $site->call('Ocp\profile_collect', 1, $ticket['id']));
    }

    public function testNoRecordOrReportHoldsAKeyValueCookieOrSecret(): void
    {
        $user = $this->redis()->addUser('site', password: 'CANARY-password');
        $secrets = ['AUTH_KEY' => 'CANARY-auth-key', 'AUTH_SALT' => 'CANARY-auth-salt'];
        $site = $this->sampledSite($user + ['insights_key_groups' => ['private']], constants: $secrets);
        self::plugin("{$site->content}/mu-plugins/private.php", <<<'PHP'
            wp_cache_set('CANARY-key-' . ($_GET['q'] ?? '') . ($_COOKIE['c'] ?? ''), ['CANARY-field' => 'CANARY-value'], 'private');
            ocp_remember('CANARY-remembered', 60, fn() => 'CANARY-value', 'private', ['tags' => ['CANARY-tag']]);
            ocp_invalidate_tags('CANARY-tag');
            set_transient('CANARY-transient', 'CANARY-value');
            PHP);
        self::visit($site, '/robots.txt?q=CANARY-query', 2, ['Cookie' => 'c=CANARY-cookie']);
        (new Records($this->redis(), 'shop'))->completeTtlHours();
        $ticket = $site->call('Ocp\profile_issue', 1, "{$site->url}/robots.txt?q=CANARY-query", $site->url, 2000);
        self::visit($site, '/robots.txt?q=CANARY-query', headers: [
            'X-OCP-Profile' => $ticket['header'],
            'Cookie' => 'c=CANARY-cookie',
        ]);

        $texts = [];
        foreach ([
            'key-growth --group=private --scan',
            'key-growth',
            'insights',
            'insights --ttl-review',
            'profile /robots.txt?q=CANARY-query',
        ] as $command) {
            $texts[$command] = $site->wp('redis', '--format=json', ...explode(' ', $command))->ok();
            self::assertStringContainsString('"private"', $texts[$command]);
        }
        $texts['metrics'] = $site->wp('redis', 'metrics', '--format=prometheus')->ok();
        foreach ($this->redis()->keys('shop:_:insights:*') as $key) {
            $texts[$key] = $key . $this->redis()->call('GET', $key);
        }

        foreach (['calls.', 'traffic.', 'totals', 'ttl.', 'keys.', 'scans', 'profile.'] as $kind) {
            self::assertStringContainsString("{1}{$kind}", implode(' ', array_keys($texts)));
        }
        self::assertNotEmpty($this->redis()->keys('*CANARY-cookie*'));
        foreach ($texts as $name => $text) {
            self::assertStringNotContainsStringIgnoringCase('CANARY', $text, $name);
            self::assertStringNotContainsString(substr($ticket['header'], -20), $text, $name);
        }
    }

    public function testEntityFamiliesHaveTheirMetrics(): void
    {
        $site = $this->site();
        $site->run(static function (): void {
            $family = new Family(name: 'authority', key: 'authority:{id}', fields: ['owner'], loader: static fn() => [
                'owner' => 1,
            ]);
            array_map($family->get(...), [1, 1, 1, 1]);
            $family->invalidate(1);
        });
        $text = $site->wp('redis', 'metrics', '--format=prometheus')->ok();
        $values = array_column($site->wp('redis', 'metrics', '--format=json')->json()['metrics'], 'value', 'name');

        foreach ([
            'hit_ratio' => 0.75,
            'miss_total' => 1,
            'rebuild_total' => 1,
            'invalidation_total' => 1,
        ] as $name => $value) {
            self::assertSame($value, $values["authority_cache_{$name}"]);
            self::assertStringContainsString("\nauthority_cache_{$name} {$value}\n", $text);
        }
        self::assertStringContainsString('# TYPE authority_cache_db_fallback_latency_ms gauge', $text);
    }

    public function testBadInputAndMissingDataAreNamed(): void
    {
        $site = $this->site(constants: ['AUTH_KEY' => 'put your unique phrase here']);
        foreach ([
            'insights --hours=169' => '--hours must be a whole number from 1 to 168.',
            'key-growth --scan' => '--scan needs --group=<group>.',
            'key-growth --max-keys=5' => 'need --scan.',
            'key-growth --scan --group=posts' => 'AUTH_KEY and AUTH_SALT are missing',
            'profile /' => 'AUTH_KEY and AUTH_SALT are missing',
        ] as $command => $error) {
            $result = $site->wp('redis', ...explode(' ', $command));
            self::assertSame([1, ''], [$result->status, $result->stdout]);
            self::assertStringContainsString($error, $result->stderr);
        }
        self::assertMatchesRegularExpression(
            '/\ANo request has been sampled.*Sampling is off/s',
            $site->wp('redis', 'insights')->ok(),
        );
    }
}
