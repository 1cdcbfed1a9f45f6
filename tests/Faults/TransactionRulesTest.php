<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Request;
use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\Wait;
use PHPUnit\Framework\Attributes\DataProvider;

/** What fills, values, locks and counters do inside a transaction, and on which connection. */
final class TransactionRulesTest extends FaultCase
{
    private static RedisServer $redis;
    private static Site $site;

    public static function setUpBeforeClass(): void
    {
        self::$redis = new RedisServer();
        self::$site = new Site(
            redis: self::$redis,
            config: self::LONG_TIMEOUTS,
            plugin: false,
            sapi: 'web',
            workers: 1,
        );
    }

    public function testATransactionReadsItsOwnOptionsAfterAForcedRead(): void
    {
        self::$site->run(static fn() => add_option('invoice', 100, '', true) && add_option('other', 0, '', true));
        $raise = static fn() => update_option('invoice', $next = get_option('invoice') + 1) ? $next : null;
        $writer = self::beginTransaction();
        self::assertSame(101, $writer->run($raise));
        self::assertEquals(100, self::runElsewhere(static fn() => get_option('invoice')));
        $writer->call('update_option', 'other', 1);
        self::assertSame(102, $writer->run($raise));
        $writer->flush_runtime();
        self::assertSame(103, $writer->run($raise));
        self::runSql($writer, 'COMMIT');
        self::assertEquals(103, self::runElsewhere(static fn() => get_option('invoice')));
    }

    public function testAFillEvictsNothingAndStaysInTheRequest(): void
    {
        self::runElsewhere(static fn() => get_post(1) && wp_cache_delete(2, 'posts'));
        $writer = self::beginTransaction();
        $writer->run(static function (): void {
            $posts = $GLOBALS['wpdb']->get_results('SELECT * FROM wp_posts WHERE ID IN (1, 2)');
            update_post_cache($posts);
        });
        self::runSql($writer, 'COMMIT', 'DO 1');
        self::assertSame([true, true], [$writer->lookup(1, 'posts')[1], $writer->lookup(2, 'posts')[1]]);
        self::assertSame([true, false], [self::$site->lookup(1, 'posts')[1], self::$site->lookup(2, 'posts')[1]]);
    }

    public function testARefusedAddLeavesTheLockAlone(): void
    {
        foreach (['myplugin', 'orders', 'webhooks', 'booking_meta'] as $group) {
            $holder = self::$site->open();
            self::assertTrue($holder->add('lock', 'holder', $group, 60));
            $waiter = self::beginTransaction();
            self::assertFalse($waiter->add('lock', 'waiter', $group, 60), $group);
            self::runSql($waiter, 'COMMIT', 'DO 1');
            self::assertFalse(self::runElsewhere(static fn() => wp_cache_add('lock', 'third', $group, 60)), $group);
            self::assertFalse($waiter->add('lock', 'waiter', $group, 60), $group);
            $holder->delete('lock', $group);
            self::assertTrue($waiter->add('lock', 'waiter', $group, 60), $group);
        }
    }

    public function testALockThatWasTakenAndReleasedSinceAMissIsFree(): void
    {
        $waiter = self::$site->open();
        foreach (['myplugin', 'orders'] as $group) {
            self::assertFalse($waiter->get('polled', $group));
            self::runElsewhere(
                static fn() => wp_cache_add('polled', 1, $group, 60) && wp_cache_delete('polled', $group),
            );
            self::assertTrue($waiter->add('polled', 'waiter', $group, 60), $group);
        }
    }

    public function testAFlagIsALockAlsoAfterAMissAndAQuery(): void
    {
        foreach (['myplugin', 'orders'] as $group) {
            $holder = self::beginTransaction();
            $holder->get('flag', $group);
            self::runSql($holder, 'SELECT 1');
            self::assertTrue($holder->add('flag', 1, $group, 60));
            self::runSql($holder, 'ROLLBACK');
            self::assertFalse(self::$site->add('flag', 1, $group, 60), $group);
        }
    }

    public function testAReleaseIsNotRepeatedOnTheNextHolder(): void
    {
        foreach (['myplugin', 'orders'] as $group) {
            $first = self::beginTransaction();
            self::runElsewhere(static fn() => wp_cache_add('released', 'first', $group, 60));
            $first->delete('released', $group);
            self::assertTrue(self::runElsewhere(static fn() => wp_cache_add('released', 'second', $group, 60)));
            self::runSql($first, 'COMMIT', 'DO 1');
            self::assertSame('second', self::$site->get('released', $group));
        }
    }

    public static function endings(): array
    {
        return [
            'COMMIT' => [['COMMIT'], 'value'],
            'ROLLBACK' => [['ROLLBACK'], false],
            'a savepoint' => [['ROLLBACK TO start', 'COMMIT'], false],
        ];
    }

