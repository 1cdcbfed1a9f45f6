<?php

declare(strict_types=1);

namespace OxideCache\Tests\Cache\Fixtures;

use ArrayObject;
use DateTimeImmutable;
use stdClass;

/** Values that a careless cache changes. */
final class Values
{
    public static function all(): array
    {
        $child = new stdClass();
        $loop = new stdClass();
        $loop->self = $loop;
        $holes = [1, 2, 3, 4];
        unset($holes[1]);
        return [
            'false' => false,
            'true' => true,
            'null' => null,
            'empty string' => '',
            'zero string' => '0',
            'numeric string' => '12',
            'padded number' => '007',
            'exponent' => '1e3',
            'spaced number' => ' 1',
            'zero' => 0,
            'integer' => 42,
            'negative' => -7,
            'largest' => PHP_INT_MAX,
            'smallest' => PHP_INT_MIN,
            'round float' => 1.0,
            'inexact float' => 0.1 + 0.2,
            'negative zero' => -0.0,
            'infinity' => INF,
            'not a number' => NAN,
            'text' => 'çğış 日本語 🙂',
            'binary' => "\x00\xff\xfe\r\n\x80",
            'serialized null' => 'N;',
            'serialized false' => 'b:0;',
            'serialized object' => 'O:8:"stdClass":0:{}',
            'broken serialization' => 'a:2:{i:0;',
            'igbinary header' => "\x00\x00\x00\x02\x06\x05",
            'compressible' => str_repeat('compressible ', 2000),
            'empty array' => [],
            'list' => range(1, 40),
            'list with holes' => $holes,
            'map' => [3 => 'c', 1 => [false, null, 1.0], '01' => '1', '' => -1, -5 => [[]], "\0" => 0],
            'enum in array' => [Suit::Hearts],
            'empty object' => new stdClass(),
            'flat object' => (object) ['id' => 1, '7' => 'seven', 'list' => [1, 2]],
            'nested object' => (object) ['child' => (object) ['list' => [new stdClass()]]],
            'objects in array' => [(object) ['id' => 1], (object) ['id' => 2]],
            'private properties' => new Guarded(1, '2', [3.0]),
            'enum property' => new Guarded(Suit::Hearts, null, false),
            '__wakeup' => new Sleeper('top'),
            '__wakeup in array' => [new Sleeper('nested')],
            '__serialize' => new Packed(['a', 'b']),
            'date' => new DateTimeImmutable('2020-02-29 12:00:00.5 Europe/Istanbul'),
            'internal class' => new ArrayObject(['a' => 1]),
            'shared child' => (object) ['left' => $child, 'right' => $child],
            'cycle' => (object) ['child' => $loop],
        ];
    }

    /** Equal for two values only if they are the same, types included. */
    public static function describe(mixed $value): string
    {
        $sleeper = is_array($value) ? $value[0] ?? null : $value;
        $text = serialize($value) . ($sleeper instanceof Sleeper && !$sleeper->isAwake() ? ' asleep' : '');
        return strlen($text) > 300 ? substr($text, 0, 100) . md5($text) : $text;
    }
}
