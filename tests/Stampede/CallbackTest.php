<?php

declare(strict_types=1);

namespace OxideCache\Tests\Stampede;

use DomainException;
use Fiber;
use OxideCache\Tests\Faults\PatientCase;
use OxideCache\Tests\Support\Remote\Worker;
use OxideCache\Tests\Support\RequestDied;
use PHPUnit\Framework\Attributes\DataProvider;

/** Callbacks that do more than return. */
final class CallbackTest extends PatientCase
{
    public function testItMayUseTheCache(): void
    {
        $this->host()->run(static fn() => ocp_remember('outer', 0, static function (): int {
            wp_cache_set('plain', 1);
            wp_cache_flush_runtime();
            return ocp_remember('inner', 0, static fn() => wp_cache_incr('plain')) + 1;
        }));
        self::assertSame(
            ['plain' => 2, 'inner' => 2, 'outer' => 3],
            $this->host()->get_multiple(['plain', 'inner', 'outer']),
        );
    }

    public function testAskingForItsOwnKeyDoesNotWait(): void
    {
        $request = $this->host(redis: $this->proxy())->open();
        $step = static fn() => ocp_remember('key', 0, static fn() => Caller::inside('inner', ['wait_ms' => 5000]), 'g');
        $call = static fn() => self::assertSame(['inner', 1], $request->run($step));
        self::assertLessThan(20, $this->proxy()->roundTripsDuring($call));
        self::assertSame(['inner', 1], $this->host()->get('key', 'g'));
    }

    public function testWritingItsOwnKeyWins(): void
    {
        $request = $this->host()->open();
        $request->run(static fn() => ocp_remember('key', 0, static fn() => wp_cache_set('key', 'set')
            ? 'computed'
            : ''));
        self::assertSame(['set', 'set'], [$request->get('key'), $this->host()->get('key')]);
    }

    public function testFibersMayFinishInAnyOrder(): void
    {
        $this->host()->run(static function (): void {
            $start = static function (string $key): Fiber {
                $fiber = new Fiber(static fn() => ocp_remember($key, 0, static fn() => Fiber::suspend()));
                $fiber->start();
                return $fiber;
            };
            [$first, $second] = [$start('first'), $start('second')];
            wp_cache_set('between', 0);
            $first->resume(1);
            $second->resume(2);
        });
        self::assertSame(['first' => 1, 'second' => 2], $this->host()->get_multiple(['first', 'second']));
    }

    public function testTheResultBelongsToTheSiteThatAsked(): void
    {
        $request = $this->host(multisite: true)->open();
        $request->run(static fn() => ocp_remember('key', 0, static fn() => wp_cache_switch_to_blog(2) ?? 'of site 1'));
        self::assertSame([false, false], [$request->get('key'), $request->get('key', '', true)]);
        $request->switch_to_blog(1);
        self::assertSame(['of site 1', 'of site 1'], [$request->get('key'), $request->get('key', '', true)]);
    }

    public static function endings(): array
    {
        return [
            'exit' => ['exit();'],
            'a fatal error' => ['ini_set("memory_limit", "32M"); return str_repeat("x", getmypid() + (1 << 26));'],
            'a timeout' => ['set_time_limit(1); while (true);'],
            'a Fiber that is never resumed' => ['Fiber::suspend();'],
        ];
    }

    /** @dataProvider endings */
    #[DataProvider('endings')]
    public function testOneThatNeverReturnsFreesItsLeaseWithTheRequest(string $ending): void
    {
        $host = $this->host();
        $request = $host->open();
        $call = "fn() => ocp_remember('key', 0, function () { {$ending} }, 'g', ['lease_ms' => 60000])";
        try {
            $request->run(
                str_contains($ending, 'Fiber') ? "(\$GLOBALS['f'] = new Fiber({$call}))->start();" : "({$call})();",
            );
            $request->end();
        } catch (RequestDied) {
            self::assertStringNotContainsString('Fiber', $ending);
        }
        self::assertSame(['next', 1], Caller::remember($host, 'next'));
        self::assertSame('next', $this->host()->get('key', 'g'));
    }

    public function testAFailedCleanUpDoesNotHideItsException(): void
    {
        $request = $this->host(redis: $this->proxy(), config: ['strict' => true])->open();
        $request->run(static fn() => ocp_remember('key', 0, static fn() => throw new DomainException(Worker::pause())));
        $this->proxy()->refuse();
        $error = self::failure(static fn() => $request->resume('from the callback'));
        self::assertSame([DomainException::class, 'from the callback'], [$error->class, $error->text]);
    }

    public function testAResultThatCannotBeStoredIsReturnedAndFreesTheLease(): void
    {
        $request = $this->host()->open();
        self::assertSame(7, $request->run(static fn() => Caller::inside(static fn() => 7, [])[0]()));
        $other = $this->host();
        Caller::remember($other, 'next');
        self::assertSame('next', $other->get('key', 'g'));
    }
}
