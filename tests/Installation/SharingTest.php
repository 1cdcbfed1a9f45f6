<?php

declare(strict_types=1);

namespace OxideCache\Tests\Installation;

use OxideCache\Tests\Support\MariaDb;
use PHPUnit\Framework\Attributes\DataProvider;

/** The processes of one database share one cache, whatever their settings say. */
final class SharingTest extends InstallationTestCase
{
    public static function provideDifferences(): array
    {
        return [
            'DB_HOST' => ['DB_HOST'],
            'DB_HOST on a network' => ['DB_HOST', true],
            'secrets' => ['AUTH_KEY'],
            'prefix' => ['prefix'],
        ];
    }

    /** @dataProvider provideDifferences */
    #[DataProvider('provideDifferences')]
    public function testANewHostSharesWritesAndFlushes(string $setting, bool $multisite = false): void
    {
        $site = $this->createSite(['prefix' => null], multisite: $multisite);
        self::setPrice($site, 10);
        self::assertPrice(10, 10, $site);
        $constants = ['DB_HOST' => self::linkSocket(MariaDb::shared()), 'AUTH_KEY' => 'another secret'];
        $host = $this->createSecondHost(
            $site,
            ['prefix' => $setting === 'prefix' ? 'other' : null],
            array_intersect_key($constants, [$setting => 0]),
        );

        self::assertPrice(10, 10, $host);
        self::setPrice($host, 20);
        self::assertPrice(20, 20, $site);
        $site->query("UPDATE wp_options SET option_value = '30' WHERE option_name = 'price'");
        self::assertTrue($host->flush());
        self::assertPrice(30, false, $site);
        self::assertStringContainsString('to share the cache', self::getFinding($host)['message']);
        self::assertSame('good', self::getFinding($site)['status']);
    }

    /** WP-CLI evaluates all of wp-config.php before it loads WordPress. */
    public function testAPrefixBelowTheWpSettingsLineDoesNotSeparateWpCliFromTheWeb(): void
    {
        $site = $this->site(config: false, constants: ['WP_REDIS_PORT' => $this->redis()->port], workers: 1);
        file_put_contents("{$site->root}/wp-config.php", "define('WP_REDIS_PREFIX', 'late');\n", FILE_APPEND);
        $step = static fn() => get_option('blogname');
        $readName = static fn() => self::runOnWeb($site, $step);
        $readName();

        $site->wp('option', 'update', 'blogname', 'Updated')->ok();
        self::assertSame('Updated', $readName());
        $site->query("UPDATE wp_options SET option_value = 'Imported' WHERE option_name = 'blogname'");
        $site->wp('cache', 'flush')->ok();
        self::assertSame('Imported', $readName());
    }

    public function testConcurrentFirstRequestsAgreeOnOneNamespace(): void
    {
        foreach ([false, true] as $multisite) {
            $site = $this->createSite(multisite: $multisite);
            $site->configure(config: false, prelude: sprintf(
                'define("WP_REDIS_CONFIG", ["port" => %d, "prefix" => "p" . getmypid(), "read_timeout" => 30]);',
                $this->redis()->port,
            ));
            $code = "define('SHORTINIT', true); require '{$site->root}/wp-load.php';
                wp_cache_add('count', 0); wp_cache_incr('count');";

            $processes = array_map(static fn() => $site->php->start(['-r', $code]), range(1, 8));
            array_map(static fn($process) => $process->wait()->ok(), $processes);

            self::assertSame(8, $site->get('count'));
        }
    }

    public function testAnUpgradeKeepsThePrefixAndTheKeys(): void
    {
        $site = $this->createSite();
        self::setPrice($site, 10);
        $this->removeIdentity($site);

        self::assertPrice(10, 10, $site);
        self::assertSame(['shop:1:transient:price'], $this->redis()->keys('*:price'));
    }

