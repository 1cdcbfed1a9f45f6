<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Operations;

use OxideCache\Tests\Model\Actor;
use OxideCache\Tests\Model\Episode;
use OxideCache\Tests\Model\Random;
use OxideCache\Tests\Model\Remote\Calls;
use OxideCache\Tests\Model\Subject;

/** Counters. They are set outside transactions, since a ROLLBACK removes the values that its transaction set. */
final class CounterOperations extends Operations
{
    public function listChoices(Episode $episode, Actor $actor, Subject $subject, Random $random): iterable
    {
        if ($subject->family !== 'counters' || $actor->isRequestOnly) {
            return;
        }
        if ($this->environment->counters->isInitialized($subject->id)) {
            yield [50, fn() => $this->incrementCounter($actor, $subject, $random->pickOne([1, 4, -1]))];
        } elseif ($actor->transaction === null && $actor->secondTransactionIds === null) {
            yield [100, fn() => $this->setCounter($actor, $subject)];
        }
    }

    public function audit(Actor $auditor, Subject $subject): void
    {
        $this->environment->counters->isInitialized($subject->id) && $this->incrementCounter($auditor, $subject, 1);
    }

    private function setCounter(Actor $actor, Subject $counter): void
    {
        // High enough that no decrement stops at 0.
        $value = 1_000_000 + $this->environment->createValue();
        if ($this->environment->call($actor, Calls::class, 'setValue', $counter, $value)) {
            $this->environment->counters->recordSet($counter->id, $value);
        }
    }

    private function incrementCounter(Actor $actor, Subject $counter, int $offset): void
    {
        $result = $this->environment->call($actor, Calls::class, 'incrementCounter', $counter, $offset);
        $this->environment->counters->recordIncrement($counter->id, $offset, $result, $actor->isCallDegraded);
    }
}