    /** @dataProvider endings */
    #[DataProvider('endings')]
    public function testOnlyARollbackRemovesValuesAndNeitherRemovesLocksOrCounters(array $ending, mixed $expected): void
    {
        $name = uniqid();
        self::$site->set("counter-{$name}", 4, 'myplugin');
        $writer = self::beginTransaction();
        $writer->call('set_transient', "early-{$name}", 'value');
        self::runSql($writer, 'SAVEPOINT start');
        $writer->run(static fn() => [
            delete_transient($name),
            set_transient($name, 'value'),
            wp_cache_incr("counter-{$name}", 1, 'myplugin'),
            wp_cache_add("lock-{$name}", 'holder', 'myplugin', 60),
        ]);
        self::runSql($writer, ...[...$ending, 'DO 1']);

        $read = static fn() => [
            get_transient("early-{$name}"),
            get_transient($name),
            wp_cache_get("counter-{$name}", 'myplugin'),
            wp_cache_get("lock-{$name}", 'myplugin'),
        ];
        $all = [$ending === ['ROLLBACK'] ? false : 'value', $expected, 5, 'holder'];
        self::assertSame([$all, $all], [self::runElsewhere($read), $writer->run($read)]);
    }

    public function testARollbackLeavesAValueThatAnotherRequestSetSince(): void
    {
        $writer = self::beginTransaction();
        $writer->call('set_transient', 'shared', 'mine');
        self::runElsewhere(static fn() => set_transient('shared', 'theirs'));
        self::runSql($writer, 'ROLLBACK', 'DO 1');
        self::assertSame('theirs', self::$site->call('get_transient', 'shared'));
    }

    public function testARepeatedFlushKeepsTheTransactionsLaterValues(): void
    {
        $writer = self::beginTransaction();
        self::runSql($writer, "UPDATE wp_posts SET post_title = 'imported' WHERE ID = 1");
        $writer->run(static fn() => wp_cache_flush() && set_transient('progress', 'done', 600));
        self::assertNotSame('imported', self::runElsewhere(static fn() => get_post(1)->post_title));
        self::assertSame('imported', $writer->run(static fn() => get_post(1)->post_title));
        self::runSql($writer, 'COMMIT');
        $read = static fn() => [get_post(1)->post_title, get_transient('progress')];
        self::assertSame(['imported', 'done'], self::runElsewhere($read));
    }

    public function testTheNewRowIsReadAsSoonAsCommitReturns(): void
    {
        $writer = self::beginTransaction();
        $writer->call('update_option', 'blogname', 'committed');
        self::assertNotSame('committed', self::runElsewhere(static fn() => get_option('blogname')));
        self::runSql($writer, 'COMMIT');
        $writer->kill();
        self::assertSame('committed', self::runElsewhere(static fn() => get_option('blogname')));
    }

    public function testAProcessKilledDuringItsCommitLeavesNoOldRow(): void
    {
        $writer = self::beginTransaction();
        $writer->call('update_option', 'blogname', 'killed');
        self::runElsewhere(static fn() => get_option('blogname'));
        $gate = self::$site->open();
        self::runSql($gate, "DO GET_LOCK('gate', 0)");
        $writer->send(
            static fn() => $GLOBALS['wpdb']->dbh->query(
                "BEGIN NOT ATOMIC DO GET_LOCK('gate', 60); COMMIT; DO SLEEP(3); END",
            ),
        );
        $waiting = "SELECT 1 FROM information_schema.processlist WHERE state = 'User lock'";
        Wait::until(static fn() => self::$site->query($waiting));
        self::assertNotSame('killed', self::runElsewhere(static fn() => get_option('blogname')));
        $gate->end();
        Wait::until(static fn() => self::$site->query("SELECT 1 FROM wp_options WHERE option_value = 'killed'"));
        $writer->kill();
        self::assertSame('killed', self::runElsewhere(static fn() => get_option('blogname')));
        self::$redis->call('FLUSHALL');
    }

    public static function rollbacks(): array
    {
        $second = '(new wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST))';
        return [
            'COMMIT on a second wpdb' => [
                "\$wpdb->query('BEGIN'); {$second}->query('COMMIT');",
                '$wpdb->query("ROLLBACK");',
            ],
            'CREATE TABLE on it' => [
                "\$wpdb->query('BEGIN'); {$second}->query('CREATE TABLE log (id INT)');",
                '$wpdb->query("ROLLBACK");',
            ],
            'methods' => ['$wpdb->dbh->begin_transaction();', '$wpdb->dbh->rollback();'],
            'functions' => ['mysqli_autocommit($wpdb->dbh, false);', 'mysqli_rollback($wpdb->dbh);'],
            'prepared' => ['$wpdb->dbh->prepare("BEGIN")->execute();', '$wpdb->dbh->prepare("ROLLBACK")->execute();'],
            'a reconnect' => ['$wpdb->query("BEGIN");', '$wpdb->close(); $wpdb->db_connect(); $wpdb->ready = true;'],
        ];
    }

