//! Bounds request memory. Old entries without a value are evicted, as are groups that have nothing else. What
//! remains counts towards `memory_limit` once it is large.

use std::cell::Cell;

use super::request::{Held, MEMORY, Memory, Slot, Table};
use super::site;
use super::zend::{self, KeyRef, Reservation, Shared};
use crate::clock::Micros;
use crate::key::Scope;
use crate::store::{EvictedReads, KeyFilter, Known};

/// The number of insertions between sweeps. An entry survives the first sweep after its read.
const SWEEP_INTERVAL: usize = 14_000;
/// The size of request memory that does not count towards `memory_limit`.
const UNCOUNTED_BYTES: usize = 16 << 20;
/// An estimate for a table without its slots: the group, its context and its generation.
const TABLE_BYTES: usize = 768;
const WATCH_BYTES: usize = 128;

static INSERTION_COUNT: Shared<Cell<usize>> = Shared::new(Cell::new(0));
static NEXT_SWEEP_COUNT: Shared<Cell<usize>> = Shared::new(Cell::new(SWEEP_INTERVAL));
static WAS_LARGE: Shared<Cell<bool>> = Shared::new(Cell::new(false));

/// What the sweeps have left since request memory was last cleared.
#[derive(Default)]
pub struct Evictions {
    /// Holds `(group, scope, Some(key))` for each evicted read and `(group, scope, None)` for each evicted table.
    filter: KeyFilter,
    /// The summary of all evicted tables.
    tables: EvictedReads,
    /// The time of the last sweep, on Redis's clock.
    swept_at: Micros,
    reservation: Option<Reservation>,
}

impl Evictions {
    /// The summary that stands for the read of `key`, if that may have been evicted. `table` is its group's.
    pub fn find(
        &self,
        group: KeyRef<'_>,
        scope: Scope,
        key: KeyRef<'_>,
        table: &Table,
    ) -> Option<EvictedReads> {
        let contains = |key: Option<KeyRef<'_>>| self.filter.contains((group, scope, key));
        let summary = if contains(None) { Some(&self.tables) } else { table.evicted.as_deref() };
        summary.filter(|_| contains(Some(key))).copied()
    }

    /// Evicts the reads in `table` from before `cutoff`. Returns `false` if the table itself is to be dropped.
    fn sweep_table(&mut self, group: KeyRef<'_>, scope: Scope, table: &mut Table, cutoff: Micros) -> bool {
        let is_database_backed = table.space.as_ref().is_some_and(|space| space.is_database_backed);
        table.slots.retain(|slot| {
            let guards_writes = match (&slot.held, slot.known) {
                (Held::Value(_), _) => return true,
                (_, Known::Seen(seen)) if !seen.is_older_than(cutoff) => return true,
                (_, Known::Seen(seen)) => !seen.live || is_database_backed,
                // A miss that Redis has not confirmed is a delete that only this request knows of.
                (Held::Miss, _) => return true,
                (Held::Unread, known) => is_database_backed && !matches!(known, Known::Nothing),
            };
            if guards_writes {
                self.filter.insert((group, scope, Some(slot.key.as_ref())));
                table.evicted.get_or_insert_default().add(slot.known);
            }
            false
        });
        if table.slots.len() < table.slots.capacity() / 4 {
            table.slots.shrink_to_fit(|slot| slot.key.as_ref().hash());
        }
        !table.slots.is_empty()
    }

    fn record_dropped_table(&mut self, group: KeyRef<'_>, scope: Scope, table: &Table) {
        if let Some(evicted) = &table.evicted {
            self.filter.insert((group, scope, None::<KeyRef<'_>>));
            self.tables.add_other_group(evicted);
        }
    }
}

/// Counts new slots, or their equivalent in size.
#[inline(always)]
pub fn count_insertions(count: usize) {
    INSERTION_COUNT.set(INSERTION_COUNT.get() + count);
}

/// Restarts the count, for request memory that has been emptied.
pub fn reset_insertion_count() {
    if INSERTION_COUNT.take() >= SWEEP_INTERVAL {
        WAS_LARGE.set(true);
    }
    NEXT_SWEEP_COUNT.set(SWEEP_INTERVAL);
}

/// Whether request memory has been large enough for a sweep since the last call.
pub fn take_was_large() -> bool {
    WAS_LARGE.take()
}

/// Sweeps if that is due. Exceeding `memory_limit` is a fatal error here, so nothing may be borrowed.
#[inline]
pub fn sweep_if_due() {
    if INSERTION_COUNT.get() + MEMORY.borrow().invalid_tags.len() >= NEXT_SWEEP_COUNT.get() {
        sweep();
    }
}

#[cold]
fn sweep() {
    WAS_LARGE.set(true);
    let now = site::with_store(|store| store.now()).unwrap_or_default();
    let mut memory = MEMORY.borrow_mut();
    let mut evictions = memory.evictions.take().unwrap_or_default();
    let last_sweep = std::mem::replace(&mut evictions.swept_at, now);
    // After a large bulk call even the latest reads are too many to keep.
    let cutoff = if INSERTION_COUNT.take() > 2 * NEXT_SWEEP_COUNT.get() { Micros::MAX } else { last_sweep };
    evict_reads(&mut memory, &mut evictions, cutoff);
    memory.apply_tag_invalidations();

    let size = estimate_size(&memory) + evictions.filter.get_size();
    // A sweep visits everything, so its cost per insertion stays constant only if the interval grows.
    NEXT_SWEEP_COUNT.set(SWEEP_INTERVAL.max(size / size_of::<Slot>() / 16));
    evictions.reservation = None;
    memory.evictions = Some(evictions);
    drop(memory);
    let reservation = size.checked_sub(UNCOUNTED_BYTES).map(zend::reserve_memory);
    MEMORY.borrow_mut().evictions.get_or_insert_default().reservation = reservation;
}

fn evict_reads(memory: &mut Memory, evictions: &mut Evictions, cutoff: Micros) {
    // An empty table's summary is more precise than the one for all dropped tables, so a few are kept.
    let mut empty_table_allowance = 256_usize;
    memory.groups.retain(|group| {
        let name = group.name.clone();
        let has_tables = group.retain_tables(|scope, table| {
            if evictions.sweep_table(name.as_ref(), scope, table, cutoff) {
                return true;
            }
            if table.evicted.is_some() && empty_table_allowance > 0 {
                empty_table_allowance -= 1;
                return true;
            }
            evictions.record_dropped_table(name.as_ref(), scope, table);
            false
        });
        has_tables || group.global || !group.persistent
    });
    if memory.groups.len() < memory.groups.capacity() / 4 {
        memory.groups.shrink_to_fit(|group| group.name.as_ref().hash());
    }
}

/// The bytes that request memory takes outside PHP's heap.
fn estimate_size(memory: &Memory) -> usize {
    let estimate_table_size = |table: &Table| {
        let watches = table.slots.iter().filter_map(|slot| slot.watch.as_ref());
        let watch_bytes: usize = watches.map(|watch| WATCH_BYTES * (1 + watch.tags.len())).sum();
        TABLE_BYTES + table.slots.allocation_size() + watch_bytes
    };
    memory.groups.iter().flat_map(|group| group.tables()).map(estimate_table_size).sum()
}
