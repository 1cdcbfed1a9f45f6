<?php

declare(strict_types=1);

namespace OxideCache\Tests\Stampede;

use DomainException;
use OxideCache\Tests\Faults\PatientCase;
use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\Wait;

/** What leases, stale values and tags promise on every kind of server. Each test has its own prefix. */
abstract class LeaseCase extends PatientCase
{
    protected static array $server;
    private ?string $prefix = null;

    protected function host(mixed ...$options): Host
    {
        $config = self::$server + ['prefix' => $this->prefix ??= uniqid('p')];
        return parent::host(...$options + ['config' => $config, 'redis' => false]);
    }

    public function testSixteenCallersComputeOnce(): void
    {
        $cli = $this->host(sapi: 'cli');
        $crowd = array_map(static fn() => $cli->open(), range(1, 16));
        foreach ($crowd as $number => $request) {
            $request->send(static function () use ($number): array {
                $computed = 0;
                $compute = static function () use ($number, &$computed): string {
                    usleep(50_000 * ++$computed);
                    return "by {$number}";
                };
                return [ocp_remember('key', 600, $compute, 'g', [
                    'wait_ms' => 20_000,
                    'lease_ms' => 60_000,
                ]), $computed];
            });
        }
        $results = array_map(static fn($request) => $request->receive(), $crowd);
        self::assertSame(1, array_sum(array_column($results, 1)));
        self::assertSame([$cli->get('key', 'g')], array_unique(array_column($results, 0)));
    }

    public function testFalseAndNullAreHits(): void
    {
        [$a, $b] = [$this->host(), $this->host()];
        foreach ([false, null] as $value) {
            self::assertSame([$value, 1], Caller::remember($a, $value));
            self::assertSame([[$value, 0], [$value, 0]], [Caller::remember($b, 1), Caller::remember($a, 1)]);
            self::assertTrue($b->delete('key', 'g'));
        }
    }

    public function testAnyChangeDuringTheComputationStopsItsPublication(): void
    {
        [$a, $b] = [$this->host(multisite: true), $this->host(multisite: true)];
        $changes = [
            [['wp_cache_get', 'key', 'g'], 'slow'],
            [['wp_cache_delete', 'key', 'g'], false],
            [['wp_cache_set', 'key', 'newer', 'g'], 'newer'],
            [['wp_cache_add', 'key', 'newer', 'g'], 'newer'],
            [['wp_cache_flush_group', 'g'], false],
            [['Ocp\flush_site', 1], false],
            [['wp_cache_flush'], false],
            [['ocp_invalidate_tags', 'other', 'two'], false],
            [['ocp_invalidate_tags', 'other'], 'slow'],
        ];
        foreach ($changes as [$call, $left]) {
            $holder = Caller::hold($a->open(), 'slow', ['tags' => ['one', 'two']]);
            $b->call(...$call);
            self::assertSame(['slow', 1], $holder->resume());
            $holder->end();
            self::assertSame([$left, $left], [$b->get('key', 'g'), $a->get('key', 'g')], json_encode($call));
            $b->delete('key', 'g');
        }
    }

    public function testALeaseAloneIsNoValue(): void
    {
        $other = $this->host();
        $holder = Caller::hold($this->host()->open(), 'slow');
        self::assertSame([false, false], $other->lookup('key', 'g'));
        self::assertSame([false, false], [$other->replace('key', 1, 'g'), $other->incr('key', 1, 'g')]);
        self::assertFalse($other->delete('key', 'g'));
        self::assertSame(['slow', 1], $holder->resume());
    }

    public function testACallerWhoseWaitRunsOutComputesAndStoresNothing(): void
    {
        $other = $this->host();
        $holder = Caller::hold($this->host()->open(), 'slow');
        $started = hrtime(true);
        self::assertSame(['own', 1], Caller::remember($other, 'own', ['wait_ms' => 150]));
        self::assertGreaterThanOrEqual(150e6, hrtime(true) - $started);
        self::assertFalse($other->get('key', 'g'));
        $holder->resume();
        self::assertSame('slow', $other->get('key', 'g'));
    }

    public function testAnExceptionPropagatesAndFreesTheLease(): void
    {
        $request = $this->host()->open();
        self::assertTrue($request->run(static function (): bool {
            $error = new DomainException();
            try {
                return ocp_remember('key', 0, static fn() => throw $error, 'g', ['lease_ms' => 60_000]);
            } catch (DomainException $caught) {
                return $caught === $error;
            }
        }));
        Caller::remember($this->host(), 'next');
        self::assertSame('next', $request->get('key', 'g', true));
    }

    public function testAKilledHoldersLeaseEnds(): void
    {
        Caller::hold($this->host(sapi: 'cli')->open(), 'never', ['lease_ms' => 300])->kill();
        $next = $this->host();
        self::assertSame(['next', 1], Caller::remember($next, 'next', ['wait_ms' => 10_000]));
        self::assertSame('next', $next->get('key', 'g'));
    }

    public function testAHolderPastItsLeaseNeitherPublishesNorRemovesItsSuccessors(): void
    {
        [$a, $b, $c] = [$this->host(), $this->host(), $this->host()];
        $late = Caller::hold($a->open(), 'late', ['lease_ms' => 200]);
        $successor = Caller::hold($b->open(), 'successor', ['wait_ms' => 10_000]);
        self::assertSame(['late', 1], $late->resume());
        $late->end();
        Caller::remember($c, 'third');
        self::assertFalse($c->get('key', 'g'));
        $successor->resume();
        self::assertSame('successor', $c->get('key', 'g'));
    }

    public function testAStaleValueIsServedWhileOneCallerRefreshes(): void
    {
        [$cli, $web] = [$this->host(sapi: 'cli'), $this->host()];
        Caller::remember($web, 'old', ['stale' => 600], 1);
        Wait::until(static fn() => $web->get('key', 'g') === false, 'the expiry');

        $refresher = Caller::hold($cli->open(), 'new', ['stale' => 600], 600);
        self::assertSame(['old', 0], Caller::remember($web, 'own', ['stale' => 600]));
        self::assertSame(['own', 1], Caller::remember($web, 'own'));
        self::assertFalse($web->get('key', 'g'));
        $refresher->resume();
        self::assertSame(['new', 0], Caller::remember($web, 'own', ['stale' => 600]));
    }

    public function testATagInvalidatesItsEntriesOnEverySiteAndNoOthers(): void
    {
        [$a, $b] = [$this->host(multisite: true), $this->host(multisite: true)];
        $read = static fn($host, $value) => $host->run(static fn() => array_map(static function (array $entry) use (
            $value,
        ): string {
            wp_cache_switch_to_blog($entry[0]);
            return ocp_remember('key', 0, static fn() => $value, $entry[1], ['tags' => $entry[2]]);
        }, [[1, 'g', ['a:{1}']], [2, 'g', ['b', 'a:{1}']], [1, 'h', ['b']], [1, 'i', []]]));
        $read($a, 'old');
        self::assertSame(['old', 'old', 'old', 'old'], $read($b, 'new'));
        self::assertTrue($a->call('ocp_invalidate_tags', 'a:{1}', 'unused'));
        self::assertFalse($b->get('key', 'g'));
        self::assertSame(['new', 'new', 'old', 'old'], $read($b, 'new'));
    }
}
