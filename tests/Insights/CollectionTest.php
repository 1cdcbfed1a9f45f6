<?php

declare(strict_types=1);

namespace OxideCache\Tests\Insights;

use Fiber;
use OxideCache\Tests\Support\RequestDied;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\Wait;
use RuntimeException;
use stdClass;

/** What a sampled request records, and what sampling costs the others. */
final class CollectionTest extends InsightsTestCase
{
    private const COUNTS = ['calls', 'hits', 'misses', 'writes', 'deletes', 'bytes'];

    public function testEveryFunctionIsCountedInItsGroup(): void
    {
        $host = $this->host(config: self::EVERYTHING);
        $host->run(static function (): void {
            wp_cache_set('a', 'four', 'single');
            wp_cache_add('a', 'refused', 'single');
            wp_cache_replace('a', 'three', 'single');
            wp_cache_get('a', 'single');
            wp_cache_get('a', 'single', true, $found);
            wp_cache_get('b', 'single');
            wp_cache_get('b', 'single');
            wp_cache_delete('a', 'single');
            wp_cache_delete('a', 'single');

            wp_cache_set_multiple(['a' => 'x', 'b' => 'yy'], 'bulk');
            wp_cache_add_multiple(['b' => 'refused', 'c' => 'zzz'], 'bulk');
            wp_cache_get_multiple(['a', 'b'], 'bulk');
            wp_cache_get_multiple(['a', 'd'], 'bulk');
            wp_cache_delete_multiple(['a', 'b', 'd'], 'bulk');
            wp_cache_flush_group('bulk');

            wp_cache_set('n', 1, 17);
            wp_cache_incr('n', 1, '17');
            wp_cache_decr('absent', 1, 17);

            ocp_remember('a', 60, static fn() => 'made', 'remembered');
            ocp_remember('a', 60, static fn() => 'again', 'remembered');
            wp_cache_sear('b', static fn() => 'xy', 'remembered');

            wp_cache_get('a');
            wp_cache_get('a', null);
            wp_cache_flush();
        });
        $groups = array_column(self::native($host, 'insights_report', 1, 2)['groups'], null, 'group');

        self::assertEquals(
            [
                'single' => [9, 2, 2, 2, 1, 9],
                'bulk' => [6, 3, 1, 3, 2, 6],
                '17' => [3, 0, 0, 2, 0, 16],
                'remembered' => [3, 1, 2, 2, 0, 6],
                'default' => [2, 0, 2, 0, 0, 0],
                '*' => [1, 0, 0, 0, 0, 0],
            ],
            array_map(static fn($row) => self::pick($row, ...self::COUNTS), $groups),
        );
    }

    public function testSizesAreLogicalAndBounded(): void
    {
        $host = $this->host(config: self::EVERYTHING);
        $host->run(static function (): void {
            wp_cache_add_non_persistent_groups(['loop', 'large']);
            wp_cache_set('a', ['key' => 'value', 1.5, true, null, [(object) ['name' => 'ab']]], 'mixed');
            $loop = new stdClass();
            $loop->self = $loop;
            wp_cache_set('a', $loop, 'loop');
            wp_cache_set('a', array_fill(0, 1025, str_repeat('x', 100)), 'large');
        });
        $groups = self::native($host, 'insights_report', 1, 2)['groups'];

        self::assertEquals(
            ['mixed' => 3 + 5 + 8 + 1 + 2, 'loop' => 8, 'large' => (1024 * 100) + 8],
            array_column($groups, 'largest', 'group'),
        );
        self::assertEquals(
            ['mixed' => true, 'loop' => false, 'large' => false],
            array_column($groups, 'persistent', 'group'),
        );
    }

    public function testACallbacksTimeAndCallsAreNotChargedToItsCaller(): void
    {
        $host = $this->host(config: self::EVERYTHING);
        $outside = $host->run(static function (): float {
            $callback = 0;
            $started = hrtime(true);
            $fiber = new Fiber(static function () use (&$callback): void {
                ocp_remember(
                    'a',
                    60,
                    static function () use (&$callback): int {
                        $callback -= hrtime(true);
                        wp_cache_set('a', 1, 'inner');
                        usleep(50_000);
                        Fiber::suspend();
                        $callback += hrtime(true);
                        return 1;
                    },
                    'outer',
                );
            });
            $fiber->start();
            wp_cache_get('a', 'inner');
            $fiber->resume();
            return (hrtime(true) - $started - $callback) / 1e6;
        });
        $groups = array_column(self::native($host, 'insights_report', 1, 2)['groups'], null, 'group');

        self::assertSame([1, 0, 1, 1], self::pick($groups['outer'], 'calls', 'hits', 'misses', 'writes'));
        self::assertSame([2, 1, 0, 1], self::pick($groups['inner'], 'calls', 'hits', 'misses', 'writes'));
        self::assertGreaterThan(0, $groups['outer']['time_ms']);
        self::assertLessThanOrEqual($outside, $groups['outer']['time_ms']);
    }

