<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\Remote\Worker;
use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\Wait;
use PHPUnit\Framework\Attributes\DataProvider;

/** Hosts that share a database and no disk. */
final class DatabaseDebtTest extends FaultCase
{
    /** @dataProvider modes */
    #[DataProvider('modes')]
    public function testAnotherHostPaysForOneThatIsGone(bool $extension): void
    {
        $site = $this->site();
        $gone = $this->site(...SecondHost::of($site), redis: $this->proxy(), extension: $extension);
        self::plant($site);
        self::assertSame('Before', $site->run(static fn() => update_option('blogname', 'Before')
            ? get_option('blogname')
            : null));
        $web = static function () use ($site): array {
            $request = $site->open(sapi: 'web');
            $values = [$request->call('get_option', 'blogname'), self::read($request)];
            $request->end();
            return $values;
        };
        self::assertSame(['Before', self::OLD], $web());

        $this->proxy()->refuse();
        $request = $gone->open();
        $request->call('update_option', 'blogname', 'After');
        self::change($request);
        $request->kill();

        Wait::until(static fn() => $web()[0] === 'After', 'the poll');
        Wait::until(static fn() => self::rows($site) === [], 'the last rows to be paid');
        self::assertSame(['After', self::PAID], $web());
        self::assertSame([], self::debtFiles($site->content));
    }

    /** Hosts of one site have separate caches if they use different Redis databases or servers. */
    public function testAHostWithAnotherCacheDoesNotTakeADebtAway(): void
    {
        $site = $this->site();
        $options = SecondHost::of($site);
        $writer = $this->site(...$options, extension: false);
        $options['config'] = ['database' => 1];
        $other = $this->site(...$options);
        self::plant($site);
        self::assertSame(self::FLUSHED, self::read($other));
        $payers = static fn() => array_column(
            $site->query(
                "SELECT LENGTH(option_value) AS bytes FROM wp_options WHERE option_name LIKE 'oxide-cache-payer-%'",
            ),
            'bytes',
        );

        self::change($writer);
        $other->open()->end();
        self::assertSame([], self::rows($site));
        self::assertSame(self::PAID, self::read($site));
        self::assertSame([16, 16], $payers());

        // What a prefix does not collect becomes a flush of its group, and grows no further.
        self::plant($site);
        $site->set('untouched', 'old', str_repeat('g', 200));
        foreach ([range(1, 400), [1]] as $keys) {
            $writer->delete_multiple($keys, str_repeat('g', 200));
            $other->open()->end();
            self::assertLessThan(1000, max($payers()));
        }
        self::assertSame([self::OLD, false], [self::read($site), $site->get('untouched', str_repeat('g', 200))]);
    }

    public function testADebtThatIsForwardedDuringAPaymentStaysOwed(): void
    {
        $site = $this->site();
        self::plant($site);
        $forward = "UPDATE wp_options SET option_value = ? WHERE option_name LIKE 'oxide-cache-payer-%'";
        $request = $site->open();
        $site->query($forward, "0000000000000001\nkey 1 g deleted");

        $request->run(static function (): void {
            add_filter('query', static fn($sql) => [$sql, str_starts_with($sql, 'UPDATE') && Worker::pause()][0]);
            \OxideCacheOutboxPoller::pollOutbox();
        });
        $site->query($forward, "0000000000000002\nkey 1 g deleted\nkey 1 g changed");
        $request->resume();
        self::assertSame(self::PAID, self::read($site));
    }

    public function testANetworkKeepsTheDebtsOfAllSitesInOneTable(): void
    {
        $site = $this->site(multisite: true);
        $id = $site->addSite('second');
        $site->open(path: '/second/')->set_multiple(self::OLD, 'g');
        self::plant($site);
        $this->proxy()->refuse();
        $request = $this->site(...SecondHost::of($site), redis: $this->proxy())->open();
        $request->call('switch_to_blog', $id);
        self::change($request);
        $request->end();

        self::assertNotSame([], $site->query("SELECT 1 FROM wp_sitemeta WHERE meta_key LIKE 'oxide-cache-debt-%'"));
        self::assertSame(self::OLD, self::read($site));
        self::assertSame(self::PAID, self::read($site->open(path: '/second/')));
    }

