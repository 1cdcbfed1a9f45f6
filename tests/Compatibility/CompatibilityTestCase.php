<?php

declare(strict_types=1);

namespace OxideCache\Tests\Compatibility;

use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\TestCase;

/** Hosts and sites with the settings under which the fixtures were captured. */
abstract class CompatibilityTestCase extends TestCase
{
    protected const HOST_CONFIG = Samples::CONFIG;

    protected function site(mixed ...$options): Site
    {
        return parent::site(...$options + ['config' => Samples::CONFIG, 'sapi' => 'web', 'workers' => 1]);
    }

    /** Asserts that $actual has each field of $expected, at any depth. A map may have more fields, a list may not. */
    protected static function assertHasFields(mixed $expected, mixed $actual, string $path = ''): void
    {
        if (!is_array($expected) || !is_array($actual)) {
            self::assertSame($expected, $actual, $path);
            return;
        }
        if (array_is_list($expected)) {
            self::assertCount(count($expected), $actual, $path);
        }
        foreach ($expected as $name => $value) {
            self::assertArrayHasKey($name, $actual, $path);
            self::assertHasFields($value, $actual[$name], "{$path}/{$name}");
        }
    }
}
