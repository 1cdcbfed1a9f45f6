<?php

declare(strict_types=1);

namespace OxideCache\Tests\Entities;

use DomainException;
use OxideCache\Entities\Transaction;
use OxideCache\Entities\UnconfirmedInvalidation;
use OxideCache\Tests\Faults\FaultCase;
use OxideCache\Tests\Faults\SecondHost;
use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Remote\Worker;
use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\Wait;
use RuntimeException;

/** The manual's example, on MariaDB. */
final class AuthorityTest extends FaultCase
{
    private function authoritySite(mixed ...$options): Site
    {
        $site = $this->site(...$options + ['plugin' => true]);
        $site->addMuPlugin('authorities', Manual::examples('entities', 'php')[0]);
        $site->query(Manual::examples('entities', 'sql')[0]);
        $site->query("INSERT INTO authorities (authority_id, user_id, device_id, owner) VALUES (88, 1, 2, 'first')");
        return $site;
    }

    private static function authority(Site $site): ?array
    {
        $request = $site->open(sapi: 'web');
        $record = $request->run(static fn() => authorities()->get(88));
        $request->end();
        return $record;
    }

    public function testEveryChangeIsSeenByTheNextRequestOnEveryHost(): void
    {
        $site = $this->authoritySite();
        $hosts = [$site, $this->authoritySite(...SecondHost::of($site))];
        $changes = [['owner' => 'second'], ['user_id' => '7', 'device_id' => null], ['is_active' => '0'], null];
        foreach ($changes as $number => $change) {
            $before = array_map(self::authority(...), $hosts);
            $site->query("UPDATE authorities SET updated_at = '2001-01-1{$number}'");
            self::assertSame($before, array_map(self::authority(...), $hosts), 'The cache is in use.');

            $hosts[$number % 2]->call('change_authority', 88, $change);
            foreach (array_map(self::authority(...), $hosts) as $record) {
                self::assertSame($change, $record === null ? null : array_intersect_key($record, $change ?? []));
            }
        }
    }

    public function testInvalidationsWaitForTheCommitAndARollbackAppliesNone(): void
    {
        $site = $this->authoritySite();
        self::authority($site);
        $writer = $site->open();
        $attempt = static fn() => Transaction::run(static function (): void {
            change_authority(88, ['is_active' => 0]);
            Worker::pause(authority_is_active(88)) || throw new DomainException();
        });
        $record = fn() => $this->redis()->call('GET', $this->redis()->keys('*:entity-authority:*')[0]);
        $stored = $record();

        self::assertFalse($writer->run($attempt), 'A transaction sees its own change.');
        self::assertSame('1', self::authority($site)['is_active']);
        self::assertSame(DomainException::class, self::failure(static fn() => $writer->resume(false))->class);
        self::assertSame([$stored, true], [$record(), $writer->call('authority_is_active', 88)]);

        $writer->run($attempt);
        self::assertSame($stored, $record());
        $writer->resume(true);
        self::assertSame([], $site->query("SELECT 1 FROM wp_options WHERE option_name LIKE 'oxide-cache-debt-%'"));
        self::assertSame('0', self::authority($site)['is_active']);
    }

    public function testInsideAnotherPluginsTransactionThatOneDecides(): void
    {
        $site = $this->authoritySite();
        $writer = $site->open();
        foreach (['ROLLBACK' => '1', 'COMMIT' => '0'] as $end => $active) {
            $writer->run(static fn() => [$GLOBALS['wpdb']->query('BEGIN'), change_authority(88, ['is_active' => 0])]);
            self::assertSame('1', self::authority($site)['is_active']);
            $seen = $writer->run(static fn() => [$GLOBALS['wpdb']->query($end), authorities()->get(88)][1]);
            self::assertSame([$active, $active], [$seen['is_active'], self::authority($site)['is_active']]);
        }
    }

    public function testAChangeThatARollbackCannotUndoIsInvalidated(): void
    {
        $site = $this->authoritySite();
        foreach (['InnoDB' => 'DROP TABLE IF EXISTS nothing', 'MyISAM' => 'DO 1'] as $engine => $sql) {
            $site->query("ALTER TABLE authorities ENGINE = {$engine}");
            self::authority($site);
            $step = static fn() => Transaction::run(static function () use ($engine, $sql): void {
                change_authority(88, ['owner' => $engine]);
                $GLOBALS['wpdb']->query($sql);
                throw new DomainException();
            });
            self::assertSame(DomainException::class, self::failure(static fn() => $site->run($step))->class);
            self::assertSame($engine, self::authority($site)['owner']);
        }
    }

