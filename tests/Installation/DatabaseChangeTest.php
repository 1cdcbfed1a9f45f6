<?php

declare(strict_types=1);

namespace OxideCache\Tests\Installation;

use OxideCache\Tests\Support\Cleanup;
use OxideCache\Tests\Support\MariaDb;
use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\Wait;

/** One database on several servers, at once or in turn, and databases that cannot store the row. */
final class DatabaseChangeTest extends InstallationTestCase
{
    private const ROW = "option_name = 'oxide-cache-installation'";

    /** Copies the row alone, as replication would. */
    private static function replicateRow(Site $site, MariaDb $from, MariaDb $to): void
    {
        $row = $from
            ->connect($site->database)
            ->query('SELECT option_value FROM wp_options WHERE ' . self::ROW)
            ->fetch_column();
        $target = $to->connect($site->database);
        $target->prepare('UPDATE wp_options SET option_value = ? WHERE ' . self::ROW)->execute([$row]);
    }

    private static function makeReadOnly(MariaDb $server): void
    {
        $server->connect()->query('SET GLOBAL read_only = 1');
        Cleanup::defer(static fn() => $server->connect()->query('SET GLOBAL read_only = 0'));
    }

    public function testAFailoverKeepsThePrefixAndFlushesOnce(): void
    {
        $site = $this->createSite(constants: ['DB_HOST' => self::linkSocket(MariaDb::shared(), $link)]);
        self::setPrice($site, 10);
        DatabaseServer::copyDatabase(MariaDb::shared(), $site->database, DatabaseServer::getSecond(), $site->database);
        self::setPrice($site, 11);
        self::assertPrice(11, 11, $site);
        $job = $site->open();

        self::linkSocket(DatabaseServer::getSecond(), $link);
        self::assertSame('10', $site->call('get_option', 'price'));
        self::setPrice($site, 20);

        self::assertPrice(20, 20, $site);
        self::assertSame('good', self::getFinding($site)['status']);
        $job->run(static fn() => [wp_cache_set('price', 21, 'transient'), wp_cache_get('price', 'transient', true)]);
        self::assertPrice(20, 21, $site);
    }

    public function testWarmWorkersFollowANewHostThatMeetsTheNewServerFirst(): void
    {
        $constants = ['DB_HOST' => self::linkSocket(MariaDb::shared(), $link)];
        $site = $this->createSite(constants: $constants);
        self::setPrice($site, 10);
        $newHost = $this->createCopyOnSecondServer($site, constants: $constants);
        self::assertPrice(10, 10, $site);

        self::linkSocket(DatabaseServer::getSecond(), $link);
        self::setPrice($newHost, 20);

        self::assertPrice(20, 20, $site);
        self::assertPrice(20, 20, $newHost);
    }

    public function testALongRunningProcessFollowsItsDatabaseToAnotherNamespace(): void
    {
        $site = $this->createSite();
        $job = $site->open();
        $host = $this->createSecondHost($site, ['prefix' => 'renamed']);
        $host->call('OxideCacheInstallation::resetNamespace');
        self::setPrice($host, 10);

        Wait::until(static function () use ($job): bool {
            $job->run(static fn() => [usleep(200_000), update_option('progress', microtime())]);
            return $job->call('Ocp\admin_config')['prefix'] === 'renamed';
        }, 'the periodic check');
        $job->call('update_option', 'price', '20');

        self::assertPrice(20, false, $host);
    }

    public function testAHostThatAlternatesBetweenTwoPrimariesStopsFlushing(): void
    {
        $servers = [MariaDb::shared(), DatabaseServer::getSecond()];
        $site = $this->createSite(constants: ['DB_HOST' => self::linkSocket($servers[0], $link)]);
        $site->set('count', 0);
        DatabaseServer::copyDatabase($servers[0], $site->database, $servers[1], $site->database);

        foreach ([1, 0, 1, 0, 1, 0] as $index) {
            self::replicateRow($site, $servers[1 - $index], $servers[$index]);
            self::linkSocket($servers[$index], $link);
            $counts[] = $site->run(static fn() => [wp_cache_add('count', 0), wp_cache_incr('count')][1]);
        }

        self::assertSame([1, 2, 3, 4, 5, 6], $counts);
    }

