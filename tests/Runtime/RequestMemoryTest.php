<?php

declare(strict_types=1);

namespace OxideCache\Tests\Runtime;

use OxideCache\Tests\Cache\CacheTestCase;
use OxideCache\Tests\Support\Request;
use OxideCache\Tests\Support\RequestDied;
use PHPUnit\Framework\Attributes\DataProvider;

/** Request memory is bounded or counted by memory_limit, and evicting a miss does not weaken its fill's guard. */
final class RequestMemoryTest extends CacheTestCase
{
    /** Enough misses in `$group` to evict every earlier one. */
    private const EVICT = 'for ($n = 0; $n < 32_000; $n += 1000) { wp_cache_get_multiple(range($n, $n + 999), $group); }';

    public static function provideLargeRequests(): iterable
    {
        yield 'misses' => ['cli', 'wp_cache_get_multiple(range($n, $n + 999), "g");', 400_000];
        yield 'misses in a worker' => ['fpm', 'wp_cache_get_multiple(range($n, $n + 999), "posts");', 400_000];
        yield 'deletes' => ['cli', 'wp_cache_delete_multiple(range($n, $n + 999), "g");', 130_000];
        yield 'one bulk read' => ['cli', 'wp_cache_get_multiple(range(1, 130_000), "g");', 1];
        yield 'one bulk delete' => ['cli', 'wp_cache_delete_multiple(range(1, 130_000), "g");', 1];
        yield 'tags' => [
            'cli',
            'ocp_invalidate_tags(...array_map(fn($n) => str_pad("$n", 200), range($n, $n + 999)));',
            130_000,
        ];
    }

    /** @dataProvider provideLargeRequests */
    #[DataProvider('provideLargeRequests')]
    public function testEntriesWithoutAValueAreBounded(string $sapi, string $call, int $count): void
    {
        $request = $this->host(sapi: $sapi, ini: ['memory_limit' => '32M'], config: ['worker_memory' => '2M'])->open();
        $request->get('connect');
        $before = self::readMegabytes($request);
        $request->run("for (\$n = 0; \$n < {$count}; \$n += 1000) { {$call} }");
        self::assertLessThan(20, self::readMegabytes($request) - $before);
    }

    public function testEntriesWithAValueCountTowardsTheMemoryLimit(): void
    {
        $host = $this->host(
            sapi: 'fpm',
            ini: ['memory_limit' => '32M'],
            config: ['non_persistent_groups' => ['local']],
        );
        $request = $host->open();
        $fill = 'for ($n = 0; $n < $count; $n++) { wp_cache_set($n, 1, "local"); } return memory_get_usage();';
        self::assertGreaterThan(10 << 20, $request->run($fill, count: 200_000));
        self::assertLessThan(8 << 20, $request->run('wp_cache_flush_runtime(); return memory_get_usage();'));
        try {
            $request->run($fill, count: 2_000_000);
            self::fail('The request did not reach memory_limit.');
        } catch (RequestDied) {
            self::assertStringContainsString('Allowed memory size', $host->log());
        }
        $next = $host->open();
        self::assertSame($request->pid, $next->pid);
        self::assertTrue($next->set('key', 1, 'g'));
        self::assertLessThan(20, self::readMegabytes($next));
    }

    public function testAnEvictedMissStillGuardsItsFill(): void
    {
        $other = $this->host();
        foreach (['posts', 'g'] as $group) {
            $other->delete('old tombstone', $group);
            $request = $this->host(sapi: 'cli')->open();
            $request->get_multiple(['deleted', 'deleted, then set', 'unchanged', 'old tombstone'], $group);
            $request->delete('own delete', $group);
            $request->run(self::EVICT, group: $group);
            $other->delete_multiple(['deleted', 'deleted, then set'], $group);

            $values = array_fill_keys(['deleted', 'unchanged', 'old tombstone', 'own delete', 'unread'], true);
            $expected = ['deleted' => false] + $values;
            self::assertSame($expected, $request->add_multiple($values, $group), $group);
            self::assertSame($expected, $other->get_multiple(array_keys($values), $group), $group);
            $request->set('deleted, then set', 'stale', $group);
            self::assertSame($group === 'g' ? 'stale' : false, $other->get('deleted, then set', $group));
        }
    }

    public function testAnEvictedMissIsNotFilledAfterAFlush(): void
    {
        $request = $this->host(sapi: 'cli')->open();
        $request->get('key', 'g');
        $request->run(self::EVICT, group: 'g');
        $this->host()->flush_group('g');
        self::assertFalse($request->add('key', 'stale', 'g'));
        self::assertFalse($this->host()->get('key', 'g'));
    }

    public function testEvictionKeepsValuesAndTagInvalidations(): void
    {
        $request = $this->host(sapi: 'cli', config: ['non_persistent_groups' => ['local']])->open();
        $remember = 'return array_map(fn($tag) => ocp_remember($tag, 0, fn() => $value, "local", ["tags" => [$tag]]), ["a", "b"]);';
        $request->run($remember, value: 'old');
        $request->run('ocp_invalidate_tags("a", ...array_map(strval(...), range(1, 15_000)));');
        $request->run(self::EVICT, group: 'g');
        self::assertSame(['new', 'old'], $request->run($remember, value: 'new'));
    }

    public static function provideManyScopes(): iterable
    {
        yield 'missed groups' => ['wp_cache_get("key", "group-$n");'];
        yield 'groups with a value' => ['wp_cache_set("key", $n, "group-$n");'];
        yield 'tags' => ['ocp_remember($n, 0, fn() => 1, "g", ["tags" => ["tag-$n"]]);'];
        yield 'sites' => ['wp_cache_switch_to_blog($n + 2); wp_cache_get("key", "posts");'];
    }

    /** @dataProvider provideManyScopes */
    #[DataProvider('provideManyScopes')]
    public function testAWorkerReturnsToItsBudget(string $call): void
    {
        $host = $this->host(sapi: 'fpm', multisite: true, config: ['worker_memory' => '4M']);
        $request = $host->open();
        $request->get('first', 'posts');
        $before = self::readMegabytes($request);
        $request->run("for (\$n = 0; \$n < 12_000; \$n++) { {$call} }");
        $request->end();
        self::assertLessThan(4, self::readMegabytes($host->open()) - $before);
    }

    public function testAMissInAnEvictedGroupStillGuardsItsFill(): void
    {
        $request = $this->host(sapi: 'cli')->open();
        $request->run('for ($n = 0; $n < 6000; $n++) { wp_cache_get("key", "group-$n"); }');
        $each = 'return array_map(fn($n) => $function("key", ...[...$arguments, "group-$n"]), range(0, 5999, 300));';
        $this->host()->run($each, function: 'wp_cache_delete', arguments: []);
        self::assertNotContains(true, $request->run($each, function: 'wp_cache_add', arguments: ['stale']));
        self::assertTrue($request->add('lock', 1, 'group-0', 60));
    }

    private static function readMegabytes(Request $request): float
    {
        preg_match('/RssAnon:\s+(\d+)/', file_get_contents("/proc/{$request->pid}/status"), $match);
        return $match[1] / 1024;
    }
}
