//! The Insights report: calls by component and group, with advice.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::calls::{self, Calls, Counts, WEIGHT_UNIT};
use super::counters::{milliseconds, ratio};
use super::hourly::{self, HOUR, WEEK_HOURS};
use super::{Failure, Site, within};

/// The most named pairs in a report.
pub const REPORT_PAIRS: usize = 1024;

/// Fewer sampled writes or reads than these are too few to advise on.
const ENOUGH_WRITES: u64 = 10;
const ENOUGH_READS: u64 = 20;
const MOSTLY_MISSED: f64 = 0.75;
const OVERSIZED_BYTES: u64 = 512 * 1024;

/// The report on the last `hours`, the current one included.
pub fn insights(site: &mut Site<'_>, hours: i64) -> Result<Value, Failure> {
    let period = hourly::period(site.now / HOUR + 1, within("hours", hours, WEEK_HOURS)?);
    let mut calls = Calls::default();
    let coverage = hourly::read_period(site, period, |_, hour| calls.merge(hour, REPORT_PAIRS))?;
    let rate = site.config.insights_sample_rate;
    let breakdown = Breakdown::new(&calls);

    let mut notes = vec![
        sampling_note(rate),
        "Bytes are the logical sizes of the values written, not memory used in Redis.".into(),
    ];
    notes.extend(coverage.notes());
    if breakdown.other.calls > 0 {
        notes.push(format!(
            "Calls counted under \"other\" because there were too many groups to name: {}. A group's \
             figures, and the advice on it, may lack some of them.",
            breakdown.other.calls
        ));
    }
    let heading = json!({
        "site": site.id,
        "sample_rate": rate,
        "coverage": coverage,
        "sampled_requests": calls.requests,
        "estimated_requests": calls.weight / WEIGHT_UNIT,
        "advice": breakdown.advice(),
        "notes": notes,
    });
    Ok(joined(heading, breakdown.tables()))
}

pub(super) fn sampling_note(rate: f64) -> String {
    if rate == 0.0 {
        return "Sampling is off (insights_sample_rate is 0), so nothing new is recorded.".into();
    }
    let percent = (rate * 1e8).round() / 1e6;
    format!(
        "Figures are estimates: {percent}% of requests are sampled, and samples that collide are dropped."
    )
}

/// The fields of two JSON objects.
pub(super) fn joined(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

/// One component's or group's counts, and the parts that they are made of.
#[derive(Default)]
struct Subtotal<'a> {
    counts: Counts,
    parts: Vec<(&'a str, Counts)>,
}

impl<'a> Subtotal<'a> {
    fn add(&mut self, part: &'a str, counts: &Counts) {
        self.counts.add(counts);
        self.parts.push((part, *counts));
    }

    fn foremost(&self, by: impl Fn(&Counts) -> u64) -> &'a str {
        self.parts.iter().max_by_key(|(_, counts)| by(counts)).map_or("", |(part, _)| part)
    }
}

/// Calls summed in each way that a report shows them, busiest first.
pub(super) struct Breakdown<'a> {
    totals: Counts,
    other: Counts,
    pairs: Vec<(&'a String, &'a Counts)>,
    components: Vec<(&'a str, Subtotal<'a>)>,
    groups: Vec<(&'a str, Subtotal<'a>)>,
}

impl<'a> Breakdown<'a> {
    pub(super) fn new(calls: &'a Calls) -> Self {
        let mut pairs: Vec<_> = calls.pairs.iter().collect();
        pairs.sort_by_key(|(_, counts)| Reverse(counts.calls));
        let mut components = BTreeMap::<_, Subtotal<'_>>::new();
        let mut groups = BTreeMap::<_, Subtotal<'_>>::new();
        let other = calls.other();
        let mut totals = other;
        for (pair, counts) in &pairs {
            let (component, group) = calls::split(pair);
            components.entry(component).or_default().add(group, counts);
            groups.entry(group).or_default().add(component, counts);
            totals.add(counts);
        }
        for (component, counts) in &calls.spilled {
            components.entry(component).or_default().counts.add(counts);
        }
        let [components, groups] = [components, groups].map(|subtotals| {
            let mut subtotals: Vec<_> = subtotals.into_iter().collect();
            subtotals.sort_by_key(|(_, subtotal)| Reverse(subtotal.counts.calls));
            subtotals
        });
        Self { totals, other, pairs, components, groups }
    }

    pub(super) fn tables(&self) -> Value {
        let components = self.components.iter().map(|(component, Subtotal { counts, parts })| {
            row(json!({ "component": component, "groups": parts.len() }), counts)
        });
        let groups = self.groups.iter().map(|(group, Subtotal { counts, parts })| {
            let components: Vec<_> = parts.iter().map(|(component, _)| component).collect();
            row(
                json!({ "group": group, "components": components, "persistent": counts.request_only == 0 }),
                counts,
            )
        });
        let pairs = self.pairs.iter().map(|(pair, counts)| {
            let (component, group) = calls::split(pair);
            row(json!({ "component": component, "group": group }), counts)
        });
        let overflow = self.other.calls > 0;
        json!({
            "totals": row(json!({}), &self.totals),
            "components": components.collect::<Value>(),
            "groups": groups.collect::<Value>(),
            "pairs": pairs.collect::<Value>(),
            "other": overflow.then(|| row(json!({}), &self.other)),
            "overflow": overflow,
        })
    }

    fn advice(&self) -> Vec<Value> {
        let persistent = self.groups.iter().filter(|(_, subtotal)| subtotal.counts.request_only == 0);
        persistent.flat_map(|(group, subtotal)| advise(group, subtotal)).collect()
    }
}

fn advise(group: &str, subtotal: &Subtotal<'_>) -> Vec<Value> {
    let Counts { hits, misses, writes, deletes, largest, .. } = subtotal.counts;
    let reads = hits.saturating_add(misses);
    let mut advice = Vec::new();
    let mut give = |kind: &str, by: fn(&Counts) -> u64, message: String| {
        advice.push(
            json!({ "kind": kind, "group": group, "component": subtotal.foremost(by), "message": message }),
        );
    };
    // A lock is also written and never read, but it is deleted again.
    if writes >= ENOUGH_WRITES && reads == 0 && deletes < writes / 2 {
        let message = format!(
            "Written {writes} times and never read in the sampled requests. If nothing reads it, add the \
             group to non_persistent_groups."
        );
        give("never_read", |counts| counts.writes, message);
    }
    if reads >= ENOUGH_READS && ratio(misses, reads) >= Some(MOSTLY_MISSED) {
        let message = format!(
            "{misses} of {reads} sampled reads missed. Its keys may change with every request, expire too \
             soon, or never be written; key growth and TTL history tell which."
        );
        give("mostly_missed", |counts| counts.misses, message);
    }
    if largest >= OVERSIZED_BYTES {
        let message = format!(
            "Stored a value of at least {} KiB. Large values are slow to write and crowd out others; \
             split it, or turn on compression.",
            largest / 1024
        );
        give("oversized", |counts| counts.largest, message);
    }
    advice
}

fn row(names: Value, counts: &Counts) -> Value {
    let figures = json!({
        "calls": counts.calls,
        "hits": counts.hits,
        "misses": counts.misses,
        "hit_ratio": ratio(counts.hits, counts.hits.saturating_add(counts.misses)),
        "writes": counts.writes,
        "deletes": counts.deletes,
        "time_ms": milliseconds(counts.nanos),
        "bytes": counts.bytes,
        "largest": counts.largest,
    });
    joined(names, figures)
}
