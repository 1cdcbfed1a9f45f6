<?php

declare(strict_types=1);

namespace OxideCache\Tests\Stampede;

use OxideCache\Tests\Faults\PatientCase;
use OxideCache\Tests\Support\Fpm;
use OxideCache\Tests\Support\Wait;

/** The options of ocp_remember(), the settings around it, and what it costs. */
final class OptionsTest extends PatientCase
{
    private const RANGES = [
        'lease_ms' => [1, 600_000],
        'wait_ms' => [0, 60_000],
        'poll_ms' => [1, 1000],
        'stale' => [0, 2_592_000],
        'beta' => [0, 100],
    ];

    public function testBadOptionsNameThemselvesAndTheirRangeOnAHitToo(): void
    {
        $request = $this->host()->open();
        Caller::remember($request, 1, ['tags' => array_map(strval(...), range(1, 32))]);
        $refusal = static function (array $options) use ($request): string {
            $error = self::failure(static fn() => Caller::remember($request, 1, $options));
            self::assertSame('ValueError', $error->class);
            return $error->text;
        };
        foreach (self::RANGES as $name => [$least, $most]) {
            self::assertSame([1, 0], Caller::remember($request, 2, [$name => $least]));
            self::assertSame([1, 0], Caller::remember($request, 2, [$name => $most]));
            foreach ([$least - 1, $most + 1, 'soon', NAN, [1]] as $value) {
                self::assertMatchesRegularExpression(
                    "/{$name}\b.*\b{$least}\b.*\b{$most}\b/",
                    $refusal([$name => $value]),
                );
            }
        }
        self::assertStringContainsString('"lease"', $refusal(['lease' => 1]));
        foreach (['tag', [''], [[]], [str_repeat('t', 256)], array_map(strval(...), range(1, 33))] as $tags) {
            self::assertStringContainsString('tags', $refusal(['tags' => $tags]));
        }
    }

    public function testArgumentsAreCoercedAsInCoreOrRefused(): void
    {
        $request = $this->host()->open();
        self::assertSame(PHP_VERSION, $request->call('ocp_remember', 5, '600', 'phpversion', 7));
        self::assertSame(PHP_VERSION, $this->host()->get('5', '7'));
        foreach ([['no_such_function'], ['phpversion', 7, 'stale']] as $rest) {
            $error = self::failure(static fn() => $request->call('ocp_remember', 5, 600, ...$rest));
            self::assertSame('TypeError', $error->class);
        }
    }

    public function testALongWaitTakesAtMost200Attempts(): void
    {
        $holder = Caller::hold($this->host()->open(), 'slow');
        $waiter = $this->host(redis: $this->proxy())->open();
        $waiter->get('connect');
        $started = hrtime(true);
        $wait = static fn() => Caller::remember($waiter, 'own', ['wait_ms' => 600, 'poll_ms' => 1]);
        self::assertLessThanOrEqual(200, $this->proxy()->roundTripsDuring($wait));
        self::assertGreaterThanOrEqual(600e6, hrtime(true) - $started);
        self::assertSame(['slow', 1], $holder->resume());
    }

    public function testItsTtlsAreLimitedAndJittered(): void
    {
        $this->host(config: ['group_ttl' => ['short' => 1000]])->run(static function (): void {
            foreach (range(1, 40) as $key) {
                ocp_remember($key, 100_000, static fn() => 1, 'long');
                ocp_remember($key, 0, static fn() => 1, 'short');
            }
        });
        $ttls = fn($group) => array_map(fn($key) => $this->redis()->call(
            'TTL',
            $key,
        ), $this->redis()->keys("*:1:{$group}:*"));
        [$long, $short] = [$ttls('long'), $ttls('short')];
        self::assertTrue(min($long) > 89_900 && min($long) < 95_000 && max($long) <= 100_000, json_encode($long));
        self::assertTrue(min($short) > 800 && max($short) <= 1000, json_encode($short));
    }

    public function testANonPersistentGroupUsesRequestMemory(): void
    {
        $request = $this->host(config: ['non_persistent_groups' => ['g']])->open();
        self::assertSame([1, 1], Caller::remember($request, 1, ['tags' => ['tag']]));
        self::assertSame([1, 0], Caller::remember($request, 2, ['tags' => ['tag']]));
        self::assertSame([], $this->redis()->keys('*:g:*'));
        $request->call('ocp_invalidate_tags', 'tag');
        self::assertSame([3, 1], Caller::remember($request, 3, ['tags' => ['tag']]));
    }

    public function testStampedeGroupsNarrowsTheLeases(): void
    {
        foreach (['g' => 'holder', 'other' => 'second'] as $protected => $published) {
            $config = ['stampede_groups' => [$protected], 'prefix' => $protected];
            $holder = Caller::hold($this->host(config: $config)->open(), 'holder');
            $second = $this->host(config: $config);
            self::assertSame(['second', 1], Caller::remember($second, 'second'));
            $holder->resume();
            self::assertSame($published, $second->get('key', 'g'));
        }
    }

