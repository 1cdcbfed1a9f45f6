<?php

declare(strict_types=1);

namespace OxideCache\Service;

use OxideCache\Failure;

/** Finds site code that needs the drop-in's opt-in functions `wp_cache_remember()` and `wp_cache_sear()`. */
final class HelperUsage
{
    private const FUNCTIONS = ['wp_cache_remember', 'wp_cache_sear'];

    /**
     * Throws if active code calls a helper that nothing would declare once the drop-in is written.
     *
     * @throws Failure
     */
    public static function requireOptIn(): void
    {
        // Either value of either setting shows that the site has decided.
        foreach (['WP_REDIS_HELPERS', 'WP_REDIS_DISABLE_HELPERS'] as $setting) {
            if (defined($setting) || getenv($setting) !== false) {
                return;
            }
        }

        [$callers, $declared] = [[], []];

        foreach (ActiveCode::listFiles() as $path) {
            $source = (string) file_get_contents($path);

            foreach (array_filter(self::FUNCTIONS, static fn(string $name): bool => str_contains(
                $source,
                $name,
            )) as $name) {
                match (FunctionUsage::classify($source, $name)) {
                    'declaration' => $declared[$name] = true,
                    'call' => $callers[$name] = $path,
                    null => null,
                };
            }
        }

        $undeclared = array_diff_key($callers, $declared);
        $name = array_key_first($undeclared);

        if ($name !== null) {
            /* translators: 1: a file's path, 2: a function's name */
            $message = __(
                '%1$s calls %2$s(), which the drop-in declares only on request. Define WP_REDIS_HELPERS as true in wp-config.php.',
                'oxide-cache',
            );

            throw new Failure('conflict', sprintf($message, $undeclared[$name], $name));
        }
    }
}
