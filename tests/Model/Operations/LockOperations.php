<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Operations;

use OxideCache\Tests\Model\Actor;
use OxideCache\Tests\Model\Episode;
use OxideCache\Tests\Model\Random;
use OxideCache\Tests\Model\Remote\Calls;
use OxideCache\Tests\Model\Subject;

/** Locks. An actor keeps its locks from one request to the next, as a background job does. */
final class LockOperations extends Operations
{
    public function listChoices(Episode $episode, Actor $actor, Subject $subject, Random $random): iterable
    {
        if ($subject->type !== 'lock' || $actor->isRequestOnly) {
            return;
        }
        $isHolder = $this->environment->locks->getHolder($subject->id) === $actor->name;
        yield $isHolder
            ? [30, fn() => $this->releaseLock($actor, $subject)]
            : [60, fn() => $this->acquireLock($actor, $subject)];
        yield [$isHolder ? 0 : 8, fn() => $this->acquireLockIfFree($actor, $subject)];
    }

    public function audit(Actor $auditor, Subject $subject): void
    {
        if ($subject->type === 'lock' && $this->acquireLock($auditor, $subject)) {
            $this->releaseLock($auditor, $subject);
        }
    }

    private function acquireLock(Actor $actor, Subject $lock): bool
    {
        $isGranted = $this->environment->call($actor, Calls::class, 'acquireLock', $lock);
        $this->environment->locks->recordAcquire($actor->name, $lock->id, $isGranted, $actor->isRequestDegraded);
        return $isGranted;
    }

    /** Many plugins read before they add. No query runs in between: miss, query and add is how a row is cached. */
    private function acquireLockIfFree(Actor $actor, Subject $lock): void
    {
        $this->environment->locks->recordRead($actor->name, $lock->id);
        $isGranted = $this->environment->call($actor, Calls::class, 'acquireLockIfFree', $lock);
        $this->environment->locks->recordAcquire($actor->name, $lock->id, $isGranted, $actor->isRequestDegraded);
    }

    private function releaseLock(Actor $actor, Subject $lock): void
    {
        $isDeleted = $this->environment->call($actor, Calls::class, 'deleteValue', $lock);
        $this->environment->locks->recordRelease($actor->name, $lock->id, $isDeleted, $actor->isCallDegraded);
    }
}
