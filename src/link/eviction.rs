//! Whether Redis is about to evict keys, and the TOUCH commands that keep keys served from worker memory from
//! looking idle. They travel with the next request-start check or pipeline, so they cost no round trip.

use std::hash::BuildHasher;

use super::node::{Node, Step};
use super::{Link, slot};
use crate::clock::{self, MILLISECOND, Micros, SECOND};

/// The minimum interval between two reads of the memory usage.
const MEMORY_POLL_INTERVAL: Micros = 250 * MILLISECOND;
/// A server that evicts no idle keys is asked again after this many commands and invalidations, since its
/// settings can change.
const MEMORY_POLL_ACTIVITY: usize = 256;
/// Bounds the time that the touches add to a request-start check.
const MAX_QUEUED_TOUCHES: usize = 20_000;
const KEYS_PER_TOUCH: usize = 500;
/// A key is touched once per interval, and these are the intervals' starts within each second of Redis's clock.
/// Idle time counts in whole seconds, by a clock that ticks up to 100 ms late, so the touch that matters is the
/// first after that tick.
const TOUCH_INTERVAL_STARTS: [Micros; 4] = [0, 50 * MILLISECOND, 110 * MILLISECOND, 500 * MILLISECOND];

/// From `INFO memory`.
pub struct MemoryUsage {
    pub used_bytes: u64,
    /// `maxmemory`; 0 for no limit.
    pub max_bytes: u64,
    pub policy: String,
}

impl MemoryUsage {
    fn evicts_idle_keys(&self) -> bool {
        self.max_bytes > 0 && (self.policy.ends_with("-lru") || self.policy.ends_with("-lfu"))
    }

    /// True from half the limit on, so that the touches begin before the evictions do.
    fn needs_touches(&self) -> bool {
        self.evicts_idle_keys() && self.used_bytes >= self.max_bytes / 2
    }
}

#[derive(Default)]
pub(super) struct EvictionState {
    /// Each key with the number of touches.
    queued_touches: Vec<(Box<[u8]>, usize)>,
    /// The second of Redis's clock and the interval in it.
    touch_interval: (u64, usize),
    /// The hashes of the keys that were touched in `touch_interval`.
    touched_hashes: foldhash::HashSet<u64>,
    polled_at: Micros,
    /// Commands and invalidations since `polled_at`.
    pub activity_count: usize,
}

impl EvictionState {
    /// Empties the queue. Returns the keys to touch at `redis_time`, each as often as it is to be touched.
    fn take_due_touches(&mut self, redis_time: Micros) -> Vec<Box<[u8]>> {
        let interval = (
            redis_time / SECOND,
            TOUCH_INTERVAL_STARTS.partition_point(|&start| start <= redis_time % SECOND),
        );
        if interval != self.touch_interval || self.touched_hashes.len() >= MAX_QUEUED_TOUCHES {
            self.touch_interval = interval;
            self.touched_hashes.clear();
        }
        let hashes = &mut self.touched_hashes;
        let queued = std::mem::take(&mut self.queued_touches).into_iter();
        let due = queued.filter(|(key, count)| hashes.insert(hashes.hasher().hash_one(key)) || *count > 1);
        due.flat_map(|(key, count)| std::iter::repeat_n(key, count)).collect()
    }
}

impl Link {
    /// Whether keys that are served without asking Redis risk eviction. True where the server does not say.
    pub fn needs_touches(&self) -> bool {
        let is_at_risk = |node: &Node| node.facts.memory.as_ref().is_none_or(MemoryUsage::needs_touches);
        self.primary_nodes().iter().any(is_at_risk) && self.is_tracking()
    }

    /// Whether a primary has a memory limit and the `maxmemory-policy` `policy`.
    pub fn has_eviction_policy(&self, policy: &str) -> bool {
        let mut usages = self.primary_nodes().iter().filter_map(|node| node.facts.memory.as_ref());
        usages.any(|usage| usage.max_bytes > 0 && usage.policy == policy)
    }

    /// Touches `key` `count` times with the next request-start check, or pipeline to a single server. A
    /// single touch is left out if the key has just had one.
    pub fn queue_touches(&mut self, key: &[u8], count: usize) {
        if self.eviction.queued_touches.len() < MAX_QUEUED_TOUCHES {
            self.eviction.queued_touches.push((key.into(), count));
        }
    }

    /// Whether the memory usage is to be read now. A true result restarts the interval.
    pub(super) fn take_memory_poll(&mut self) -> bool {
        let is_active = self.eviction.activity_count >= MEMORY_POLL_ACTIVITY;
        let mut usages = self.primary_nodes().iter().filter_map(|node| node.facts.memory.as_ref());
        let is_due = self.options.tracking
            && usages.any(|usage| !usage.needs_touches() && (is_active || usage.evicts_idle_keys()))
            && clock::monotonic() - self.eviction.polled_at >= MEMORY_POLL_INTERVAL;
        if is_due {
            (self.eviction.polled_at, self.eviction.activity_count) = (clock::monotonic(), 0);
        }
        is_due
    }

    /// Moves the queued touches to the connections of their primaries.
    pub(super) fn send_touches(&mut self) {
        if self.eviction.queued_touches.is_empty() {
            return;
        }
        let redis_time = clock::monotonic().wrapping_add(self.get_clock_base().unwrap_or(0));
        let keys = self.eviction.take_due_touches(redis_time);
        let is_single_server = self.is_single_server();
        let runs = keys.chunk_by(|previous, next| is_single_server || previous == next);
        for chunk in runs.flat_map(|run| run.chunks(KEYS_PER_TOUCH)) {
            let index = if self.clustered { self.view.owner(slot(&chunk[0])) } else { 0 };
            let command: Vec<&[u8]> =
                [&b"TOUCH"[..]].into_iter().chain(chunk.iter().map(|key| &**key)).collect();
            self.nodes[index].ask_with_arguments(Step::Touch, &command);
        }
    }
}
