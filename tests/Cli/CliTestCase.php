<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cli;

use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Result;
use OxideCache\Tests\Support\TestCase;

/** Tests through the real `wp`. */
abstract class CliTestCase extends TestCase
{
    protected function setUp(): void
    {
        Env::find('wp') ?? self::markTestSkipped('WP-CLI (wp) is not on the PATH, so no command is tested.');
    }

    protected static function assertFails(string $message, Result $result): void
    {
        self::assertSame(1, $result->status, $result->stdout . $result->stderr);
        self::assertMatchesRegularExpression('/^Error: .*' . preg_quote($message, '/') . '/ms', $result->stderr);
    }
}
