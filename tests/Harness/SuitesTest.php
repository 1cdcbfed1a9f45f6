<?php

declare(strict_types=1);

namespace OxideCache\Tests\Harness;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\TestCase;

final class SuitesTest extends TestCase
{
    public function testEveryFolderOfTestsIsASuite(): void
    {
        $folders = array_map(static fn($file) => basename(dirname($file)), glob(Env::root('tests/*/*Test.php')));
        preg_match_all('~<directory>tests/(\w+)</directory>~', file_get_contents(Env::root('phpunit.xml')), $suites);
        self::assertSame([], array_diff($folders, $suites[1]), 'Add these folders to phpunit.xml.');
    }
}
