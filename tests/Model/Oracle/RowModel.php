<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Oracle;

use Closure;

/** Database rows. The committed value is always read from the database. */
final class RowModel
{
    private readonly Registers $registers;

    /**
     * @param Closure(string): ?int $selectCommitted reads a row, by subject id, on a connection of the test
     * @param list<string> $ids
     */
    public function __construct(
        private readonly Closure $selectCommitted,
        array $ids,
    ) {
        $this->registers = new Registers();
        foreach ($ids as $id) {
            $this->registers->publish($id, [$selectCommitted($id)]);
        }
    }

    public function beginRequest(string $actor): void
    {
        $this->registers->beginRequest($actor);
    }

    /** @return list<?int> */
    public function getReadable(string $actor, ?Transaction $transaction, string $id): array
    {
        $uncommitted = $transaction?->getRows() ?? [];
        return array_key_exists($id, $uncommitted) ? [$uncommitted[$id]] : $this->registers->getReadable($actor, $id);
    }

    public function checkRead(string $actor, ?Transaction $transaction, string $id, mixed $value): void
    {
        $readable = $this->getReadable($actor, $transaction, $id);
        if (!in_array($value, $readable, true)) {
            throw new Violation('stale read', $id, $value, $readable);
        }
    }

    /** WordPress skips a write that matches its cached or its stored value, and then `$isApplied` is false. */
    public function recordWrite(
        string $actor,
        ?Transaction $transaction,
        string $id,
        ?int $value,
        bool $isApplied,
    ): void {
        if (!$isApplied) {
            $readable = $this->getReadable($actor, $transaction, $id);
            if (!in_array($value, $readable, true)) {
                throw new Violation('skipped write', $id, $readable, $value);
            }
        } elseif ($transaction === null) {
            $this->recordCommittedRow($actor, $id, $value);
        } else {
            $transaction->rowWrites[] = [$id, $value];
        }
    }

    public function commit(string $actor, Transaction $transaction): void
    {
        foreach ($transaction->getRows() as $id => $value) {
            $this->recordCommittedRow($actor, $id, $value);
        }
    }

    /** Checks that nothing but the recorded writes has changed the row. */
    public function checkCommittedRow(string $id): void
    {
        [$actual, [$expected]] = [($this->selectCommitted)($id), $this->registers->getCurrent($id)];
        if ($actual !== $expected) {
            throw new Violation('wrong committed row', $id, $actual, $expected);
        }
    }

    private function recordCommittedRow(string $actor, string $id, ?int $value): void
    {
        $this->registers->publish($id, [$value], $actor);
        $this->checkCommittedRow($id);
    }
}
