<?php

declare(strict_types=1);

namespace OxideCache\Tests\Chaos;

use OxideCache\Tests\Cache\CacheTestCase;
use OxideCache\Tests\Support\Wait;

/** Races that a chaos run meets only by luck: a fill outlasts a fault that kept a tombstone from stopping it. */
final class LateFillTest extends CacheTestCase
{
    public function testADeleteOnAFullServerStillStopsAFill(): void
    {
        [$reader, $writer] = [$this->host(), $this->host()];
        foreach (['before the miss', 'after the miss'] as $key => $fillsUp) {
            $slow = $reader->open();
            $this->redis()->call('CONFIG', 'SET', 'maxmemory', (int) ($fillsUp === 'before the miss'));
            self::assertFalse($slow->get($key, 'posts'));
            $this->redis()->call('CONFIG', 'SET', 'maxmemory', 1);
            $writer->delete($key, 'posts');
            $this->redis()->call('CONFIG', 'SET', 'maxmemory', 0);
            $slow->add($key, 'old', 'posts');
            $slow->end();
            self::assertFalse($writer->get($key, 'posts'), $fillsUp);
        }
    }

    public function testAReadThatFailedCannotBeFilledOnceRedisIsBack(): void
    {
        $slow = $this->host(redis: $this->proxy())->open();
        $this->proxy()->refuse();
        self::assertFalse($slow->get('k', 'posts'));
        $this->host()->flush_group('posts');
        $this->proxy()->restore();
        Wait::until(static fn() => $slow->call('Ocp\is_connected'));
        $slow->add('k', 'old', 'posts');
        self::assertFalse($this->host()->get('k', 'posts'));
    }
}
