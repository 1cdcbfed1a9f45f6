<?php

declare(strict_types=1);

namespace OxideCache\Tests\Plugin;

use OxideCache\Failure;
use OxideCache\Plugin;
use OxideCache\Service\DropIn;
use OxideCache\Service\Status;
use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\TestCase;

final class DropInTest extends TestCase
{
    private const FOREIGN = "<?php\n/* Plugin Name: Other Cache */\n";

    /** The result of one of DropIn's methods, or its failure's reason and message. */
    private static function outcome(Site $site, string $method, bool $force = false, array $open = []): bool|string
    {
        $request = $site->open(...$open);
        $result = $request->run(static function () use ($method, $force) {
            try {
                return (new DropIn())->$method($force);
            } catch (Failure $failure) {
                return "{$failure->reason}: {$failure->getMessage()}";
            }
        });
        $request->end();
        return $result;
    }

    private static function state(Site $site): string
    {
        return $site->run(static fn() => (new Status())->get()['state']);
    }

    public function testNeitherTurningItOnNorOffRevivesOldData(): void
    {
        $site = $this->site(dropIn: false, sapi: 'web');
        $site->call('set_transient', 'rate', 'old');
        self::assertSame('not_enabled', self::state($site));

        self::assertSame([true, false], [self::outcome($site, 'enable'), self::outcome($site, 'enable')]);
        self::assertSame('connected', self::state($site));
        $site->call('set_transient', 'rate', 'new');

        unlink("{$site->content}/object-cache.php");
        $site->call('update_option', 'blogname', 'Changed meanwhile');
        self::assertTrue(self::outcome($site, 'enable'));
        self::assertSame('Changed meanwhile', $site->call('get_option', 'blogname'));

        self::assertSame([true, false], [self::outcome($site, 'disable'), self::outcome($site, 'disable')]);
        self::assertFalse($site->call('get_transient', 'rate'));

        $site->call('update_option', 'blogname', 'Changed again');
        copy(Env::root('php/object-cache.php'), "{$site->content}/object-cache.php");
        self::assertSame('Changed again', $site->call('get_option', 'blogname'));
        self::assertSame('', $site->log());
    }

    public function testAnothersDropInIsTouchedOnlyByForce(): void
    {
        $site = $this->site(dropIn: false, sapi: 'web');
        $target = Scratch::write("{$site->content}/other-cache.php", self::FOREIGN);
        symlink($target, "{$site->content}/object-cache.php");

        self::assertSame('foreign_dropin', self::state($site));
        foreach (['enable', 'update', 'disable'] as $method) {
            self::assertMatchesRegularExpression('/^conflict: .*Other Cache.*--force/', self::outcome($site, $method));
        }

        self::assertTrue(self::outcome($site, 'enable', force: true));
        self::assertFileEquals(Env::root('php/object-cache.php'), "{$site->content}/object-cache.php");
        self::assertStringEqualsFile($target, self::FOREIGN);
    }

    public function testItIsNotEnabledWhereItCouldNotWork(): void
    {
        $site = $this->site(dropIn: false, sapi: 'web');
        $enable = static fn(array $open = []) => self::outcome($site, 'enable', true, $open);

        self::assertStringContainsString('does not load the ocp extension', $enable(['php' => ['extension' => false]]));
        $site->configure(constants: ['DISALLOW_FILE_MODS' => true]);
        self::assertStringStartsWith('forbidden: DISALLOW_FILE_MODS', $enable());
        $site->configure(constants: ['WP_REDIS_DISABLED' => true]);
        self::assertStringStartsWith('unavailable: WP_REDIS_DISABLED', $enable());
        $site->configure(constants: [], config: ['serializer' => 'json']);
        self::assertStringStartsWith('unavailable: `serializer`', $enable());
        $site->configure(config: []);
        $this->redis()->stop();
        self::assertStringStartsWith('redis: ', $enable());
        self::assertFileDoesNotExist("{$site->content}/object-cache.php");
    }

