<?php

declare(strict_types=1);

namespace OxideCache\Tests\Topology;

use OxideCache\Tests\Topology\Fixtures\SteppedClock;
use PHPUnit\Framework\Attributes\DataProvider;

/** Locks expire by Redis's clock, whatever a host's own clocks do. */
final class ClockTest extends TopologyTestCase
{
    public static function provideClockSteps(): iterable
    {
        foreach (['+@all', '+@all -time', '+@all -time -info'] as $rules) {
            foreach (['web' => 120, 'cli' => -120] as $sapi => $seconds) {
                yield "{$rules}, {$sapi}, {$seconds} s" => [$rules, $sapi, $seconds];
            }
        }
    }

    /** @dataProvider provideClockSteps */
    #[DataProvider('provideClockSteps')]
    public function testAStepOfTheWallClockBreaksNoLock(string $rules, string $sapi, int $seconds): void
    {
        [$clock, $login] = [new SteppedClock(), $this->redis()->addUser('site', "~* {$rules}")];
        $stepped = $this->hostOn($login, sapi: $sapi, wrapper: $clock->getWrapper());
        $other = $this->hostOn($login, sapi: 'cli');
        self::assertTrue($other->add('theirs', 1, 'locks', 60));
        $request = $stepped->open();
        $request->get('connect');

        $clock->setOffsets($seconds);
        // Longer than the interval at which a request reads its clocks again.
        usleep(1_100_000);
        self::assertFalse($request->add('theirs', 2, 'locks', 60));
        self::assertTrue($request->add('ours', 2, 'locks', 60));
        $request->end();
        self::assertFalse($other->add('ours', 1, 'locks', 60));

        // For the CLI this is a new process, whose clock is wrong from its start.
        self::assertFalse($stepped->add('theirs', 2, 'locks', 60));
        self::assertTrue($stepped->add('next', 2, 'locks', 60));
        self::assertFalse($other->add('next', 1, 'locks', 60));
    }

    public function testALongProcessFollowsRedisWhenItsClocksDrift(): void
    {
        $clock = new SteppedClock();
        $request = $this->hostOn([], sapi: 'cli', wrapper: $clock->getWrapper())->open();
        $request->get('connect');
        self::assertTrue($this->hostOn([], sapi: 'cli')->add('theirs', 1, 'locks', 60));

        $clock->setOffsets(120, 120);
        self::assertSame(1, $request->get('theirs', 'locks'));
        self::assertFalse($request->add('theirs', 2, 'locks', 60));
    }

    public function testAnIdleWorkerFollowsRedisWhenItsClocksDrift(): void
    {
        $clock = new SteppedClock();
        $host = $this->hostOn([], wrapper: $clock->getWrapper());
        $host->set('key', 'value', 'g', 60);
        self::assertWarm($host, 'key', 'value');

        $clock->setOffsets(3600, 3600);
        self::assertSame('value', $host->get('key', 'g'));
    }
}