    public function testWithoutAReliableAnswerTheCallerComputesAndStoresNothing(): void
    {
        $restricted = $this->host(config: $this->redis()->addUser('site', '~* +@all -@scripting -watch'));
        self::assertSame(['own', 1], Caller::remember($restricted, 'own'));
        self::assertFalse($restricted->get('key', 'g'));
        // A lease that could be taken there but never released would make the others wait.
        Caller::remember($this->host(), 'next');
        self::assertTrue($this->host()->delete('key', 'g'));

        $this->proxy()->refuse();
        self::assertSame(['own', 1], Caller::remember($this->host(redis: $this->proxy()), 'own'));
        self::assertFalse($this->host()->get('key', 'g'));
    }

    public function testADeletedOrFlushedValueIsNeverServedAsStale(): void
    {
        $config = $this->redis()->config() + self::LONG_TIMEOUTS + ['prefix' => 'site'];
        $host = $this->host(sapi: 'cli', config: $config);
        $page = Script::write($config, <<<'PHP'
            foreach (['deleted', 'flushed', 'tagged', 'expired'] as $name) {
                echo ocp_remember('key', 1, fn() => $_SERVER['VALUE'], $name, ['stale' => 600, 'tags' => [$name]]), ' ';
            }
            PHP);
        $pool = new Fpm($host->php);
        $read = static fn($value) => $pool->get($page, ['VALUE' => $value]);
        $read('old');
        Wait::until(static fn() => $host->get('key', 'expired') === false, 'the expiry');
        $host->delete('key', 'deleted');
        $host->flush_group('flushed');
        $host->call('ocp_invalidate_tags', 'tagged');
        self::assertSame('new new new old ', $read('new'));
    }

    public function testUnderFpmTheRefreshFollowsTheResponse(): void
    {
        $config = $this->redis()->config() + self::LONG_TIMEOUTS + ['prefix' => 'site'];
        $host = $this->host(config: $config);
        Caller::remember($host, 'old', ['stale' => 600], 1);
        Wait::until(static fn() => $host->get('key', 'g') === false, 'the expiry');

        $page = Script::write($config, <<<'PHP'
            $refresh = function () {
                for ($waits = 0; $waits < 6000 && !is_file(__DIR__ . '/gate'); $waits++) usleep(10000);
                return 'new';
            };
            echo ocp_remember('key', 600, $refresh, 'g', ['stale' => 600, 'lease_ms' => 600000]);
            register_shutdown_function(fn() => print ' and a footer');
            PHP);
        self::assertSame('old and a footer', (new Fpm($host->php))->get($page));
        self::assertSame(['old', 0], Caller::remember($host, 'own', ['stale' => 600]));
        touch(dirname($page) . '/gate');
        Wait::until(static fn() => $host->get('key', 'g') === 'new', 'the refresh');
    }

    public function testBetaRefreshesACostlyValueBeforeItExpires(): void
    {
        [$cli, $web] = [$this->host(sapi: 'cli'), $this->host()];
        $cli->run(static fn() => ocp_remember('key', 120, static fn() => usleep(300_000) ?? 'old', 'g'));
        self::assertSame(['old', 0], Caller::remember($web, 'new', ['beta' => 0.01]));

        // With 120 s left and a cost of 0.3 s, this beta refreshes about one call in 55.
        $request = $cli->open();
        self::assertSame('computing', $request->run(static function (): void {
            for ($calls = 0, $computed = 0; $calls < 5000 && !$computed; $calls++) {
                $computed = Caller::inside('new', ['beta' => 100], 120, true)[1];
            }
        }));
        self::assertSame('old', $web->get('key', 'g'));
        self::assertSame(['old', 0], Caller::remember($web, 'own', ['beta' => 100]));
        $request->resume();
        self::assertSame('new', $web->get('key', 'g'));
    }

    public function testAHitTakesNoMoreRoundTripsThanAGet(): void
    {
        Caller::remember($this->host(), 'value', ['tags' => ['tag']]);
        $this->host()->set('plain', 'value', 'g');
        $host = $this->host(redis: $this->proxy(), sapi: 'cli');
        $get = static fn() => self::assertSame('value', $host->get('plain', 'g'));
        $hit = static fn() => self::assertSame(['value', 0], Caller::remember($host, 1, ['tags' => ['tag']]));
        self::assertSame($this->proxy()->roundTripsDuring($get), $this->proxy()->roundTripsDuring($hit));
    }

    public function testInvalidatingATagTakesOneCommandHoweverManyEntriesItHas(): void
    {
        $request = $this->host(sapi: 'cli')->open();
        $request->run(static fn() => array_map(
            static fn($key) => ocp_remember($key, 0, static fn() => 1, 'g', ['tags' => ['tag']]),
            range(1, 300),
        ));
        $commands = $this->redis()->commandsDuring(static fn() => $request->call('ocp_invalidate_tags', 'tag'));
        self::assertSame(['del' => 1], array_diff_key($commands, ['role' => 0]));
        self::assertSame([], array_filter($request->get_multiple(range(1, 300), 'g')));
    }

    public function testThePlainHelpersTakeNoLeaseAndKeepFalse(): void
    {
        $holder = Caller::hold($this->host()->open(), 'slow');
        $host = $this->host();
        self::assertFalse($host->run(static fn() => wp_cache_remember('key', 500, static fn() => false, 'g')));
        self::assertFalse($host->run(static fn() => wp_cache_sear('key', static fn() => 'again', 'g')));
        $holder->resume();
        self::assertSame([false, true], $host->lookup('key', 'g'));
        self::assertEqualsWithDelta(450, $this->redis()->call('TTL', $this->redis()->keys('*:g:key')[0]), 50);
    }
}
