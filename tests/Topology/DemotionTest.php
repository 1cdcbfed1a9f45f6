<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology;

use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Wait;
use PHPUnit\Framework\Attributes\DataProvider;

/** A single endpoint's server is replaced, or becomes a replica whose link is down, while a process is connected to it. */
final class DemotionTest extends TopologyTestCase
{
    public static function provideRestrictions(): array
    {
        return [
            'tracked' => ['+@all', []],
            'tracked, without ROLE and INFO' => ['+@all -@dangerous', []],
            'untracked' => ['+@all', ['worker_memory' => 0]],
            'untracked, without ROLE and INFO' => ['+@all -@dangerous -client', []],
        ];
    }

    /** @dataProvider provideRestrictions */
    #[DataProvider('provideRestrictions')]
    public function testTheNextRequestServesNothingFromIt(string $rules, array $config): void
    {
        $host = $this->createWarmHost($this->redis()->addUser('site', "~* {$rules}") + $config);
        $this->demoteServer();
        self::assertFalse($host->get('key', 'g'));
    }

    public static function provideSapis(): array
    {
        return ['tracked' => ['web'], 'untracked' => ['cli']];
    }

    /** @dataProvider provideSapis */
    #[DataProvider('provideSapis')]
    public function testABusyLongProcessNoticesWithinSeconds(string $sapi): void
    {
        $request = $this->hostOn([], sapi: $sapi)->open();
        $request->set('key', 'old', 'g');
        $this->demoteServer();
        self::assertFalse($request->run(static function (): mixed {
            $deadline = microtime(true) + 5;
            do {
                $value = wp_cache_get('key', 'g', true);
                wp_cache_flush_runtime();
            } while ($value !== false && microtime(true) < $deadline);
            return $value;
        }));
    }

    public static function provideWriteOrders(): array
    {
        return ['a write that was lost' => [true, false], 'writes from before the failover' => [false, 'refilled']];
    }

    /** @dataProvider provideWriteOrders */
    #[DataProvider('provideWriteOrders')]
    public function testAWriterFlushesTheNewPrimaryOnlyIfItWroteAfterTheLastFlush(
        bool $writesLate,
        mixed $expected,
    ): void {
        $writer = $this->createWarmHost(['worker_memory' => 0]);
        $promoted = new RedisServer();
        self::assertTrue($this->hostOn($promoted->config(), sapi: 'cli')->set('key', 'refilled', 'g'));
        $writesLate && self::assertTrue($writer->delete('key', 'g'));

        // The endpoint moves: the writer's address now leads to the new primary.
        $this->redis()->stop();
        $promoted->call('CONFIG', 'SET', 'port', $this->redis()->port);
        Wait::until(static fn() => $writer->set('other', 1, 'g'), 'a write to succeed');
        self::assertSame($expected, $writer->get('key', 'g'));
    }

    public function testAWritableReplicaKeepsItsConnection(): void
    {
        $this->redis()->call('CONFIG', 'SET', 'replica-read-only', 'no');
        $this->demoteServer();
        self::assertWarm($this->createWarmHost([]), 'key', 'old');
    }

    /** Asserts that the role check leaves a warm request its one round trip. */
    private function createWarmHost(array $config): Host
    {
        $host = $this->hostOn($config);
        self::assertTrue($host->set('key', 'old', 'g'));
        self::assertWarm($host, 'key', 'old');
        return $host;
    }

    private function demoteServer(): void
    {
        $this->proxy()->refuse();
        $this->redis()->call('REPLICAOF', '127.0.0.1', $this->proxy()->port);
    }
}
