<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support\Remote;

use Closure;
use LogicException;
use PhpToken;
use ReflectionFunction;

/** Turns a closure back into source code, to be run by another process. */
final class ClosureSource
{
    private static array $sources = [];

    /** @return array{string, array} code that returns the closure, and the variables that it captured */
    public static function of(Closure $closure): array
    {
        $function = new ReflectionFunction($closure);
        [$file, $line] = [$function->getFileName(), $function->getStartLine()];
        self::$sources["{$file}:{$line}"] ??= self::extract($file, $line);
        return [self::$sources["{$file}:{$line}"], $function->getClosureUsedVariables()];
    }

    private static function extract(string $file, int $line): string
    {
        $text = file_get_contents($file);
        $tokens = PhpToken::tokenize($text);
        $found = [];
        $covered = 0;
        foreach ($tokens as $index => $token) {
            if ($token->line !== $line || !$token->is([T_FN, T_FUNCTION]) || $token->pos < $covered) {
                continue;
            }
            $source = self::expression(array_slice($tokens, $index));
            // A closure that sends steps itself stays in the test; the one wanted is inside it.
            if (!preg_match('/\$this\b|->(run|send)\((\s*static)?\s*(fn|function)\b/', $source)) {
                $found[] = $source;
                $covered = $token->pos + strlen($source);
            }
        }
        if (count($found) !== 1) {
            throw new LogicException("{$file}:{$line}: a step must be the only closure on its line, without \$this.");
        }
        preg_match_all('/^(?:namespace|use) [^;(]+;/m', $text, $header);
        return implode('', $header[0]) . "return {$found[0]};";
    }

    /** @param list<PhpToken> $tokens */
    private static function expression(array $tokens): string
    {
        $source = '';
        $depth = 0;
        foreach ($tokens as $token) {
            $sign = $token->id < 256 ? $token->text : '';
            $opens = in_array($sign, ['(', '[', '{'], true);
            $depth += (int) ($opens || $token->is([T_CURLY_OPEN, T_DOLLAR_OPEN_CURLY_BRACES, T_ATTRIBUTE]));
            $depth -= (int) in_array($sign, [')', ']', '}'], true);
            if ($depth < 0 || $depth === 0 && in_array($sign, [',', ';'], true)) {
                break;
            }
            $source .= $token->text;
        }
        return $source;
    }
}
