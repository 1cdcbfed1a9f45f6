<?php

declare(strict_types=1);

namespace OxideCache\Cli;

/** WP-CLI's dumper leaves control characters bare. This one writes JSON's scalars, which are valid YAML. */
final class Yaml
{
    private const PLAIN_WORD = '/^(?!(?:true|false|null|yes|no|on|off|y|n)$)[a-z][\w.\/-]*$/iD';

    /** @param array<array-key, mixed> $data */
    public static function dump(array $data): string
    {
        return '---' . self::node($data, '');
    }

    private static function node(mixed $value, string $indent): string
    {
        if (!is_array($value) || $value === []) {
            return ' ' . self::scalar($value);
        }

        $text = '';
        $isList = array_is_list($value);

        foreach (array_keys($value) as $name) {
            $label = $isList ? '-' : self::scalar((string) $name) . ':';
            $text .= "\n{$indent}{$label}" . self::node($value[$name], "{$indent}  ");
        }

        return $text;
    }

    private static function scalar(mixed $value): string
    {
        return is_string($value) && preg_match(self::PLAIN_WORD, $value) === 1 ? $value : Text::json($value);
    }
}
