<?php

declare(strict_types=1);

namespace OxideCache\Rest;

/** Makes a service's result fit for JSON. */
final class Wire
{
    /** Matches what is escaped: a byte outside printable UTF-8, and a `%` that would read as an escape. */
    private const ESCAPED = '/(?:
            \xC2[\xA0-\xBF] | [\xC3-\xDF][\x80-\xBF]
          | (?:\xE0[\xA0-\xBF] | \xED[\x80-\x9F] | [\xE1-\xEC\xEE\xEF][\x80-\xBF]) [\x80-\xBF]
          | (?:\xF0[\x90-\xBF] | \xF4[\x80-\x8F] | [\xF1-\xF3][\x80-\xBF]) [\x80-\xBF]{2}
        )(*SKIP)(*FAIL) | [^\x20-\x7E] | %(?=[0-9A-Fa-f]{2})/x';

    /** A group's name, which may be any bytes, as text. Ordinary names stay as they are. */
    public static function encodeName(string $bytes): string
    {
        $escape = static fn(array $match): string => rawurlencode((string) $match[0]);
        return (string) preg_replace_callback(self::ESCAPED, $escape, $bytes);
    }

    public static function decodeName(string $text): string
    {
        return rawurldecode($text);
    }

    /**
     * Keeps the fields that the schema has, encodes group names, and keeps an empty object from becoming a list.
     *
     * @param array<array-key, mixed> $schema
     */
    public static function encode(mixed $value, array $schema): mixed
    {
        if (is_string($value)) {
            return ($schema['format'] ?? null) === Schema::GROUP_FORMAT ? self::encodeName($value) : $value;
        }
        if (!is_array($value)) {
            return $value;
        }
        $items = self::part($schema, 'items');
        if ($items !== []) {
            return array_map(static fn(mixed $item): mixed => self::encode($item, $items), $value);
        }
        $properties = self::part($schema, 'properties');
        if ($properties === []) {
            return isset($schema['additionalProperties']) ? (object) $value : $value;
        }
        $fields = [];
        foreach (array_keys(array_intersect_key($properties, $value)) as $name) {
            $fields[$name] = self::encode($value[$name], self::part($properties, $name));
        }
        return $fields;
    }

    /**
     * @param array<array-key, mixed> $schema
     * @return array<array-key, mixed>
     */
    private static function part(array $schema, int|string $name): array
    {
        return isset($schema[$name]) && is_array($schema[$name]) ? $schema[$name] : [];
    }
}