    public function testAWorkerDoesNotPollInEveryRequest(): void
    {
        $log = "error_log('poll')";
        $hook = "\$wp_filter['query'][10][] = ['accepted_args' => 1, 'function' => fn(\$sql) => [\$sql, str_contains(\$sql, 'oxide-cache-debt') && {$log}][0]];";
        $site = $this->site(prelude: $hook);
        $started = microtime(true);
        for ($requests = 0; $requests < 12; $requests++) {
            $site->open(sapi: 'web')->end();
        }
        $polls = substr_count($site->log(), 'poll');
        self::assertGreaterThan(0, $polls);
        self::assertLessThanOrEqual(1 + floor((microtime(true) - $started) / 5), $polls);
    }

    /** @dataProvider modes */
    #[DataProvider('modes')]
    public function testRecordingLeavesWpdbAsItWas(bool $extension): void
    {
        $this->proxy()->refuse();
        $site = $this->site(redis: $this->proxy(), extension: $extension);
        $request = $site->open();
        [$before, $after] = $request->run(static function (): array {
            global $wpdb;
            // This filter writes to the cache for every query, those that record debts included.
            add_filter('query', static fn($sql) => [$sql, wp_cache_set('last-query', $sql)][0]);
            $wpdb->insert($wpdb->postmeta, ['post_id' => 1, 'meta_key' => 'key']);
            $wpdb->get_results("SELECT ID FROM {$wpdb->posts} LIMIT 1");
            $before = [get_object_vars($wpdb), ['ID'], (string) $wpdb->insert_id];
            wp_cache_delete('recorded', 'g');
            return [
                $before,
                [get_object_vars($wpdb), $wpdb->get_col_info(), $wpdb->get_var('SELECT LAST_INSERT_ID()')],
            ];
        });
        self::assertEquals($before, $after);
        self::assertStringContainsString('key 1 g recorded', implode("\n", self::rows($site)));
        self::assertSame([], $request->warnings());
    }

    public function testAPageViewRecordsItsDebtsInOneRowUnlessItChangesTheDatabase(): void
    {
        $this->proxy()->refuse();
        $site = $this->site(redis: $this->proxy());
        $site->open()->end(); // The first load schedules events.
        $request = $site->open(sapi: 'web');
        self::page($request);
        self::assertCount(0, preg_grep('/ page /', self::rows($site)));
        $request->end();
        self::assertCount(1, preg_grep('/ page /', self::rows($site)));

        $request = $site->open(sapi: 'web');
        $request->call('update_option', 'blogdescription', 'Changed');
        $request->delete('at-once');
        self::assertCount(1, preg_grep('/ at-once/', self::rows($site)));
    }

    public function testTheTableStaysSmallWhileNobodyPays(): void
    {
        $site = $this->site();
        self::plant($site);
        $writer = $this->site(...SecondHost::of($site), extension: false);
        self::change($writer);
        $writer->run(static fn() => array_map(static fn($n) => wp_cache_delete($n % 50), range(1, 1500)));
        self::assertLessThan(150, count(self::rows($site)));
        self::assertSame(self::PAID, self::read($site));
    }

    public function testRowsStayUntilRedisAcknowledgesAndADamagedOneFlushes(): void
    {
        $site = $this->site();
        self::plant($site);
        $site->query(
            "INSERT INTO wp_options (option_name, option_value, autoload) VALUES ('oxide-cache-debt-1', 'key 1', 'no')",
        );
        $this->proxy()->refuse();
        $this->site(...SecondHost::of($site), redis: $this->proxy())->open()->end();
        self::assertContains('key 1', explode("\n", implode("\n", self::rows($site))));
        self::assertSame(self::FLUSHED, self::read($site));
        self::assertSame([], self::rows($site));
    }

    private static function rows(Site $site): array
    {
        $rows = $site->query("SELECT option_value FROM wp_options WHERE option_name LIKE 'oxide-cache-debt-%'");
        return array_column($rows, 'option_value');
    }
}
