<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cli;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Process;
use OxideCache\Tests\Support\Result;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\Site;

/** WP-CLI commands that change the database with plain SQL invalidate what they change. */
final class DatabaseCommandsTest extends CliTestCase
{
    private const UPDATE_PRICE = "UPDATE wp_postmeta SET meta_value = 'price-20' WHERE meta_key = 'price'";

    /** What assertState() reads from a new site. */
    private const INITIAL = [
        'price' => 'price-10',
        'query' => [1],
        'plugin copy' => 'copy',
        'matching transient' => ['costs price-10'],
        'transient' => 'cart',
        'lock' => 'holder',
        'counter' => 5,
    ];
    private const ROWS_CHANGED = ['price' => 'price-20', 'query' => [], 'plugin copy' => false];
    private const FLUSHED = [
        'plugin copy' => false,
        'matching transient' => false,
        'transient' => false,
        'lock' => false,
        'counter' => false,
    ];

    protected function setUp(): void
    {
        parent::setUp();
        Env::find('mysql') ?? self::markTestSkipped('The SQL client (mysql) is not on the PATH.');
    }

    public function testAnImportFlushesTheCache(): void
    {
        $site = $this->createSite();
        $dump = Scratch::dir() . '/dump.sql';
        $site->query(self::UPDATE_PRICE);
        $site->wp('db', 'export', $dump)->ok();
        self::assertState([], $site);
        self::assertFails('missing', $site->wp('db', 'import', "{$dump}.absent"));
        self::assertState([], $site);

        $site->query("UPDATE wp_postmeta SET meta_value = 'price-10' WHERE meta_key = 'price'");
        self::assertSame("Success: Imported from '{$dump}'.\n", $site->wp('db', 'import', $dump)->ok());
        self::assertState(self::FLUSHED + self::ROWS_CHANGED, $site);

        self::fillCache($site);
        self::runInShell($site, 'cat "$1" | wp db import -', $dump)->ok();
        self::assertState(self::FLUSHED + self::ROWS_CHANGED, $site);
        self::assertSame('', $site->log());
    }

    public function testDroppingTablesFlushesTheCacheUnlessDeclined(): void
    {
        foreach (['reset', 'clean', 'drop'] as $subcommand) {
            $site = $this->createSite();
            $dump = Scratch::dir() . '/dump.sql';
            self::runInShell($site, "echo n | wp db {$subcommand}")->ok();
            self::assertState([], $site);

            // The dump is restored without the drop-in, so only the command under test can have flushed.
            $site->wp('db', 'export', $dump)->ok();
            $site->wp('db', $subcommand, '--yes')->ok();
            $restore = ($subcommand === 'drop' ? 'wp db create && ' : '') . 'wp db import "$1"';
            self::runInShell(
                $site,
                "mv wp-content/object-cache.php .; {$restore}; mv object-cache.php wp-content",
                $dump,
            )->ok();
            self::assertState(self::FLUSHED, $site);
        }
    }

    public function testAQueryThatWritesInvalidatesOnlyCopies(): void
    {
        $site = $this->createSite();
        foreach (["SELECT 'a; DELETE' AS `b; DROP TABLE c`; /* ; UPDATE */ show tables", 'SELECT 1\G'] as $sql) {
            $site->wp('db', 'query', $sql)->ok();
            self::assertState([], $site);
        }
        self::runInShell($site, 'echo "SELECT 1;" >read.sql; wp db query <read.sql')->ok();
        self::assertState([], $site);

        // The statement before the error has changed the row.
        self::assertSame(
            1,
            $site->wp('db', 'query', "SELECT 'it''s'; " . self::UPDATE_PRICE . '; SELECT absent')->status,
        );
        self::assertState(self::ROWS_CHANGED, $site);

        self::runInShell($site, 'echo "$1" | wp db query', str_replace('20', '30', self::UPDATE_PRICE))->ok();
        self::assertState(['price' => 'price-30'] + self::ROWS_CHANGED, $site);

        $site->wp('db', 'query', "DELETE FROM wp_options WHERE option_name LIKE '_transient_%'")->ok();
        $expected = ['price' => 'price-30', 'transient' => false, 'matching transient' => false];
        self::assertState($expected + self::ROWS_CHANGED, $site);
    }

    public function testSearchReplaceInvalidatesOnlyAfterAChange(): void
    {
        $site = $this->createSite(config: ['compression' => 'zstd']);
        $site->wp('search-replace', 'price-10', 'price-20', '--dry-run')->ok();
        $site->wp('search-replace', 'price-10', 'price-20', '--export=' . Scratch::dir() . '/export.sql')->ok();
        $site->wp('search-replace', 'absent-string', 'price-20')->ok();
        self::assertState([], $site);

        self::assertSame(
            "1\n",
            $site->wp('search-replace', 'price-10', 'price-20', 'wp_postmeta', '--format=count')->ok(),
        );
        self::assertState(self::ROWS_CHANGED, $site);

        $site->wp('search-replace', 'price-20', 'price-10', '--precise', '--skip-plugins')->ok();
        self::assertState(['plugin copy' => false], $site);

        $site->wp('search-replace', 'price-10', 'price-20')->ok();
        self::assertState(['matching transient' => false] + self::ROWS_CHANGED, $site);

        $site->wp('search-replace', 'price-2\d', 'price-30', '--regex')->ok();
        $expected = ['price' => 'price-30', 'transient' => false, 'matching transient' => false];
        self::assertState($expected + self::ROWS_CHANGED, $site);
    }

