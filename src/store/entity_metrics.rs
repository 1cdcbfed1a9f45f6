//! Each entity family's counters: counted in the worker, and added to one Redis hash after the response.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Error, Store, refusal};
use crate::clock::{self, Micros, SECOND};
use crate::link::{Batch, Value};

/// The counters go when no family has been used for this many seconds.
const LIFETIME: &[u8] = b"2592000";
/// Further families are counted together under this name.
const MOST_FAMILIES: usize = 256;
const OTHER: &str = "other";
/// How long a process whose request does not end keeps its counts to itself.
const SAVE_INTERVAL: Micros = 10 * SECOND;

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub(super) hits: u64,
    pub(super) misses: u64,
    pub(super) rebuilds: u64,
    pub(super) invalidations: u64,
    pub(super) loads: u64,
    pub(super) load_time: Micros,
}

impl Counts {
    fn fields(&mut self) -> [(&'static str, &mut u64); 6] {
        [
            ("hits", &mut self.hits),
            ("misses", &mut self.misses),
            ("rebuilds", &mut self.rebuilds),
            ("invalidations", &mut self.invalidations),
            ("loads", &mut self.loads),
            ("load_time", &mut self.load_time),
        ]
    }
}

/// What this worker has counted and not yet saved.
#[derive(Default)]
pub(super) struct Unsaved {
    families: BTreeMap<String, Counts>,
    since: Micros,
}

/// One family's figures, over all hosts.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct EntityMetrics {
    /// The share of reads that did not run the loader; `None` before the first read.
    pub hit_ratio: Option<f64>,
    /// Reads answered by the cache.
    pub hit_total: u64,
    /// Reads that ran the loader.
    pub miss_total: u64,
    /// Loads whose result was stored.
    pub rebuild_total: u64,
    /// Records that were invalidated.
    pub invalidation_total: u64,
    /// The loader's mean time; `None` before the first load.
    pub db_fallback_latency_ms: Option<f64>,
}

impl From<Counts> for EntityMetrics {
    fn from(counts: Counts) -> Self {
        let ratio = |part: f64, whole: u64| (whole > 0).then(|| part / whole as f64);
        Self {
            hit_ratio: ratio(counts.hits as f64, counts.hits.saturating_add(counts.misses)),
            hit_total: counts.hits,
            miss_total: counts.misses,
            rebuild_total: counts.rebuilds,
            invalidation_total: counts.invalidations,
            db_fallback_latency_ms: ratio(counts.load_time as f64 / 1000.0, counts.loads),
        }
    }
}

impl Store {
    pub(super) fn entity_counts(&mut self, family: &str) -> &mut Counts {
        let Unsaved { families, since } = &mut self.unsaved_counts;
        if families.is_empty() {
            *since = clock::monotonic();
        }
        let named = families.len() < MOST_FAMILIES || families.contains_key(family);
        families.entry(if named { family } else { OTHER }.to_owned()).or_default()
    }

    pub(super) fn has_entity_counts(&self) -> bool {
        !self.unsaved_counts.families.is_empty()
    }

    /// For a command or a queue runner, whose request may last for days.
    pub fn save_old_entity_counts(&mut self) {
        if self.has_entity_counts() && clock::monotonic() - self.unsaved_counts.since > SAVE_INTERVAL {
            self.save_entity_counts();
        }
    }

    /// Counts wait in the worker while Redis is down. Once sent they are never sent again.
    pub(super) fn save_entity_counts(&mut self) {
        if !self.has_entity_counts() || self.is_down() || self.link.ready().is_err() {
            return;
        }
        let (name, mut batch) = (self.entity_metrics_key(), Batch::new());
        for (family, mut counts) in std::mem::take(&mut self.unsaved_counts.families) {
            for (field, count) in counts.fields().into_iter().filter(|(_, count)| **count > 0) {
                let (field, count) = (format!("{family} {field}"), count.to_string());
                batch.push(&name, &[b"HINCRBY", &name, field.as_bytes(), count.as_bytes()]);
            }
        }
        batch.push(&name, &[b"EXPIRE", &name, LIFETIME]);
        // Lost counts are no fault of the cache, so a failure is not recorded.
        let _ = self.link.run(&batch);
        self.apply_events();
    }

    /// Every family's figures, by name.
    pub fn entity_metrics(&mut self) -> Result<BTreeMap<String, EntityMetrics>, Error> {
        self.save_entity_counts();
        let (name, mut batch) = (self.entity_metrics_key(), Batch::new());
        batch.push(&name, &[b"HGETALL", &name]);
        let reply = self.side_link.run(&batch)?.values.pop().unwrap_or(Value::Nil);
        refusal(&reply).map_or(Ok(()), Err)?;
        let stored: BTreeMap<String, u64> = redis::from_redis_value(reply)
            .map_err(|_| Error::Refused("the entity counters are damaged".into()))?;

        let mut families: BTreeMap<String, Counts> = BTreeMap::new();
        for ((family, field), count) in
            stored.iter().filter_map(|(name, count)| Some((name.split_once(' ')?, count)))
        {
            let fields = families.entry(family.to_owned()).or_default().fields();
            fields.into_iter().filter(|(name, _)| *name == field).for_each(|(_, slot)| *slot = *count);
        }
        Ok(families.into_iter().map(|(family, counts)| (family, counts.into())).collect())
    }

    fn entity_metrics_key(&self) -> Vec<u8> {
        self.keyspace.book("entities", b"metrics")
    }
}
