<?php

declare(strict_types=1);

/** Validates the options and tags of ocp_remember() in request-only mode, with the extension's messages. */
final class OxideCacheRememberOptions
{
    private const RANGES = [
        'lease_ms' => [1, 600_000],
        'wait_ms' => [0, 60_000],
        'poll_ms' => [1, 1000],
        'stale' => [0, 2_592_000],
        'beta' => [0, 100],
    ];
    private const TAG_RULE = 'a string of 1 to 255 bytes';

    /**
     * @param array<array-key, mixed> $options
     * @mago-expect analysis:mixed-assignment
     */
    public static function validateOptions(array $options): void
    {
        foreach ($options as $name => $value) {
            $violation = self::findViolation($name, $value);
            if ($violation !== null) {
                throw new ValueError("ocp_remember(): option \"{$name}\" {$violation}");
            }
        }
    }

    /** @param array<array-key, string> $tags */
    public static function validateTags(array $tags): void
    {
        if (!self::areValidTags($tags)) {
            throw new ValueError('ocp_invalidate_tags(): every tag must be ' . self::TAG_RULE);
        }
    }

    private static function findViolation(int|string $name, mixed $value): ?string
    {
        if ($name === 'tags') {
            $isValid = is_array($value) && count($value) <= 32 && self::areValidTags($value);
            return $isValid ? null : 'must be a list of 0 to 32 tags, each ' . self::TAG_RULE;
        }
        if (!isset(self::RANGES[$name])) {
            return 'is unknown; the options are ' . implode(', ', array_keys(self::RANGES)) . ' and tags';
        }
        [$minimum, $maximum] = self::RANGES[$name];
        $number = is_numeric($value) ? (float) $value : NAN;
        $isValid = $number >= $minimum && $number <= $maximum && ($name === 'beta' || floor($number) === $number);
        return $isValid
            ? null
            : 'must be ' . ($name === 'beta' ? 'a number' : 'an integer') . " from {$minimum} to {$maximum}";
    }

    /** @param array<array-key, mixed> $tags */
    private static function areValidTags(array $tags): bool
    {
        return !array_filter(
            $tags,
            static fn(mixed $tag): bool => !is_string($tag) || $tag === '' || strlen($tag) > 255,
        );
    }
}
