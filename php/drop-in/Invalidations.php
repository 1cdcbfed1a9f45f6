<?php

declare(strict_types=1);

/**
 * The lines that describe pending invalidations, in the format of the extension's src/invalidation_log/mod.rs.
 *
 * A key line is `key <scope> <group> <key>`, optionally followed by a condition: `before`,
 * `before-wall` or `fence` with a time in microseconds, or `token` with a number. A flush may end
 * with `once` and a time, by which the extension applies it only once.
 */
final class OxideCacheInvalidations
{
    public const MAX_LINES = 3000;
    public const MAX_BYTES = 256 * 1024;

    /** Core's groups of row copies and query results. The extension knows more. */
    private const DATABASE_GROUP = '/^(?:bookmark|comment|networks|options|posts|site-details|site-options|sites|terms
        |useremail|userlogins|users|userslugs|(?:blog|comment|post|term|user)_meta|.+_relationships|.+-queries)$/Dx';

    public static function formatLine(string ...$fields): string
    {
        return implode(' ', array_map(rawurlencode(...), $fields));
    }

    /** Whether the entries of `$group` are known to be copies of database rows, which may always be dropped. */
    public static function isDatabaseGroup(string $group): bool
    {
        return preg_match(self::DATABASE_GROUP, $group) === 1;
    }

    /**
     * Gives each key line without a condition the current time, so that its replay spares newer locks and
     * values. The record of an entity is removed whenever it was written. A flush gets the time as its id.
     *
     * @param list<string> $lines
     * @return list<string>
     */
    public static function addCurrentTime(array $lines): array
    {
        $time = (int) (microtime(true) * 1_000_000);
        $patterns = ['/^key \S+ (?!entity-)\S+ \S+$/D', '/^(?:everything|(?:group|scope|tag) \S+)$/D'];
        /** @var list<string> */
        return preg_replace($patterns, ["\$0 before-wall {$time}", "\$0 once {$time}"], $lines);
    }

    /** Returns the encoded group of a key line, or `null` for another kind of line. */
    public static function getGroup(string $line): ?string
    {
        return str_starts_with($line, 'key ') ? explode(' ', $line, 4)[2] ?? null : null;
    }

    /**
     * Splits a line into the part that identifies it in a set, and the time of its condition.
     *
     * @return array{string, ?int}
     */
    public static function splitTime(string $line): array
    {
        $match = [];
        return (
            preg_match('/^(key \S+ \S+ \S* (?:before|before-wall|fence)|(?!key ).* once) (\d{1,18})$/D', $line, $match)
            === 1
                ? [$match[1], (int) $match[2]]
                : [$line, null]
        );
    }

    /**
     * Adds `$lines` to `$set`, keeping the latest time per key and kind of condition.
     * A set that exceeds MAX_LINES is widened.
     *
     * @param array<string, string> $set
     * @param array<string> $lines
     */
    public static function merge(array &$set, array $lines): void
    {
        foreach ($lines as $line) {
            $group = self::getGroup($line);
            if (isset($set['everything']) || $group !== null && isset($set["group {$group}"])) {
                continue;
            }
            [$identity, $time] = self::splitTime($line);
            if (!isset($set[$identity]) || (int) $time > (int) self::splitTime($set[$identity])[1]) {
                $set[$identity] = $line;
            }
        }
        if (count($set) > self::MAX_LINES) {
            // The headroom keeps the next call from widening again.
            $set = self::widen($set, intdiv(self::MAX_LINES * 9, 10), PHP_INT_MAX);
        }
    }

    /**
     * Deduplicates `$lines` and widens them to at most `$maxBytes`, counting `$lineOverhead` bytes more per line.
     *
     * @param array<string> $lines
     * @return list<string>
     */
    public static function compact(array $lines, int $maxBytes = self::MAX_BYTES, int $lineOverhead = 1): array
    {
        $set = [];
        self::merge($set, $lines);
        return array_values(self::widen($set, self::MAX_LINES, $maxBytes, $lineOverhead));
    }

    /**
     * Makes `$set` fit the limits. It drops the `token` lines, then replaces the keys of one group after
     * another by a `group` line, largest group first. The last resort is `everything`.
     *
     * @param array<string, string> $set
     * @return array<string, string>
     */
    private static function widen(array $set, int $maxLines, int $maxBytes, int $lineOverhead = 1): array
    {
        $countBytes = static fn(array $lines): int => (
            (int) array_sum(array_map(strlen(...), $lines)) + (count($lines) * $lineOverhead)
        );
        if (count($set) <= $maxLines && $countBytes($set) <= $maxBytes) {
            return $set;
        }
        /** @var array<string, string> $set */
        $set = preg_grep('/^key \S+ \S+ \S* token /', $set, PREG_GREP_INVERT);
        $groups = [];
        foreach ($set as $identity => $line) {
            $group = self::getGroup($line);
            if ($group !== null) {
                $groups["group {$group}"][$identity] = $line;
            }
        }
        $sizes = array_map(count($set) > $maxLines ? count(...) : $countBytes, $groups);
        arsort($sizes);
        $byteCount = $countBytes($set);
        foreach (array_keys($sizes) as $groupLine) {
            if (count($set) <= $maxLines && $byteCount <= $maxBytes) {
                break;
            }
            foreach (array_keys($groups[$groupLine]) as $identity) {
                unset($set[$identity]);
            }
            $byteCount += (isset($set[$groupLine]) ? 0 : $countBytes([$groupLine])) - $countBytes($groups[$groupLine]);
            $set[$groupLine] = $groupLine;
        }
        return count($set) <= self::MAX_LINES && $byteCount <= $maxBytes ? $set : ['everything' => 'everything'];
    }
}
