<?php

/** A drop-in that does nothing. Replaying against it measures the loop and the bare function calls. */

declare(strict_types=1);

function wp_cache_get($key, $group = '', $force = false, &$found = null)
{
    return false;
}

function wp_cache_init() {}

function wp_cache_close() {}

function wp_cache_get_multiple() {}

function wp_cache_set() {}

function wp_cache_add() {}

function wp_cache_replace() {}

function wp_cache_set_multiple() {}

function wp_cache_add_multiple() {}

function wp_cache_delete() {}

function wp_cache_delete_multiple() {}

function wp_cache_incr() {}

function wp_cache_decr() {}

function wp_cache_flush() {}

function wp_cache_flush_runtime() {}

function wp_cache_flush_group() {}

function wp_cache_supports() {}

function wp_cache_add_global_groups() {}

function wp_cache_add_non_persistent_groups() {}

function wp_cache_switch_to_blog() {}
