<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use PHPUnit\Framework\Attributes\After;
use PHPUnit\Framework\Attributes\AfterClass;
use PHPUnit\Framework\Attributes\Before;
use PHPUnit\Framework\TestCase as BaseTestCase;

/**
 * The base of every test. Each test gets its own servers, and they are stopped when it ends. Those made in
 * setUpBeforeClass() with `new RedisServer()`, `new Host(redis: ...)` or `new Site(redis: ...)` serve the whole class.
 * A test fails if a PHP process of one of its hosts or sites crashed.
 *
 * Hooks and data providers carry an annotation for PHPUnit 9 and an attribute for later versions.
 */
abstract class TestCase extends BaseTestCase
{
    /** Timeouts that a busy machine does not reach. */
    protected const LONG_TIMEOUTS = ['timeout' => 30, 'read_timeout' => 30];

    /** The settings of every host(), as far as its own config leaves them open. */
    protected const HOST_CONFIG = [];

    private ?RedisServer $ownRedis = null;
    private ?FaultProxy $ownProxy = null;
    private ?string $ownDisk = null;
    private array $watched = [];
    private int $cleanupMark = 0;

    /** This test's Redis, started on first use. */
    protected function redis(): RedisServer
    {
        return $this->ownRedis ??= new RedisServer();
    }

    /** A proxy in front of redis(). Put a host behind it with host(redis: $this->proxy()). */
    protected function proxy(): FaultProxy
    {
        return $this->ownProxy ??= new FaultProxy($this->redis());
    }

    /** A light host on redis(). A test's hosts share wp-content and tmp, unless given disk: Scratch::dir(). */
    protected function host(mixed ...$options): Host
    {
        $options['redis'] ??= $this->redis();
        $config = $options['config'] ?? [];
        $options['config'] = $config === false ? false : $config + static::HOST_CONFIG;
        $options['disk'] ??= isset($options['dropIn']) ? null : ($this->ownDisk ??= Scratch::dir('disk'));
        return $this->watched[] = new Host(...$options);
    }

    /** A request on a light host with core's own cache: the oracle. */
    protected function core(mixed ...$options): Request
    {
        return $this->host(...$options + ['sapi' => 'cli', 'dropIn' => false, 'extension' => false])->open();
    }

    /** A fresh WordPress site on redis(). */
    protected function site(mixed ...$options): Site
    {
        $options['redis'] ??= $this->redis();
        return $this->watched[] = new Site(...$options);
    }

    /** What a step threw in its own process. */
    protected static function failure(callable $action): RemoteError
    {
        try {
            $action();
        } catch (RemoteError $error) {
            return $error;
        }
        self::fail('Nothing was thrown.');
    }

    protected function assertPostConditions(): void
    {
        foreach ($this->watched as $host) {
            $crash = $host->crash();
            $crash === null || self::fail("PHP crashed. {$crash}");
        }
    }

    /** @before */
    #[Before]
    protected function markCleanup(): void
    {
        $this->cleanupMark = Cleanup::mark();
    }

    /** @after */
    #[After]
    protected function cleanUpTest(): void
    {
        Cleanup::release($this->cleanupMark);
        // PHPUnit keeps every test object, which would keep their sockets open.
        [$this->ownRedis, $this->ownProxy, $this->watched] = [null, null, []];
    }

    /** @afterClass */
    #[AfterClass]
    public static function cleanUpClass(): void
    {
        Cleanup::release(0);
    }
}
