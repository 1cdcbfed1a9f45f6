<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support\Remote;

use Throwable;

/** The far side of a Request: runs inside the PHP request under test, and executes its steps. */
final class Worker
{
    private static Channel $channel;
    private static array $warnings = [];

    /** Returns the options of this request. */
    public static function connect(string $path): array
    {
        self::$channel = new Channel(stream_socket_client("unix://{$path}"), 3600);
        set_error_handler(static function (int $level, string $message): bool {
            if (error_reporting() & $level) {
                self::$warnings[] = $message;
            }
            return false;
        });
        self::$channel->send([getmypid()]);
        return self::$channel->receive();
    }

    public static function serve(): void
    {
        self::reply('value', null);
        while ($step = self::$channel->receive()) {
            try {
                self::reply('value', self::execute(...$step));
            } catch (Throwable $error) {
                self::reply('error', [$error::class, $error->getMessage(), (string) $error]);
            }
            unset($step, $error);
        }
    }

    /** Inside a step: hands $value to the test's receive(), and waits for its resume(). */
    public static function pause(mixed $value = null): mixed
    {
        self::reply('value', $value);
        return (self::$channel->receive() ?: exit(0))[0];
    }

    private static function reply(string $kind, mixed $content): void
    {
        self::$channel->send([$kind, $content, array_splice(self::$warnings, 0)]);
    }

    private static function execute(string $kind, string $code, array $variables, array $arguments): mixed
    {
        $result = self::evaluate($code, $variables);
        return $kind === 'closure' ? $result(...$arguments) : $result;
    }

    /** Evaluated code is not under strict_types, so it coerces arguments as a plugin's code does. */
    private static function evaluate(string $__code, array $__variables): mixed
    {
        extract($__variables);
        return eval($__code);
    }
}
