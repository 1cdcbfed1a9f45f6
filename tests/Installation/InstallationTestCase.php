<?php

declare(strict_types=1);

namespace OxideCache\Tests\Installation;

use Closure;
use OxideCache\Service\Doctor;
use OxideCache\Tests\Faults\SecondHost;
use OxideCache\Tests\Support\MariaDb;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\TestCase;

abstract class InstallationTestCase extends TestCase
{
    protected const HOST_CONFIG = self::LONG_TIMEOUTS + ['prefix' => 'shop'];

    /** A site with the prefix `shop` and a single web worker. */
    protected function createSite(array $config = [], mixed ...$options): Site
    {
        return $this->site(...$options + ['config' => $config + self::HOST_CONFIG, 'workers' => 1]);
    }

    /** Another host of `$site`'s database. */
    protected function createSecondHost(Site $site, array $config = [], array $constants = [], mixed ...$options): Site
    {
        $defaults = SecondHost::of($site);
        $defaults['constants'] = $constants + $defaults['constants'];
        return $this->createSite($config, ...$options + $defaults);
    }

    /** A site whose database is a copy of `$site`'s under another DB_NAME. */
    protected function createCopy(Site $site, array $config = [], mixed ...$options): Site
    {
        $copy = $this->createSite($config, ...$options);
        self::copyTables($site, $copy);
        return $copy;
    }

    /** A host with the DB_NAME of `$site` and a copy of its database on the second server. */
    protected function createCopyOnSecondServer(Site $site, mixed ...$options): Site
    {
        $server = DatabaseServer::getSecond();
        DatabaseServer::copyDatabase(MariaDb::shared(), $site->database, $server, $site->database);
        $options += ['constants' => ['DB_HOST' => "localhost:{$server->socket}"]];
        return $this->createSecondHost($site, ...$options);
    }

    protected static function copyTables(Site $source, Site $target): void
    {
        DatabaseServer::copyDatabase(MariaDb::shared(), $source->database, MariaDb::shared(), $target->database);
    }

    /** Points the symbolic link `$path` at the socket of `$server`, and returns it as a DB_HOST. */
    protected static function linkSocket(MariaDb $server, ?string &$path = null): string
    {
        $path ??= Scratch::dir('link') . '/db.sock';
        is_link($path) && unlink($path);
        symlink($server->socket, $path);
        return "localhost:{$path}";
    }

    protected static function runOnWeb(Site $site, Closure $step): mixed
    {
        $request = $site->open(sapi: 'web');
        try {
            return $request->run($step);
        } finally {
            $request->end();
        }
    }

    /** Caches the option `price`, and stores a transient of the same name that exists only in the cache. */
    protected static function setPrice(Site $site, int $price): void
    {
        $site->run(static fn() => [update_option('price', (string) $price), set_transient('price', $price)]);
    }

    /** Asserts the option and the transient, in a new process and in the web worker. */
    protected static function assertPrice(int $option, int|false $transient, Site $site): void
    {
        $read = static fn() => [(int) get_option('price'), get_transient('price')];
        self::assertSame([$option, $transient], self::runOnWeb($site, $read), 'web');
        self::assertSame([$option, $transient], $site->run($read), 'CLI');
    }

    protected static function getNamespace(Site $site): string
    {
        return $site->call('Ocp\admin_config')['prefix'];
    }

    protected static function getFinding(Site $site): array
    {
        return $site->run(static fn() => array_column((new Doctor())->findings(), null, 'id')['namespace']);
    }

    /** Leaves `$site` and Redis as version 0.2.0 does: no row, no claims and no aliases. */
    protected function removeIdentity(Site $site): void
    {
        $site->query("DELETE FROM wp_options WHERE option_name = 'oxide-cache-installation'");
        $keys = [...$this->redis()->keys('*:_:owner:*'), ...$this->redis()->keys('*:_:alias:*')];
        $keys && $this->redis()->call('DEL', ...$keys);
    }
}
