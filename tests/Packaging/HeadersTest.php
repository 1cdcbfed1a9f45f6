<?php

declare(strict_types=1);

namespace OxideCache\Tests\Packaging;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Process;
use OxideCache\Tests\Support\Result;
use OxideCache\Tests\Support\Scratch;
use OxideCache\Tests\Support\TestCase;

/** Which headers the scripts build with, on a machine whose plain php-config belongs to another PHP. */
final class HeadersTest extends TestCase
{
    private const SERIES = PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION;

    private string $bin;

    protected function setUp(): void
    {
        $this->bin = Scratch::dir('bin');
        symlink(PHP_BINARY, "{$this->bin}/php");
        foreach (['' => '7.4.33', self::SERIES => PHP_VERSION] as $suffix => $version) {
            chmod(Scratch::write("{$this->bin}/php-config{$suffix}", "#!/bin/sh\necho {$version}\n"), 0o755);
        }
    }

    public function testThoseOfPhpsOwnSeriesAreChosen(): void
    {
        $expected = "{$this->bin}/php-config" . self::SERIES;
        self::assertSame($expected, $this->choose([])->ok());
        self::assertSame($expected, $this->choose(['OCP_PHP' => "{$this->bin}/php"])->ok());
    }

    public function testANamedPhpConfigOfAnotherSeriesIsRefused(): void
    {
        $result = $this->choose(['PHP_CONFIG' => "{$this->bin}/php-config"]);

        self::assertSame(1, $result->status);
        self::assertStringContainsString('is not the php-config of PHP ' . self::SERIES, $result->stderr);
    }

    /** @param array<string, string> $env */
    private function choose(array $env): Result
    {
        $script = '. "$0"; need_php; need_php_headers; printf %s "$PHP_CONFIG"';
        $env += ['PATH' => "{$this->bin}:" . getenv('PATH'), 'OCP_PHP' => '', 'PHP_CONFIG' => ''];
        return Process::run(['bash', '-c', $script, Env::root('scripts/lib/common.sh')], $env);
    }
}
