<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology;

use OxideCache\Tests\Support\Wait;

/** The doctor tells a distant server from a moment of bad luck. */
final class LatencyTest extends TopologyTestCase
{
    private const FINDING = 'return array_column(Ocp\admin_findings(), "status", "id")["latency"];';

    public function testADistantServerIsAWarning(): void
    {
        $this->proxy()->delay(8);

        self::assertSame('warning', $this->hostOn($this->proxy()->config(), sapi: 'cli')->run(self::FINDING));
    }

    public function testAMomentOfSlowRepliesIsNot(): void
    {
        $proxy = $this->proxy();
        $request = $this->hostOn($proxy->config(), sapi: 'cli')->open();
        $examine = static function () use ($proxy, $request): string {
            $before = $proxy->roundTrips();
            $proxy->delay(20);
            $request->send(self::FINDING);
            Wait::until(static fn() => $proxy->roundTrips() >= ($before + 6), 'the handshake and five slow reads');
            $proxy->delay(0);
            return $request->receive();
        };

        // A busy machine may really be slow for a while, but every attempt starts with slow replies.
        self::assertTrue(Wait::until(static fn() => $examine() === 'good', 'a good latency', 20));
    }
}
