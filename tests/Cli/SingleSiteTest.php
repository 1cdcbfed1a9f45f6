<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cli;

use OxideCache\Tests\Plugin\Keys;
use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Scratch;

final class SingleSiteTest extends CliTestCase
{
    public function testSwitchingFromAnotherCacheKeepsItsConstants(): void
    {
        $old = '<?php /* Plugin Name: Old */ add_action("plugins_loaded", fn() => class_exists("WP_CLI") && WP_CLI::add_command("redis", new class { function status() { echo "old"; } }));';
        $rival = Scratch::write(Scratch::dir('rival') . '/wp-redis/wp-redis.php', $old);
        $site = $this->site(
            dropIn: Scratch::write(Scratch::dir('old') . '/object-cache.php', "<?php\n"),
            plugins: [$rival],
            config: false,
            constants: ['WP_REDIS_PORT' => (string) $this->redis()->port, 'WP_CACHE_KEY_SALT' => 'shop:'],
        );

        $before = $site->wp('redis', 'status');
        self::assertFails('belongs to another cache', $before);
        self::assertStringContainsString('Warning: WP Redis is still active', $before->stderr);
        self::assertFails('Deactivate it', $site->wp('redis', 'enable'));
        $site->wp('plugin', 'deactivate', 'wp-redis')->ok();
        self::assertFails('--force', $site->wp('redis', 'enable'));
        self::assertSame("Success: Object cache enabled.\n", $site->wp('redis', 'enable', '--force')->ok());

        $status = $site->wp('redis', 'status', '--format=json')->json();
        self::assertSame(['connected', 'WP_REDIS_* constants', 'shop'], [
            $status['state'],
            $status['config']['source'],
            $status['config']['prefix'],
        ]);

        file_put_contents("{$site->content}/object-cache.php", "\n// Edited.\n", FILE_APPEND);
        self::assertStringContainsString("Drop-in\toutdated", $site->wp('redis', 'status')->ok());
        self::assertSame("Success: Drop-in updated.\n", $site->wp('redis', 'update-dropin')->ok());
        self::assertSame("Success: Object cache disabled.\n", $site->wp('redis', 'disable')->ok());
        self::assertSame('', $site->log());
    }

    public function testCoresCommandsUseTheCache(): void
    {
        $site = $this->site(sapi: 'web');

        self::assertSame("Redis\n", $site->wp('cache', 'type')->ok());
        $site->wp('cache', 'set', 'n', '5', 'counts-of-mine')->ok();
        self::assertSame("7\n", $site->wp('cache', 'incr', 'n', '2', 'counts-of-mine')->ok());
        $site->wp('transient', 'set', 'feed', 'items', '600')->ok();
        self::assertSame("items\n", $site->wp('transient', 'get', 'feed')->ok());
        self::assertSame([], $site->query("SELECT * FROM wp_options WHERE option_name = '_transient_feed'"));

        $why = $site->wp('redis', 'why', 'feed', 'transient', '--ttl=9999999')->ok();
        self::assertMatchesRegularExpression(
            '/^Scope: site 1.*Now: cached.*gets 2592000 s \(30 days\) from maxttl/s',
            $why,
        );

        $site->call('get_userdata', 1);
        self::assertSame('live', $site->wp('redis', 'why', '1', 'users', '--format=json')->json()['state']);

        $site->wp('cache', 'flush')->ok();
        self::assertFails('not found', $site->wp('cache', 'get', 'n', 'counts-of-mine'));
        self::assertStringContainsString(
            'Cache_Command->flush',
            $site->wp('redis', 'flush-log', '--format=json')->json()[0]['caller'],
        );
    }

    public function testGroupsStayTextInEveryFormat(): void
    {
        $site = $this->site(sapi: 'web');
        $site->run(static fn() => [Keys::fill("=1+1,\"\e[2J\n", 900), Keys::fill('007', 800)]);
        $groups = static fn(string ...$options) => $site->wp('redis', 'groups', ...$options);

        $json = $groups('--memory', '--format=json')->json()[0];
        self::assertSame(["=1+1,\"\e[2J\n", false, 900, 0], array_values(array_slice($json, 0, 4)));
        self::assertGreaterThan(900 * 180, $json['bytes']);
        self::assertStringStartsWith("group\tglobal\tkeys\tdead\n=1+1,\"\\x1b[2J\\x0a\tno\t900\t0\n", $groups()->ok());
        self::assertStringStartsWith(
            "keys,group\n900,\"'=1+1,\"\"\\x1b[2J\\x0a\"\n",
            $groups('--format=csv', '--fields=keys,group')->ok(),
        );
        self::assertStringStartsWith(
            "---\n-\n  group: \"=1+1,\\\"\\u001b[2J\\n\"\n-\n  group: \"007\"\n",
            $groups('--format=yaml', '--fields=group')->ok(),
        );
        self::assertFails('Invalid field: size', $groups('--fields=size'));
    }