    public function testEmptyingASiteInvalidatesQueryResults(): void
    {
        $site = $this->createSite();
        $site->wp('site', 'empty', '--yes')->ok();

        self::assertState(['price' => ''] + self::ROWS_CHANGED, $site);
    }

    public function testEverySiteOfANetworkIsInvalidated(): void
    {
        $site = $this->createSite(multisite: true);
        $site->addSite('second');
        $readName = static fn() => get_blog_option(2, 'blogname');
        self::assertSame('Second', $site->run($readName));

        $site->wp(
            'db',
            'query',
            "UPDATE wp_2_options SET option_value = 'Renamed' WHERE option_name = 'blogname'",
        )->ok();
        self::assertSame('Renamed', $site->run($readName));
    }

    public function testWithoutRedisOrScanEverythingIsFlushed(): void
    {
        $login = $this->redis()->addUser('site', '~* +@all -scan');
        $site = $this->createSite(config: $login);
        $site->wp('db', 'query', self::UPDATE_PRICE)->ok();
        self::assertState(self::FLUSHED + self::ROWS_CHANGED, $site);

        $setups = [['redis' => $this->proxy()], ['constants' => ['WP_REDIS_DISABLED' => true]]];
        $this->proxy()->refuse();
        foreach ($setups as $setup) {
            $site = $this->createSite();
            $site->configure(...$setup);
            $result = $site->wp('db', 'query', self::UPDATE_PRICE);
            $site->configure(redis: $this->redis(), constants: []);

            self::assertSame(0, $result->status, $result->stderr . $site->log());
            self::assertStringContainsString('Warning: Redis has not confirmed the flush', $result->stderr);
            self::assertState(self::FLUSHED + self::ROWS_CHANGED, $site);
        }
    }

    public function testASiteWithoutThisDropInIsLeftAlone(): void
    {
        $other = Scratch::write(Scratch::dir() . '/object-cache.php', '<?php exit(3);');
        foreach ([false, $other] as $dropIn) {
            $site = $this->site(sapi: 'web', workers: 1, dropIn: $dropIn);
            $commands = $this->redis()->commandsDuring(
                static fn() => $site->wp('db', 'query', self::UPDATE_PRICE)->ok(),
            );

            self::assertSame([], $commands);
        }
    }

    private function createSite(mixed ...$options): Site
    {
        $options['config'] = ($options['config'] ?? []) + self::LONG_TIMEOUTS;
        $site = $this->site(...$options + ['sapi' => 'web', 'workers' => 1]);
        $site->call('add_post_meta', 1, 'price', 'price-10');
        self::fillCache($site);
        self::assertState([], $site);
        return $site;
    }

    private static function fillCache(Site $site): void
    {
        $site->run(static function (): void {
            wp_cache_set('copy', 'copy', 'plugin');
            wp_cache_add('lock', 'holder', 'plugin', 600);
            wp_cache_set('counter', 5, 'plugin');
            set_transient('matching', ['costs price-10', str_repeat('compressible', 200)]);
            set_transient('unrelated', 'cart');
        });
    }

    /** Asserts that a web request sees INITIAL with the differences $expected. */
    private static function assertState(array $expected, Site $site): void
    {
        $request = $site->open(sapi: 'web');
        $state = $request->run(static fn() => [
            'price' => get_post_meta(1, 'price', true),
            'query' => get_posts(['meta_value' => 'price-10', 'fields' => 'ids']),
            'plugin copy' => wp_cache_get('copy', 'plugin'),
            'matching transient' => get_transient('matching') ? [get_transient('matching')[0]] : false,
            'transient' => get_transient('unrelated'),
            'lock' => wp_cache_get('lock', 'plugin'),
            'counter' => wp_cache_get('counter', 'plugin'),
        ]);
        $request->end();
        self::assertSame(array_replace(self::INITIAL, $expected), $state);
    }

    /** Runs the shell $script in the site's directory, with $argument as $1 and the site's PHP behind `wp`. */
    private static function runInShell(Site $site, string $script, string $argument = ''): Result
    {
        $environment = [
            'HOME' => $site->php->env['TMPDIR'],
            'WP_CLI_ALLOW_ROOT' => '1',
            'WP_CLI_DISABLE_AUTO_CHECK_UPDATE' => '1',
        ];
        $environment += ['PHP' => PHP_BINARY, 'WP' => Env::program('wp')] + $site->php->env;
        $prelude = 'cd "$0"; wp() { "$PHP" "$WP" "$@"; }';
        return Process::run(['sh', '-ec', "{$prelude}; {$script}", $site->root, $argument], $environment);
    }
}
