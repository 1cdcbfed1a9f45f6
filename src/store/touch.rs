//! Tells Redis which keys and stamps are in use. What worker memory serves looks idle there, and under an LRU
//! or LFU policy would be evicted first.

use std::hash::BuildHasher;
use std::rc::Rc;

use super::stamp::Stamp;
use super::{Space, Store};
use crate::clock::{self, MILLISECOND, Micros, SECOND};
use crate::key::Cover;
use crate::link::Batch;

/// How often pipelines touch a stamp that they rely on.
const TOUCH_INTERVAL: Micros = 250 * MILLISECOND;
/// Bounds the memory of [`LfuTouches`].
const MAX_LFU_HASHES: usize = 28_000;
/// Under LFU, how often a worker touches a key the first time. Redis counts accesses logarithmically, and a write
/// that is read back already counts one, so it takes 11 on average to outrank a key that nobody reads.
const FIRST_LFU_TOUCH_COUNT: usize = 40;
const MAX_FIRST_LFU_TOUCHES_PER_REQUEST: usize = 128;

/// The hashes of the keys that got [`FIRST_LFU_TOUCH_COUNT`].
#[derive(Default)]
pub(super) struct LfuTouches(foldhash::HashSet<u64>);

impl LfuTouches {
    /// Returns how often to touch `key` now. A first touch is taken from `first_touch_quota`.
    fn record_touch(&mut self, key: &[u8], first_touch_quota: &mut usize) -> usize {
        if self.0.len() >= MAX_LFU_HASHES {
            self.0.clear();
        }
        if *first_touch_quota > 0 && self.0.insert(self.0.hasher().hash_one(key)) {
            *first_touch_quota -= 1;
            return FIRST_LFU_TOUCH_COUNT;
        }
        1
    }
}

impl Store {
    /// Whether Redis is so full that [`Self::queue_touches`] should follow each request.
    pub fn needs_touches(&self) -> bool {
        self.link.needs_touches()
    }

    /// Has the link touch those `used` keys that worker memory holds, and their stamps.
    pub fn queue_touches(&mut self, used: &[(Rc<Space>, Vec<Vec<u8>>)]) {
        let instance_key = self.uses_restart_check().then(|| self.get_instance_key());
        let is_lfu =
            ["allkeys-lfu", "volatile-lfu"].into_iter().any(|policy| self.link.has_eviction_policy(policy));
        let mut first_touch_quota = if is_lfu { MAX_FIRST_LFU_TOUCHES_PER_REQUEST } else { 0 };
        // What this request has just written may never be read again.
        let written_before = self.request_start().max(self.now().saturating_sub(SECOND));
        let (lfu_touches, link) = (&mut self.maintenance.lfu_touches, &mut self.link);
        let mut touch =
            |key: &[u8]| link.queue_touches(key, lfu_touches.record_touch(key, &mut first_touch_quota));
        instance_key.iter().for_each(|key| touch(key));
        used.iter().flat_map(|(space, _)| &space.stamps).for_each(|stamp| touch(&stamp.name));
        for name in used.iter().flat_map(|(_, names)| names) {
            let header = self.memory.get(name).and_then(|entry| entry.record.header.as_ref());
            if let Some(header) = header.filter(|header| header.written_at < written_before) {
                touch(name);
                header.tags.iter().for_each(|tag| touch(&self.keyspace.stamp(Cover::Tag(&tag.name))));
            }
        }
    }

    /// Makes `batch`, which relies on the held ones of `stamps` without reading them, touch those that are due.
    /// A stamp then never looks more idle than its records, however long the request lasts.
    pub(super) fn touch_held_stamps<'a>(
        &self,
        batch: &mut Batch,
        stamps: impl Iterator<Item = &'a Rc<Stamp>>,
    ) {
        if !self.link.needs_touches() {
            return;
        }
        let (now, mut names) = (clock::monotonic(), Vec::new());
        for stamp in stamps.filter(|stamp| stamp.is_held() && now >= stamp.touch_at.get()) {
            stamp.touch_at.set(now + TOUCH_INTERVAL);
            names.push(&*stamp.name);
        }
        self.push_for_keys(batch, b"TOUCH", &names);
    }
}