    public function testFlushCleanupAndVerify(): void
    {
        $site = $this->site(sapi: 'web');
        $site->run(static fn() => [Keys::fill('mine', 30), Keys::fill('my-queries', 4), get_post(1)]);

        self::assertSame("Success: Flushed the group 'mine'.\n", $site->wp('redis', 'flush-group', 'mine')->ok());
        self::assertStringStartsWith(
            'Success: Would delete 30 dead records,',
            $site->wp('redis', 'cleanup', '--dry-run')->ok(),
        );
        self::assertSame(30, $site->wp('redis', 'cleanup', '--format=json')->json()['deleted']);
        self::assertSame(4, Keys::stored($this->redis(), 'my-queries'));
        $site->wp('redis', 'cleanup', '--queries')->ok();
        self::assertSame(0, Keys::stored($this->redis(), 'my-queries'));

        $site->query("UPDATE wp_posts SET post_title = 'Imported' WHERE ID = 1");
        $differing = $site->wp('redis', 'verify');
        self::assertFails('1 of', $differing);
        self::assertStringContainsString("posts\t1\tdiffers in post_title\tno", $differing->stdout);
        $site->wp('redis', 'verify', '--repair')->ok();
        self::assertSame([], $site->wp('redis', 'verify', '--format=json')->json());
        self::assertFails('--sample must be a whole number', $site->wp('redis', 'verify', '--sample=many'));

        self::assertFails('There is no site 2', $site->wp('redis', 'flush', '2'));
        $this->redis()->stop();
        self::assertFails('did not confirm', $site->wp('redis', 'flush'));
        self::assertFails('Failures: 1', $site->wp('redis', 'doctor', '--skip-web'));
    }

    public function testNoCommandShowsThePassword(): void
    {
        $login = $this->redis()->addUser('site', password: 'hunter2');
        $site = $this->site(config: [...$login, 'pasword' => 'hunter2', 'database' => 3]);

        $shown = '';
        foreach ([
            ['status', '--format=yaml'],
            ['doctor'],
            ['doctor', '--acl'],
            ['preset', 'export'],
        ] as $command) {
            $result = $site->wp('redis', ...$command);
            $shown .= $result->ok() . $result->stderr;
        }

        self::assertStringContainsString('[ ok ] Web and CLI', $shown);
        self::assertStringContainsString('The nearest known name is `password`', $shown);
        self::assertStringContainsString('ACL SETUSER site ', $shown);
        self::assertStringNotContainsString('hunter2', $shown . $site->log());
        self::assertNotContains('hunter2', $site->call('Ocp\admin_cli')['arguments']);

        Env::find('redis-cli') ?? self::markTestSkipped('redis-cli is not on the PATH.');
        self::assertMatchesRegularExpression(
            '/ db=3 .* user=site /',
            $site->wp('redis', 'cli', 'client', 'info')->ok(),
        );
        self::assertSame(1, $site->wp('redis', 'cli', 'nonsense')->status);
    }

    public function testPresetsTravelAsFiles(): void
    {
        $site = $this->site(sapi: 'web', config: ['preset' => 'woocommerce', 'queryttl' => 600]);
        $preset = static fn(string ...$arguments) => $site->wp('redis', 'preset', ...$arguments);
        $file = Scratch::dir('presets') . '/shop.json';

        self::assertSame(
            ['woocommerce' => true, 'membership' => false, 'publishing' => false, 'multisite' => false],
            array_column($preset('list', '--format=json')->json(), 'active', 'id'),
        );
        self::assertStringContainsString("settings.ttl_jitter\t10", $preset('show', 'publishing')->ok());
        self::assertStringContainsString("queryttl\t600\t600\tno\tyes", $preset('diff', 'publishing')->ok());

        $exported = $preset('export', '--id=shop')->ok();
        file_put_contents($file, "\u{FEFF}" . str_replace("\n", "\r\n", $exported));
        $site->configure(config: $preset('import', $file, '--format=json')->json());
        self::assertSame($exported, $preset('export', '--id=shop')->ok());

        file_put_contents($file, str_replace('"queryttl"', '"password"', $exported));
        self::assertFails('`password`', $preset('import', $file));
        file_put_contents($file, $exported . str_repeat(' ', 65536));
        self::assertFails('64 KiB', $preset('import', $file));
        self::assertFails('local file', $preset('import', "{$site->url}/shop.json"));
        self::assertFails('Cannot read', $preset('import', "{$file}.missing"));
    }

    public function testEveryCommandHasHelpWithExamples(): void
    {
        $walk = '$walk = function ($command) use (&$walk) { foreach ($command->get_subcommands() as $sub) { $sub->can_have_subcommands() ? $walk($sub) : print($sub->get_name() . " " . (int) ($sub->get_shortdesc() && str_contains($sub->get_longdesc(), "$ wp redis")) . "\n"); } }; $walk(WP_CLI::get_root_command()->get_subcommands()["redis"]);';

        $lines = explode("\n", trim($this->site(sapi: 'web')->wp('eval', $walk)->ok()));

        self::assertGreaterThanOrEqual(18, count($lines));
        self::assertSame([], preg_grep('/ 0$/', $lines));
    }
}
