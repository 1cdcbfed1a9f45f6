//! The results of recent live scans, and what two of them say about growth.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::insights::counters::{MAX_COUNT, ratio};
use crate::insights::hourly::{self, HOUR, Record, Stored};
use crate::insights::label::is_label;
use crate::insights::report::joined;
use crate::insights::{Failure, Site};

/// The most groups in the archive.
const GROUPS: usize = 16;
/// How long a result is kept, in seconds.
pub const KEPT_SECONDS: u64 = Archive::KEPT_HOURS * HOUR;

const LEAST_SECONDS_APART: u64 = 60;
const LEAST_INCREASE: u64 = 1000;
const LEAST_FACTOR: u64 = 2;

/// Why a scan stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ended {
    /// It saw every key on every primary.
    #[default]
    Complete,
    /// It ran out of SCANs.
    ScanBudget,
    /// It ran out of keys to examine.
    KeyBudget,
    /// It ran out of time.
    TimeBudget,
    /// It met a key too long to count.
    OversizedKey,
    /// A primary was replaced, or a slot moved.
    TopologyChanged,
    /// The group was flushed, so some of the keys counted are dead.
    Flushed,
    /// Redis stopped answering.
    Error,
}

/// What one scan found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scan {
    /// When it began.
    pub time: u64,
    /// Why it stopped.
    pub ended: Ended,
    /// The estimate of distinct live keys.
    pub live_keys: u64,
    /// The names that SCAN returned.
    pub examined: u64,
    /// The SCANs sent.
    pub scans: u64,
    /// How long it took.
    pub duration_ms: u64,
    /// How many primaries there were.
    pub primaries: usize,
    /// Those scanned to the end, numbered from 1.
    pub primaries_covered: Vec<usize>,
    /// A fingerprint of everything that must be equal for two scans to be compared.
    pub basis: String,
}

impl Scan {
    fn is_complete(&self) -> bool {
        self.ended == Ended::Complete
    }

    fn present(&self) -> Value {
        let mut scan = joined(json!({ "complete": self.is_complete() }), json!(self));
        scan.as_object_mut().and_then(|fields| fields.shift_remove("basis"));
        scan
    }
}

/// One group's latest scan, and the last complete one before it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    group: String,
    global: bool,
    latest: Scan,
    previous: Option<Scan>,
}

impl Entry {
    pub(super) fn present(&self) -> Value {
        json!({
            "group": self.group,
            "global": self.global,
            "latest": self.latest.present(),
            "previous": self.previous.as_ref().map(Scan::present),
            "comparison": compare(self.previous.as_ref(), &self.latest),
        })
    }
}

/// A site's entries, newest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Archive(pub(super) Vec<Entry>);

impl Record for Archive {
    const NAME: &'static str = "scans";
    const MAX_BYTES: usize = 256 * 1024;
    const KEPT_HOURS: u64 = 24;

    fn is_sound(&self) -> bool {
        let is_sound = |scan: &Scan| scan.time.max(scan.live_keys) <= MAX_COUNT;
        self.0.len() <= GROUPS
            && self.0.iter().all(|entry| {
                is_label(&entry.group) && entry.previous.iter().chain([&entry.latest]).all(is_sound)
            })
    }

    fn key(site: &Site<'_>, _hour: u64) -> Vec<u8> {
        site.key(Self::NAME)
    }
}

impl Archive {
    /// The key's expiry follows the newest result, so older ones are dropped here.
    fn expire(&mut self, now: u64) {
        let is_kept = |scan: &Scan| now < scan.time + KEPT_SECONDS;
        self.0.retain_mut(|entry| {
            entry.previous = entry.previous.take().filter(is_kept);
            is_kept(&entry.latest)
        });
    }

    /// Puts a result first, and returns the group that lost its place for it.
    pub fn add(&mut self, group: String, global: bool, latest: Scan) -> Option<String> {
        self.expire(latest.time);
        let known = self.0.iter().position(|entry| entry.group == group).map(|at| self.0.remove(at));
        let previous =
            known.and_then(|entry| Some(entry.latest).filter(Scan::is_complete).or(entry.previous));
        self.0.insert(0, Entry { group, global, latest, previous });
        (self.0.len() > GROUPS).then(|| self.0.pop()).flatten().map(|evicted| evicted.group)
    }
}

/// Whether the group grew between two scans.
pub fn compare(previous: Option<&Scan>, latest: &Scan) -> Value {
    let without_figures = |state: &str, message: &str| json!({ "state": state, "increase": null, "ratio": null, "seconds": null, "message": message });
    if !latest.is_complete() {
        return without_figures(
            "partial",
            "The scan was cut short, so its count is a lower bound and no baseline.",
        );
    }
    let Some(previous) = previous else {
        return without_figures(
            "no_baseline",
            "There is no earlier complete scan. Scan again in a minute or later.",
        );
    };
    if previous.basis != latest.basis {
        let message = "The topology, a primary, the encoding or the secrets changed between the scans.";
        return without_figures("incomparable", message);
    }
    let seconds = latest.time.saturating_sub(previous.time);
    if seconds < LEAST_SECONDS_APART {
        return without_figures("too_soon", "The scans are less than a minute apart.");
    }
    let (before, after) = (previous.live_keys, latest.live_keys);
    let (state, message) = if before == 0 {
        ("zero_baseline", "The group was empty before, so the increase is no sign of growth.")
    } else if after >= before + LEAST_INCREASE && after >= before * LEAST_FACTOR {
        ("growth", "The estimated number of keys has at least doubled. That may be warm-up or real traffic.")
    } else {
        ("steady", "No marked growth between the scans.")
    };
    let increase = after as i64 - before as i64;
    json!({ "state": state, "increase": increase, "ratio": ratio(after, before), "seconds": seconds, "message": message })
}

pub(super) fn report(
    site: &mut Site<'_>,
    only: Option<&str>,
    notes: &mut Vec<String>,
) -> Result<Value, Failure> {
    let stored = hourly::read::<Archive>(site, 0)?;
    let damaged = stored == Stored::Damaged;
    if damaged {
        notes.push("The archive of scans is damaged. The next scan replaces it.".into());
    }
    let mut archive = stored.writable().unwrap_or_default();
    archive.expire(site.now);
    let entries = archive.0.iter().filter(|entry| only.is_none_or(|only| only == entry.group));
    Ok(json!({ "damaged": damaged, "groups": entries.map(Entry::present).collect::<Value>() }))
}
