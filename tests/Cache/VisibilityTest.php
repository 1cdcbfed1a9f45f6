<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Wait;

/** Worker memory must never outlive what it mirrors. */
final class VisibilityTest extends CacheTestCase
{
    public function testAReaderOnASlowLinkSeesEveryAcknowledgedWrite(): void
    {
        $this->proxy()->delay(20);
        [$writer, $reader] = [$this->host()->open(), $this->host(redis: $this->proxy())];
        for ($round = 0; $round < 12; $round++) {
            $writer->set('k', $round, 'g');
            self::assertSame($round, $reader->get('k', 'g'));
        }
    }

    public function testAWorkerSeesItsOwnWritesOverwritten(): void
    {
        $hosts = [$this->host(), $this->host()];
        for ($round = 0; $round < 30; $round++) {
            [$first, $second] = $hosts = array_reverse($hosts);
            $first->run(static fn() => wp_cache_set('k', 'first', 'g') && wp_cache_add("a{$round}", 1, 'g'));
            $second->run(static fn() => wp_cache_set('k', $round, 'g') && wp_cache_incr("a{$round}", 1, 'g'));
            self::assertSame(['k' => $round, "a{$round}" => 2], $first->get_multiple(['k', "a{$round}"], 'g'));
        }
    }

    public function testAKeyFirstReadLateInARequestIsFresh(): void
    {
        [$writer, $reader] = [$this->host(), $this->host()];
        $writer->set_multiple(['early' => 'old', 'late' => 'old'], 'g');
        $reader->get_multiple(['early', 'late'], 'g');
        $request = $reader->open();
        self::assertSame('old', $request->get('early', 'g'));
        $writer->set('late', 'new', 'g');
        // By its next reply Redis has sent the invalidation.
        $this->redis()->call('PING');
        // Longer than the interval at which a request looks for invalidations.
        usleep(50_000);
        self::assertSame('new', $request->get('late', 'g'));
    }

    public function testChangesMadeWithRedisCommandsAreSeen(): void
    {
        $host = $this->host();
        foreach ([['FLUSHALL'], ['FLUSHDB'], ['DEL', self::key('k')], ['PEXPIREAT', self::key('k'), 1]] as $command) {
            $host->set('k', 'value', 'g');
            self::assertSame('value', $host->get('k', 'g'));
            $this->redis()->call(...$command);
            self::assertFalse($host->get('k', 'g'), $command[0]);
        }
    }

    public function testAValueExpiresInWorkerMemoryWithoutANoticeFromRedis(): void
    {
        $host = $this->host(redis: $this->proxy());
        $host->set('k', 'value', 'g', 1);
        $written = microtime(true);
        $this->redis()->call('PERSIST', self::key('k'));
        $host->get('k', 'g');
        Wait::until(static fn() => microtime(true) > ($written + 1.01));
        self::assertFalse($host->get('k', 'g'));
    }

    public function testAWriteMadeWhileTheReaderWasDisconnectedIsSeen(): void
    {
        [$writer, $reader] = [$this->host(), $this->host(redis: $this->proxy())];
        $writer->set_multiple(['changed' => 'old', 'deleted' => 'old'], 'g');
        $reader->get_multiple(['changed', 'deleted'], 'g');
        $this->proxy()->blackHole();
        $writer->run(static fn() => wp_cache_set('changed', 'new', 'g') && wp_cache_delete('deleted', 'g'));
        $this->proxy()->refuse();
        $this->proxy()->restore();
        self::assertSame(['changed' => 'new', 'deleted' => false], $reader->get_multiple(['changed', 'deleted'], 'g'));
    }

    public function testKeysThatRedisStopsTrackingAreNotKept(): void
    {
        $redis = new RedisServer(['tracking-table-max-keys' => 10]);
        [$writer, $reader] = [$this->host(redis: $redis), $this->host(redis: $redis)];
        foreach (['old', 'new', 'newer'] as $value) {
            $writer->set_multiple(array_fill(1, 100, $value), 'g');
            self::assertSame(array_fill(1, 100, $value), $reader->get_multiple(range(1, 100), 'g'));
        }
    }

    public function testFlushRuntimeLetsALongProcessSeeOtherWrites(): void
    {
        [$writer, $process] = [$this->host()->open(), $this->host(sapi: 'cli')->open()];
        $writer->set('kept', 'value', 'g');
        for ($round = 0; $round < 20; $round++) {
            $round % 2 ? $writer->set('k', $round, 'g') : $writer->delete('k', 'g');
            self::assertTrue($process->flush_runtime());
            self::assertSame(
                ['k' => $round % 2 ? $round : false, 'kept' => 'value'],
                $process->get_multiple(['k', 'kept'], 'g'),
            );
        }
    }
}