    public function testAProcessKilledRightAfterItsCommitLosesNoInvalidation(): void
    {
        $site = $this->authoritySite();
        self::authority($site);
        $writer = $this->authoritySite(...SecondHost::of($site), redis: $this->proxy())->open();
        $this->proxy()->stallAt('* entity-authority');
        $writer->send(static fn() => change_authority(88, ['is_active' => 0]));
        Wait::until($this->proxy()->isStalled(...), 'the invalidation');
        $writer->kill();
        self::assertFalse($site->call('authority_is_active', 88));
    }

    public function testADatabaseErrorIsNotCachedAsAbsence(): void
    {
        $site = $this->authoritySite();
        $site->query('RENAME TABLE authorities TO away');
        $error = self::failure(static fn() => $site->call('authority_is_active', 88));
        self::assertSame(RuntimeException::class, $error->class);
        $site->query('RENAME TABLE away TO authorities');
        self::assertTrue($site->call('authority_is_active', 88));
    }

    /**
     * The writer numbers its changes in user_id, and adds a byte to a file for each one whose invalidation has
     * returned or thrown. Rolled-back changes have the owner 'never'. A reader looks at the file before each request.
     */
    public function testNoRequestSeesAnOutdatedRecordUnderUpdatesRollbacksAndAnOutage(): void
    {
        $site = $this->authoritySite(redis: $this->proxy(), workers: 3, sapi: null);
        $progress = "{$site->root}/progress";
        file_put_contents($progress, '.');
        file_put_contents("{$site->root}/read.php", <<<'PHP'
            <?php
            define('SHORTINIT', true);
            require __DIR__ . '/wp-load.php';
            array_map(fn($file) => require $file, glob(WP_CONTENT_DIR . '/plugins/oxide-cache/src/Entities/*.php'));
            require WP_CONTENT_DIR . '/mu-plugins/authorities.php';
            // A pause between the query and its result makes loads overlap with changes.
            define('SAVEQUERIES', true);
            add_filter('log_query_custom_data', fn() => usleep(mt_rand(0, 10000)));
            echo json_encode(authorities()->get(88) + ['hit' => $wpdb->num_queries === 0]);
            PHP);
        $url = "{$site->url}/read.php";
        $readers = array_map(fn() => $this->core(), range(1, 3));
        foreach ($readers as $reader) {
            $reader->send(static function () use ($url, $progress): array {
                $tally = ['hits' => 0, 'wrong' => []];
                while (!str_ends_with($done = file_get_contents($progress), '!')) {
                    $record = json_decode(file_get_contents($url), true, flags: JSON_THROW_ON_ERROR);
                    $tally['hits'] += (int) $record['hit'];
                    if ($record['user_id'] < strlen($done) || $record['owner'] === 'never') {
                        $tally['wrong'][] = [strlen($done), $record];
                    }
                }
                return $tally;
            });
        }

        [$writer, $seed] = [$site->open(), Env::seed()];
        $step = static function () use ($progress, $seed): int {
            mt_srand($seed);
            for ($unconfirmed = $count = 0; $count < 60; $count++) {
                $number = strlen(file_get_contents($progress)) + 1;
                try {
                    Transaction::run(static function () use ($number): void {
                        $fails = mt_rand(0, 3) === 0;
                        $owner = $fails ? 'never' : 'someone';
                        change_authority(88, ['user_id' => $number, 'is_active' => $number % 2, 'owner' => $owner]);
                        usleep(mt_rand(0, 3000));
                        $fails && throw new DomainException();
                    });
                } catch (DomainException) {
                    continue;
                } catch (UnconfirmedInvalidation) {
                    $unconfirmed++;
                }
                file_put_contents($progress, '.', FILE_APPEND);
                usleep(mt_rand(0, 20_000));
            }
            return $unconfirmed;
        };
        self::assertSame(0, $writer->run($step));
        $this->proxy()->refuse();
        self::assertGreaterThan(0, $writer->run($step));
        $this->proxy()->restore();
        Wait::until(static fn() => json_decode(file_get_contents($url))->hit, 'the cache to come back');
        $writer->run($step);
        file_put_contents($progress, '!', FILE_APPEND);

        $tallies = array_map(static fn($reader) => $reader->receive(), $readers);
        self::assertSame([[], [], []], array_column($tallies, 'wrong'));
        self::assertGreaterThan(0, array_sum(array_column($tallies, 'hits')));
    }
}