    public function testCodeThatCallsTheHelpersIsNotBrokenByEnablingOrUpdating(): void
    {
        $site = $this->site(dropIn: false, sapi: 'web');
        $theme = "{$site->content}/themes/own";
        Scratch::write("{$theme}/style.css", '/* Theme Name: Own */');
        Scratch::write("{$theme}/index.php", '<?php echo wp_cache_remember("key", 60, fn() => "value");');
        $site->call('switch_theme', 'own');
        $refusal = '~^conflict: .*own/index.php .*WP_REDIS_HELPERS~';
        self::assertMatchesRegularExpression($refusal, self::outcome($site, 'enable', force: true));

        $site->configure(constants: ['WP_REDIS_HELPERS' => true]);
        self::assertTrue(self::outcome($site, 'enable'));
        self::assertSame('value', $site->visitor()->get('/')->body);

        $site->configure(constants: []);
        file_put_contents("{$site->content}/object-cache.php", '// Outdated.', FILE_APPEND);
        self::assertMatchesRegularExpression($refusal, self::outcome($site, 'update'));

        Scratch::write("{$theme}/functions.php", '<?php function wp_cache_remember() { return "theirs"; }');
        self::assertTrue(self::outcome($site, 'update'));
        self::assertSame('theirs', $site->visitor()->get('/')->body);
    }

    public function testItCanBeDisabledWithoutRedisOrTheExtension(): void
    {
        $site = $this->site(sapi: 'web');
        $this->redis()->stop();

        self::assertSame('unreachable', self::state($site));
        self::assertTrue(self::outcome($site, 'disable', open: ['php' => ['extension' => false]]));
        self::assertFileDoesNotExist("{$site->content}/object-cache.php");
    }

    public function testItFollowsThePluginsUpdateAndDeactivation(): void
    {
        $site = $this->site();
        $file = "{$site->content}/object-cache.php";
        $current = file_get_contents($file);
        $older = preg_replace('/Version: \S+/', 'Version: 0.0.1', $current, 1);
        $site->addUser('editor', 'editor');
        file_put_contents($file, $older);

        $site->login('editor')->get('/wp-admin/profile.php');
        self::assertStringEqualsFile($file, $older);
        $site->login()->get('/wp-admin/profile.php');
        self::assertStringEqualsFile($file, $current);

        $request = $site->open(admin: true);
        self::assertSame(['oxide-cache.php'], array_keys($request->call('get_plugins', '/oxide-cache')));
        $request->call('deactivate_plugins', 'oxide-cache/oxide-cache.php');
        self::assertFileDoesNotExist($file);

        $site->query("INSERT INTO wp_options (option_name, option_value) VALUES ('oxide-cache-debt-1', 'everything')");
        $ledger = Scratch::write("{$site->content}/.ht-oxide-cache-1.php", '');
        $request->call('uninstall_plugin', 'oxide-cache/oxide-cache.php');
        self::assertSame([], $site->query("SELECT * FROM wp_options WHERE option_name LIKE 'oxide-cache-%'"));
        self::assertFileDoesNotExist($ledger);
    }

    public function testAnOldPluginThatIsStillActiveIsNamed(): void
    {
        $rival = Scratch::write(
            Scratch::dir('rival') . '/redis-cache/redis-cache.php',
            "<?php\n/* Plugin Name: Old */\n",
        );
        $site = $this->site(dropIn: false, plugins: [$rival]);

        self::assertMatchesRegularExpression('/^conflict: Redis Object Cache .* Deactivate it/', self::outcome(
            $site,
            'enable',
        ));
        self::assertStringContainsString(
            'Redis Object Cache is still active',
            $site->login()->get('/wp-admin/plugins.php')->body,
        );
        self::assertTrue(self::outcome($site, 'enable', force: true));
    }

    public function testItRunsAsAMustUsePluginAndLoadsNothingElseForVisitors(): void
    {
        $site = $this->site(plugin: false);
        $site->addMuPlugin('oxide-cache', "require __DIR__ . '/oxide-cache/oxide-cache.php';");
        exec(
            'cp -R ' . escapeshellarg(Env::root('php')) . ' '
                . escapeshellarg("{$site->content}/mu-plugins/oxide-cache"),
        );
        $site->addMuPlugin(
            'spy',
            'add_action("shutdown", fn() => print("<!--" . implode(" ", preg_grep("~/oxide-cache/src/(Service|Cli|Rest)/~", get_included_files())) . "-->"), 0);',
        );

        self::assertStringEndsWith('<!---->', $site->visitor()->get('/')->body);
        self::assertSame('connected', self::state($site));
        self::assertSame(
            "{$site->url}/wp-content/mu-plugins/oxide-cache/a.js",
            $site->run(static fn() => Plugin::url('a.js')),
        );
    }

    public function testEveryPartHasTheSameVersion(): void
    {
        foreach ([
            'oxide-cache.php' => 'Version: ',
            'object-cache.php' => 'Version: ',
            'src/Plugin.php' => "VERSION = '",
        ] as $file => $label) {
            $version ??= $this->host(sapi: 'cli')->call('phpversion', 'ocp');
            self::assertStringContainsString($label . $version, file_get_contents(Env::root("php/{$file}")));
        }
    }
}