    public function testHostsOnTwoPrimariesThatReplicateEachOtherConverge(): void
    {
        $servers = [MariaDb::shared(), DatabaseServer::getSecond()];
        $hosts = [$this->createSite()];
        $hosts[0]->open()->end();
        $hosts[1] = $this->createCopyOnSecondServer($hosts[0]);
        $start = static fn(Site $host) => $host->php->start([
            '-r',
            "define('SHORTINIT', true); require '{$host->root}/wp-load.php';",
        ])->wait()->ok();

        foreach (range(1, 20) as $round) {
            $start($hosts[$round % 2]);
            self::replicateRow($hosts[0], $servers[$round % 2], $servers[1 - ($round % 2)]);
        }

        $hosts[0]->set('key', 'shared');
        self::assertSame(['shared', 'shared'], [$hosts[1]->get('key'), $hosts[0]->get('key')]);
    }

    public function testTheNodesOfAGaleraClusterAreOneServer(): void
    {
        $cluster = '$GLOBALS["wp_filter"]["query"][10][] = ["accepted_args" => 1, "function" => fn($sql) =>
            str_contains($sql, "wsrep_cluster_state_uuid") ? "SELECT \'5f3a0c52-0000\' AS Value" : $sql];';
        $site = $this->createSite(prelude: $cluster);
        self::setPrice($site, 10);

        self::assertPrice(10, 10, $this->createCopyOnSecondServer($site, prelude: $cluster));
        self::assertPrice(10, 10, $site);
    }

    public function testAHostOnAReplicaSharesTheCacheAndWritesNoRow(): void
    {
        $site = $this->createSite();
        self::setPrice($site, 10);
        $host = $this->createCopyOnSecondServer($site);
        self::makeReadOnly(DatabaseServer::getSecond());

        self::assertPrice(10, 10, $host);
        $select = static fn(MariaDb $server) => $server
            ->connect($site->database)
            ->query('SELECT option_value FROM wp_options WHERE ' . self::ROW)
            ->fetch_all();
        self::assertSame($select(MariaDb::shared()), $select(DatabaseServer::getSecond()));
    }

    public function testACopyThatCannotWriteItsRowIsIsolatedWithoutFlushes(): void
    {
        $production = $this->createSite();
        self::setPrice($production, 10);
        $name = MariaDb::shared()->create($production->database);
        $production->query("CREATE USER reader_{$name}@localhost");
        $production->query("GRANT SELECT ON {$name}.* TO reader_{$name}@localhost");
        $copy = $this->createSecondHost($production, constants: ['DB_NAME' => $name, 'DB_USER' => "reader_{$name}"]);

        self::assertPrice(10, false, $copy);
        $copy->call('set_transient', 'price', 1);
        self::assertPrice(10, 1, $copy);
        self::assertPrice(10, 10, $production);
    }

    public function testADatabaseWithoutTablesGetsANamespaceOfItsOwn(): void
    {
        $production = $this->createSite();
        self::setPrice($production, 10);
        $site = $this->createSite(constants: ['DB_NAME' => MariaDb::shared()->create(), 'WP_INSTALLING' => true]);
        $code = "define('SHORTINIT', true); require '{$site->root}/wp-load.php';
            wp_cache_add('price', 0, 'transient'); echo wp_cache_incr('price', 1, 'transient');";
        $increment = static fn() => $site->php->start(['-r', $code])->wait()->stdout;

        self::assertSame(['1', '2', ''], [$increment(), $increment(), $site->log()]);
        self::assertPrice(10, 10, $production);
    }

    public function testALockOnTheRowDoesNotDelayARequest(): void
    {
        $site = $this->createSite();
        self::setPrice($site, 10);
        $connection = MariaDb::shared()->connect($site->database);
        $connection->begin_transaction();
        $connection->query('DELETE FROM wp_options WHERE ' . self::ROW);

        $started = microtime(true);
        self::assertSame(10, $site->call('get_transient', 'price'));
        // A lock wait would take 50 seconds.
        self::assertLessThan(30, microtime(true) - $started);
    }
}
