<?php

declare(strict_types=1);

namespace OxideCache\Tests\Installation;

use OxideCache\Service\DropIn;
use OxideCache\Tests\Plugin\Keys;
use OxideCache\Tests\Support\MariaDb;
use OxideCache\Tests\Support\Site;
use PHPUnit\Framework\Attributes\DataProvider;

/** Two databases never share entries, although they have one Redis and one prefix. */
final class IsolationTest extends InstallationTestCase
{
    private static function assertIsolated(Site $production, Site $copy): void
    {
        self::assertPrice(10, false, $copy);
        self::setPrice($copy, 1);
        self::assertPrice(10, 10, $production);
        self::assertPrice(1, 1, $copy);
        self::assertTrue($copy->flush());
        self::assertPrice(10, 10, $production);
        self::assertSame('shop', self::getNamespace($production));
    }

    public static function provideSiteKinds(): array
    {
        return ['single site' => [false], 'network' => [true]];
    }

    /** @dataProvider provideSiteKinds */
    #[DataProvider('provideSiteKinds')]
    public function testACopyWithAnotherDbNameIsIsolatedAndDoctorSaysSo(bool $multisite): void
    {
        $login = $this->redis()->addUser('shop', '~shop:* +@all');
        $production = $this->createSite($login, multisite: $multisite);
        self::setPrice($production, 10);
        $name = MariaDb::shared()->create($production->database);
        $copy = $this->createSecondHost($production, $login, ['DB_NAME' => $name]);

        self::assertIsolated($production, $copy);
        self::assertSame('good', self::getFinding($production)['status']);
        self::assertSame('warning', self::getFinding($copy)['status']);
        self::assertStringContainsString('is isolated under shop:db-', self::getFinding($copy)['message']);
        self::assertSame([], $this->redis()->call('ACL', 'LOG'));
    }

    public function testACopyOnAnotherServerWithIdenticalSettingsIsIsolated(): void
    {
        $getOptions = static fn(MariaDb $server) => [
            'constants' => ['DB_HOST' => 'localhost'],
            'ini' => ['mysqli.default_socket' => $server->socket],
        ];
        $production = $this->createSite(...$getOptions(MariaDb::shared()));
        self::setPrice($production, 10);
        $copy = $this->createCopyOnSecondServer($production, ...$getOptions(DatabaseServer::getSecond()));

        self::assertIsolated($production, $copy);
        $host = $this->host(constants: ['DB_NAME' => $production->database]);
        self::assertSame(10, $host->get('price', 'transient'));
    }

    public function testACopyWithAnotherTablePrefixIsIsolated(): void
    {
        $production = $this->createSite();
        self::setPrice($production, 10);
        foreach (array_map(current(...), $production->query('SHOW TABLES')) as $table) {
            $production->query("CREATE TABLE copy_{$table} LIKE {$table}");
            $production->query("INSERT INTO copy_{$table} SELECT * FROM {$table}");
        }

        self::assertIsolated($production, $this->createSecondHost($production, globals: [
            'table_prefix' => 'copy_wp_',
        ]));
    }

    public function testACopyThatComesFirstDoesNotTakeAPrefixWhoseClaimsAreLost(): void
    {
        $production = $this->createSite();
        self::setPrice($production, 10);
        $copy = $this->createCopy($production);
        $this->redis()->call('DEL', ...$this->redis()->keys('*:_:[oa][wl][ni]*'));
        self::assertIsolated($production, $copy);

        $this->redis()->restart();
        self::setPrice($copy, 2);
        self::assertPrice(10, false, $production);
        self::assertPrice(2, 2, $copy);
        self::assertSame('shop', self::getNamespace($production));
    }

    public function testAnUnrelatedSiteThatComesFirstAfterARestartSharesNothing(): void
    {
        [$first, $second] = [$this->createSite(), $this->createSite()];
        self::setPrice($first, 10);
        self::assertPrice(10, 10, $first);
        $this->redis()->restart();

        self::setPrice($second, 1);
        self::assertPrice(10, false, $first);
        self::assertPrice(1, 1, $second);
    }

    public function testACopyThatUpgradesFirstLeavesTheKeysToTheOriginal(): void
    {
        $production = $this->createSite();
        self::setPrice($production, 10);
        $production->open()->end();
        $this->removeIdentity($production);
        $copy = $this->createCopy($production);
        $copy->query("UPDATE wp_options SET option_value = ? WHERE option_name IN ('siteurl', 'home')", $copy->url);

        self::assertIsolated($production, $copy);
    }

    public function testARefreshedCopyStaysIsolatedAndAPushedOneLeavesProductionItsPrefix(): void
    {
        $production = $this->createSite();
        self::setPrice($production, 10);
        $copy = $this->createCopy($production);
        self::setPrice($copy, 1);

        self::copyTables($production, $copy);
        self::assertIsolated($production, $copy);

        self::setPrice($copy, 2);
        self::copyTables($copy, $production);
        self::assertSame('shop', self::getNamespace($production));
        self::assertPrice(2, false, $production);
        self::setPrice($production, 20);
        self::assertPrice(2, 2, $copy);
    }

    public function testACopyThatStartsDuringAnOutageStaysOutOfTheOriginalsKeys(): void
    {
        $production = $this->createSite();
        self::setPrice($production, 10);
        $copy = $this->createCopy($production, redis: $this->proxy());
        $this->proxy()->refuse();
        $request = $copy->open();
        $request->call('update_option', 'price', '1');
        $request->flush();

        $this->proxy()->restore();
        $request->run(static fn() => [usleep(300_000), set_transient('price', 1), wp_cache_flush()]);
        $request->end();

        self::assertPrice(1, false, $copy);
        self::assertPrice(10, 10, $production);
    }

    public function testEnablingTheCacheOnACopyDoesNotFlushTheOriginal(): void
    {
        $production = $this->createSite();
        self::setPrice($production, 10);
        $copy = $this->createCopyOnSecondServer($production, dropIn: false);

        $request = $copy->open(admin: true);
        self::assertTrue($request->run(static fn() => (new DropIn())->enable()));
        $request->end();

        self::assertPrice(10, 10, $production);
    }

    public function testAdminToolsNeitherCountNorRemoveTheOthersKeys(): void
    {
        $production = $this->createSite();
        self::setPrice($production, 10);
        $copy = $this->createCopy($production);
        $copy->run(static fn() => Keys::fill('copy-only', 5));

        $production->flush();
        $steps = $production->run(static fn() => Keys::walk(['delete' => true]));

        self::assertGreaterThan(0, array_sum(array_column($steps, 'deleted')));
        self::assertStringNotContainsString('copy-only', json_encode($steps));
        self::assertSame(5, Keys::stored($this->redis(), 'copy-only'));
    }
}
