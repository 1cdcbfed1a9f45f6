<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use Fiber;
use OxideCache\Tests\Cache\Fixtures\Containers;
use OxideCache\Tests\Support\Host;
use OxideCache\Tests\Support\TestCase;
use PHPUnit\Framework\Attributes\DataProvider;

/** The limits on plain arrays also hold inside objects that have custom serialization. */
final class CustomSerializationTest extends TestCase
{
    protected const HOST_CONFIG = self::LONG_TIMEOUTS;

    public static function provideSerializers(): array
    {
        return ['php' => ['php'], 'igbinary' => ['igbinary']];
    }

    /** @dataProvider provideSerializers */
    #[DataProvider('provideSerializers')]
    public function testAResourceIsNotStored(string $serializer): void
    {
        $host = $this->createHost($serializer);
        foreach (Containers::KINDS as $kind) {
            self::assertUnstorable($host, "Containers::wrap('{$kind}', fopen('php://memory', 'r'))");
            self::assertUnstorable($host, "[1, Containers::wrap('{$kind}', (object) [[opendir('/')]], 3)]");
        }
        self::assertUnstorable($host, "new ComputedContainer(fn() => fopen('php://memory', 'r'))");
        self::assertUnstorable($host, "new LegacyContainer(new ArrayObject([fopen('php://memory', 'r')]))");
        self::assertStringContainsString('it holds a resource', $host->log());
    }

    /** @dataProvider provideSerializers */
    #[DataProvider('provideSerializers')]
    public function testExcessiveDepthIsNotStored(string $serializer): void
    {
        $host = $this->createHost($serializer);
        foreach (Containers::KINDS as $kind) {
            self::assertUnstorable($host, "Containers::wrap('{$kind}', 1, 513)");
            self::assertUnstorable($host, "Containers::wrap('{$kind}', 1, 3000)");
            self::assertUnstorable(
                $host,
                "Containers::wrap('{$kind}', array_reduce(range(1, 3000), fn(\$a) => [\$a]))",
            );
        }
        self::assertUnstorable(
            $host,
            'new ComputedContainer($next = function () use (&$next) { return new ComputedContainer($next); })',
        );
        // Each link is also an element of the list, but the serializer reaches it through the link before it.
        self::assertUnstorable($host, 'array_reduce(range(1, 3000), fn($links) => [
            new MagicContainer($plain = (object) ["next" => $links[0] ?? null]), $plain, ...$links], [])');
        self::assertStringContainsString('more than 512 levels', $host->log());
    }

    /** @dataProvider provideSerializers */
    #[DataProvider('provideSerializers')]
    public function testNearlyTheMaximumDepthIsStoredAlsoFromAFiber(string $serializer): void
    {
        $host = $this->createHost($serializer);
        foreach (array_diff(Containers::KINDS, ['LegacyContainer']) as $kind) {
            $isStored = $host->run(static function () use ($kind): bool {
                $fiber = new Fiber(static fn() => wp_cache_set('key', [Containers::wrap($kind, 1, 510)]));
                $fiber->start();
                return $fiber->getReturn();
            });
            $isEqual = static fn() => serialize([Containers::wrap($kind, 1, 510)]) === serialize(wp_cache_get('key'));
            self::assertSame([true, true], [$isStored, $host->run($isEqual)], $kind);
        }
    }

    /** @dataProvider provideSerializers */
    #[DataProvider('provideSerializers')]
    public function testAnUndefinedClassIsAMiss(string $serializer): void
    {
        $host = $this->createHost($serializer);
        $declare = 'final class PluginValue { public int $id = 7; }';
        $read = static function (): array {
            Containers::declareClasses();
            return [get_debug_type(wp_cache_get('key', '', false, $found)), $found];
        };
        foreach ([...Containers::KINDS, 'ComputedContainer'] as $kind) {
            $content = $kind === 'ComputedContainer' ? 'fn() => new PluginValue()' : 'new PluginValue()';
            $write = "return wp_cache_set('key', " . Containers::class . "::wrap('{$kind}', {$content}));";
            self::assertTrue($host->run($declare . $write));

            // Redis answers the first read, and worker memory the second.
            self::assertSame([['bool', false], ['bool', false]], [$host->run($read), $host->run($read)], $kind);
            $request = $host->open();
            $request->run($declare);
            self::assertSame([$kind, true], $request->run($read));
            $request->end();
        }
    }

    /** @dataProvider provideSerializers */
    #[DataProvider('provideSerializers')]
    public function testAHookRunsOnceAndMayOmitAResource(string $serializer): void
    {
        $host = $this->createHost($serializer);
        foreach (['MagicContainer', 'SleepContainer', 'LegacyContainer'] as $kind) {
            $result = $host->run(static function () use ($kind): array {
                Containers::declareClasses();
                $container = new $kind('content', fopen('php://memory', 'r'));
                return [wp_cache_set('key', [$container, $container]), \MagicContainer::$callCount];
            });
            $isEqual = static fn() => (
                serialize(Containers::wrap($kind, 'content')) === serialize(wp_cache_get('key')[1])
            );

            self::assertSame([true, (int) ($kind === 'MagicContainer')], $result, $kind);
            self::assertTrue($host->run($isEqual), $kind);
        }
    }

    /** @dataProvider provideSerializers */
    #[DataProvider('provideSerializers')]
    public function testHooksMayUseTheCacheAndSuspendTheirFiber(string $serializer): void
    {
        $results = $this->createHost($serializer)->run(static function (): array {
            Containers::declareClasses();
            $resource = fopen('php://memory', 'r');
            $compute = static fn() => [wp_cache_set('inner', new \ArrayObject([$resource])), Fiber::suspend()];
            $fibers = [];
            foreach (['valid' => 1, 'invalid' => $resource] as $key => $last) {
                $value = [new \ComputedContainer($compute), new \ArrayObject([$last])];
                $fibers[$key] = new Fiber(static fn() => wp_cache_set($key, $value));
                $fibers[$key]->start();
            }
            array_walk($fibers, static fn($fiber) => $fiber->resume());
            return array_map(static fn($fiber) => $fiber->getReturn(), $fibers);
        });

        self::assertSame(['valid' => true, 'invalid' => false], $results);
    }

    private function createHost(string $serializer): Host
    {
        if ($serializer === 'igbinary' && !extension_loaded('igbinary')) {
            self::markTestSkipped('This PHP has no igbinary.');
        }
        return $this->host(config: ['serializer' => $serializer]);
    }

    /** Asserts that a write of the PHP $expression fails, deletes the old value, and still serves its request. */
    private static function assertUnstorable(Host $host, string $expression): void
    {
        $host->set('key', 'old');
        $request = $host->open();
        $request->call(Containers::class . '::declareClasses');
        $code = "\$value = {$expression};
            return [wp_cache_set('key', \$value), get_debug_type(wp_cache_get('key')) === get_debug_type(\$value)];";

        self::assertSame(
            [false, true],
            $request->run(str_replace('Containers::', Containers::class . '::', $code)),
            $expression,
        );
        self::assertSame([], $request->warnings(), $expression);
        $request->end();
        self::assertSame([false, false], $host->lookup('key'), $expression);
    }
}
