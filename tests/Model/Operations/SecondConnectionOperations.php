<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Operations;

use OxideCache\Tests\Model\Actor;
use OxideCache\Tests\Model\Episode;
use OxideCache\Tests\Model\Random;
use OxideCache\Tests\Model\Remote\Calls;
use OxideCache\Tests\Model\Subject;

/** Transactions on a second `wpdb`, which must not affect those of the first. */
final class SecondConnectionOperations extends Operations
{
    private const INSERT = 'INSERT INTO model_log VALUES ()';

    public function listChoices(Episode $episode, Actor $actor, Subject $subject, Random $random): iterable
    {
        // Only the extension can tell connections apart.
        if (!$episode->hasFeature('second-connection') || $actor->isRequestOnly) {
            return;
        }
        $sql = $random->pickOne(['COMMIT', 'ROLLBACK', 'DROP TABLE IF EXISTS model_absent']);
        yield [8, fn() => $this->endTransaction($actor, $sql)];
        if ($actor->secondTransactionIds === null) {
            yield [8, fn() => $this->beginTransaction($actor, $random->nextBool() ? self::INSERT : 'SELECT 1')];
        }
    }

    private function beginTransaction(Actor $actor, string $sql): void
    {
        $this->environment->call($actor, Calls::class, 'runOnSecondConnection', 'START TRANSACTION', $sql);
        $actor->secondTransactionIds = [];
    }

    /** Also runs if no transaction is open. */
    private function endTransaction(Actor $actor, string $sql): void
    {
        $this->environment->call($actor, Calls::class, 'runOnSecondConnection', $sql);
        $this->environment->recordSecondTransactionEnd($actor);
    }
}