    /** @dataProvider rollbacks */
    #[DataProvider('rollbacks')]
    public function testATransactionIsFollowedOnItsConnection(string $begin, string $rollback): void
    {
        $read = static fn() => get_option('blogdescription');
        $old = self::runElsewhere($read);
        $writer = self::$site->open();
        $writer->run("global \$wpdb; {$begin}");
        $writer->call('update_option', 'blogdescription', uniqid());
        self::assertSame($old, self::runElsewhere($read));
        $writer->run("global \$wpdb; {$rollback}");
        self::assertSame([$old, $old], [$writer->run($read), self::runElsewhere($read)]);
    }

    public function testARequestOnlyTransactionLeavesNoOldRow(): void
    {
        $read = static fn() => get_option('blogname');
        $writer = self::$site->open(php: ['extension' => false]);
        $writer->run('$GLOBALS["wpdb"]->dbh->begin_transaction(); update_option("blogname", "direct");');
        self::assertNotSame('direct', self::runElsewhere($read));
        $writer->run('$GLOBALS["wpdb"]->dbh->commit();');
        $writer->end();
        self::assertSame('direct', self::runElsewhere($read));

        $writer = self::$site->open(php: ['extension' => false]);
        self::runSql($writer, 'BEGIN');
        $writer->call('update_option', 'blogname', 'filtered');
        self::assertSame('direct', self::runElsewhere($read));
        self::runSql($writer, 'COMMIT');
        $writer->kill();
        self::assertSame('filtered', self::runElsewhere($read));
        self::$redis->call('FLUSHALL');
    }

    public function testAnotherConnectionsRollbackLeavesTransients(): void
    {
        self::$site->run(static function (): void {
            $other = new \wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST);
            array_map($other->query(...), ['BEGIN', 'DELETE FROM wp_links']);
            set_transient('unrelated', 'value');
            $other->query('ROLLBACK');
        });
        self::assertSame('value', self::$site->call('get_transient', 'unrelated'));
    }

    public function testAFreedConnectionEndsItsTransaction(): void
    {
        self::$site->run(static function (): void {
            $other = new \wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST);
            array_map($other->query(...), ['BEGIN', 'DELETE FROM wp_links']);
            $other->__set('dbh', null);
            $reusers = array_map(static fn() => new \stdClass(), range(1, 100));
            wp_cache_set('after', count($reusers), 'myplugin');
        });
        self::assertSame(100, self::$site->get('after', 'myplugin'));
    }

    public function testACountOfRowsDoesNotKeepARolledBackIncrement(): void
    {
        foreach (['order-count_shop_order_wc-processing' => 'default', 'count' => 'orders'] as $key => $group) {
            self::$site->set($key, 3, $group);
            $writer = self::beginTransaction();
            self::assertSame([4, 5], [$writer->incr($key, 1, $group), $writer->incr($key, 1, $group)]);
            self::assertFalse(self::$site->get($key, $group));
            self::runSql($writer, 'ROLLBACK');
            self::assertSame([false, false], [$writer->get($key, $group), self::$site->get($key, $group)]);
        }
    }

    public function testADeclaredGroupFollowsTheRulesForRows(): void
    {
        $writer = self::beginTransaction();
        $writer->call('Ocp\add_database_groups', ['bookings']);
        $writer->set(7, 'uncommitted', 'bookings');
        self::assertSame(['uncommitted', false], [$writer->get(7, 'bookings', true), self::$site->get(7, 'bookings')]);
        $writer->end();
    }

    public function testSavepointsTakeALinearNumberOfCommands(): void
    {
        $countCommands = static function (int $rowCount): int {
            $writer = self::beginTransaction();
            return array_sum(self::$redis->commandsDuring(static fn() => $writer->run(static function () use (
                $rowCount,
            ): void {
                for ($row = 0; $row < $rowCount; $row++) {
                    $GLOBALS['wpdb']->query('SAVEPOINT item');
                    add_post_meta(1, 'row', $row);
                    wp_cache_delete("row-{$row}", 'posts');
                    $GLOBALS['wpdb']->query(($row % 4) === 0 ? 'ROLLBACK TO item' : 'RELEASE SAVEPOINT item');
                }
                array_map($GLOBALS['wpdb']->query(...), ['COMMIT', 'DO 1']);
            })));
        };
        self::assertLessThan(12 * $countCommands(40), $countCommands(400));
    }

    private static function beginTransaction(): Request
    {
        $request = self::$site->open();
        self::runSql($request, 'START TRANSACTION');
        return $request;
    }

    private static function runSql(Request $request, string ...$statements): void
    {
        foreach ($statements as $sql) {
            self::assertNotFalse($request->run(static fn() => $GLOBALS['wpdb']->query($sql)), $sql);
        }
    }

    private static function runElsewhere(\Closure $step): mixed
    {
        $request = self::$site->open(sapi: 'web');
        $result = $request->run($step);
        $request->end();
        return $result;
    }
}
