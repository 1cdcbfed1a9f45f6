<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Scratch;
use PHPUnit\Framework\Attributes\DataProvider;

/** What other code expects of the drop-in, with the extension and without. */
final class DropInTest extends FaultCase
{
    public function testItsVersionIsTheCrates(): void
    {
        $version = $this->host(sapi: 'cli')->call('OxideCacheDropIn::status')['version'];
        self::assertStringContainsString(
            "\n * Version: {$version}\n",
            file_get_contents(Env::root('php/object-cache.php')),
        );
        self::assertStringContainsString("\nversion = \"{$version}\"\n", file_get_contents(Env::root('Cargo.toml')));
    }

    /** @dataProvider modes */
    #[DataProvider('modes')]
    public function testItHasCoresFunctionsAndMethodsWithTheirParameterNames(bool $extension): void
    {
        $signatures = static function (): array {
            $functions = array_map(
                static fn($name) => new \ReflectionFunction($name),
                preg_grep('/^wp_cache_/', get_defined_functions()['user']),
            );
            $methods = (new \ReflectionObject($GLOBALS['wp_object_cache']))->getMethods(\ReflectionMethod::IS_PUBLIC);
            $signatures = [];
            foreach ([...$functions, ...$methods] as $function) {
                $signatures[$function->name] = array_column($function->getParameters(), 'name');
            }
            return $signatures;
        };
        $core = $this->core()->run($signatures);
        self::assertEquals($core, array_intersect_key($this->host(extension: $extension)->run($signatures), $core));
    }

    /** @dataProvider modes */
    #[DataProvider('modes')]
    public function testAPageCacheCanStartItBeforeWordPressHasADatabase(bool $extension): void
    {
        $site = $this->site(multisite: true, extension: $extension, constants: [
            'WP_CACHE' => true,
            'WP_REDIS_HELPERS' => true,
        ]);
        Scratch::write("{$site->content}/advanced-cache.php", <<<'PHP'
            <?php
            include_once WP_CONTENT_DIR . '/object-cache.php';
            wp_cache_init();
            wp_cache_add_global_groups('pages');
            wp_cache_add('visits', 0, 'pages');
            $GLOBALS['visits'] = $GLOBALS['wp_object_cache']->incr('visits', 1, 'pages');
            wp_cache_init();
            PHP);
        $read = static fn() => [$GLOBALS['visits'], get_post(1)->ID, function_exists('wp_cache_sear')];
        self::assertSame([[1, 1, true], [$extension ? 2 : 1, 1, true]], [$site->run($read), $site->run($read)]);
        self::assertStringNotContainsString('PHP ', str_replace('in PHP ', '', $site->log()));
    }
}
