<?php

/**
 * The functions behind the plugin's Insights reports. They work without the drop-in, check no capability,
 * and are not a stable API. A `RuntimeException`'s message starts with its reason, as in "busy: …".
 * `OxideCache\Insights\Shapes` has the reports' fields.
 */

declare(strict_types=1);

namespace Ocp;

/**
 * Sampled calls by component and group.
 *
 * @return array<string, mixed>
 */
function insights_report(int $site, int $hours): array {}

/**
 * Site-wide figures over time.
 *
 * @return array<string, mixed>
 */
function insights_series(int $site, int $hours): array {}

/**
 * The TTLs written in completed hours.
 *
 * @return array<string, mixed>
 */
function insights_ttl_history(int $site, int $hours): array {}

/**
 * Sampled keys and archived scans.
 *
 * @return array<string, mixed>
 */
function key_growth_report(int $site, ?string $group, int $hours): array {}

/**
 * Running totals, those of the entity families included.
 *
 * @return array<string, mixed>
 */
function metrics_report(int $site): array {}

/** The same as Prometheus text. */
function metrics_text(int $site): string {}

/** @return list<array{id: string, status: 'good'|'warning', message: string}> */
function insights_health(int $site): array {}

/**
 * Counts a group's live keys, and archives the result.
 *
 * @param array{scans?: int, keys?: int, seconds?: int} $budget
 * @return array<string, mixed>
 */
function key_growth_scan(int $site, string $group, bool $global, array $budget): array {}

/**
 * A single-use ticket for one request to `url`.
 *
 * @return array{id: string, header: string, url: string}
 */
function profile_issue(int $site, string $url, string $home, int $events): array {}

/**
 * Ends a ticket, and takes its report out of Redis.
 *
 * @return array{state: string, report?: array<string, mixed>}
 */
function profile_collect(int $site, string $id): array {}
