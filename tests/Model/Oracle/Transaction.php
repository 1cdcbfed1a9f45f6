<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Oracle;

/** The writes of an open transaction, in order. A write is a subject id and a value; `null` is a delete. */
final class Transaction
{
    /** @var list<array{string, ?int}> */
    public array $rowWrites = [];
    /** @var list<array{string, ?int}> */
    public array $valueWrites = [];
    /** @var array<string, true> ids of values that its end may delete: after a failed set, or a rolled-back delete */
    public array $possibleDeletes = [];
    /** @var array<string, true> InnoDB keeps row locks until the transaction ends, whatever savepoints it rolls back to */
    public array $lockScopes = [];
    /** @var list<array{int, int}> the number of row writes and of value writes at each savepoint */
    private array $savepoints = [];

    /** Returns the index of the new savepoint. */
    public function addSavepoint(): int
    {
        return array_push($this->savepoints, [count($this->rowWrites), count($this->valueWrites)]) - 1;
    }

    public function countSavepoints(): int
    {
        return count($this->savepoints);
    }

    public function releaseSavepoint(int $index): void
    {
        array_splice($this->savepoints, $index);
    }

    /** @return list<array{string, ?int}> the value writes that followed savepoint `$index` */
    public function rollBackTo(int $index): array
    {
        [$rowCount, $valueCount] = $this->savepoints[$index];
        $this->releaseSavepoint($index + 1);
        array_splice($this->rowWrites, $rowCount);
        return array_splice($this->valueWrites, $valueCount);
    }

    /** @return array<string, ?int> the last value written to each row, by subject id */
    public function getRows(): array
    {
        return array_column($this->rowWrites, 1, 0);
    }
}
