<?php

declare(strict_types=1);

namespace OxideCache\Service;

use PhpToken;

/** Finds how PHP source code uses a function. */
final class FunctionUsage
{
    /**
     * A call does not count if `$source` also has `$name` as a string, which is how function_exists() takes it.
     *
     * @return 'declaration'|'call'|null
     */
    public static function classify(string $source, string $name): ?string
    {
        $tokens = class_exists(PhpToken::class) ? PhpToken::tokenize($source) : [];
        [$usages, $previous] = [[], ''];

        foreach (array_filter($tokens, static fn(PhpToken $token): bool => !$token->isIgnorable()) as $token) {
            if (trim($token->text, '\\\'"') === $name) {
                $usages[] = match (true) {
                    $token->is(T_CONSTANT_ENCAPSED_STRING) => 'guard',
                    $previous === 'function' => 'declaration',
                    in_array($previous, ['->', '?->', '::'], true) => 'method',
                    default => 'call',
                };
            }

            $previous = strtolower($token->text);
        }

        return match (true) {
            in_array('declaration', $usages, true) => 'declaration',
            in_array('call', $usages, true) && !in_array('guard', $usages, true) => 'call',
            default => null,
        };
    }
}
