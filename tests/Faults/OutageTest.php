<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\Wait;
use PHPUnit\Framework\Attributes\DataProvider;

/** Redis cannot be reached, or does not answer. */
final class OutageTest extends FaultCase
{
    private const HASTY = ['timeout' => 1, 'read_timeout' => 1];

    public static function outages(): array
    {
        return [
            'refused' => ['refuse', false],
            'refused in mid-request' => ['refuse', true],
            'silent' => ['blackHole', false],
            'silent in mid-request' => ['blackHole', true],
        ];
    }

    /** @dataProvider outages */
    #[DataProvider('outages')]
    public function testAPageSurvivesAndOnlyItsKeysAreInvalidated(string $fault, bool $connected): void
    {
        $web = $this->host(redis: $this->proxy());
        self::plant($web);
        $cli = $this->host(redis: $this->proxy(), sapi: 'cli', config: self::HASTY);
        $request = $connected ? $cli->open() : null;
        $request?->get('changed', 'g');

        $this->proxy()->{$fault}();
        $request ??= $cli->open();
        self::assertSame([false, false], self::change($request));
        self::assertTrue(self::page($request));
        self::assertSame([], $request->warnings());
        $request->end();
        $this->proxy()->restore();

        self::assertSame(self::PAID, self::readAfterRecovery($web));
    }

    public function testASilentServerCostsARequestOneTimeoutAndTheNextOnesNone(): void
    {
        $host = $this->host(redis: $this->proxy(), config: self::HASTY);
        $this->proxy()->blackHole();
        $request = $host->open();
        self::assertTrue(self::page($request));
        $request->end();
        self::assertSame(1, $this->proxy()->connections());

        // A slow machine may reach the breaker's next trial, but not with every request.
        for ($requests = 0; $requests < 10; $requests++) {
            self::assertFalse($host->get('key'));
        }
        self::assertLessThan(6, $this->proxy()->connections());
    }

    public function testAConnectionClosedWhileIdleCostsNoFailedCall(): void
    {
        $web = $this->host(redis: $this->proxy());
        self::plant($web);
        $this->proxy()->cut();
        self::assertSame([true, true], self::change($web));

        $cli = $this->host(redis: $this->proxy(), sapi: 'cli')->open();
        self::assertTrue($cli->set('counter', 1));
        $this->proxy()->cut();
        self::assertSame(2, $cli->incr('counter'));
        self::assertSame([], self::debtFiles($web->content));
    }

    public function testAKilledWorkerLosesNoDebtThatItHadReported(): void
    {
        $reader = $this->host();
        self::plant($reader);
        $this->proxy()->refuse();
        $request = $this->host(redis: $this->proxy())->open();
        self::assertSame([false, false], self::change($request));
        $request->kill();

        self::assertSame(self::PAID, self::read($reader));
        self::assertSame([], self::debtFiles($reader->content));
    }

    public function testALongProcessPaysItsDebtsBeforeItReadsAgain(): void
    {
        self::plant($this->host());
        $request = $this->host(redis: $this->proxy(), sapi: 'cli')->open();
        $this->proxy()->refuse();
        self::change($request);
        $this->proxy()->restore();
        Wait::until(static fn() => $request->call('Ocp\is_connected'));
        $request->flush_runtime();
        self::assertSame(self::PAID, self::read($request));
    }

    public function testEveryKindOfFailedChangeIsMadeUpFor(): void
    {
        $reader = $this->host();
        $reader->run(static function (): void {
            wp_cache_set_multiple(['count' => 1, 'replaced' => 1, 'added' => 1, 'bulk' => 1], 'g');
            wp_cache_set('key', 1, 'flushed');
            ocp_remember('key', 0, static fn() => 1, 'tagged', ['tags' => ['tag']]);
        });
        $this->proxy()->refuse();
        $results = $this->host(redis: $this->proxy())->run(static fn() => [
            wp_cache_incr('count', 1, 'g'),
            wp_cache_replace('replaced', 2, 'g'),
            wp_cache_add('added', 2, 'g'),
            wp_cache_delete_multiple(['bulk'], 'g')['bulk'],
            wp_cache_flush_group('flushed'),
            ocp_invalidate_tags('tag'),
        ]);
        self::assertSame(array_fill(0, 6, false), $results);

        $left = $reader->get_multiple(['count', 'replaced', 'added', 'bulk'], 'g');
        self::assertSame(['count' => 1, 'replaced' => false, 'added' => 1, 'bulk' => false], $left);
        self::assertSame([false, false], [$reader->get('key', 'flushed'), $reader->get('key', 'tagged')]);
    }

