<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model;

use Closure;
use OxideCache\Tests\Model\Oracle\CounterModel;
use OxideCache\Tests\Model\Oracle\LockModel;
use OxideCache\Tests\Model\Oracle\RowModel;
use OxideCache\Tests\Model\Oracle\Transaction;
use OxideCache\Tests\Model\Oracle\ValueModel;
use OxideCache\Tests\Model\Oracle\Violation;
use PHPUnit\Framework\Attributes\DataProvider;
use PHPUnit\Framework\TestCase;

/** The models accept what the cache may return, and nothing else. The actors are a, b and c; the subject is x. */
final class OracleTest extends TestCase
{
    private ?int $committedValue = 1;

    public function testARequestMayReadOnlyRowsThatWereCommittedSinceItBegan(): void
    {
        $rows = $this->createRowModel();
        $rows->recordWrite('a', null, 'x', $this->committedValue = 2, true);
        $rows->beginRequest('c');

        self::assertSame([2], self::listAcceptedRows($rows, 'a'));
        self::assertSame([1, 2], self::listAcceptedRows($rows, 'b'));
        self::assertSame([2], self::listAcceptedRows($rows, 'c'));
        self::assertSame('stale read', self::getViolation(static fn() => $rows->checkRead('c', null, 'x', 1)));
    }

    public function testAnUncommittedRowIsReadByItsTransactionAlone(): void
    {
        [$rows, $transaction] = [$this->createRowModel(), new Transaction()];
        $rows->recordWrite('a', $transaction, 'x', 2, true);
        $savepoint = $transaction->addSavepoint();
        $rows->recordWrite('a', $transaction, 'x', null, true);
        self::assertSame([null], self::listAcceptedRows($rows, 'a', $transaction));
        self::assertSame([1], self::listAcceptedRows($rows, 'b'));

        $transaction->rollBackTo($savepoint);
        self::assertSame([2], self::listAcceptedRows($rows, 'a', $transaction));
    }

    public function testTheDatabaseMustHoldWhatWasWritten(): void
    {
        [$rows, $transaction] = [$this->createRowModel(), new Transaction()];
        self::assertSame('skipped write', self::getViolation(
            static fn() => $rows->recordWrite('a', null, 'x', 2, false),
        ));

        $rows->recordWrite('a', $transaction, 'x', 3, true);
        $this->committedValue = 2;
        self::assertSame('wrong committed row', self::getViolation(static fn() => $rows->commit('a', $transaction)));
    }

    public function testAValueMayBeMissingOnlyAfterEvictionOrWithoutRedis(): void
    {
        $values = self::createValueModel();
        self::assertSame('lost value', self::getViolation(static fn() => $values->checkRead('a', 'x', null, false)));
        self::assertNull(self::getViolation(static fn() => $values->checkRead('a', 'x', null, true)));

        $values->evict('x');
        self::assertSame([null], self::listAcceptedValues($values));
    }

    public function testAFailedWriteNeverLeavesTheOldValueNorRemovesALaterOne(): void
    {
        $values = self::createValueModel();
        $values->recordWrite('a', null, 'x', 2, false);
        self::assertSame([null, 2], self::listAcceptedValues($values));

        $values->recordWrite('b', null, 'x', 3, true);
        self::assertSame([3], self::listAcceptedValues($values));
    }

    public function testAFailedWriteMayLeaveAValueThatWasWrittenAfterItsMiss(): void
    {
        $values = self::createValueModel();
        $values->evict('x');
        $values->checkRead('a', 'x', null, false);
        $values->recordWrite('b', null, 'x', 3, true);
        $values->recordWrite('a', null, 'x', 2, false);
        self::assertSame([null, 2, 3], self::listAcceptedValues($values));
    }

