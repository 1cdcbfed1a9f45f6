<?php

declare(strict_types=1);

namespace OxideCache\Tests\Model\Oracle;

/** Locks taken with wp_cache_add(). None expires during a run, and transactions do not affect them. */
final class LockModel
{
    /** @var array<string, string> the holder's name, by subject id */
    private array $holders = [];
    /** @var array<string, true> ids of free locks whose key a failed add or delete may have left in Redis */
    private array $uncertainIds = [];
    /** @var array<string, array<string, int>> by actor name and subject id: the release count that the request last saw */
    private array $observedCounts = [];
    /** @var array<string, int> by subject id */
    private array $releaseCounts = [];

    public function beginRequest(string $actor): void
    {
        unset($this->observedCounts[$actor]);
    }

    public function getHolder(string $id): ?string
    {
        return $this->holders[$id] ?? null;
    }

    /** A repeated read is answered from request memory, so only the first counts. */
    public function recordRead(string $actor, string $id): void
    {
        $this->observedCounts[$actor][$id] ??= $this->releaseCounts[$id] ?? 0;
    }

    /** @param bool $mayFail whether the request has been without Redis */
    public function recordAcquire(string $actor, string $id, bool $isGranted, bool $mayFail): void
    {
        $holder = $this->getHolder($id);
        // An add that follows a read or a delete is a fill, which another request's delete in between refuses.
        $isLateFill = ($this->observedCounts[$actor][$id] ?? PHP_INT_MAX) < ($this->releaseCounts[$id] ?? 0);
        if ($isGranted && $holder !== null) {
            throw new Violation('doubly held lock', $id, [$holder, $actor], [$holder]);
        }
        if ($isGranted) {
            $this->holders[$id] = $actor;
            unset($this->uncertainIds[$id]);
        } elseif ($holder === null && $mayFail) {
            $this->uncertainIds[$id] = true;
        } elseif ($holder === null && !$isLateFill && !isset($this->uncertainIds[$id])) {
            throw new Violation('refused free lock', $id, false, true);
        }
    }

    /** @param bool $isDeleted the result of the holder's wp_cache_delete() */
    public function recordRelease(string $actor, string $id, bool $isDeleted, bool $mayFail): void
    {
        if (!$isDeleted && !$mayFail) {
            throw new Violation('lost lock', $id, false, true);
        }
        unset($this->holders[$id]);
        $this->releaseCounts[$id] = ($this->releaseCounts[$id] ?? 0) + 1;
        $this->observedCounts[$actor][$id] = $this->releaseCounts[$id];
        $this->uncertainIds += $isDeleted ? [] : [$id => true];
    }

    public function evict(string $id): void
    {
        // The holder's request may still have the key in its memory, which refuses that request's next add.
        $this->uncertainIds += isset($this->holders[$id]) ? [$id => true] : [];
        unset($this->holders[$id]);
    }
}
