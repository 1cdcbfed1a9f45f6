<?php

declare(strict_types=1);

namespace OxideCache\Tests\Installation;

use OxideCache\Tests\Support\MariaDb;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\Site;

/** Processes that use the cache without a database, or before they have one. */
final class NoDatabaseTest extends InstallationTestCase
{
    private static function installPageCache(Site $site): void
    {
        $code = '<?php wp_start_object_cache(); $GLOBALS["early_price"] = wp_cache_get("price", "transient");';
        Scratch::write("{$site->content}/advanced-cache.php", $code);
    }

    public function testOnePrefixIsSharedOnlyByHostsWithOneDbName(): void
    {
        $hosts = [$this->host(), $this->host(constants: ['DB_NAME' => 'staging'])];
        $alias = $this->host(constants: ['DB_HOST' => '127.0.0.1'], disk: Scratch::dir('disk'));
        $hosts[0]->set('price', 10);
        self::assertFalse($hosts[1]->get('price'));
        $hosts[1]->set('price', 1);
        self::assertSame([10, 1, 10], [$hosts[0]->get('price'), $hosts[1]->get('price'), $alias->get('price')]);

        $this->redis()->restart();
        $this->host(constants: ['DB_NAME' => 'staging'], sapi: 'cli')->set('price', 2);
        self::assertFalse($hosts[0]->get('price'));
        $hosts[0]->set('price', 20);
        self::assertSame(20, $hosts[0]->get('price'));
        self::assertNotSame(20, $hosts[1]->get('price'));
    }

    public function testAProcessFindsTheIsolatedOrAdoptedNamespaceOfItsSite(): void
    {
        $production = $this->createSite();
        self::setPrice($production, 10);
        $copy = $this->createCopy($production);
        self::setPrice($copy, 1);
        $this->createSecondHost($production, ['prefix' => 'other'])->open()->end();
        $readPrice = fn(Site $site, string $prefix) => $this->host(
            sapi: 'cli',
            config: ['prefix' => $prefix],
            constants: MariaDb::shared()->constants($site->database),
        )->get('price', 'transient');

        self::assertSame([10, 1, 10], [
            $readPrice($production, 'shop'),
            $readPrice($copy, 'shop'),
            $readPrice($production, 'other'),
        ]);
    }

    public function testProductionTakesItsPrefixBackFromACopyWithoutADatabase(): void
    {
        $production = $this->createSite();
        self::setPrice($production, 10);
        $this->redis()->restart();
        $copy = $this->host(constants: ['DB_NAME' => 'staging']);
        $copy->set('price', 1, 'transient');

        self::assertPrice(10, false, $production);
        self::setPrice($production, 20);
        $copy->set('price', 2, 'transient');

        self::assertPrice(20, 20, $production);
        self::assertSame('shop', self::getNamespace($production));
    }

    public function testAPageCacheOnACopyWithIdenticalSettingsNeverReadsProduction(): void
    {
        $getOptions = static fn(MariaDb $server) => [
            'constants' => ['DB_HOST' => 'localhost', 'WP_CACHE' => true],
            'ini' => ['mysqli.default_socket' => $server->socket],
        ];
        $production = $this->createSite(...$getOptions(MariaDb::shared()));
        self::installPageCache($production);
        self::setPrice($production, 10);
        $copy = $this->createCopyOnSecondServer($production, ...$getOptions(DatabaseServer::getSecond()));
        self::installPageCache($copy);
        $read = static fn() => [$GLOBALS['early_price'], get_transient('price')];

        self::assertSame([false, false], self::runOnWeb($copy, $read));
        self::setPrice($copy, 1);

        self::assertSame([[1, 1], [1, 1]], [self::runOnWeb($copy, $read), $copy->run($read)]);
        self::assertSame([[10, 10], [10, 10]], [self::runOnWeb($production, $read), $production->run($read)]);
    }
}
