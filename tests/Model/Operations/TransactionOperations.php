<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Operations;

use OxideCache\Tests\Model\Actor;
use OxideCache\Tests\Model\Episode;
use OxideCache\Tests\Model\Oracle\Transaction;
use OxideCache\Tests\Model\Random;
use OxideCache\Tests\Model\Remote\Calls;
use OxideCache\Tests\Model\Subject;

/** Transactions and savepoints on `$wpdb`'s connection. */
final class TransactionOperations extends Operations
{
    public function listChoices(Episode $episode, Actor $actor, Subject $subject, Random $random): iterable
    {
        // Only the extension can observe mysqli.
        $usesMysqli = $episode->hasFeature('mysqli') && !$actor->isRequestOnly;
        $api = $random->pickOne($usesMysqli ? ['wpdb', 'mysqli', 'mysqli_query'] : ['wpdb']);
        if ($actor->transaction === null) {
            $sql = $random->nextBool(85) ? 'START TRANSACTION' : 'SET autocommit = 0';
            yield [$episode->hasFeature('transactions') ? 20 : 0, fn() => $this->beginTransaction($actor, $api, $sql)];
            return;
        }
        yield [7, fn() => $this->commitTransaction($actor, $api, 'COMMIT')];
        yield [1, fn() => $this->commitTransaction($actor, $api, 'DROP TABLE IF EXISTS model_absent')];
        yield [1, fn() => $this->beginTransaction($actor, $api, $random->pickOne(['BEGIN', 'COMMIT AND CHAIN']))];
        yield [5, fn() => $this->rollBackTransaction($actor, $api)];
        if ($episode->hasFeature('savepoints')) {
            $savepointCount = $actor->transaction->countSavepoints();
            yield [$savepointCount === 0 ? 25 : 5, fn() => $this->addSavepoint($actor, $api)];
            if ($savepointCount > 0) {
                $index = $random->nextInt(0, $savepointCount - 1);
                yield [12, fn() => $this->rollBackToSavepoint($actor, $api, $index)];
                yield [2, fn() => $this->releaseSavepoint($actor, $api, $index)];
            }
        }
    }

    /** `$sql` also commits a transaction that is open. */
    private function beginTransaction(Actor $actor, string $api, string $sql): void
    {
        $this->runStatement($actor, $api, $sql);
        $actor->transaction === null || $this->recordCommit($actor);
        $actor->transaction = new Transaction();
        $actor->isAutocommitOff = $actor->isAutocommitOff || $sql === 'SET autocommit = 0';
    }

    private function commitTransaction(Actor $actor, string $api, string $sql): void
    {
        $this->runStatement($actor, $api, $sql);
        $this->recordCommit($actor);
        $this->leaveTransaction($actor, $api);
    }

    private function rollBackTransaction(Actor $actor, string $api): void
    {
        $this->runStatement($actor, $api, 'ROLLBACK');
        $this->environment->values->rollBack($actor->name, $actor->transaction);
        $this->leaveTransaction($actor, $api);
    }

    private function recordCommit(Actor $actor): void
    {
        $this->environment->rows->commit($actor->name, $actor->transaction);
        $this->environment->values->commit($actor->transaction);
    }

    private function leaveTransaction(Actor $actor, string $api): void
    {
        $actor->isAutocommitOff && $this->runStatement($actor, $api, 'SET autocommit = 1');
        [$actor->transaction, $actor->isAutocommitOff] = [null, false];
    }

    private function addSavepoint(Actor $actor, string $api): void
    {
        $this->runStatement($actor, $api, "SAVEPOINT s{$actor->transaction->addSavepoint()}");
    }

    private function rollBackToSavepoint(Actor $actor, string $api, int $index): void
    {
        $this->runStatement($actor, $api, "ROLLBACK TO SAVEPOINT s{$index}");
        $this->environment->values->rollBackTo($actor->name, $actor->transaction, $index);
    }

    private function releaseSavepoint(Actor $actor, string $api, int $index): void
    {
        $this->runStatement($actor, $api, "RELEASE SAVEPOINT s{$index}");
        $actor->transaction->releaseSavepoint($index);
    }

    private function runStatement(Actor $actor, string $api, string $sql): void
    {
        $this->environment->call($actor, Calls::class, 'runStatement', $api, $sql);
        // A request-only cache is core's, which keeps rolled-back values for the rest of the request.
        if ($actor->isRequestOnly && str_starts_with($sql, 'ROLLBACK')) {
            $this->environment->call($actor, Calls::class, 'flushRuntime');
        }
    }
}
