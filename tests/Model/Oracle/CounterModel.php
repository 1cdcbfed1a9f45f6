<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Oracle;

/** Counters changed with wp_cache_incr(). Transactions do not affect them. */
final class CounterModel
{
    /** @var array<string, list<int>> possible values, by subject id; absent if the counter must be set again */
    private array $values = [];

    public function isInitialized(string $id): bool
    {
        return isset($this->values[$id]);
    }

    public function recordSet(string $id, int $value): void
    {
        $this->values[$id] = [$value];
    }

    /** A failed increment leaves the counter, and is applied once or not at all. */
    public function recordIncrement(string $id, int $offset, mixed $result, bool $mayFail): void
    {
        $expected = array_map(static fn(int $value) => $value + $offset, $this->values[$id]);
        if ($result === false && $mayFail) {
            $this->values[$id] = array_values(array_unique([...$this->values[$id], ...$expected]));
        } elseif (in_array($result, $expected, true)) {
            $this->values[$id] = [$result];
        } else {
            throw new Violation($result === false ? 'lost counter' : 'wrong count', $id, $result, $expected);
        }
    }

    public function evict(string $id): void
    {
        unset($this->values[$id]);
    }
}
