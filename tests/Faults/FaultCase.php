<?php

declare(strict_types=1);

namespace OxideCache\Tests\Faults;

use OxideCache\Tests\Support\Site;
use OxideCache\Tests\Support\Steps;
use OxideCache\Tests\Support\Wait;

/** Three keys hold 'old'. Behind a fault one is deleted and one is set, and neither may read 'old' again. */
abstract class FaultCase extends PatientCase
{
    protected const OLD = ['deleted' => 'old', 'changed' => 'old', 'untouched' => 'old'];
    protected const PAID = ['deleted' => false, 'changed' => false, 'untouched' => 'old'];
    protected const FLUSHED = ['deleted' => false, 'changed' => false, 'untouched' => false];

    public static function modes(): array
    {
        return ['with the extension' => [true], 'without it' => [false]];
    }

    protected function site(mixed ...$options): Site
    {
        $options['config'] = ($options['config'] ?? []) + self::LONG_TIMEOUTS;
        return parent::site(...$options + ['plugin' => false, 'sapi' => 'web', 'workers' => 1]);
    }

    /** Stores the keys, and lets every reader take them into its worker memory. */
    protected static function plant(Steps ...$readers): void
    {
        self::assertNotContains(false, $readers[0]->set_multiple(self::OLD, 'g'));
        foreach ($readers as $reader) {
            self::assertSame(self::OLD, self::read($reader));
        }
    }

    protected static function change(object $writer): array
    {
        return $writer->run(static fn() => [wp_cache_delete('deleted', 'g'), wp_cache_set('changed', 'new', 'g')]);
    }

    protected static function read(object $reader): array
    {
        return $reader->get_multiple(array_keys(self::OLD), 'g');
    }

    /** Waits until the reader uses Redis again; nothing it reads meanwhile may be stale. */
    protected static function readAfterRecovery(Steps $reader): array
    {
        return Wait::until(static function () use ($reader): ?array {
            $request = $reader->open();
            $connected = $request->call('Ocp\is_connected');
            $values = self::read($request);
            $down = $request->call('Ocp\is_down');
            $request->end();
            self::assertNotContains('old', [$values['deleted'], $values['changed']]);
            return $connected && !$down ? $values : null;
        }, 'the cache to come back');
    }

    protected static function debtFiles(string $directory): array
    {
        return glob("{$directory}/.ht-oxide-cache-*.php");
    }

    /** 200 calls of every kind. Returns whether request memory served each value that was set. */
    protected static function page(object $request): bool
    {
        return $request->run(static function (): bool {
            $right = true;
            for ($n = 0; $n < 25; $n++) {
                wp_cache_get("k{$n}", 'page');
                wp_cache_add("k{$n}", 1, 'page');
                wp_cache_set("k{$n}", 2, 'page', 60);
                $right = $right && wp_cache_get("k{$n}", 'page') === 2;
                wp_cache_incr("k{$n}", 1, 'page');
                wp_cache_set_multiple(["m{$n}" => 'value'], 'page');
                wp_cache_replace("m{$n}", 'other', 'page');
                wp_cache_delete("k{$n}", 'page');
            }
            return $right;
        });
    }
}
