//! The hourly record of sampled calls, by component and group.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::counters::{MAX_COUNT, counters};
use super::hourly::Record;
use super::label::is_label;

/// The most named pairs in one hour's record.
pub const HOUR_PAIRS: usize = 256;
/// The most components whose share of `other` is kept apart.
const SPILLED_COMPONENTS: usize = 64;
/// The weight of a request that stands for itself alone.
pub const WEIGHT_UNIT: u64 = 1000;

counters! {
    /// What some calls did.
    Counts {
        /// Calls; a bulk call is one.
        calls: sum,
        /// Keys found.
        hits: sum,
        /// Keys not found.
        misses: sum,
        /// Keys stored or counted.
        writes: sum,
        /// Keys deleted.
        deletes: sum,
        /// Time spent in the calls.
        nanos: sum,
        /// The logical size of the values stored.
        bytes: sum,
        /// That of the largest.
        largest: max,
        /// 1 if the group is not persistent.
        request_only: max,
    }
}

/// The sampled calls of a request, an hour or a period.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Calls {
    /// How many requests were sampled.
    pub requests: u64,
    /// How many they stand for, in [`WEIGHT_UNIT`]s: the rate may change within a period.
    pub weight: u64,
    /// By [`pair`].
    pub pairs: BTreeMap<String, Counts>,
    /// What found no room in `pairs`, by component. A plugin with a group per object fills `pairs` at
    /// once, and is just the plugin whose total must stay right.
    pub spilled: BTreeMap<String, Counts>,
    /// What found no room there either.
    pub rest: Counts,
}

/// The name of a pair. Labels hold no control characters.
pub fn pair(component: &str, group: &str) -> String {
    format!("{component}\t{group}")
}

/// The component and group in a [`pair`].
pub fn split(pair: &str) -> (&str, &str) {
    pair.split_once('\t').unwrap_or((pair, ""))
}

impl Calls {
    /// Adds `other`, naming at most `limit` pairs. The busiest get the places that are left.
    pub fn merge(&mut self, other: Self, limit: usize) {
        self.requests = self.requests.saturating_add(other.requests);
        self.weight = self.weight.saturating_add(other.weight);
        let mut pairs: Vec<_> = other.pairs.into_iter().collect();
        pairs.sort_by_key(|(_, counts)| Reverse(counts.calls));
        for (pair, counts) in pairs {
            if !add_row(&mut self.pairs, &pair, &counts, limit) {
                self.spill(split(&pair).0, &counts);
            }
        }
        for (component, counts) in &other.spilled {
            self.spill(component, counts);
        }
        self.rest.add(&other.rest);
    }

    pub(super) fn spill(&mut self, component: &str, counts: &Counts) {
        if !add_row(&mut self.spilled, component, counts, SPILLED_COMPONENTS) {
            self.rest.add(counts);
        }
    }

    /// Everything outside the named pairs.
    pub fn other(&self) -> Counts {
        let mut other = self.rest;
        self.spilled.values().for_each(|counts| other.add(counts));
        other
    }
}

fn add_row(rows: &mut BTreeMap<String, Counts>, name: &str, counts: &Counts, limit: usize) -> bool {
    if let Some(row) = rows.get_mut(name) {
        row.add(counts);
    } else if rows.len() < limit {
        rows.insert(name.to_owned(), *counts);
    } else {
        return false;
    }
    true
}

impl Record for Calls {
    const NAME: &'static str = "calls";
    const MAX_BYTES: usize = 256 * 1024;
    const KEPT_HOURS: u64 = 192;

    fn is_sound(&self) -> bool {
        let is_pair =
            |pair: &str| pair.split_once('\t').is_some_and(|(left, right)| is_label(left) && is_label(right));
        self.requests.max(self.weight) <= MAX_COUNT
            && self.pairs.len() <= HOUR_PAIRS
            && self.spilled.len() <= SPILLED_COMPONENTS
            && self.pairs.iter().all(|(pair, counts)| is_pair(pair) && counts.is_sound())
            && self.spilled.iter().all(|(component, counts)| is_label(component) && counts.is_sound())
            && self.rest.is_sound()
    }
}
