<?php

declare(strict_types=1);

namespace OxideCache\Rest;

/**
 * A short notation for JSON Schema. A type is a schema or the name of one: a JSON type, `group`, `map` or `any`.
 * A leading `?` allows null.
 */
final class Schema
{
    public const GROUP_FORMAT = 'group-name';

    /**
     * @param array<string, string|array<string, mixed>> $fields
     * @return array<string, mixed>
     */
    public static function object(array $fields): array
    {
        return [
            'type' => 'object',
            'properties' => array_map(self::type(...), $fields),
            'required' => array_keys($fields),
        ];
    }

    /**
     * @param string|array<string, mixed> $item
     * @return array<string, mixed>
     */
    public static function listOf(string|array $item): array
    {
        return ['type' => 'array', 'items' => self::type($item)];
    }

    /**
     * @param array<string, string|array<string, mixed>> $fields
     * @return array<string, mixed>
     */
    public static function rows(array $fields): array
    {
        return self::listOf(self::object($fields));
    }

    /** @return array<string, mixed> */
    public static function oneOf(string ...$values): array
    {
        return ['type' => 'string', 'enum' => $values];
    }

    /**
     * @param array<string, mixed> $schema
     * @return array<string, mixed>
     */
    public static function orNull(array $schema): array
    {
        return ['type' => [$schema['type'] ?? 'object', 'null']] + $schema;
    }

    /**
     * @param string|array<string, mixed> $type
     * @return array<string, mixed>
     */
    private static function type(string|array $type): array
    {
        return match (true) {
            is_array($type) => $type,
            str_starts_with($type, '?') => self::orNull(self::type(substr($type, 1))),
            $type === 'group' => ['type' => 'string', 'format' => self::GROUP_FORMAT],
            $type === 'map' => ['type' => 'object', 'additionalProperties' => true],
            $type === 'any' => ['type' => ['null', 'string', 'boolean', 'number', 'array', 'object']],
            default => ['type' => $type],
        };
    }
}