    public function testAnOverflowFlushesOnlyTheAffectedGroup(): void
    {
        $reader = $this->host();
        self::plant($reader);
        $reader->set(1, 'old', 'other');
        $this->proxy()->refuse();
        $this->host(redis: $this->proxy())->delete_multiple(range(1, 20_000), 'other');
        self::assertLessThanOrEqual(512 * 1024, filesize(self::debtFiles($reader->content)[0]));
        self::assertSame([false, self::OLD], [$reader->get(1, 'other'), self::read($reader)]);
    }

    public function testBrowsingRecordsNextToNothingAndKeepsTransients(): void
    {
        $site = $this->site(redis: $this->proxy());
        $site->addMuPlugin('related', 'add_action("wp", function () {
            $name = "related_" . $_GET["view"];
            wp_cache_get($name, "myplugin") || wp_cache_set($name, $GLOBALS["wpdb"]->get_var("SELECT 1"), "myplugin");
            get_transient("version") || set_transient("version", microtime());
        });');
        $view = static fn($number) => self::assertSame(
            200,
            $site->visitor()->get("/hello-world/?view={$number}")->status,
        );
        array_map($view, [0, 0]);
        $site->run(static fn() => set_transient('kept', 'value'));
        $this->proxy()->refuse();
        $view(1);
        $countLines = static fn() => array_sum(array_map(static fn($path) => count(file(
            $path,
        )), self::debtFiles($site->content)));
        $countRows = static fn() => count($site->query(
            "SELECT 1 FROM wp_options WHERE option_name LIKE 'oxide-cache-debt-%'",
        ));
        $first = [$countLines(), $countRows()];
        array_map($view, range(2, 8));

