//! Site-wide figures over time.
//!
//! Every request adds its totals to its worker's [`Backlog`], which costs no I/O. The worker's next
//! sampled request carries them to Redis, so errors from an outage are still recorded after it.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::counters::{counters, ratio};
use super::hourly::{self, HOUR, Record, WEEK_HOURS};
use super::report::{joined, sampling_note};
use super::{Failure, Site, within};

/// The finest step of a series, in seconds.
pub const STEP: u64 = 300;
/// The most steps, over all sites, that a worker holds back.
pub const BACKLOG_STEPS: usize = 256;
/// The most hours that one sample carries to Redis.
const HOURS_PER_SAMPLE: usize = 4;

counters! {
    /// What some requests did in all.
    Figures {
        /// Requests counted.
        requests: sum,
        /// Those of them that were sampled, and so timed.
        sampled: sum,
        /// The sampled requests' time in the cache.
        sampled_micros: sum,
        /// Reads answered from request memory.
        request_hits: sum,
        /// Reads answered from worker memory.
        worker_hits: sum,
        /// Reads answered by Redis.
        redis_hits: sum,
        /// Reads that found nothing.
        misses: sum,
        /// Writes.
        writes: sum,
        /// Round trips to Redis.
        round_trips: sum,
        /// Failed calls to Redis.
        errors: sum,
    }
}

/// One hour's figures, by the start of each [`STEP`] in seconds past the hour.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic(pub BTreeMap<u64, Figures>);

impl Record for Traffic {
    const NAME: &'static str = "traffic";
    const MAX_BYTES: usize = 8 * 1024;
    const KEPT_HOURS: u64 = 192;

    fn is_sound(&self) -> bool {
        self.0.iter().all(|(&start, figures)| start < HOUR && start % STEP == 0 && figures.is_sound())
    }
}

/// Running totals, which Prometheus needs because sums of expiring hours would go down.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals(pub Figures);

impl Record for Totals {
    const NAME: &'static str = "totals";
    const MAX_BYTES: usize = 1024;
    const KEPT_HOURS: u64 = 192;

    fn is_sound(&self) -> bool {
        self.0.is_sound()
    }

    /// One key for all hours, so each write moves its expiry on.
    fn key(site: &Site<'_>, _hour: u64) -> Vec<u8> {
        site.key(Self::NAME)
    }
}

/// One site's figures for one [`STEP`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    site: u64,
    pub start: u64,
    pub figures: Figures,
}

/// The figures that a worker has counted and not yet written, oldest first.
#[derive(Debug, Default)]
pub struct Backlog(VecDeque<Step>);

impl Backlog {
    /// Counts a request that ended at `now`. When the backlog is full, its oldest step is lost.
    #[inline]
    pub fn add(&mut self, site: u64, now: u64, figures: &Figures) {
        let start = now - now % STEP;
        let mut current = self.0.iter_mut().rev().take_while(|step| step.start == start);
        if let Some(step) = current.find(|step| step.site == site) {
            return step.figures.add(figures);
        }
        if self.0.len() == BACKLOG_STEPS {
            self.0.pop_front();
        }
        self.0.push_back(Step { site, start, figures: *figures });
    }

    /// Removes a site's newest steps, by hour.
    pub(super) fn take(&mut self, site: u64) -> BTreeMap<u64, Vec<Step>> {
        let mut hours = BTreeMap::<_, Vec<_>>::new();
        for step in std::mem::take(&mut self.0).into_iter().rev() {
            let hour = step.start / HOUR;
            if step.site == site && (hours.len() < HOURS_PER_SAMPLE || hours.contains_key(&hour)) {
                hours.entry(hour).or_default().push(step);
            } else {
                self.0.push_front(step);
            }
        }
        hours
    }

    /// Takes back steps that certainly were not written.
    pub(super) fn restore(&mut self, hours: BTreeMap<u64, Vec<Step>>) {
        self.0.extend(hours.into_values().flatten());
        self.0.make_contiguous().sort_by_key(|step| step.start);
    }
}

/// The figures of the last `hours`, step by step.
pub fn series(site: &mut Site<'_>, hours: i64) -> Result<Value, Failure> {
    let hours = within("hours", hours, WEEK_HOURS)?;
    let step = match hours {
        ..=6 => STEP,
        7..=24 => 3 * STEP,
        _ => HOUR,
    };
    let mut steps = BTreeMap::<u64, Figures>::new();
    let mut totals = None::<Figures>;
    let period = hourly::period(site.now / HOUR + 1, hours);
    let coverage = hourly::read_period(site, period, |hour, Traffic(traffic)| {
        for (start, figures) in traffic {
            steps.entry(hour * HOUR + start - start % step).or_default().add(&figures);
            totals.get_or_insert_default().add(&figures);
        }
    })?;
    let points = (coverage.from..=site.now)
        .step_by(step as usize)
        .map(|time| joined(json!({ "time": time }), present(steps.get(&time))));

    let rate = site.config.insights_sample_rate;
    let mut notes = vec![
        sampling_note(rate),
        "A worker reports its other requests along with its next sampled one, so recent counts lag.".into(),
    ];
    notes.extend(coverage.notes());
    Ok(json!({
        "site": site.id,
        "sample_rate": rate,
        "coverage": coverage,
        "step": step,
        "points": points.collect::<Value>(),
        "totals": present(totals.as_ref()),
        "notes": notes,
    }))
}

fn present(figures: Option<&Figures>) -> Value {
    let known = |count: u64| figures.map(|_| count);
    let all = figures.copied().unwrap_or_default();
    let hits = all.request_hits.saturating_add(all.worker_hits).saturating_add(all.redis_hits);
    let share = |count: u64| ratio(count, hits.saturating_add(all.misses));
    json!({
        "requests": known(all.requests),
        "sampled_requests": known(all.sampled),
        "hits": known(hits),
        "misses": known(all.misses),
        "writes": known(all.writes),
        "errors": known(all.errors),
        "round_trips": known(all.round_trips),
        "hit_ratio": share(hits),
        "request_hit_ratio": share(all.request_hits),
        "worker_hit_ratio": share(all.worker_hits),
        "redis_hit_ratio": share(all.redis_hits),
        "round_trips_per_request": ratio(all.round_trips, all.requests),
        "cache_ms_per_request": ratio(all.sampled_micros, all.sampled).map(|micros| micros / 1e3),
    })
}
