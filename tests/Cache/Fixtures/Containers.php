<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache\Fixtures;

use ArrayIterator;
use ArrayObject;
use SplFixedArray;
use SplObjectStorage;
use SplQueue;
use stdClass;

/** Wraps a value in each kind of object that has custom serialization. */
final class Containers
{
    public const KINDS = [
        'ArrayObject',
        'ArrayIterator',
        'SplObjectStorage',
        'SplQueue',
        'SplFixedArray',
        'MagicContainer',
        'SleepContainer',
        'LegacyContainer',
    ];

    /** Each of these serializes $content and leaves out $omitted. */
    private const CLASSES = <<<'PHP'
        final class MagicContainer {
            public static int $callCount = 0;
            public function __construct(private mixed $content, private mixed $omitted = null) {}
            public function __serialize(): array { self::$callCount++; return ['renamed' => $this->content]; }
            public function __unserialize(array $data): void { [$this->content, $this->omitted] = [$data['renamed'], null]; }
        }
        final class SleepContainer {
            public function __construct(private mixed $content, protected mixed $omitted = null) {}
            public function __sleep(): array { return ['content']; }
        }
        final class LegacyContainer implements Serializable {
            public function __construct(private mixed $content, private mixed $omitted = null) {}
            public function serialize(): string { return serialize([$this->content]); }
            public function unserialize(string $data): void { [$this->content] = unserialize($data); }
        }
        final class ComputedContainer {
            public function __construct(private Closure $compute) {}
            public function __serialize(): array { return [($this->compute)()]; }
            public function __unserialize(array $data): void { $this->compute = fn() => $data[0]; }
        }
        PHP;

    /** PHP deprecates Serializable, so the classes are declared with errors suppressed. */
    public static function declareClasses(): void
    {
        class_exists('MagicContainer', false) || @eval(self::CLASSES);
    }

    /** Returns $content inside $levelCount objects of the class $kind. */
    public static function wrap(string $kind, mixed $content, int $levelCount = 1): object
    {
        self::declareClasses();
        for ($level = 0; $level < $levelCount; $level++) {
            $container = match ($kind) {
                'ArrayObject' => new ArrayObject([$content]),
                'ArrayIterator' => new ArrayIterator([$content]),
                'SplFixedArray' => SplFixedArray::fromArray([$content]),
                'SplObjectStorage' => new SplObjectStorage(),
                'SplQueue' => new SplQueue(),
                default => new $kind($content),
            };
            if ($kind === 'SplObjectStorage' || $kind === 'SplQueue') {
                $container[$kind === 'SplQueue' ? null : new stdClass()] = $content;
            }
            $content = $container;
        }
        return $content;
    }
}