        self::assertLessThan(10, $first[0]);
        self::assertSame($first, [$countLines(), $countRows()]);
        $this->proxy()->restore();
        self::assertSame('value', Wait::until(static fn() => $site->call('get_transient', 'kept')));
    }

    public function testATransientThatAPageReplacedDuringAnOutageIsNotServed(): void
    {
        $site = $this->site(redis: $this->proxy());
        foreach (['first outage', 'second outage'] as $outage) {
            Wait::until(static fn() => $site->call('set_transient', 'token', 'old'));
            $this->proxy()->refuse();
            $page = $site->open(sapi: 'web');
            $page->run(static fn() => get_transient('token') || get_post(2) && set_transient('token', 'new'));
            $page->end();
            $this->proxy()->restore();
            Wait::until(static fn() => $site->call('Ocp\is_connected'));
            self::assertFalse($site->call('get_transient', 'token'), $outage);
        }
    }

    public function testACountOfOrdersThatAWriterCouldNotReadIsInvalidated(): void
    {
        [$site, $key] = [$this->site(redis: $this->proxy()), 'order-count_shop_order_wc-processing'];
        self::assertTrue($site->set($key, 6));
        $this->proxy()->refuse();
        $site->run(static fn() => add_option('order', 7) && wp_cache_get($key) && wp_cache_incr($key));
        $this->proxy()->restore();
        Wait::until(static fn() => $site->call('Ocp\is_connected'));
        self::assertFalse($site->get($key));
    }

    public function testALockIsNotGrantedInATransactionAfterItsReleaseFailed(): void
    {
        $request = $this->site(redis: $this->proxy())->open();
        $request->run(static fn() => $GLOBALS['wpdb']->query('BEGIN'));
        self::assertTrue($request->add('lock', 'first', 'orders', 60));
        $this->proxy()->refuse();
        self::assertSame([false, false], [
            $request->delete('lock', 'orders'),
            $request->add('lock', 'again', 'orders', 60),
        ]);
    }

    public function testALockedInvalidationFileCostsARequestOneTimeout(): void
    {
        $reader = $this->host();
        self::plant($reader);
        $this->proxy()->refuse();
        $writer = $this->host(redis: $this->proxy());
        $writer->delete('first', 'g');
        flock($file = fopen(self::debtFiles($writer->content)[0], 'r'), LOCK_EX);
        $start = microtime(true);
        $writer->run(static fn() => array_map(static fn($key) => wp_cache_delete($key, 'g'), [
            ...range(1, 40),
            'deleted',
        ]));
        // One timeout is 0.5 s, and one per call would be 20 s.
        self::assertLessThan(8, microtime(true) - $start);
        fclose($file);
        self::assertFalse($reader->get('deleted', 'g'));
    }

    public function testAnotherPrefixNeitherPaysNorSuffers(): void
    {
        [$own, $other] = [$this->host(config: ['prefix' => 'own']), $this->host(config: ['prefix' => 'other'])];
        self::plant($own);
        self::plant($other);
        $this->proxy()->refuse();
        self::assertFalse($this->host(redis: $this->proxy(), config: ['prefix' => 'own'])->flush());
        self::assertSame(self::OLD, self::read($other));
        self::assertSame(self::FLUSHED, self::read($own));
    }

    public function testALostReplyNeverCountsTwice(): void
    {
        [$direct, $victim] = [$this->host(), $this->host(redis: $this->proxy())];
        $direct->set('counter', 10, 'g');
        $this->proxy()->dropReplyTo('EVAL :g:counter');
        $commands = $this->proxy()->commandsDuring(static fn() => self::assertFalse($victim->incr('counter', 1, 'g')));

        self::assertCount(1, array_filter($commands, static fn($command) => $command[0] === 'EVAL'));
        self::assertContains($direct->get('counter', 'g'), [10, 11]);
    }

    public function testALateReplyIsNotTakenForAnotherKeys(): void
    {
        $values = array_combine(range('a', 'j'), range('A', 'J'));
        $this->host()->set_multiple($values, 'g');
        $request = $this->host(redis: $this->proxy(), config: self::HASTY, sapi: 'cli')->open();
        $this->proxy()->stallAt('* :g:a');
        self::assertFalse($request->get('a', 'g'));
        $this->proxy()->restore();

        foreach (array_slice($values, 1) as $key => $value) {
            self::assertSame($value, Wait::until(static fn() => $request->get($key, 'g', true)));
        }
    }

    public function testAWriteThatLandsAfterItsDebtWasPaidIsInvalidatedAgain(): void
    {
        $reader = $this->host();
        $writer = $this->host(redis: $this->proxy(), config: self::HASTY, sapi: 'cli')->open();
        Wait::until(static fn() => $writer->set('key', 'first', 'g'));
        $this->proxy()->stallAt('* :g:key');
        self::assertFalse($writer->set('key', 'late', 'g'));
        $writer->end();

        self::assertFalse($reader->get('key', 'g'));
        $this->proxy()->restore();
        $stored = fn() => (string) $this->redis()->call('GET', $this->redis()->keys('*:g:key')[0]);
        Wait::until(static fn() => str_ends_with($stored(), 'late'), 'the late write');
        Wait::until(static fn() => $reader->get('key', 'g') === false, 'the second payment');
        self::assertSame([], self::debtFiles($reader->content));
    }

    public function testStrictThrowsAndStillOwes(): void
    {
        $reader = $this->host();
        self::plant($reader);
        $this->proxy()->refuse();
        $request = $this->host(redis: $this->proxy(), config: ['strict' => true])->open();
        foreach ([['get', 'untouched', 'g'], ['delete', 'deleted', 'g'], ['set', 'changed', 'new', 'g']] as $call) {
            $error = self::failure(static fn() => $request->{$call[0]}(...array_slice($call, 1)));
            self::assertStringContainsString((string) $this->proxy()->port, $error->getMessage());
        }
        $request->end();
        self::assertSame(self::PAID, self::read($reader));
    }
}
