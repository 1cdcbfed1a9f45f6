<?php

declare(strict_types=1);

namespace OxideCache\Cli;

/** Turns values into text that a terminal or a spreadsheet shows and does not act on. */
final class Text
{
    /** Control characters, and the marks that reorder a line. */
    private const UNSAFE = '/[\p{Cc}\x{2028}-\x{202E}\x{2066}-\x{2069}]/u';

    /** Spells out the unsafe bytes, as in `\x1b`. */
    public static function safe(string $text): string
    {
        return (string) preg_replace_callback(
            preg_match('//u', $text) === 1 ? self::UNSAFE : '/[^\x20-\x7E]/',
            static fn(array $match): string => '\x' . implode('\x', str_split(bin2hex($match[0]), 2)),
            $text,
        );
    }

    public static function cell(mixed $value): string
    {
        return match (true) {
            is_bool($value) => $value ? 'yes' : 'no',
            is_array($value) && array_is_list($value) => implode(', ', array_map(self::cell(...), $value)),
            is_scalar($value), $value === null => self::safe((string) $value),
            default => self::json($value),
        };
    }

    /** An apostrophe keeps a spreadsheet from running the cell as a formula. */
    public static function csvCell(mixed $value): string
    {
        $text = self::cell($value);

        return !is_numeric($text) && preg_match('/^\s*[=+\-@]/', $text) === 1 ? "'{$text}" : $text;
    }

    public static function json(mixed $value): string
    {
        return (string) json_encode($value, JSON_UNESCAPED_SLASHES | JSON_INVALID_UTF8_SUBSTITUTE);
    }
}
