<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Operations;

use OxideCache\Tests\Model\Actor;
use OxideCache\Tests\Model\Episode;
use OxideCache\Tests\Model\Random;
use OxideCache\Tests\Model\Subject;

/** Outages, lost replies and eviction. Redis keeps its data through an outage. */
final class FaultOperations extends Operations
{
    /** How long the breaker stays open, plus a margin. The run waits that out, so that later steps are repeatable. */
    private const RECOVERY_MICROSECONDS = ['pause' => 2_100_000, 'refuse connections' => 120_000];

    private ?string $outage = null;
    private ?Episode $pausedEpisode = null;

    public function listChoices(Episode $episode, Actor $actor, Subject $subject, Random $random): iterable
    {
        if ($this->outage !== null) {
            yield [15, $this->endOutage(...)];
            return;
        }
        if ($episode->hasFeature('pauses') && $episode !== $this->pausedEpisode) {
            yield [10, fn() => $this->pauseRedis($episode)];
        }
        if ($episode->hasFeature('disconnects')) {
            yield [3, $this->refuseConnections(...)];
            yield [$subject->isRow() ? 1 : 5, fn() => $this->dropReply($subject)];
        }
        yield [$episode->hasFeature('eviction') ? 5 : 0, fn() => $this->evictKeys($random)];
    }

    public function endOutage(): void
    {
        if ($this->outage !== null) {
            $this->environment->trace->recordEvent('restore Redis');
            $this->environment->proxy->restore();
            usleep(self::RECOVERY_MICROSECONDS[$this->outage]);
            $this->outage = null;
        }
    }

    /** Waits for the breaker of an actor whose last call failed although there is no outage. */
    public function awaitRecovery(Actor $actor): void
    {
        if ($this->outage === null && $actor->isCallDegraded && !$actor->isRequestOnly) {
            usleep(self::RECOVERY_MICROSECONDS['refuse connections']);
        }
    }

    /** Commands time out, and Redis runs them when the pause ends. */
    private function pauseRedis(Episode $episode): void
    {
        $this->pausedEpisode = $episode;
        $this->environment->trace->recordEvent($this->outage = 'pause');
        $this->environment->proxy->stall();
    }

    private function refuseConnections(): void
    {
        $this->environment->trace->recordEvent($this->outage = 'refuse connections');
        $this->environment->proxy->refuse();
    }

    private function dropReply(Subject $subject): void
    {
        $pattern = $subject->isRow() ? '*' : "* {$subject->name}";
        $this->environment->trace->recordEvent('drop reply', "to the next command that matches {$pattern}");
        $this->environment->proxy->dropReplyTo($pattern);
    }

    /** Deletes about half of the data keys, tombstones included. A name is evicted from all groups and sites. */
    private function evictKeys(Random $random): void
    {
        $salt = $random->nextInt(0, 1_000_000);
        $isEvicted = static fn(string $name) => (new Random("{$salt}:{$name}"))->nextBool();
        foreach ($this->environment->redis->keys() as $key) {
            [$scope, , $name] = array_slice(explode(':', $key), -3);
            $scope !== '_' && $isEvicted($name) && $this->environment->redis->call('DEL', $key);
        }
        $evictedIds = [];
        foreach ($this->environment->subjects as $id => $subject) {
            if (!$subject->isRow() && $isEvicted($subject->name)) {
                $evictedIds[] = $id;
                $model = match ($subject->family) {
                    'values' => $this->environment->values,
                    'locks', 'database-backed-locks' => $this->environment->locks,
                    'counters' => $this->environment->counters,
                };
                $model->evict($id);
            }
        }
        $this->environment->trace->recordEvent('evict', 'half of the keys, among them ' . implode(' ', $evictedIds));
    }
}
