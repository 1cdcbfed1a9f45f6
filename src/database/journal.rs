//! What one transaction has done to the cache, and what is left to do when it ends.

use std::collections::{HashMap, HashSet};

use foldhash::fast::RandomState;

use crate::invalidation_log::{Invalidation, KeyCondition};
use crate::key::DataKey;

/// Past this many keys, further ones are remembered by group.
const MAX_KEYS: usize = 250_000;

/// The last thing that a transaction did to a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It cached rows, in request memory only.
    Filled,
    /// It deleted the key in Redis, and may hold a new value in request memory.
    Invalidated,
    /// It stored the value with this token in Redis.
    Stored(u64),
    /// It took the lock, or changed the counter, with this token.
    Counted(u64),
}

/// The work that follows the end of a transaction, or of a part of one.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Cleanup {
    /// What to remove from request memory.
    pub discarded: Vec<Invalidation>,
    /// What to invalidate in Redis.
    pub invalidations: Vec<Invalidation>,
    /// Records, each with its token, that the flushes among `invalidations` must not remove.
    pub survivors: Vec<(DataKey, u64)>,
}

impl Cleanup {
    /// Leaves alone the record with `token`, which was written to `key` after the transaction.
    pub(super) fn spare_record(&mut self, key: &DataKey, token: u64) {
        self.invalidations
            .retain(|invalidation| !matches!(invalidation, Invalidation::Key(other, _) if other == key));
        if !self.invalidations.is_empty() {
            self.survivors.push((key.clone(), token));
        }
    }
}

struct Entry {
    change: Change,
    was_invalidated: bool,
    /// Its last index in the log, unless that part of the log was rolled back.
    log_index: Option<usize>,
}

#[derive(Default)]
pub(super) struct Journal {
    entries: HashMap<DataKey, Entry, RandomState>,
    /// The keys in the order of their first change after each savepoint.
    log: Vec<DataKey>,
    /// The length of the log at each savepoint.
    savepoints: HashMap<Vec<u8>, usize, RandomState>,
    last_savepoint: usize,
    /// Invalidations of more than a key, and of literal keys.
    flushes: HashSet<Invalidation, RandomState>,
    /// The groups of the keys past [`MAX_KEYS`], each with whether a rollback must flush it.
    overflow: HashMap<Vec<u8>, bool, RandomState>,
}

impl Journal {
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn record_change(&mut self, key: &DataKey, change: Change) {
        if self.entries.len() >= MAX_KEYS && !self.entries.contains_key(key) {
            *self.overflow.entry(key.group.clone()).or_default() |= matches!(change, Change::Stored(_));
            if change == Change::Invalidated {
                self.record_flush(Invalidation::Group(key.group.clone()));
            }
            return;
        }
        let entry = self.entries.entry(key.clone()).or_insert(Entry {
            change,
            was_invalidated: false,
            log_index: None,
        });
        entry.was_invalidated |= change == Change::Invalidated;
        // A fill does not make up for an earlier invalidation, since it never reaches Redis.
        if change != Change::Filled {
            entry.change = change;
        }
        if entry.log_index.is_none_or(|index| index < self.last_savepoint) {
            entry.log_index = Some(self.log.len());
            self.log.push(key.clone());
        }
    }

    pub(super) fn record_flush(&mut self, flush: Invalidation) {
        self.flushes.insert(flush);
    }

    pub(super) fn has_flushed(&self, flush: &Invalidation) -> bool {
        self.flushes.contains(flush)
    }

    /// Whether Redis may hold, under `key`, what another request made of the rows before this transaction.
    pub(super) fn hides(&self, key: &DataKey) -> bool {
        match self.entries.get(key).map(|entry| entry.change) {
            Some(Change::Invalidated) => true,
            Some(Change::Stored(_) | Change::Counted(_)) => false,
            Some(Change::Filled) | None => {
                !self.flushes.is_empty()
                    && [
                        Invalidation::Everything,
                        Invalidation::Scope(key.scope),
                        Invalidation::Group(key.group.clone()),
                    ]
                    .iter()
                    .any(|flush| self.has_flushed(flush))
            }
        }
    }

    pub(super) fn set_savepoint(&mut self, name: &[u8]) {
        self.last_savepoint = self.log.len();
        self.savepoints.insert(name.to_vec(), self.log.len());
    }

    pub(super) fn release_savepoint(&mut self, name: &[u8]) {
        self.savepoints.remove(name);
    }

    /// Undoes what followed the savepoint `name`, or everything if it is `None` or unknown. It takes time
    /// in proportion to what it undoes.
    pub(super) fn roll_back(&mut self, name: Option<&[u8]>, cleanup: &mut Cleanup) {
        let start =
            name.and_then(|name| self.savepoints.get(name)).map_or(0, |&start| start.min(self.log.len()));
        self.last_savepoint = start;
        for key in self.log.drain(start..) {
            let Some(entry) = self.entries.get_mut(&key) else { continue };
            entry.log_index = None;
            if let Change::Stored(token) = entry.change {
                cleanup.invalidations.push(Invalidation::Key(key.clone(), KeyCondition::Token(token)));
                // An earlier delete that this value replaced still counts.
                entry.change = if entry.was_invalidated { Change::Invalidated } else { Change::Filled };
            }
            cleanup.discarded.push(Invalidation::Key(key, KeyCondition::Always));
        }
        for (group, has_stored) in &mut self.overflow {
            cleanup.discarded.push(Invalidation::Group(group.clone()));
            if std::mem::take(has_stored) {
                cleanup.invalidations.push(Invalidation::Group(group.clone()));
            }
        }
    }

    /// The keys that other requests may have filled from the old rows.
    pub(super) fn list_invalidated_keys(&self) -> impl Iterator<Item = &DataKey> {
        self.entries.iter().filter(|(_, entry)| entry.change == Change::Invalidated).map(|(key, _)| key)
    }

    /// Repeats the invalidations, now that other requests see the new rows.
    pub(super) fn commit(&self, cleanup: &mut Cleanup) {
        let keys =
            self.list_invalidated_keys().map(|key| Invalidation::Key(key.clone(), KeyCondition::UnlessLock));
        cleanup.invalidations.extend(keys.chain(self.flushes.iter().cloned()));
        if !self.flushes.is_empty() {
            cleanup.survivors.extend(self.entries.iter().filter_map(|(key, entry)| match entry.change {
                Change::Stored(token) | Change::Counted(token) => Some((key.clone(), token)),
                Change::Filled | Change::Invalidated => None,
            }));
        }
    }
}
