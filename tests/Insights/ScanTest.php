<?php

declare(strict_types=1);

namespace OxideCache\Tests\Insights;

use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\Request;
use OxideCache\Tests\Support\Wait;

/** Live scans of what the cache really wrote, while things go wrong. */
final class ScanTest extends InsightsTestCase
{
    private function filled(): Host
    {
        $host = $this->host(config: ['prefix' => 'shop', 'read_timeout' => 600], redis: $this->proxy(), sapi: 'cli');
        $host->run(static function (): void {
            wp_cache_set_multiple(['a' => 'value', 'b' => 2, 'deleted' => 3], 'carts');
            wp_cache_delete('deleted', 'carts');
            ocp_remember('tagged', 600, static fn() => 'value', 'carts', ['tags' => ['kept']]);
            ocp_remember('invalidated', 600, static fn() => 'value', 'carts', ['tags' => ['gone']]);
            ocp_invalidate_tags('gone');
        });
        return $host;
    }

    private static function start(Host $host): Request
    {
        $request = $host->open();
        $request->send('return Ocp\key_growth_scan(1, "carts", false, ["seconds" => 30])["latest"];');
        return $request;
    }

    public function testOnlyHeadersAreRead(): void
    {
        $host = $this->filled();
        $commands = $this->proxy()->commandsDuring(static function () use ($host): void {
            self::assertSame(['complete', 3], self::pick(self::start($host)->receive(), 'ended', 'live_keys'));
        });
        $reads = array_filter($commands, static fn($command) => str_starts_with($command[1] ?? '', 'shop:1:carts:'));

        self::assertSame(['GETRANGE'], array_values(array_unique(array_column($reads, 0))));
        // A header has 80 bytes, and a tag of four letters 13.
        self::assertSame(80 + 13 - 1, (int) max(array_column($reads, 3)));
    }

    public function testAFlushMakesItPartial(): void
    {
        $host = $this->filled();
        $this->proxy()->stallAt('PFADD scan.');
        $request = self::start($host);
        Wait::until($this->proxy()->isStalled(...));
        self::assertTrue($this->host(config: ['prefix' => 'shop'], sapi: 'cli')->flush_group('carts'));
        $this->proxy()->restore();

        self::assertSame(['flushed', false], self::pick($request->receive(), 'ended', 'complete'));
    }

    public function testALostConnectionMakesItPartialAndFreesTheLease(): void
    {
        $host = $this->filled();
        $this->proxy()->dropReplyTo('PFADD scan.');

        self::assertSame(['error', false], self::pick(self::start($host)->receive(), 'ended', 'complete'));
        self::assertSame(['shop:_:insights:{1}scans'], $this->redis()->keys('*insights*'));
    }

    public function testAMisspelledBudgetIsRefused(): void
    {
        $this->expectExceptionMessage('invalid: A budget holds whole numbers named scans, keys and seconds.');
        $this->host(sapi: 'cli')->call('Ocp\key_growth_scan', 1, 'carts', false, ['second' => 1]);
    }
}
