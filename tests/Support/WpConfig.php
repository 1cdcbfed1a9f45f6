<?php

declare(strict_types=1);

namespace OxideCache\Tests\Support;

use LogicException;

/** The options that stand for wp-config.php, shared by Host and Site. */
final class WpConfig
{
    public const OPTIONS = [
        'redis' => null, // a RedisServer or FaultProxy: the address, unless 'config' names one
        'config' => [], // WP_REDIS_CONFIG; false leaves it undefined
        'constants' => [], // null leaves a default one undefined
        'globals' => [], // such as redis_server or table_prefix
        'server' => [], // $_SERVER
        'prelude' => '', // PHP code, run before WordPress loads
    ];

    private const SECRETS = [
        'AUTH_KEY' => 'k3Vq8ZrT1mWc7HxN5bLd9YsF2gJp6AeU0oRi4KtM8wXz1CvB7nQh3DyS5fGj9PlE',
        'AUTH_SALT' => 'Tz6Hn2BqW8xLc4VmK0dRy7JsA3fPg9UeN5iOb1XtC6wMk2ZvQ8hYr4DjS0lFa7Gp',
    ];

    /** Rejects misspelled options. */
    public static function complete(array $options, array $defaults): array
    {
        $defaults += self::OPTIONS + Php::OPTIONS;
        $unknown = implode(', ', array_keys(array_diff_key($options, $defaults)));
        return $unknown === '' ? $options + $defaults : throw new LogicException("Unknown options: {$unknown}");
    }

    /** PHP code for the global scope, without an opening tag. */
    public static function render(array $options, array $defaults): string
    {
        $constants = $options['constants'] + ['WP_REDIS_CONFIG' => self::config($options)] + $defaults + self::SECRETS;
        $export = static fn($value) => var_export($value, true);
        $code = '';
        foreach (array_filter($constants, static fn($value) => $value !== null) as $name => $value) {
            $code .= "define({$export($name)}, {$export($value)});\n";
        }
        foreach ($options['globals'] + ['table_prefix' => 'wp_'] as $name => $value) {
            $code .= "\${$name} = \$GLOBALS[{$export($name)}] = {$export($value)};\n";
        }
        foreach ($options['server'] as $name => $value) {
            $code .= "\$_SERVER[{$export($name)}] = {$export($value)};\n";
        }
        return "{$code}{$options['prelude']}\n";
    }

    /** Never leaves the cache to its default address, where somebody's own Redis may listen. */
    private static function config(array $options): ?array
    {
        $config = $options['config'];
        if ($config === false) {
            $others = [
                $options['constants'],
                $options['globals'],
                $options['server'],
                $options['env'],
                $options['prelude'],
            ];
            $address = '/WP_REDIS_(CONFIG|PORT|PATH|CLUSTER|SERVERS|SHARDS)|OBJECTCACHE_CONFIG|redis_server|CACHE_PORT/';
            return preg_match($address, serialize($others)) ? null : throw new LogicException('No Redis is named.');
        }
        // A request that is sampled at random would upset tests that count commands or keys.
        $config += ['insights_sample_rate' => 0];
        if (array_intersect_key($config, array_flip(['url', 'host', 'cluster', 'servers', 'sentinels'])) !== []) {
            return $config;
        }
        return $config + ($options['redis'] ?? throw new LogicException('No Redis is named.'))->config();
    }
}
