<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache;

use OxideCache\Tests\Cache\Fixtures\Signatures;
use OxideCache\Tests\Support\Env;

final class StubsTest extends CacheTestCase
{
    public function testTheStubsDeclareExactlyWhatTheExtensionDoes(): void
    {
        $stubs = $this->core();
        $stubs->run('foreach ($files as $file) { require $file; }', files: glob(Env::root('stubs/*.php')));
        $declared = $stubs->run(static fn() => Signatures::inNamespace('Ocp\\'));
        self::assertArrayHasKey('Ocp\wp_cache_get', $declared);
        self::assertSame($this->core(extension: true)->run(static fn() => Signatures::inNamespace('Ocp\\')), $declared);
    }

    public function testTheExtensionDeclaresNothingOutsideItsNamespace(): void
    {
        $functions = $this->core(extension: true)->call('get_extension_funcs', 'ocp');
        self::assertSame([], preg_grep('/^Ocp\\\\/i', $functions, PREG_GREP_INVERT));
    }

    public function testEveryFunctionOfCoreIsThereWithItsParameters(): void
    {
        $core = $this->core();
        $names = $core->run(static fn() => Signatures::functionsOfCore());
        $parameters = static fn($namespace) => array_map(static fn($name) => Signatures::parameters($namespace
        . $name), $names);
        $ours = $this->host()->open();
        self::assertContains('wp_cache_flush_group', $names);
        self::assertSame($core->run($parameters, ''), $ours->run($parameters, ''));
        self::assertSame($core->run($parameters, ''), $ours->run($parameters, 'Ocp\\'));
    }
}
