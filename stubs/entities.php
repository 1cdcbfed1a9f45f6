<?php

/** The extension's functions behind OxideCache\Entities, for IDEs and the type checker. */

declare(strict_types=1);

namespace Ocp;

/**
 * Every entity family's figures, by name. A ratio or mean is null until there is something to take it of.
 *
 * @return array<string, array{hit_ratio: ?float, hit_total: int, miss_total: int, rebuild_total: int, invalidation_total: int, db_fallback_latency_ms: ?float}>
 * @throws \RuntimeException If Redis cannot be read.
 */
function entity_metrics(): array {}

/**
 * @internal Returns a record's JSON, or the ticket with which to pass it to entity_loaded().
 * @param array{family: string, site: ?int, key: string, literal: ?string} $address
 * @param list<string> $fields
 * @return string|int
 */
function entity_find(array $address, array $fields, int $lease_ms, int $wait_ms): mixed {}

/** @internal Ends a load; `$json` is null if it failed. */
function entity_loaded(int $ticket, ?string $json, int $min_ttl, int $max_ttl): void {}

/**
 * @internal True once Redis has confirmed it; otherwise it is owed.
 * @param list<array{family: string, site: ?int, key: string, literal: ?string}> $addresses
 */
function entity_invalidate(array $addresses): bool {}
