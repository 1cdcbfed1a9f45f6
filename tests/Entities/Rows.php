<?php

declare(strict_types=1);

namespace OxideCache\Tests\Entities;

use OxideCache\Entities\Family;
use OxideCache\Entities\Options;
use OxideCache\Tests\Support\Env;
use OxideCache\Tests\Support\Remote\Worker;

/** Runs inside a request of a host without a database: the caller says what the loader finds. */
final class Rows
{
    public static int $loads = 0;

    public static function family(mixed $row = null, array $options = [], bool $pause = false, mixed ...$more): Family
    {
        foreach (glob(Env::root('php/src/Entities/*.php')) as $file) {
            require_once $file;
        }
        return new Family(
            ...$more
            + [
                'name' => 'thing',
                'key' => 'thing:{id}',
                'fields' => ['value'],
                'options' => new Options(...$options + ['leaseMs' => 60_000, 'waitMs' => 0]),
                'loader' => static function () use ($row, $pause): mixed {
                    self::$loads++;
                    $pause && Worker::pause('loading');
                    return $row;
                },
            ],
        );
    }

    /** @return array{mixed, int} the record's value, and how often the loader ran */
    public static function get(mixed $value, array $options = [], bool $pause = false): array
    {
        self::$loads = 0;
        $record = self::family($value === null ? null : ['value' => $value], $options, $pause)->get(88);
        return [$record['value'] ?? null, self::$loads];
    }

    public static function invalidate(array $options = []): void
    {
        self::family(null, $options)->invalidate(88);
    }
}
