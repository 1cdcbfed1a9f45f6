<?php

declare(strict_types=1);

namespace OxideCache\Tests\Runtime;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Process;
use OxideCache\Tests\Support\TestCase;

final class ModuleTest extends TestCase
{
    public function testPhpinfoShowsTheVersionAndTheLimits(): void
    {
        preg_match('/^version = "(.*)"$/m', file_get_contents(Env::root('Cargo.toml')), $version);
        $info = self::php('-r', 'phpinfo(INFO_MODULES);');

        self::assertStringContainsString("Oxide Cache => {$version[1]}\n", $info);
        self::assertStringContainsString("Largest value => 64 MiB\n", $info);
        self::assertStringContainsString("Longest key or group => 64 KiB\n", $info);
        self::assertStringContainsString("Default worker memory => 32 MiB\n", $info);
    }

    /** Otherwise a function that this PHP lacks would kill the worker at its first use. */
    public function testEveryEngineSymbolExistsInThisPhp(): void
    {
        $command = [PHP_BINARY, '-n', '-d', 'extension=' . Env::extension(), '-r', 'echo Ocp\API_VERSION;'];
        self::assertMatchesRegularExpression('/^\d+$/', Process::run($command, ['LD_BIND_NOW' => '1'])->ok());
    }

    public function testItDeclaresNothingOutsideItsNamespace(): void
    {
        $names = json_decode(self::php('-r', <<<'PHP'
            $module = new ReflectionExtension('ocp');
            echo json_encode(array_keys($module->getFunctions() + $module->getConstants() + $module->getClasses()));
            PHP));

        self::assertContains('Ocp\wp_cache_get', $names);
        self::assertSame([], preg_grep('/^Ocp\\\\/', $names, PREG_GREP_INVERT));
    }

    private static function php(string ...$arguments): string
    {
        return Process::run([PHP_BINARY, '-n', '-d', 'extension=' . Env::extension(), ...$arguments])->ok();
    }
}