    public function testTheStackIsSearchedFor32Frames(): void
    {
        $host = $this->host(config: self::EVERYTHING);
        $dive = 'function dive($n, $group) { $n > 1 ? dive($n - 1, $group) : wp_cache_get("a", $group); }';
        $library = Scratch::write(Scratch::dir('library') . '/dive.php', "<?php {$dive}");
        // Beside the library's frames there are the native function's, the drop-in's and the plugin's.
        $plugin = Scratch::write("{$host->content}/plugins/deep.php", '<?php dive(29, "near"); dive(30, "far");');
        $host->run(static fn() => [require $library, require $plugin]);

        $pairs = self::native($host, 'insights_report', 1, 2)['pairs'];
        self::assertEquals(['near' => 'plugin:deep', 'far' => 'unknown'], array_column($pairs, 'component', 'group'));
    }

    public function testAHundredThousandGroupsMakeASmallRecord(): void
    {
        $host = $this->host(config: self::EVERYTHING, sapi: 'cli');
        $host->run(static function (): void {
            for ($number = 0; $number < 100_000; $number++) {
                wp_cache_add_non_persistent_groups("group-{$number}");
                wp_cache_get('key', "group-{$number}");
            }
        });
        $report = self::native($host, 'insights_report', 1, 2);

        self::assertSame([64, 100_000 - 64], [count($report['pairs']), $report['other']['calls']]);
        self::assertLessThan(16 * 1024, $this->redis()->call('STRLEN', $this->redis()->keys('*calls*')[0]));
    }

    public function testAnUnsampledRequestMakesNoExtraRoundTrip(): void
    {
        $host = $this->host(config: ['prefetch' => false] + self::EVERYTHING, redis: $this->proxy());
        $request = static function (float $rate) use ($host): void {
            $request = $host->open(config: ['insights_sample_rate' => $rate]);
            $request->get('key', 'group') || $request->set('key', 1, 'group');
            $request->end();
        };
        $commands = [];
        foreach ([0, 1e-30] as $rate) {
            array_map($request, [$rate, $rate, $rate]);
            // A request that a busy machine stalls for a second proves its link again.
            $commands[] = array_unique(array_column($this->proxy()->commandsDuring(static fn() => $request($rate)), 0));
        }

        self::assertSame([['ROLE'], ['ROLE']], $commands);
        self::assertSame([], $this->redis()->keys('*insights*'));
    }

    public function testAFractionOfRequestsIsSampledAndCarriesTheRest(): void
    {
        $host = $this->host(config: ['insights_sample_rate' => 0.5] + self::EVERYTHING);
        // All or none of these are sampled once in 2^59 runs.
        for ($made = 0; $made < 60; $made++) {
            $host->get('key', 'group');
        }
        $report = self::native($host, 'insights_report', 1, 2);
        $totals = self::native($host, 'insights_series', 1, 2)['totals'];

        self::assertGreaterThan(0, $report['sampled_requests']);
        self::assertGreaterThan($report['sampled_requests'], $totals['requests']);
        self::assertSame(2 * $report['sampled_requests'], $report['estimated_requests']);
        self::assertSame(
            [$report['sampled_requests'], $totals['requests']],
            self::pick($totals, 'sampled_requests', 'misses'),
        );
    }

    public function testHitsAreSplitByTier(): void
    {
        $this->host(config: ['prefix' => 'shop'], sapi: 'cli')->set('key', 1, 'group');
        $host = $this->host(config: self::EVERYTHING);
        foreach ([1, 2] as $_) {
            $host->run(static fn() => [wp_cache_get('key', 'group'), wp_cache_get('key', 'group')]);
        }

        self::assertSame(
            [0.5, 0.25, 0.25],
            self::pick(
                self::native($host, 'insights_series', 1, 2)['totals'],
                'request_hit_ratio',
                'worker_hit_ratio',
                'redis_hit_ratio',
            ),
        );
    }

    public function testErrorsOfAnOutageAreRecordedAfterIt(): void
    {
        $host = $this->host(config: self::EVERYTHING, redis: $this->proxy());
        $this->proxy()->refuse();
        self::assertFalse($host->get('key'));
        $this->proxy()->restore();
        Wait::until(fn() => $host->get('key') || $this->redis()->keys('*totals') !== []);

        $reader = $this->host(config: self::EVERYTHING, sapi: 'cli');
        self::assertGreaterThan(0, self::native($reader, 'insights_series', 1, 2)['totals']['errors']);
    }

