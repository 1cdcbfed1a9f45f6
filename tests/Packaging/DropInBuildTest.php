<?php

declare(strict_types=1);

namespace OxideCache\Tests\Packaging;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Process;
use OxideCache\Tests\Support\TestCase;

final class DropInBuildTest extends TestCase
{
    public function testTheShippedDropInIsGeneratedFromItsSource(): void
    {
        $generated = Process::run([PHP_BINARY, Env::root('scripts/build-drop-in'), '--print'])->ok();

        self::assertStringEqualsFile(Env::root('php/object-cache.php'), $generated, 'Run scripts/build-drop-in.');
        self::assertStringNotContainsString('__DIR__', $generated, 'The drop-in must load no file beside it.');
    }
}
