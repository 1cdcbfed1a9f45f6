<?php

declare(strict_types=1);

/**
 * Limits the outbox rows that a process inserts in a few seconds, and loses none if it is killed.
 *
 * The first changes of a window get a row each. After those, a retained row covers changes in advance:
 * it names whole database-backed groups, and the keys that core derives from posts. Pollers apply it but
 * do not delete it until the window is over, so a covered change needs no statement. Closing the window
 * replaces the retained rows with the exact lines. Covering any other key could remove a newer lock,
 * so each change of one gets a row, which supersedes this process's earlier row for the same keys.
 */
final class OxideCacheOutboxWindow
{
    private const DURATION_SECONDS = 4;
    private const MAX_EXACT_ROWS = 16;
    /** Superseded rows are deleted this many at a time. */
    private const DELETE_BATCH_SIZE = 32;
    /** The keys outside database-backed groups that core derives from posts, and deletes at each change of one. */
    private const DERIVED_KEY = '/^key \S+ (?:(?:timeinfo|calendar) \S+|general wp_get_archives|transient is_multi_author)(?= |$)/D';

    /** On the clock of hrtime(). The window starts with its first change. */
    private ?int $deadline = null;
    private int $rowCount = 0;
    /** @var array<string, string> Lines for the next retained row, by identity. */
    private array $candidates = [];
    /** @var array<string, bool> By the identity of each retained line, whether it is in a transaction. */
    private array $retained = [];
    /** @var list<string> */
    private array $retainedRowNames = [];
    /** @var array<string, string> The exact lines that only retained rows cover. */
    private array $deferred = [];
    /** @var array<string, string> The name of the latest committed exact row, by the identities of its lines. */
    private array $latestRowNames = [];
    /** @var list<string> */
    private array $supersededRowNames = [];

    public function hasExpired(): bool
    {
        return $this->deadline !== null && hrtime(true) >= $this->deadline;
    }

    /**
     * Returns whether rows cover all of `$lines`.
     *
     * @param array<string, string> $lines By identity.
     */
    public function publish(array $lines): bool
    {
        $this->deadline ??= (int) hrtime(true) + (self::DURATION_SECONDS * 1_000_000_000);
        $remainingMicroseconds = max(0, intdiv($this->deadline - (int) hrtime(true), 1000));
        [$exact, $covered, $needsRetainedRow] = [[], [], false];
        foreach ($lines as $identity => $line) {
            $cover = $this->findCover($line);
            if ($cover !== null && $this->rowCount >= self::MAX_EXACT_ROWS) {
                $covered[] = $line;
                $needsRetainedRow = $needsRetainedRow || !isset($this->retained[$cover]);
            } else {
                $exact[$identity] = $line;
            }
        }
        if ($needsRetainedRow && !$this->insertRetainedRow($remainingMicroseconds)) {
            return false;
        }
        OxideCacheInvalidations::merge($this->deferred, $covered);
        $this->rowCount += (int) ($exact !== []);
        return $exact === [] || $this->insertExactRow($exact);
    }

    /** After a ROLLBACK, the rows that were inserted in the transaction may be gone. */
    public function forgetUncommittedRows(): void
    {
        $this->retained = array_filter($this->retained, static fn(bool $isUncommitted): bool => !$isUncommitted);
    }

    /**
     * Replaces the retained rows, and returns the next window. Inside a transaction they are left to
     * the pollers, which would otherwise wait for its locks.
     */
    public function close(): self
    {
        $next = new self();
        [$next->latestRowNames, $next->supersededRowNames] = [$this->latestRowNames, $this->supersededRowNames];
        if ($this->retainedRowNames === []) {
            return $next;
        }
        if (OxideCacheOutbox::insertRow($this->deferred) !== null && !OxideCacheTransactions::isOpen()) {
            OxideCacheTable::deleteByName(...$this->retainedRowNames);
        }
        // A process that is still busy does not start over with exact rows.
        if (((int) hrtime(true) - (int) $this->deadline) < 1_000_000_000) {
            $next->rowCount = self::MAX_EXACT_ROWS;
        }
        return $next;
    }

    /** Makes the line that would cover `$line` for the rest of the window a candidate, and returns its identity. */
    private function findCover(string $line): ?string
    {
        $group = OxideCacheInvalidations::getGroup($line);
        $match = [];
        $cover = match (true) {
            $group !== null && OxideCacheInvalidations::isDatabaseGroup($group) => "group {$group}",
            preg_match(self::DERIVED_KEY, $line, $match) === 1 => $match[0],
            default => null,
        };
        if ($cover !== null) {
            $this->candidates[$cover] = $cover;
        }
        return $cover;
    }

    /** @param array<string, string> $lines By identity. */
    private function insertExactRow(array $lines): bool
    {
        $name = OxideCacheOutbox::insertRow($lines);
        // A row inside a transaction may be rolled back, so it supersedes nothing.
        if ($name === null || OxideCacheTransactions::isOpen()) {
            return $name !== null;
        }
        $digest = md5(implode("\n", array_keys($lines)));
        if (isset($this->latestRowNames[$digest])) {
            $this->supersededRowNames[] = $this->latestRowNames[$digest];
        } elseif (count($this->latestRowNames) >= OxideCacheInvalidations::MAX_LINES) {
            $this->latestRowNames = [];
        }
        $this->latestRowNames[$digest] = $name;
        if (count($this->supersededRowNames) >= self::DELETE_BATCH_SIZE) {
            OxideCacheTable::deleteByName(...$this->supersededRowNames);
            $this->supersededRowNames = [];
        }
        return true;
    }

    private function insertRetainedRow(int $remainingMicroseconds): bool
    {
        $lines = array_diff_key($this->candidates, $this->retained);
        $name = OxideCacheOutbox::insertRow($lines, time() + intdiv($remainingMicroseconds, 1_000_000) + 2);
        if ($name !== null) {
            $this->retainedRowNames[] = $name;
            $this->retained += array_fill_keys(array_keys($lines), OxideCacheTransactions::isOpen());
        }
        return $name !== null;
    }
}
