<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Operations;

use OxideCache\Tests\Model\Actor;
use OxideCache\Tests\Model\Episode;
use OxideCache\Tests\Model\Random;
use OxideCache\Tests\Model\Remote\Calls;
use OxideCache\Tests\Model\Subject;

/** Transients and a plugin's cached values. */
final class ValueOperations extends Operations
{
    public function listChoices(Episode $episode, Actor $actor, Subject $subject, Random $random): iterable
    {
        // A request-only process keeps its transients in the database, apart from those in Redis.
        if (
            $subject->family !== 'values'
            || $actor->isRequestOnly && ($subject->type !== 'value' || $actor->transaction)
        ) {
            return;
        }
        yield [30, fn() => $this->getValue($actor, $subject)];
        yield [25, fn() => $this->setValue($actor, $subject)];
        yield [10, fn() => $this->recomputeValue($actor, $subject)];
        yield [8, fn() => $this->deleteValue($actor, $subject)];
    }

    public function audit(Actor $auditor, Subject $subject): void
    {
        $subject->family === 'values' && $this->getValue($auditor, $subject);
    }

    private function getValue(Actor $actor, Subject $subject): void
    {
        $value = $this->environment->call($actor, Calls::class, 'getValue', $subject);
        $this->environment->values->checkRead($actor->name, $subject->id, $value, $actor->isRequestDegraded);
    }

    private function setValue(Actor $actor, Subject $subject): void
    {
        $value = $this->environment->createValue();
        $result = $this->environment->call($actor, Calls::class, 'setValue', $subject, $value);
        // Without a fault the value must be stored, whatever the result.
        $isAcknowledged = !$actor->isRequestOnly && ($result || !$actor->isCallDegraded);
        $this->recordWrite($actor, $subject, $value, $isAcknowledged);
    }

    /** A read, a query and a write. */
    private function recomputeValue(Actor $actor, Subject $subject): void
    {
        $this->getValue($actor, $subject);
        // After a read that Redis did not answer, the write is a fill, unless the value is a transient.
        if ($subject->type === 'value' && $actor->isCallDegraded) {
            return;
        }
        $this->environment->call($actor, Calls::class, 'runStatement', 'wpdb', 'SELECT 1');
        $this->setValue($actor, $subject);
    }

    private function deleteValue(Actor $actor, Subject $subject): void
    {
        $this->environment->call($actor, Calls::class, 'deleteValue', $subject);
        $this->recordWrite($actor, $subject, null, true);
    }

    private function recordWrite(Actor $actor, Subject $subject, ?int $value, bool $isAcknowledged): void
    {
        $this->environment->values->recordWrite(
            $actor->name,
            $actor->transaction,
            $subject->id,
            $value,
            $isAcknowledged,
        );
        // A cache call does not name its connection. Only setting a transient is known to belong to `$wpdb`'s.
        if (
            $actor->secondTransactionIds !== null
            && ($value === null || !$isAcknowledged || $subject->type === 'value')
        ) {
            $actor->secondTransactionIds[] = $subject->id;
        }
    }
}
