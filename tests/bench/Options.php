<?php

declare(strict_types=1);

namespace OxideCache\Bench;

use InvalidArgumentException;

/** The command line. */
final class Options
{
    private const FLAGS = ['quick', 'deny-tracking'];
    private const COUNTS = ['rounds', 'workers', 'recycle'];
    private const OTHERS = [
        'delay',
        'peer',
        'peer-plugin',
        'config',
        'build',
        'trace',
        'plugin',
        'setup',
        'path',
        'only',
    ];

    private array $values = [];

    public function __construct(array $arguments)
    {
        while (($argument = array_shift($arguments)) !== null) {
            $name = str_starts_with($argument, '--') ? substr($argument, 2) : '';
            $value = match (true) {
                in_array($name, self::FLAGS, true) => '1',
                in_array($name, [...self::COUNTS, ...self::OTHERS], true) => array_shift($arguments),
                default => throw new InvalidArgumentException("unknown option '{$argument}'"),
            };
            $pattern = $name === 'delay'
                ? '/^\d*\.?\d+$/'
                : (in_array($name, self::COUNTS, true) ? '/^[1-9]\d*$/' : '/./');
            if (!preg_match($pattern, (string) $value)) {
                throw new InvalidArgumentException("'{$value}' is no value for {$argument}");
            }
            $this->values[$name][] = $value;
        }
    }

    public function has(string $name): bool
    {
        return isset($this->values[$name]);
    }

    public function all(string $name): array
    {
        return $this->values[$name] ?? [];
    }

    public function number(string $name, int $default): int|float
    {
        return $this->has($name) ? +end($this->values[$name]) : $default;
    }

    /** Chooses by --quick. */
    public function size(mixed $full, mixed $quick): mixed
    {
        return $this->has('quick') ? $quick : $full;
    }

    /** @return array<string, string> the NAME=VALUE arguments of an option */
    public function named(string $name): array
    {
        $pairs = [];
        foreach ($this->all($name) as $argument) {
            preg_match('/^([^=]+)=(.+)$/s', $argument, $match)
                || throw new InvalidArgumentException("--{$name} needs NAME=VALUE");
            $pairs[$match[1]] = $match[2];
        }
        return $pairs;
    }

    public static function file(string $path): string
    {
        return is_file($path) ? realpath($path) : throw new InvalidArgumentException("{$path} is not a file");
    }
}
