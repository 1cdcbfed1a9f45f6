<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\RedisServer;
use OxideCache\Tests\Support\Request;
use OxideCache\Tests\Support\Site;
use PHPUnit\Framework\Attributes\DataProvider;

/** Keys that change inside a $wpdb transaction. */
final class TransactionTest extends FaultCase
{
    private static Site $site;

    public static function setUpBeforeClass(): void
    {
        self::$site = new Site(
            redis: new RedisServer(),
            config: self::LONG_TIMEOUTS,
            plugin: false,
            sapi: 'web',
            workers: 1,
        );
    }

    public static function commits(): array
    {
        return [
            'START TRANSACTION' => ['START TRANSACTION', 'COMMIT'],
            'BEGIN' => ["\n begin work;", 'commit work;'],
            'comments' => ["/* order 7 */ -- note\n Start\tTransaction READ WRITE", "# done\nCOMMIT"],
            'a chain' => ['BEGIN', 'COMMIT AND CHAIN'],
            'a second BEGIN' => ['BEGIN', 'BEGIN'],
            'autocommit off' => ['SET autocommit = 0', 'COMMIT'],
            'autocommit on again' => ["SET NAMES 'utf8mb4', @@session.autocommit=OFF", 'SET SESSION autocommit=1'],
            'an implicit commit' => ['BEGIN', 'DROP TABLE IF EXISTS nothing'],
            'XA' => ["XA START 'x'", "XA END 'x'", "XA COMMIT 'x' ONE PHASE"],
            'no extension' => ['BEGIN', 'COMMIT'],
        ];
    }

    /** @dataProvider commits */
    #[DataProvider('commits')]
    public function testAFillFromBeforeTheCommitDoesNotSurviveIt(string $begin, string ...$commit): void
    {
        $old = self::titleElsewhere();
        $writer = self::$site->open(php: ['extension' => $this->dataName() !== 'no extension']);
        self::sql($writer, $begin);
        $new = self::retitle($writer);
        self::sql($writer, 'CREATE TEMPORARY TABLE scratch (id INT)', "SET @note = 'autocommit = 1'", 'DO 1');
        self::assertSame($old, self::titleElsewhere());
        self::assertSame($old, self::titleElsewhere());

        self::sql($writer, ...[...$commit, 'DO 1']);
        self::assertSame($new, self::titleElsewhere());
        $writer->end();
    }

    public function testTheEndOfTheRequestInvalidatesIfNothingElseFollowsTheCommit(): void
    {
        $writer = self::$site->open();
        self::sql($writer, 'BEGIN');
        $new = self::retitle($writer);
        self::titleElsewhere();
        self::sql($writer, 'COMMIT');
        $writer->end();
        self::assertSame($new, self::titleElsewhere());
    }

    public static function rollbacks(): array
    {
        return [
            'ROLLBACK' => [['BEGIN'], ['ROLLBACK']],
            'a savepoint' => [['BEGIN', 'SAVEPOINT a'], ['ROLLBACK TO SAVEPOINT a']],
            'autocommit off' => [['SET autocommit = 0', 'COMMIT'], ['ROLLBACK']],
            'after a chain' => [['BEGIN', 'COMMIT AND CHAIN'], ['ROLLBACK']],
            'left open' => [['BEGIN'], []],
        ];
    }

    /** @dataProvider rollbacks */
    #[DataProvider('rollbacks')]
    public function testARolledBackValueDoesNotSurvive(array $begin, array $rollback): void
    {
        $read = static fn() => [get_post(1)->post_title, get_option('blogname'), wp_cache_get('total', 'shop')];
        $old = self::$site->run($read);
        $writer = self::$site->open();
        self::sql($writer, ...$begin);
        $new = self::retitle($writer);
        $writer->run(static fn() => [update_option('blogname', $new), wp_cache_set('total', 5, 'shop')]);
        self::assertSame([$new, $new, 5], $writer->run($read));

        self::sql($writer, ...$rollback);
        $rollback && self::assertSame($old, $writer->run($read));
        $writer->end();
        self::assertSame($old, self::$site->run($read));
    }

    public function testKeysFromBeforeASavepointAreStillInvalidatedAtTheCommit(): void
    {
        $writer = self::$site->open();
        self::sql($writer, 'BEGIN');
        $new = self::retitle($writer);
        self::sql($writer, 'SAVEPOINT a', 'ROLLBACK TO a', 'DO 1');
        self::assertNotSame($new, self::titleElsewhere());
        self::sql($writer, 'COMMIT', 'DO 1');
        self::assertSame($new, self::titleElsewhere());
    }

    public function testAWorkerKilledInItsTransactionLeavesNoUncommittedRow(): void
    {
        $old = self::titleElsewhere();
        $writer = self::$site->open();
        self::sql($writer, 'BEGIN');
        self::assertSame(self::retitle($writer), $writer->run(static fn() => get_post(1)->post_title));
        $writer->kill();
        self::assertSame($old, self::titleElsewhere());
    }

    public function testKeysChangedOutsideATransactionAreLeftAlone(): void
    {
        $writer = self::$site->open();
        $writer->set('before', 1, 'g');
        self::sql($writer, 'BEGIN', 'COMMIT', "SELECT 'BEGIN'", 'BEGIN NOT ATOMIC END');
        $writer->set('after', 2, 'g');
        self::sql($writer, 'COMMIT');
        $writer->end();
        self::assertSame(['before' => 1, 'after' => 2], self::$site->get_multiple(['before', 'after'], 'g'));
    }

    private static function sql(Request $request, string ...$statements): void
    {
        foreach ($statements as $sql) {
            self::assertNotFalse($request->run(static fn() => $GLOBALS['wpdb']->query($sql)), $sql);
        }
    }

    private static function retitle(Request $request): string
    {
        return $request->run(static function (): string {
            $GLOBALS['wpdb']->update('wp_posts', ['post_title' => $title = uniqid()], ['ID' => 1]);
            clean_post_cache(1);
            return $title;
        });
    }

    private static function titleElsewhere(): string
    {
        $request = self::$site->open(sapi: 'web');
        $title = $request->run(static fn() => get_post(1)->post_title);
        $request->end();
        return $title;
    }
}