    public function testAnUncertainSampleIsNotSentAgain(): void
    {
        $host = $this->host(config: self::EVERYTHING, redis: $this->proxy());
        $this->proxy()->dropReplyTo('SET insights');
        $commands = $this->proxy()->commandsDuring(static fn() => self::assertFalse($host->get('key')));
        self::assertCount(1, array_filter(
            $commands,
            static fn($command) => $command[0] === 'SET' && str_contains($command[1], 'calls'),
        ));

        $host->get('key');
        $sampled = self::native($host, 'insights_report', 1, 2)['sampled_requests'];
        self::assertSame($sampled, self::native($host, 'insights_series', 1, 2)['totals']['requests']);
        self::assertLessThanOrEqual(2, $sampled);
    }

    public function testARefusedSampleChangesNoResultEvenInStrictMode(): void
    {
        $user = $this->redis()->addUser('site', '~shop:* +@all -expireat');
        $host = $this->host(config: ['strict' => true] + self::EVERYTHING + $user);

        self::assertSame([true, 'value'], [$host->set('key', 'value'), $host->get('key')]);
        self::assertSame([[], ''], [$this->redis()->keys('*insights*'), $host->log()]);
        self::assertStringContainsString('EXPIREAT', $host->call('Ocp\insights_health', 1)[0]['message']);
    }

    public function testARequestThatDiesIsRecordedAndSparesTheNext(): void
    {
        $host = $this->host(config: self::EVERYTHING);
        $host->run(static function (): void {
            try {
                ocp_remember('a', 60, static fn() => throw new RuntimeException(), 'thrown');
            } catch (RuntimeException) {
                wp_cache_get('a', 'before');
            }
        });
        try {
            $host->run(static fn() => ocp_remember('a', 60, static fn() => eval('function strlen() {}'), 'fatal'));
            self::fail('The request survived.');
        } catch (RequestDied) {
            $host->get('a', 'after');
        }
        $report = self::native($host, 'insights_report', 1, 2);

        self::assertSame(3, $report['sampled_requests']);
        self::assertEquals(
            ['thrown' => 1, 'before' => 1, 'after' => 1],
            array_column($report['groups'], 'calls', 'group'),
        );
    }

    public function testAFlushKeepsTheHistory(): void
    {
        $host = $this->host(config: self::EVERYTHING);
        $host->get('key');
        self::assertTrue(self::native($host, 'wp_cache_flush'));
        self::assertSame(1, self::native($host, 'insights_report', 1, 2)['sampled_requests']);
    }

    public function testTheSampleIsWrittenAfterTheResponse(): void
    {
        $host = $this->host(config: self::EVERYTHING, redis: $this->proxy(), sapi: 'fpm');
        $settings = var_export(['read_timeout' => 600] + self::EVERYTHING + $this->proxy()->config(), true);
        $page = "<?php const WP_REDIS_CONFIG = {$settings}; Ocp\\wp_cache_get('key'); echo 'page';";
        $this->proxy()->stallAt('WATCH insights');

        self::assertSame('page', $host->fpm->get(Scratch::write(Scratch::dir('page') . '/index.php', $page)));
        Wait::until($this->proxy()->isStalled(...));
        self::assertSame([], $this->redis()->keys('*calls*'));
        $this->proxy()->restore();
        Wait::until(fn() => $this->redis()->keys('*calls*'));
    }

    public function testSixteenWorkersLeaveSoundRecords(): void
    {
        $host = $this->host(config: self::EVERYTHING, sapi: 'cli');
        $requests = array_map(static fn() => $host->open(), range(1, 16));
        foreach ($requests as $number => $request) {
            $request->set("key{$number}", 1, 'shared');
        }
        foreach ($requests as $request) {
            $request->send('exit;');
        }
        foreach ($requests as $request) {
            $request->end();
        }
        $report = self::native($host, 'insights_report', 1, 2);
        $growth = self::native($host, 'key_growth_report', 1, null, 2)['sampled'];

        self::assertGreaterThan(0, $report['sampled_requests']);
        self::assertSame($report['sampled_requests'], $report['totals']['writes']);
        self::assertSame($growth['sampled_requests'], $growth['groups'][0]['writes']);
        self::assertSame([0, 0], [$report['coverage']['damaged'], $growth['coverage']['damaged']]);
    }

    public function testAWeekAtTheLimitsIsReadWhole(): void
    {
        (new Records($this->redis(), 'shop'))->fillWeek();
        $host = $this->host(config: self::EVERYTHING, sapi: 'cli');
        $report = self::native($host, 'insights_report', 1, 168);

        self::assertSame([168, 1024, true], [
            $report['coverage']['recorded'],
            count($report['pairs']),
            $report['overflow'],
        ]);
        self::assertSame(168 * 65 * 900, self::native($host, 'insights_ttl_history', 1, 168)['measured']);
        self::assertCount(168, self::native($host, 'insights_series', 1, 168)['points']);
    }
}
