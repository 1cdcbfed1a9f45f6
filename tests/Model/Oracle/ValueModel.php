<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Oracle;

/** Transients and other values that exist only in the cache. Every written value is unique. */
final class ValueModel
{
    private readonly Registers $registers;
    /** @var array<string, array<string, bool>> by actor name and subject id: whether the request found it absent */
    private array $observedMisses = [];

    public function __construct()
    {
        $this->registers = new Registers();
    }

    public function beginRequest(string $actor): void
    {
        $this->registers->beginRequest($actor);
        unset($this->observedMisses[$actor]);
    }

    /** @param bool $mayMiss whether the request has been without Redis */
    public function checkRead(string $actor, string $id, mixed $value, bool $mayMiss): void
    {
        $readable = $this->registers->getReadable($actor, $id);
        if (!in_array($value, $mayMiss ? [...$readable, null] : $readable, true)) {
            throw new Violation($value === null ? 'lost value' : 'stale read', $id, $value, $readable);
        }
        if ($value === null && in_array(null, $readable, true)) {
            $this->observedMisses[$actor][$id] = true;
        }
    }

    /** A `$value` of null is a delete. An unacknowledged write leaves the new value or none, never the old one. */
    public function recordWrite(
        string $actor,
        ?Transaction $transaction,
        string $id,
        ?int $value,
        bool $isAcknowledged,
    ): void {
        // What was written after this request found the key absent is not older than the failed write, and may stay.
        $concurrent = $this->observedMisses[$actor][$id] ?? false ? $this->registers->getCurrent($id) : [];
        $this->registers->publish($id, $isAcknowledged ? [$value] : [$value, null, ...$concurrent], $actor);
        $this->observedMisses[$actor][$id] = $value === null;
        if ($transaction !== null) {
            $transaction->valueWrites[] = [$id, $value];
            $transaction->possibleDeletes += $isAcknowledged ? [] : [$id => true];
        }
    }

    public function evict(string $id): void
    {
        $this->registers->publish($id, [null]);
    }

    /** Repeats the deletes of `$transaction`, except over its own later writes. */
    public function commit(Transaction $transaction): void
    {
        $lastValues = array_column($transaction->valueWrites, 1, 0);
        $deletedIds = $transaction->possibleDeletes;
        foreach ($transaction->valueWrites as [$id, $value]) {
            $deletedIds += $value === null ? [$id => true] : [];
        }
        foreach (array_keys($deletedIds) as $id) {
            if (array_key_exists($id, $lastValues) && $lastValues[$id] === null) {
                $this->evict($id);
            } elseif ($this->registers->getCurrent($id) !== [$lastValues[$id] ?? null]) {
                $this->allowLoss($id);
            }
        }
    }

    /** Removes the values of `$transaction` that are still current. Its deletes may be repeated, but need not be. */
    public function rollBack(string $actor, Transaction $transaction): void
    {
        array_map($this->allowLoss(...), array_keys($transaction->possibleDeletes));
        foreach ($transaction->valueWrites as [$id, $value]) {
            $value === null ? $this->allowLoss($id) : $this->registers->revoke($actor, $id, $value);
        }
    }

    public function rollBackTo(string $actor, Transaction $transaction, int $savepointIndex): void
    {
        foreach ($transaction->rollBackTo($savepointIndex) as [$id, $value]) {
            if ($value === null) {
                $transaction->possibleDeletes[$id] = true;
                $this->allowLoss($id);
            } else {
                $this->registers->revoke($actor, $id, $value);
            }
        }
    }

    public function allowLoss(string $id): void
    {
        $this->registers->publish($id, [...$this->registers->getCurrent($id), null]);
    }
}
