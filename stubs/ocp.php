<?php

/**
 * The cache functions of the ocp extension, for editors and type checkers. The drop-in binds
 * WordPress's global names to them; docs/api.md says where they differ from core's.
 */

declare(strict_types=1);

namespace Ocp;

/** Raised when the drop-in must change along with the extension. */
const API_VERSION = 2;

const VERSION = '0.2.0';

/** Reads the settings and the current site. A second call empties request memory. */
function wp_cache_init(): void {}

/** @param-out bool $found */
function wp_cache_get(mixed $key, mixed $group = '', mixed $force = false, mixed &$found = null): mixed {}

/** @return array<array-key, mixed> */
function wp_cache_get_multiple(mixed $keys, mixed $group = '', mixed $force = false): array {}

function wp_cache_set(mixed $key, mixed $data, mixed $group = '', mixed $expire = 0): bool {}

/**
 * @param array<array-key, mixed> $data
 * @return array<array-key, bool>
 */
function wp_cache_set_multiple(array $data, mixed $group = '', mixed $expire = 0): array {}

function wp_cache_add(mixed $key, mixed $data, mixed $group = '', mixed $expire = 0): bool {}

/**
 * @param array<array-key, mixed> $data
 * @return array<array-key, bool>
 */
function wp_cache_add_multiple(array $data, mixed $group = '', mixed $expire = 0): array {}

function wp_cache_replace(mixed $key, mixed $data, mixed $group = '', mixed $expire = 0): bool {}

function wp_cache_delete(mixed $key, mixed $group = ''): bool {}

/**
 * @param array<array-key, mixed> $keys
 * @return array<array-key, bool>
 */
function wp_cache_delete_multiple(array $keys, mixed $group = ''): array {}

/** @return int|float|false */
function wp_cache_incr(mixed $key, mixed $offset = 1, mixed $group = ''): mixed {}

/** @return int|float|false */
function wp_cache_decr(mixed $key, mixed $offset = 1, mixed $group = ''): mixed {}

function wp_cache_get_salted(mixed $cache_key, mixed $group, mixed $salt): mixed {}

/** @return array<array-key, mixed> */
function wp_cache_get_multiple_salted(mixed $cache_keys, mixed $group, mixed $salt): array {}

function wp_cache_set_salted(mixed $cache_key, mixed $data, mixed $group, mixed $salt, mixed $expire = 0): bool {}

/**
 * @param array<array-key, mixed> $data
 * @return array<array-key, bool>
 */
function wp_cache_set_multiple_salted(array $data, mixed $group, mixed $salt, mixed $expire = 0): array {}

/** On a network, `network_flush` says how far it reaches. */
function wp_cache_flush(): bool {}

/** Flushes the group on every site. */
function wp_cache_flush_group(mixed $group): bool {}

/** Empties request memory only. */
function wp_cache_flush_runtime(): bool {}

function wp_cache_supports(mixed $feature): bool {}

/** The cache stays usable afterwards. */
function wp_cache_close(): bool {}

function wp_cache_add_global_groups(mixed $groups): void {}

function wp_cache_add_non_persistent_groups(mixed $groups): void {}

function wp_cache_switch_to_blog(mixed $blog_id): void {}

function wp_cache_reset(): void {}

/**
 * The cached value, or the callback's, which one process at a time computes.
 *
 * @param array<array-key, mixed> $options lease_ms, wait_ms, poll_ms, stale, beta and tags.
 * @throws \ValueError For an option that is unknown or out of range.
 */
function ocp_remember(mixed $key, int $expire, callable $callback, string $group = '', array $options = []): mixed {}

/** Invalidates every value with one of the tags, on every site, and every computation under way for one. */
function ocp_invalidate_tags(string ...$tags): bool {}

/** Get, compute, set, with no lease. */
function wp_cache_remember(mixed $key, int $expire, callable $callback, mixed $group = ''): mixed {}

/** The same, with no TTL of its own. */
function wp_cache_sear(mixed $key, callable $callback, mixed $group = ''): mixed {}

/** Flushes every site, whatever `network_flush` says. */
function flush_all(): bool {}

/** Flushes one site's own groups. */
function flush_site(int $id): bool {}

/** @return array{global: list<string>, non_persistent: list<string>} */
function groups(): array {}

/**
 * This request's figures so far. `groups` has the number of values in request memory.
 *
 * @return array{hits: int, misses: int, request_hits: int, worker_hits: int, redis_hits: int, writes: int, errors: int, round_trips: int, redis_time_us: int, worker_bytes: int, worker_keys: int, groups: array<array-key, int>}
 */
function request_stats(): array {}

/** Connects if need be. */
function is_connected(): bool {}

/** Whether this request's last use of Redis failed. It does not connect. */
function is_down(): bool {}

/** Why the settings cannot be used, if so. */
function configuration_error(): ?string {}

/**
 * @internal Has `cache_hits` and `cache_misses` of $cache counted, and new invalidations passed on.
 * @param (callable(list<string>): void)|null $on_debts
 */
function attach(object $cache, ?callable $on_debts): void {}

/**
 * @internal Applies invalidations from the database. True once Redis has acknowledged it.
 * @param array<string> $lines
 */
function pay_debts(array $lines): bool {}

/** @internal Announces that `bind_installation()` will follow in this request. */
function expect_database(): void {}

/**
 * @internal Moves the request into its database's namespace. `$reset` returns that to the configured prefix.
 * @param callable(string, string...): ?array<array-key, mixed> $query_row
 */
function bind_installation(callable $query_row, bool $reset = false): void {}

/** @internal True at most once per interval, for this worker, site and task. */
function is_due(string $task, float $seconds): bool {}

/**
 * Treats the entries of `$groups` as copies of database rows, for the rest of this request.
 * @param string|array<string> $groups
 */
function add_database_groups(mixed $groups): void {}

/** @internal Whether this request has written to the database, or deleted a copy of a row. */
function has_written(): bool {}

/** @internal Whether cache calls are inside a database transaction. */
function in_transaction(): bool {}

/** @internal `$wpdb` is about to run `$sql`. It is ignored if `$wpdb` uses mysqli, which the extension observes. */
function observe_statement(string $sql): void {}

/** @internal The shutdown function that refreshes stale values. */
function run_refreshes(): void {}
