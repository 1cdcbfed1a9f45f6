<?php

declare(strict_types=1);

namespace OxideCache\Tests\Compatibility;

use OxideCache\Entities\Family;
use OxideCache\Entities\Options;

/** The inputs that capture.php gave to 0.2.0, and that the tests expect back. */
final class Samples
{
    public const CONFIG = ['prefix' => 'shop', 'timeout' => 30, 'read_timeout' => 30];
    public const SERIALIZERS = ['php', 'igbinary'];
    public const COMPRESSIONS = ['none', 'zstd', 'lz4'];
    public const AUTHORITY = ['id' => 88, 'owner' => 'Zoë', 'is_active' => true];

    /** A key with each kind of byte that is percent-escaped in Redis. */
    public const ESCAPED_KEY = "a:b %{c}*[d]?\\\xFF\n";

    /** The arguments of each Insights report function. */
    public const REPORT_ARGUMENTS = [
        'insights_report' => [1, 24],
        'insights_series' => [1, 24],
        'insights_ttl_history' => [1, 24],
        'key_growth_report' => [1, null, 24],
        'metrics_report' => [1],
    ];

    /** A value of each format. The last two exceed the size at which compression starts. */
    public static function getValues(): array
    {
        return [
            'string' => "text\0\xFF",
            'integer' => PHP_INT_MIN,
            'float' => -0.1,
            'null' => null,
            'false' => false,
            'object' => (object) ['id' => 7, 'tags' => ['a', 1.5, true]],
            'long-string' => str_repeat('0123456789', 103),
            'long-array' => ['text' => str_repeat('abcdefghij', 103), 'count' => 3],
        ];
    }

    /** The entity family $name, whose loader returns $row. */
    public static function createFamily(string $name, ?array $row, ?string $literalPrefix = null): Family
    {
        $options = new Options(literalPrefix: $literalPrefix);
        return new Family($name, "{$name}:{id}", array_keys(self::AUTHORITY), static fn() => $row, $options);
    }

    /** Reads the keys of the prefetch profile one at a time. */
    public static function readPageKeys(): array
    {
        return array_map(static fn(int $index) => wp_cache_get("key-{$index}", 'page'), range(0, 19));
    }
}
