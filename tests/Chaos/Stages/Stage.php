<?php

declare(strict_types=1);

namespace OxideCache\Tests\Chaos\Stages;

use Closure;
use OxideCache\Tests\Support\FaultProxy;
use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Topology\Fixtures\Replicas;

/** A topology, and the faults that can strike it. */
abstract class Stage
{
    /** The settings with which pool 0 or 1 reaches the servers. */
    abstract public function config(int $pool): array;

    /**
     * Each fault breaks something, calls its argument to let some pages meet the damage, and repairs it.
     *
     * @return array<string, Closure(Closure): void>
     */
    abstract public function faults(): array;

    /** @param list<FaultProxy> $proxies of which each fault picks one */
    protected static function linkFaults(array $proxies): array
    {
        $fault = static fn($break) => static function (Closure $pages) use ($proxies, $break): void {
            $proxy = $proxies[array_rand($proxies)];
            $break($proxy);
            $pages();
            $proxy->delay(0);
            $proxy->restore();
        };
        return [
            'cut' => $fault(static fn($proxy) => $proxy->cut()),
            'refuse' => $fault(static fn($proxy) => $proxy->refuse()),
            'delay' => $fault(static fn($proxy) => $proxy->delay(mt_rand(1, 5))),
            'black hole' => $fault(static fn($proxy) => $proxy->blackHole()),
            'late delivery' => $fault(static fn($proxy) => $proxy->stall()),
            'lost reply' => $fault(static fn($proxy) => $proxy->dropReplyTo('EVAL :counters:')),
        ];
    }

    /** Leaves a little room, so that the server goes back and forth between taking and refusing writes. */
    protected static function fillUp(RedisServer $server, Closure $pages): void
    {
        preg_match('/used_memory:(\d+)/', Replicas::call($server, 'INFO', 'memory'), $used);
        foreach ([(int) $used[1], 1, 0] as $limit) {
            Replicas::call($server, 'CONFIG', 'SET', 'maxmemory', $limit);
            $limit > 0 && $pages();
        }
    }
}
