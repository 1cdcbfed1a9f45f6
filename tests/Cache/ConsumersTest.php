<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

/** What core, plugins and tools expect of $wp_object_cache. */
final class ConsumersTest extends CacheTestCase
{
    public function testItHasCoresMethodsWithCoresParameters(): void
    {
        $methods = static function () {
            foreach ((new \ReflectionClass('WP_Object_Cache'))->getMethods(\ReflectionMethod::IS_PUBLIC) as $method) {
                $describe = static fn($parameter) => ($parameter->isPassedByReference() ? '&' : '') . $parameter->name;
                $found[$method->name] = array_map($describe, $method->getParameters());
            }
            return array_filter($found, static fn($name) => !str_starts_with($name, '__'), ARRAY_FILTER_USE_KEY);
        };
        $expected = $this->core()->run($methods);
        self::assertEquals($expected, array_intersect_key($this->host()->run($methods), $expected));
    }

    public function testItsMethodsActLikeCores(): void
    {
        $use = static function () {
            $cache = new \WP_Object_Cache();
            $cache->add_global_groups('shared');
            return [
                $GLOBALS['wp_object_cache'] instanceof \WP_Object_Cache,
                isset($cache->global_groups['shared']),
                [
                    $cache->add('n', 1),
                    $cache->add('n', 2),
                    $cache->incr('n'),
                    $cache->decr('n', 5),
                    $cache->replace('n', 7),
                ],
                [
                    $cache->get('n', 'default', false, $found),
                    $found,
                    $cache->set('m', 1, 'g'),
                    $cache->delete('m', 'g'),
                ],
                [
                    $cache->set_multiple(['a' => 1]),
                    $cache->add_multiple(['a' => 2, 'b' => 2]),
                    $cache->delete_multiple(['a']),
                ],
                [$cache->get_multiple(['a', 'b']), $cache->flush_group('default'), $cache->get('b'), $cache->flush()],
            ];
        };
        self::assertSame($this->core()->run($use), $this->host()->run($use));
    }

    public function testQueryMonitorReadsRealCounters(): void
    {
        $host = $this->host();
        $host->set('k', 1, 'g');
        for ($request = 0; $request < 2; $request++) {
            $variables = $host->run(static function () {
                wp_cache_get('k', 'g');
                wp_cache_get_multiple(['k', 'absent'], 'g');
                $early = get_object_vars($GLOBALS['wp_object_cache']);
                wp_cache_get('k', 'g');
                return [$early, get_object_vars($GLOBALS['wp_object_cache'])];
            });
            self::assertSame([[2, 3], [1, 1]], [
                array_column($variables, 'cache_hits'),
                array_column($variables, 'cache_misses'),
            ]);
        }
    }

    public function testDebugBarGetsEscapedHtml(): void
    {
        $request = $this->host()->open();
        $request->set('k', 1, '<script>');
        $request->run('$GLOBALS["wp_object_cache"]->stats();');
        $html = $request->end();
        self::assertStringContainsString('&lt;script&gt;', $html);
        self::assertStringNotContainsString('<script>', $html);
    }

    public function testImportersFreeRequestMemoryByAssigningProperties(): void
    {
        $request = $this->host(sapi: 'cli')->open();
        $freed = $request->run(static function () {
            wp_cache_set('k', str_repeat('x', 4 << 20), 'g');
            $before = memory_get_usage();
            foreach (['group_ops', 'stats', 'memcache_debug', 'cache'] as $property) {
                $GLOBALS['wp_object_cache']->{$property} = [];
            }
            return $before - memory_get_usage();
        });
        self::assertGreaterThan(4_000_000, $freed);
        self::assertSame(4 << 20, $request->run(static fn() => strlen(wp_cache_get('k', 'g'))));
        self::assertSame([], $request->warnings());
    }

    public function testWpCliRecognisesARedisCache(): void
    {
        $probe = static fn() => [
            method_exists($GLOBALS['wp_object_cache'], 'redis_instance'),
            $GLOBALS['wp_object_cache']->redis_status(),
        ];
        self::assertSame([true, true], $this->host()->run($probe));
    }

    public function testBatcacheLoadsItBeforeMostOfWordPress(): void
    {
        $early = <<<'PHP'
            require ABSPATH . 'wp-includes/load.php';
            require ABSPATH . 'wp-includes/plugin.php';
            $blog_id = 1;
            require_once WP_CONTENT_DIR . '/object-cache.php';
            wp_cache_init();
            wp_cache_add_global_groups('batcache');
            wp_cache_add('requests', 0, 'batcache');
            $GLOBALS['early'] = [$wp_object_cache->incr('requests', 1, 'batcache'), wp_cache_add('lock', 1, 'batcache', 500)];
            PHP;
        $host = $this->host(prelude: $early);
        $late = 'wp_cache_init(); return [...$GLOBALS["early"], wp_cache_get("requests", "batcache")];';
        self::assertSame([1, true, 1], $host->run($late));
        self::assertSame([2, false, 2], $host->run($late));
        self::assertSame('', $host->log());
    }
}
