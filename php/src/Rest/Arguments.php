<?php

declare(strict_types=1);

namespace OxideCache\Rest;

/** Declarations of the routes' arguments. */
final class Arguments
{
    /** @return array<string, array<string, mixed>> */
    public static function site(): array
    {
        $description = __('The ID of a site of the network.', 'oxide-cache');
        return ['site' => ['description' => $description, 'type' => 'integer', 'minimum' => 1]];
    }

    /** @return array<string, array<string, mixed>> */
    public static function hours(int $maximum = 168): array
    {
        return self::count('hours', __('How many hours the report covers.', 'oxide-cache'), 24, $maximum);
    }

    /** @return array<string, array<string, mixed>> */
    public static function group(bool $required = false): array
    {
        return self::text('group', __('The name of a group, as the reports give it.', 'oxide-cache'), $required);
    }

    /** @return array<string, array<string, mixed>> */
    public static function count(string $name, string $description, int $default, int $maximum): array
    {
        $range = ['minimum' => 1, 'maximum' => $maximum, 'default' => $default];
        return [$name => ['description' => $description, 'type' => 'integer', ...$range]];
    }

    /** @return array<string, array<string, mixed>> */
    public static function text(string $name, string $description, bool $required = false): array
    {
        return [$name => [
            'description' => $description,
            'type' => 'string',
            'minLength' => 1,
            'required' => $required,
        ]];
    }

    /** @return array<string, array<string, mixed>> */
    public static function flag(string $name, string $description): array
    {
        return [$name => ['description' => $description, 'type' => 'boolean', 'default' => false]];
    }

    /**
     * @param list<string> $values
     * @return array<string, array<string, mixed>>
     */
    public static function choice(string $name, string $description, array $values): array
    {
        return [$name => ['description' => $description, 'type' => 'string', 'enum' => $values, 'required' => true]];
    }
}
