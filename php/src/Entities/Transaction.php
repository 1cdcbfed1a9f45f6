<?php

declare(strict_types=1);

namespace OxideCache\Entities;

use Throwable;

/** A `$wpdb` transaction whose invalidations follow its COMMIT. */
final class Transaction
{
    /** @var list<list<Address>> What each level of nesting has queued. */
    private static array $queues = [];

    /**
     * Commits what `$work` did and then invalidates, or rolls it back if it throws. Inside another transaction
     * this uses a savepoint, and the outer one decides.
     *
     * @template T
     * @param callable(): T $work
     * @return T
     * @throws UnconfirmedInvalidation After the COMMIT has succeeded.
     */
    public static function run(callable $work): mixed
    {
        $outermost = self::$queues === [] && !DropIn::isInTransaction();
        $savepoint = 'oxide_cache_' . count(self::$queues);
        if ($outermost) {
            Database::execute('START TRANSACTION');
        }
        self::$queues[] = [];
        try {
            Database::execute("SAVEPOINT {$savepoint}");
            $result = $work();
            // This fails if a deadlock, a lost connection or an implicit commit has ended the transaction.
            Database::execute("RELEASE SAVEPOINT {$savepoint}");
        } catch (Throwable $error) {
            $queue = array_pop(self::$queues);
            $undone = Database::attempt("ROLLBACK TO SAVEPOINT {$savepoint}") && !Database::warned();
            if ($outermost) {
                Database::attempt('ROLLBACK');
            }
            DropIn::invalidate($undone ? [] : $queue);
            throw $error;
        }
        $queue = array_pop(self::$queues);
        $outermost ? self::commit($queue) : self::invalidate($queue);
        return $result;
    }

    /**
     * @internal
     * @param list<Address> $addresses
     */
    public static function invalidate(array $addresses): void
    {
        if (self::$queues !== []) {
            array_push(self::$queues[count(self::$queues) - 1], ...$addresses);
        } elseif (!DropIn::invalidate($addresses)) {
            throw new UnconfirmedInvalidation('Redis has not confirmed the invalidation; it is recorded as pending.');
        }
    }

    /**
     * The outbox row is committed with the data, so a process that dies right after loses no invalidation.
     *
     * @param list<Address> $queue
     */
    private static function commit(array $queue): void
    {
        $rowName = DropIn::insertOutboxRow($queue);
        try {
            Database::execute('COMMIT');
        } catch (Throwable $error) {
            // It may have been committed all the same.
            Database::attempt('ROLLBACK');
            DropIn::invalidate($queue);
            throw $error;
        }
        self::invalidate($queue);
        DropIn::deleteOutboxRow($rowName);
    }
}
