<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Operations;

use OxideCache\Tests\Model\Actor;
use OxideCache\Tests\Model\Episode;
use OxideCache\Tests\Model\Random;
use OxideCache\Tests\Model\Remote\Calls;
use OxideCache\Tests\Model\Remote\Rows;
use OxideCache\Tests\Model\Subject;

/** Reads, writes, read-modify-writes and deletes of rows. */
final class RowOperations extends Operations
{
    private const GROUPS = ['options', 'site-options', 'posts', 'post_meta', 'post-queries', 'users', 'user_meta'];

    public function listChoices(Episode $episode, Actor $actor, Subject $subject, Random $random): iterable
    {
        if (!$subject->isRow()) {
            return;
        }
        yield [30, fn() => $this->readRow($actor, $subject)];
        yield [$episode->hasFeature('late-fills') ? 25 : 0, fn() => $this->readRowAndSuspend($actor, $subject)];
        yield [2, fn() => $this->environment->call($actor, Calls::class, 'flushGroup', $random->pickOne(self::GROUPS))];
        if ($this->canWrite($actor, $subject)) {
            yield [15, fn() => $this->writeRow($actor, $subject)];
            yield [15, fn() => $this->incrementRow($actor, $subject)];
            // delete_option() does not refresh `alloptions` if another request has stopped autoloading the option.
            $canDelete = $subject->isDeletable && count($this->getReadable($actor, $subject)) === 1;
            yield [$canDelete ? 12 : 0, fn() => $this->deleteRow($actor, $subject)];
        }
    }

    public function audit(Actor $auditor, Subject $subject): void
    {
        if ($subject->isRow()) {
            $this->environment->rows->checkCommittedRow($subject->id);
            $this->readRow($auditor, $subject);
        }
    }

    /**
     * False if the write would wait for a row lock. Also false if another request may have created or deleted the row
     * since this one began, because WordPress then inserts a duplicate or skips the write, with any cache.
     */
    private function canWrite(Actor $actor, Subject $row): bool
    {
        foreach ($this->environment->actors as $other) {
            if ($other !== $actor && isset($other->transaction->lockScopes[$row->lockScope])) {
                return false;
            }
        }
        $readable = $this->getReadable($actor, $row);
        return count($readable) === 1 || !in_array(null, $readable, true);
    }

    private function getReadable(Actor $actor, Subject $row): array
    {
        return $this->environment->rows->getReadable($actor->name, $actor->transaction, $row->id);
    }

    private function readRow(Actor $actor, Subject $row): void
    {
        $value = $this->environment->call($actor, Rows::class, 'read', $row);
        $this->environment->rows->checkRead($actor->name, $actor->transaction, $row->id, $value);
    }

    private function readRowAndSuspend(Actor $actor, Subject $row): void
    {
        $check = fn($value) => $this->environment->rows->checkRead($actor->name, $actor->transaction, $row->id, $value);
        $value = $this->environment->call($actor, Rows::class, 'readAndSuspend', $row);
        if ($value === Calls::SUSPENDED) {
            $actor->continuation = fn() => $check($this->environment->resumeCall($actor));
        } else {
            $check($value);
        }
    }

    private function writeRow(Actor $actor, Subject $row): void
    {
        $value = $this->environment->createValue();
        $this->recordWrite($actor, $row, ...$this->environment->call($actor, Rows::class, 'write', $row, $value));
    }

    private function incrementRow(Actor $actor, Subject $row): void
    {
        [$oldValue, $newValue, $isApplied] = $this->environment->call($actor, Rows::class, 'increment', $row);
        $this->environment->rows->checkRead($actor->name, $actor->transaction, $row->id, $oldValue);
        $this->recordWrite($actor, $row, $newValue, $isApplied);
    }

    private function deleteRow(Actor $actor, Subject $row): void
    {
        $this->recordWrite($actor, $row, null, $this->environment->call($actor, Rows::class, 'delete', $row));
    }

    private function recordWrite(Actor $actor, Subject $row, ?int $value, bool $isApplied): void
    {
        if ($actor->transaction !== null) {
            $actor->transaction->lockScopes[$row->lockScope] = true;
        }
        $this->environment->rows->recordWrite($actor->name, $actor->transaction, $row->id, $value, $isApplied);
    }
}
