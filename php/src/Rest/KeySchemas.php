<?php

declare(strict_types=1);

namespace OxideCache\Rest;

/** What KeyRoutes answer. */
final class KeySchemas
{
    private const COUNTS = ['keys' => 'integer', 'dead' => 'integer', 'bytes' => '?integer'];
    private const FLUSH = ['scope' => 'string', 'site' => '?integer', 'group' => '?group'];

    /** @return array<string, mixed> */
    public static function groups(): array
    {
        return Schema::object([
            'groups' => self::groupList(),
            'totals' => Schema::object(self::COUNTS),
            'memory' => 'boolean',
        ]);
    }

    /** @return array<string, mixed> */
    public static function scan(): array
    {
        return Schema::object([
            'groups' => self::groupList(),
            'memory' => 'boolean',
            'examined' => 'integer',
            'scans' => 'integer',
            'progress' => 'number',
            'done' => 'boolean',
            'cursor' => '?string',
        ]);
    }

    /** @return array<string, mixed> */
    public static function preview(): array
    {
        return Schema::object([
            'examined' => 'integer',
            'matched' => 'integer',
            'dead' => 'integer',
            'queries' => 'integer',
            'sample' => 'boolean',
            'progress' => 'number',
            'estimate' => '?integer',
            'groups' => Schema::rows(['group' => 'group', 'keys' => 'integer']),
        ]);
    }

    /** @return array<string, mixed> */
    public static function flush(): array
    {
        return Schema::object(self::FLUSH);
    }

    /** @return array<string, mixed> */
    public static function flushLog(): array
    {
        return Schema::object(['flushes' => Schema::rows([
            'time' => 'integer',
            ...self::FLUSH,
            'count' => 'integer',
            'component' => 'string',
            'caller' => 'string',
            'via' => 'string',
            'user' => '?integer',
            'user_name' => '?string',
        ])]);
    }

    /** @return array<string, mixed> */
    private static function groupList(): array
    {
        return Schema::rows(['group' => 'group', 'global' => 'boolean', ...self::COUNTS]);
    }
}
