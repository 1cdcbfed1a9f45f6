<?php

declare(strict_types=1);

namespace OxideCache;

use RuntimeException;

/** The gate to the native functions, which may be absent, of another version, or unconfigured. */
final class Extension
{
    public static function version(): ?string
    {
        $version = phpversion('ocp');

        return $version === false ? null : $version;
    }

    public static function isCompatible(): bool
    {
        return defined('Ocp\API_VERSION') && constant('Ocp\API_VERSION') === Plugin::API_VERSION;
    }

    /** Whether this request's `wp_cache_*` calls go to the extension. */
    public static function isActive(): bool
    {
        return defined('OXIDE_CACHE_NATIVE') && constant('OXIDE_CACHE_NATIVE') === true;
    }

    /**
     * Why the native functions cannot be used, if so.
     *
     * @return null|array{state: string, message: string}
     */
    public static function obstacle(): ?array
    {
        if (self::version() === null) {
            /* translators: 1: a PHP version, 2: a server API such as "cli" */
            $message = __(
                'PHP %1$s (%2$s) does not load the ocp extension. Install it, add "extension=ocp" to php.ini, and reload PHP.',
                'oxide-cache',
            );

            return ['state' => 'extension_missing', 'message' => sprintf($message, PHP_VERSION, PHP_SAPI)];
        }

        if (!self::isCompatible()) {
            /* translators: 1: the extension's version, 2: the plugin's version */
            $message = __(
                'The ocp extension %1$s does not fit plugin %2$s. Install the same release of both, and reload PHP.',
                'oxide-cache',
            );

            return [
                'state' => 'extension_incompatible',
                'message' => sprintf($message, self::version(), Plugin::VERSION),
            ];
        }

        $error = \Ocp\configuration_error();

        return $error === null ? null : ['state' => 'misconfigured', 'message' => $error];
    }

    /**
     * Runs native functions. Their exceptions start with a reason, as in "cursor: …".
     *
     * @template T
     * @param callable(): T $call
     * @return T
     * @throws Failure
     */
    public static function call(callable $call): mixed
    {
        $obstacle = self::obstacle();

        if ($obstacle !== null) {
            throw new Failure('unavailable', $obstacle['message']);
        }

        try {
            Service\KeyNamespace::bindWithoutDropIn();

            return $call();
        } catch (Failure $failure) {
            throw $failure;
        } catch (RuntimeException $error) {
            $parts = [];

            throw preg_match('/^(invalid|cursor|busy|secrets|unavailable|redis): (.*)/s', $error->getMessage(), $parts)
            === 1
                ? new Failure($parts[1], $parts[2], $error)
                : new Failure('redis', $error->getMessage(), $error);
        }
    }

    /** @throws Failure */
    public static function requireActive(): void
    {
        if (!self::call(self::isActive(...))) {
            throw new Failure('unavailable', __(
                'The object cache is not running. `wp redis status` says why.',
                'oxide-cache',
            ));
        }
    }
}
