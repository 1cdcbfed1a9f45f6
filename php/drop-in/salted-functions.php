<?php

declare(strict_types=1);

// Without the extension, WordPress supplies these four itself.
function wp_cache_get_salted(mixed $cache_key, mixed $group, mixed $salt): mixed
{
    return Ocp\wp_cache_get_salted($cache_key, $group, $salt);
}

function wp_cache_set_salted(mixed $cache_key, mixed $data, mixed $group, mixed $salt, mixed $expire = 0): bool
{
    return Ocp\wp_cache_set_salted($cache_key, $data, $group, $salt, $expire);
}

function wp_cache_get_multiple_salted(mixed $cache_keys, mixed $group, mixed $salt): array
{
    return Ocp\wp_cache_get_multiple_salted($cache_keys, $group, $salt);
}

function wp_cache_set_multiple_salted(array $data, mixed $group, mixed $salt, mixed $expire = 0): array
{
    return Ocp\wp_cache_set_multiple_salted($data, $group, $salt, $expire);
}