    public function testAnUpgradeDiscardsWhatTwoPrefixesLeftStale(): void
    {
        $site = $this->createSite();
        $host = $this->createSecondHost($site, ['prefix' => 'other']);
        self::setPrice($host, 10);
        $this->removeIdentity($site);
        self::setPrice($site, 20);
        $this->removeIdentity($site);
        $host->open()->end();

        self::assertPrice(20, false, $site);
        self::setPrice($site, 30);
        self::assertPrice(30, 30, $host);
    }

    public function testHostsFollowTheOneWhoseAclExcludesTheirPrefix(): void
    {
        $site = $this->createSite();
        self::setPrice($site, 10);
        self::assertPrice(10, 10, $site);
        $restrict = fn(string $prefix) => $this->createSecondHost($site, ['prefix' => $prefix]
        + $this->redis()->addUser($prefix, "~{$prefix}:* +@all"));

        self::setPrice($restrict('first'), 20);
        self::assertSame([20, 'first'], [$site->call('get_transient', 'price'), self::getNamespace($site)]);
        self::assertPrice(20, 20, $site);

        self::assertSame('failure', self::getFinding($restrict('second'))['status']);
        self::assertPrice(20, 20, $site);
        self::assertStringContainsString(' ~shop:* ~first:* ', $site->call('Ocp\admin_acl'));
    }

    public function testAResetMovesEveryHostToTheConfiguredPrefix(): void
    {
        $site = $this->createSite();
        self::setPrice($site, 10);
        self::assertPrice(10, 10, $site);
        $host = $this->createSecondHost($site, ['prefix' => 'renamed']);

        $host->call('OxideCacheInstallation::resetNamespace');
        self::setPrice($host, 20);

        self::assertPrice(20, 20, $site);
        self::assertSame('renamed', self::getNamespace($site));
    }

    public function testReplacingTheDomainThroughoutTheDatabaseKeepsThePrefix(): void
    {
        $site = $this->createSite(['prefix' => 'example.test']);
        self::setPrice($site, 10);
        $site->query("UPDATE wp_options SET option_value = REPLACE(option_value, 'example.test', 'example.shop')");

        self::assertPrice(10, 10, $site);
    }

    public function testADamagedRowIsReplaced(): void
    {
        $site = $this->createSite();
        self::setPrice($site, 10);
        $select = static fn() => $site->query(
            "SELECT option_value FROM wp_options WHERE option_name = 'oxide-cache-installation'",
        )[0]['option_value'];
        foreach (['', 'null', '{"namespace":"00"}', substr($select(), 0, 40)] as $text) {
            $site->query(
                "UPDATE wp_options SET option_value = ? WHERE option_name = 'oxide-cache-installation'",
                $text,
            );
            self::assertSame(10, $site->call('get_transient', 'price'));
            self::assertSame(bin2hex('shop'), json_decode($select())->namespace);
        }
    }

    public function testAProcessTakesOneQueryAndAWarmWorkerNone(): void
    {
        $logger = '$GLOBALS["wp_filter"]["query"][10][] = ["accepted_args" => 1, "function" =>
            fn($sql) => $GLOBALS["statements"][] = $sql];';
        $site = $this->createSite(prelude: $logger, redis: $this->proxy());
        $countQueries = static fn() => count(preg_grep('/installation|wsrep/', $GLOBALS['statements'] ?? []));
        self::setPrice($site, 10);
        self::assertSame(1, $site->run($countQueries));

        $queryCounts = array_map(static fn() => self::runOnWeb($site, $countQueries), range(1, 9));
        $commands = $this->proxy()->commandsDuring(static fn() => self::runOnWeb($site, $countQueries));
        // On a busy machine, the periodic check falls into one of the requests.
        sort($queryCounts);
        self::assertSame([0, 1], [$queryCounts[4], $queryCounts[8]]);
        self::assertSame([], preg_grep('/:_:(owner|alias):/', array_merge(...$commands)));
    }
}
