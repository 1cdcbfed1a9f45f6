//! TTL history: which lifetimes callers ask for, and what the policy makes of them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::counters::{MAX_COUNT, counters};
use super::hourly::{self, HOUR, Record, WEEK_HOURS};
use super::label::{is_label, label};
use super::report::{REPORT_PAIRS, joined, sampling_note};
use super::{Failure, Site, Write, within};
use crate::key::Scope;

/// The most write results measured in one request.
const REQUEST_WRITES: usize = 256;
/// The most site and group rows in one request.
const REQUEST_ROWS: usize = 64;
/// The most named groups in one hour's record.
pub const HOUR_GROUPS: usize = 64;
/// The most components named for one group.
const WRITERS: usize = 3;

/// Each bin's label and longest TTL.
const BINS: [(&str, u64); 9] = [
    ("none", 0),
    ("up to 1 min", 60),
    ("up to 5 min", 300),
    ("up to 15 min", 900),
    ("up to 1 h", 3600),
    ("up to 1 day", 86_400),
    ("up to 7 days", 604_800),
    ("up to 30 days", 2_592_000),
    ("longer", u64::MAX),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Histogram {
    counts: [u64; BINS.len()],
    min: Option<u64>,
    max: Option<u64>,
}

impl Histogram {
    fn of(seconds: u64) -> Self {
        let finite = (seconds > 0).then_some(seconds.min(MAX_COUNT));
        let mut histogram = Self { min: finite, max: finite, ..Self::default() };
        histogram.counts[BINS.partition_point(|&(_, longest)| longest < seconds)] = 1;
        histogram
    }

    fn add(&mut self, other: &Self) {
        for (count, more) in self.counts.iter_mut().zip(other.counts) {
            *count = count.saturating_add(more);
        }
        self.min = self.min.into_iter().chain(other.min).min();
        self.max = self.max.max(other.max);
    }

    fn is_sound(&self, measured: u64) -> bool {
        self.counts.iter().try_fold(0u64, |sum, &count| sum.checked_add(count)) == Some(measured)
            && self.min <= self.max
            && self.max <= Some(MAX_COUNT)
    }
}

counters! {
    /// How many writes a row covers.
    Tally {
        /// Writes whose TTLs are in the histograms.
        measured: sum,
        /// Those that Redis confirmed.
        confirmed: sum,
        /// Those that asked for a negative TTL.
        negative: sum,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Row {
    tally: Tally,
    /// Requested, limited and sent.
    ttls: [Histogram; 3],
    writers: Vec<String>,
}

impl Row {
    fn add(&mut self, other: &Self) {
        self.tally.add(&other.tally);
        self.ttls.iter_mut().zip(&other.ttls).for_each(|(histogram, more)| histogram.add(more));
        for writer in &other.writers {
            if self.writers.len() < WRITERS && !self.writers.contains(writer) {
                self.writers.push(writer.clone());
            }
        }
    }

    fn is_sound(&self) -> bool {
        self.tally.is_sound()
            && self.ttls.iter().all(|histogram| histogram.is_sound(self.tally.measured))
            && self.writers.len() <= WRITERS
            && self.writers.iter().all(|writer| is_label(writer))
    }

    /// `endless` if keys went out without expiry; `bounded_by_limit` if only a setting prevented that.
    fn finding(&self) -> Option<&'static str> {
        let [requested, _, sent] = &self.ttls;
        (sent.counts[0] > 0).then_some("endless").or((requested.counts[0] > 0).then_some("bounded_by_limit"))
    }

    fn present(&self) -> Value {
        let [requested, limited, sent] = &self.ttls;
        joined(json!(self.tally), json!({ "requested": requested, "limited": limited, "sent": sent }))
    }
}

/// The TTLs written to one site in a request, an hour or a period.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ttls {
    requests: u64,
    skipped: u64,
    groups: BTreeMap<String, Row>,
    other: Row,
}

impl Ttls {
    /// Adds `other`, naming at most `limit` groups.
    pub fn merge(&mut self, other: &Self, limit: usize) {
        self.requests = self.requests.saturating_add(other.requests);
        self.skipped = self.skipped.saturating_add(other.skipped);
        for (group, row) in &other.groups {
            if self.groups.len() < limit || self.groups.contains_key(group) {
                self.groups.entry(group.clone()).or_default().add(row);
            } else {
                self.other.add(row);
            }
        }
        self.other.add(&other.other);
    }
}

impl Record for Ttls {
    const NAME: &'static str = "ttl";
    const MAX_BYTES: usize = 64 * 1024;
    const KEPT_HOURS: u64 = 192;

    fn is_sound(&self) -> bool {
        self.requests.max(self.skipped) <= MAX_COUNT
            && self.groups.len() <= HOUR_GROUPS
            && self.groups.iter().all(|(group, row)| is_label(group) && row.is_sound())
            && self.other.is_sound()
    }
}

/// One request's TTLs.
#[derive(Debug, Default)]
pub(super) struct Collector {
    sites: BTreeMap<Scope, Ttls>,
    writes: usize,
    rows: usize,
    /// Skipped writes to sites that got no row.
    strays: u64,
}

impl Collector {
    pub fn add(&mut self, component: &str, write: &Write<'_>) {
        let Some(ttl) = write.ttl else { return };
        let group = label(write.group);
        let known = self.sites.get(&write.scope).is_some_and(|ttls| ttls.groups.contains_key(&group));
        if self.writes == REQUEST_WRITES || (!known && self.rows == REQUEST_ROWS) {
            *self.sites.get_mut(&write.scope).map_or(&mut self.strays, |ttls| &mut ttls.skipped) += 1;
            return;
        }
        self.writes += 1;
        self.rows += usize::from(!known);
        let row = Row {
            tally: Tally {
                measured: 1,
                confirmed: write.confirmed.into(),
                negative: (ttl.requested < 0).into(),
            },
            ttls: [ttl.requested.max(0) as u64, ttl.limited.into(), ttl.sent.into()].map(Histogram::of),
            writers: vec![component.to_owned()],
        };
        self.sites.entry(write.scope).or_default().groups.entry(group).or_default().add(&row);
    }

    /// The TTLs by site. The request's own site has an entry even if nothing was written, so that an
    /// hour without writes differs from an hour without samples.
    pub fn finish(self, home: u64) -> BTreeMap<u64, Ttls> {
        let sampled = || Ttls { requests: 1, ..Ttls::default() };
        let mut sites = BTreeMap::from([(home, Ttls { skipped: self.strays, ..sampled() })]);
        for (scope, ttls) in self.sites {
            sites.entry(scope.unwrap_or(home)).or_insert_with(sampled).merge(&ttls, REQUEST_ROWS);
        }
        sites
    }
}

/// The report on the last `hours` that are complete.
pub fn report(site: &mut Site<'_>, hours: i64) -> Result<Value, Failure> {
    let period = hourly::period(site.now / HOUR, within("hours", hours, WEEK_HOURS)?);
    let mut ttls = Ttls::default();
    let coverage = hourly::read_period(site, period, |_, hour| ttls.merge(&hour, REPORT_PAIRS))?;

    let mut rows: Vec<_> = ttls.groups.iter().collect();
    rows.sort_by_key(|(_, row)| Reverse(row.tally.measured));
    let mut all = ttls.other.tally;
    rows.iter().for_each(|(_, row)| all.add(&row.tally));
    let groups = rows.iter().map(|(group, row)| {
        joined(json!({ "group": group, "components": row.writers, "finding": row.finding() }), row.present())
    });
    let mut shortest = 0;
    let bins = BINS.map(|(label, longest)| {
        let min = std::mem::replace(&mut shortest, longest.saturating_add(1));
        json!({ "label": label, "min": min, "max": (longest < u64::MAX).then_some(longest) })
    });

    let (enabled, rate) = (site.config.insights_ttl_tracking, site.config.insights_sample_rate);
    let overflow = ttls.other.tally.measured > 0;
    let mut notes = vec![sampling_note(rate), "Only this site's completed hours are covered.".into()];
    if !enabled {
        notes.push("TTL history is off. Set insights_ttl_tracking to record it.".into());
    }
    notes.extend(coverage.notes());
    if overflow || ttls.skipped > 0 {
        notes.push(
            "Some writes were skipped or counted under \"other\", so a group's figures may lack some.".into(),
        );
    }
    Ok(json!({
        "site": site.id,
        "enabled": enabled,
        "sample_rate": rate,
        "coverage": coverage,
        "sampled_requests": ttls.requests,
        "bins": bins,
        "measured": all.measured,
        "confirmed": all.confirmed,
        "skipped": ttls.skipped,
        "groups": groups.collect::<Value>(),
        "other": overflow.then(|| ttls.other.present()),
        "overflow": overflow,
        "notes": notes,
    }))
}
