<?php

declare(strict_types=1);

namespace OxideCache\Insights;

/**
 * The reports' types. Times are Unix seconds, and null means that there is no data.
 *
 * @phpstan-type Coverage array{from: int, to: int, hours: int, recorded: int, missing: int, damaged: int}
 * @phpstan-type Counts array{calls: int, hits: int, misses: int, hit_ratio: ?float, writes: int, deletes: int, time_ms: float, bytes: int, largest: int, ...<string, mixed>}
 * @phpstan-type Advice array{kind: string, group: string, component: string, message: string}
 * @phpstan-type InsightsReport array{site: int, sample_rate: float, coverage: Coverage, sampled_requests: int, estimated_requests: int, totals: Counts, components: list<Counts>, groups: list<Counts>, pairs: list<Counts>, other: ?Counts, overflow: bool, advice: list<Advice>, notes: list<string>}
 * @phpstan-type Figures array{requests: ?int, sampled_requests: ?int, hits: ?int, misses: ?int, writes: ?int, errors: ?int, round_trips: ?int, hit_ratio: ?float, request_hit_ratio: ?float, worker_hit_ratio: ?float, redis_hit_ratio: ?float, round_trips_per_request: ?float, cache_ms_per_request: ?float}
 * @phpstan-type Point array{time: int, requests: ?int, ...<string, int|float|null>}
 * @phpstan-type SeriesReport array{site: int, sample_rate: float, coverage: Coverage, step: int, points: list<Point>, totals: Figures, notes: list<string>}
 * @phpstan-type Histogram array{counts: list<int>, min: ?int, max: ?int}
 * @phpstan-type TtlRow array{group?: string, components?: list<string>, finding?: ?string, measured: int, confirmed: int, negative: int, requested: Histogram, limited: Histogram, sent: Histogram}
 * @phpstan-type TtlReport array{site: int, enabled: bool, sample_rate: float, coverage: Coverage, sampled_requests: int, bins: list<array{label: string, min: int, max: ?int}>, measured: int, confirmed: int, skipped: int, groups: list<TtlRow>, other: ?TtlRow, overflow: bool, notes: list<string>}
 * @phpstan-type Pattern array{fingerprint: string, component: string, shapes: list<string>, writes: int}
 * @phpstan-type SampledGroup array{group: string, writes: int, distinct_keys: ?int, hours: list<array{time: int, writes: int, distinct_keys: int}>, patterns: list<Pattern>, pattern_overflow: int}
 * @phpstan-type Sampled array{state: string, sample_rate: float, coverage: Coverage, sampled_requests: int, skipped: int, overflow: int, groups: list<SampledGroup>}
 * @phpstan-type Scan array{complete: bool, time: int, ended: string, live_keys: int, examined: int, scans: int, duration_ms: int, primaries: int, primaries_covered: list<int>}
 * @phpstan-type Comparison array{state: string, increase: ?int, ratio: ?float, seconds: ?int, message: string}
 * @phpstan-type ArchivedScan array{group: string, global: bool, latest: Scan, previous: ?Scan, comparison: Comparison}
 * @phpstan-type GrowthReport array{site: int, sampled: Sampled, scans: array{damaged: bool, groups: list<ArchivedScan>}, notes: list<string>}
 * @phpstan-type ScanReport array{group: string, global: bool, latest: Scan, previous: ?Scan, comparison: Comparison, site: int, evicted: ?string, notes: list<string>}
 * @phpstan-type Metric array{name: string, type: string, help: string, labels: array<string, string>, value: int|float}
 * @phpstan-type MetricsReport array{site: int, metrics: list<Metric>}
 * @phpstan-type WriteResult array{requested: int, limited: int, sent: int, confirmed: bool}
 * @phpstan-type Event array{operation: string, component: string, group: string, time_ms: float, bytes: int, hits: int, misses: int, ttls?: list<WriteResult>, skipped_ttls?: int}
 * @phpstan-type Profile array{site: int, operations: array<string, int>, totals: Counts, components: list<Counts>, groups: list<Counts>, pairs: list<Counts>, other: ?Counts, overflow: bool, partial: bool, skipped: int, events: list<Event>}
 */
interface Shapes {}