    public static function provideTransactions(): array
    {
        // 'a2' is a's write of 2 in its transaction, 'a-' its delete, and 'b3' is b's write of 3.
        return [
            'COMMIT keeps a value' => [['a2', 'commit'], [2]],
            'ROLLBACK removes it' => [['a2', 'rollback'], [null]],
            "ROLLBACK keeps another's later value" => [['a2', 'b3', 'rollback'], [3]],
            'ROLLBACK TO removes a later value' => [['savepoint', 'a2', 'rollback to', 'commit'], [null]],
            'ROLLBACK TO keeps an earlier value' => [['a2', 'savepoint', 'rollback to', 'commit'], [2]],
            'a delete is repeated' => [['a-', 'b3', 'commit'], [null]],
            "but not over the request's own value" => [['a-', 'a2', 'commit'], [2]],
            'an empty transaction removes nothing' => [['rollback'], [1]],
        ];
    }

    /** @dataProvider provideTransactions */
    #[DataProvider('provideTransactions')]
    public function testValuesFollowTheTransactionRules(array $steps, array $expected): void
    {
        [$values, $transaction] = [self::createValueModel(), new Transaction()];
        foreach ($steps as $step) {
            match ($step) {
                'a2' => $values->recordWrite('a', $transaction, 'x', 2, true),
                'a-' => $values->recordWrite('a', $transaction, 'x', null, true),
                'b3' => $values->recordWrite('b', null, 'x', 3, true),
                'savepoint' => $transaction->addSavepoint(),
                'rollback to' => $values->rollBackTo('a', $transaction, 0),
                'rollback' => $values->rollBack('a', $transaction),
                'commit' => $values->commit($transaction),
            };
        }
        self::assertSame($expected, self::listAcceptedValues($values));
    }

    public function testALockHasOneHolderEvenAfterAFailedAdd(): void
    {
        $locks = new LockModel();
        $acquire = static fn(...$arguments) => self::getViolation(static fn() => $locks->recordAcquire(...$arguments));
        self::assertSame('refused free lock', $acquire('a', 'x', isGranted: false, mayFail: false));
        self::assertNull($acquire('a', 'x', isGranted: true, mayFail: false));
        self::assertNull($acquire('b', 'x', isGranted: false, mayFail: true));
        self::assertSame('doubly held lock', $acquire('c', 'x', isGranted: true, mayFail: true));
        self::assertSame('lost lock', self::getViolation(static fn() => $locks->recordRelease('a', 'x', false, false)));

        $locks->recordRelease('a', 'x', true, false);
        self::assertNull($acquire('c', 'x', isGranted: true, mayFail: false));
    }

    public function testAFailedIncrementIsAppliedOnceOrNotAtAll(): void
    {
        $violations = [];
        foreach ([false, 11, 15, 19] as $result) {
            $counters = new CounterModel();
            $counters->recordSet('x', 10);
            $counters->recordIncrement('x', 4, false, true);
            $violations[] = self::getViolation(static fn() => $counters->recordIncrement('x', 1, $result, false));
        }
        self::assertSame(['lost counter', null, null, 'wrong count'], $violations);
    }

    private function createRowModel(): RowModel
    {
        $rows = new RowModel(fn() => $this->committedValue, ['x']);
        array_map($rows->beginRequest(...), ['a', 'b']);
        return $rows;
    }

    private static function createValueModel(): ValueModel
    {
        $values = new ValueModel();
        $values->beginRequest('a');
        $values->recordWrite('a', null, 'x', 1, true);
        return $values;
    }

    private static function listAcceptedRows(RowModel $rows, string $actor, ?Transaction $transaction = null): array
    {
        return self::listAccepted(static fn($value) => $rows->checkRead($actor, $transaction, 'x', $value));
    }

    /** What a new request may read. */
    private static function listAcceptedValues(ValueModel $values): array
    {
        $values->beginRequest('c');
        return self::listAccepted(static fn($value) => $values->checkRead('c', 'x', $value, false));
    }

    private static function listAccepted(Closure $check): array
    {
        $isAccepted = static fn($value) => self::getViolation(static fn() => $check($value)) === null;
        return array_values(array_filter([null, 1, 2, 3], $isAccepted));
    }

    private static function getViolation(Closure $action): ?string
    {
        try {
            $action();
            return null;
        } catch (Violation $violation) {
            return $violation->kind;
        }
    }
}
