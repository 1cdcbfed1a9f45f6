<?php

declare(strict_types=1);

namespace OxideCache\Tests\Packaging;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Process;
use OxideCache\Tests\Support\Result;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\TestCase;

/** scripts/install, on a PHP whose extension and ini directories are private. */
final class InstallTest extends TestCase
{
    private string $modules;
    private array $env;

    protected function setUp(): void
    {
        $this->modules = Scratch::dir('modules');
        $this->env = [
            'PHPRC' => Scratch::write(Scratch::dir() . '/php.ini', "extension_dir=\"{$this->modules}\"\n"),
            'PHP_INI_SCAN_DIR' => Scratch::dir('ini'),
            'OCP_EXTENSION' => Env::extension(),
        ];
    }

    public function testInstallUpgradeAndUninstall(): void
    {
        $site = Scratch::dir('my site');
        $plugins = dirname(Scratch::write("{$site}/wp-content/plugins/index.php", ''));

        $this->install($site)->ok();
        self::assertSame('yes', $this->isLoaded());
        self::assertFileEquals(Env::root('php/oxide-cache.php'), "{$plugins}/oxide-cache/oxide-cache.php");

        $mapped = fopen("{$this->modules}/ocp.so", 'r');
        $leftover = Scratch::write("{$plugins}/oxide-cache/src/Removed.php", '');
        $this->install("{$site}/wp-content")->ok();
        self::assertNotSame(fstat($mapped)['ino'], fileinode("{$this->modules}/ocp.so"));
        self::assertFileDoesNotExist($leftover);
        self::assertSame(['.', '..', 'index.php', 'oxide-cache'], scandir($plugins));

        $this->install('--uninstall')->ok();
        self::assertSame('no', $this->isLoaded());
        self::assertSame([], [...glob("{$this->modules}/*"), ...glob("{$this->env['PHP_INI_SCAN_DIR']}/*")]);
    }

    public function testADirectoryThatIsNoSiteIsRefusedBeforeAnyChange(): void
    {
        $result = $this->install(Scratch::dir());

        self::assertSame(1, $result->status);
        self::assertStringContainsString('has neither wp-content/plugins nor plugins', $result->stderr);
        self::assertSame([], glob("{$this->modules}/*"));
    }

    private function install(string ...$arguments): Result
    {
        return Process::run([Env::root('scripts/install'), '--php', PHP_BINARY, ...$arguments], $this->env);
    }

    private function isLoaded(): string
    {
        return Process::run([PHP_BINARY, '-r', 'echo extension_loaded("ocp") ? "yes" : "no";'], $this->env)->ok();
    }
}
