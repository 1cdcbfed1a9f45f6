<?php

/**
 * The functions behind the plugin's commands. They work without the drop-in, check no capability,
 * and are not a stable API. A `RuntimeException`'s message starts with its reason, as in "cursor: …".
 * Keys, groups and files may hold any bytes, so they go in and out as `rawurlencode()` gives them.
 */

declare(strict_types=1);

namespace Ocp;

/**
 * The settings in force, without credentials.
 *
 * @return array{source: string, disabled: bool, prefix: string, database: int, topology: string, servers: list<string>, tls: bool, serializer: string, network_flush: string, preset: ?string, preset_name: ?string, warnings: list<string>, ...<string, mixed>}
 */
function admin_config(): array {}

/**
 * The namespace in use, and how it relates to the configured prefix and to the one that the database records.
 *
 * @return array{namespace: string, configured_prefix: string, relation: 'configured'|'isolated'|'adopted'|'split', recorded_namespace: ?string}
 */
function admin_installation(): array {}

/** @return array{redis: ?array<string, mixed>, worker: ?array<string, int>, debts: int, error: ?string} */
function admin_status(): array {}

/** @return list<array{id: string, status: string, label: string, message: string, remedy: ?string}> */
function admin_findings(): array {}

/** The `ACL SETUSER` command for a user with just the rights that the cache needs. */
function admin_acl(): string {}

/**
 * One budgeted step of a walk over the keys.
 *
 * @param array{site?: ?int, group?: ?string, memory?: bool, queries?: bool, delete?: bool} $options
 * @param string $key Signs the cursor.
 * @param string $holder Names the only user and site that may continue.
 * @return array{groups: list<array{group: string, global: bool, keys: int, dead: int, queries: int, bytes: ?int}>, memory: bool, examined: int, scans: int, deleted: int, progress: float, done: bool, cursor: ?string}
 */
function admin_scan(array $options, ?string $cursor, string $key, string $holder): array {}

/**
 * Keys of one group, drawn at random; null where SCAN is denied.
 *
 * @param ?int $site Null for a global group.
 * @return null|list<string>
 */
function admin_sample(?int $site, string $group, int $limit): ?array {}

/** @param string $scope `all`, `site`, `global` (the site and the global groups) or `group`. */
function admin_flush(string $scope, ?int $site, string $group): bool {}

/**
 * Invalidates what may have been derived from database rows. Returns whether Redis confirmed it.
 *
 * @param ?string $transient_filter Transients that contain it are deleted too; '' matches all, and null none.
 */
function admin_remove_copies(?string $transient_filter): bool {}

/** @return list<array{time: int, scope: string, site: ?int, group: ?string, count: int, component: string, caller: string, via: string, user: ?int}> */
function admin_flush_log(): array {}

/** @return array{explanation: list<string>, ...<string, mixed>} */
function admin_why(string $key, string $group, int $ttl): array {}

/**
 * What redis-cli needs to reach the primary.
 *
 * @return array{arguments: list<string>, password: ?string}
 */
function admin_cli(): array {}

/** @return list<array{id: string, name: string, description: ?string, active: bool, settings: array<string, mixed>, manifest: string, php: string, json: string, diff: list<array{setting: string, current: mixed, preset: mixed, resulting: mixed, changed: bool, explicit: bool}>}> */
function admin_presets(): array {}

/** @return array{id: string, name: string, description: ?string, active: bool, settings: array<string, mixed>, manifest: string, php: string, json: string, diff: list<array{setting: string, current: mixed, preset: mixed, resulting: mixed, changed: bool, explicit: bool}>} */
function admin_preset(string $id): array {}

/**
 * Validates the content of a manifest file.
 *
 * @return array{id: string, name: string, description: ?string, active: bool, settings: array<string, mixed>, manifest: string, php: string, json: string, diff: list<array{setting: string, current: mixed, preset: mixed, resulting: mixed, changed: bool, explicit: bool}>}
 */
function admin_preset_import(string $file): array {}

/** The portable settings in force, as a manifest file. */
function admin_preset_export(string $id, string $name): string {}
