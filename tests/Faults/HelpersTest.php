<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\Scratch;
use PHPUnit\Framework\Attributes\DataProvider;

/** wp_cache_remember() and wp_cache_sear(), which other code declares too. */
final class HelpersTest extends FaultCase
{
    private const REMEMBER = 'function wp_cache_remember($key, $callback, $group = "", $expire = 0) { return "theirs"; }';
    private const GUARDED_SEAR = 'if (!function_exists("wp_cache_sear")) { function wp_cache_sear($key) { return "theirs"; } }';

    /** @dataProvider modes */
    #[DataProvider('modes')]
    public function testAThemeMayDeclareThem(bool $extension): void
    {
        $site = $this->site(extension: $extension);
        $theme = "{$site->content}/themes/own";
        Scratch::write("{$theme}/style.css", '/* Theme Name: Own */');
        Scratch::write("{$theme}/index.php", '<?php echo wp_cache_remember("key", "time"), wp_cache_sear("key");');
        Scratch::write("{$theme}/functions.php", '<?php ' . self::REMEMBER . self::GUARDED_SEAR);
        $site->call('switch_theme', 'own');
        self::assertSame('theirstheirs', $site->visitor()->get('/')->body);
    }

    public function testAPluginThatIsBeingActivatedMayDeclareThem(): void
    {
        $site = $this->site();
        Scratch::write(
            "{$site->content}/plugins/theirs.php",
            "<?php\n/* Plugin Name: Theirs */\n" . self::REMEMBER . self::GUARDED_SEAR,
        );
        $request = $site->open(admin: true);
        self::assertNull($request->call('activate_plugin', 'theirs.php'));
        self::assertSame(
            ['theirs', 'theirs'],
            $request->run('return [wp_cache_remember("key", "time"), wp_cache_sear("key")];'),
        );
    }

    /** @dataProvider modes */
    #[DataProvider('modes')]
    public function testASiteThatOptsInGetsThoseThatNoPluginDeclares(bool $extension): void
    {
        $plugin = Scratch::write(Scratch::dir() . '/theirs/theirs.php', '<?php ' . self::REMEMBER);
        $request = $this->site(plugins: [$plugin], extension: $extension, constants: [
            'WP_REDIS_HELPERS' => true,
        ])->open();
        self::assertSame('theirs', $request->call('wp_cache_remember', 'key', 'time'));
        self::assertSame('ours', $request->run(static fn() => wp_cache_sear('key', static fn() => 'ours')));
    }
}
