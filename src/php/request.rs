//! Request memory: the values that this request has read or written, by group and then key.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use hashbrown::HashTable;

use super::eviction::{self, Evictions};
use super::zend::{self, Counter, Global, Key, KeyRef, Val, Zv};
use crate::clock::{MILLISECOND, Micros};
use crate::key::Scope;
use crate::store::{EvictedReads, Known, Space};

/// How far the coarse clock may be behind.
const COARSE_LAG: Micros = 20 * MILLISECOND;

const MOST_KEYS_FORESEEN: usize = 200;
/// The number of invalidated tags from which a sweep applies and forgets them.
const MAX_INVALID_TAGS: usize = 4096;

pub static MEMORY: Global<Memory> = Global::new(Memory::new());

/// What the request holds for a key.
pub enum Held {
    Value(Val),
    /// It was looked for, and is not there.
    Miss,
    /// The next read must ask again.
    Unread,
}

/// What can end a value from `ocp_remember` within the request. Other values last, as they do in core.
pub struct Watch {
    /// On the clock of [`zend::read_monotonic_clock`].
    pub expires_at: Micros,
    /// How long it took to compute, in microseconds.
    pub cost: u32,
    pub tags: Vec<Vec<u8>>,
    /// [`Memory::tag_epoch`] when the tags were last found to be intact.
    pub epoch: u64,
}

pub struct Slot {
    pub key: Key,
    pub held: Held,
    pub watch: Option<Box<Watch>>,
    pub known: Known,
}

impl Slot {
    pub fn value(&self) -> Option<&Val> {
        if let Held::Value(value) = &self.held { Some(value) } else { None }
    }

    /// Drops the value if it has expired or one of its tags was invalidated. The other arguments are the fields of
    /// [`Memory`].
    #[inline]
    fn check_watch(
        &mut self,
        invalid_tags: &BTreeMap<Vec<u8>, u64>,
        forgotten_tag_epoch: u64,
        tag_epoch: u64,
    ) {
        let Some(watch) = &mut self.watch else { return };
        let is_invalid = |tag| invalid_tags.get(tag).copied().unwrap_or(forgotten_tag_epoch) > watch.epoch;
        if watch.expires_at <= zend::read_monotonic_clock() || watch.tags.iter().any(is_invalid) {
            (self.held, self.watch) = (Held::Unread, None);
        } else {
            watch.epoch = tag_epoch;
        }
    }

    /// Whether it holds a value that Redis does not.
    pub fn is_private(&self) -> bool {
        self.value().is_some() && !matches!(self.known, Known::Seen(seen) if seen.live)
    }
}

/// One group on one site.
#[derive(Default)]
pub struct Table {
    pub slots: HashTable<Slot>,
    pub space: Option<Rc<Space>>,
    /// The summary of the reads that were evicted from `slots`.
    pub evicted: Option<Box<EvictedReads>>,
}

impl Table {
    #[inline(always)]
    pub fn find(&self, key: KeyRef<'_>) -> Option<&Slot> {
        self.slots.find(key.hash(), |slot| slot.key.as_ref() == key)
    }

    pub fn find_mut(&mut self, key: KeyRef<'_>) -> Option<&mut Slot> {
        self.slots.find_mut(key.hash(), |slot| slot.key.as_ref() == key)
    }

    #[inline]
    pub fn put(&mut self, key: KeyRef<'_>, held: Held, known: Known, watch: Option<Box<Watch>>) {
        eviction::count_insertions(1);
        let entry =
            self.slots.entry(key.hash(), |slot| slot.key.as_ref() == key, |slot| slot.key.as_ref().hash());
        entry.insert(Slot { key: key.to_owned(), held, watch, known });
    }

    pub fn remove(&mut self, key: KeyRef<'_>) -> Option<Slot> {
        Some(self.slots.find_entry(key.hash(), |slot| slot.key.as_ref() == key).ok()?.remove().0)
    }
}

pub struct Group {
    pub name: Key,
    pub global: bool,
    pub persistent: bool,
    /// The site whose table is at hand.
    scope: Scope,
    table: Table,
    others: BTreeMap<Scope, Table>,
}

impl Group {
    #[inline(always)]
    pub fn table(&mut self, scope: Scope) -> &mut Table {
        if self.scope != scope {
            self.switch(scope);
        }
        &mut self.table
    }

    /// The space of the table at hand, if the group is persistent and has been used.
    #[inline]
    pub fn space(&self) -> Option<&Space> {
        self.table.space.as_deref().filter(|_| self.persistent)
    }

    #[cold]
    fn switch(&mut self, scope: Scope) {
        let old = std::mem::replace(&mut self.table, self.others.remove(&scope).unwrap_or_default());
        if !old.slots.is_empty() || old.evicted.is_some() {
            self.others.insert(self.scope, old);
        }
        self.scope = scope;
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.others.values().chain([&self.table])
    }

    /// Drops the tables for which `keep` returns `false`. Returns whether any remain.
    pub fn retain_tables(&mut self, mut keep: impl FnMut(Scope, &mut Table) -> bool) -> bool {
        self.others.retain(|&scope, table| keep(scope, table));
        let keeps_current = keep(self.scope, &mut self.table);
        if !keeps_current {
            self.table = Table::default();
        }
        keeps_current || !self.others.is_empty()
    }

    pub fn clear(&mut self) {
        if let Some(space) = &self.table.space {
            space.usual_keys.set(self.table.slots.len().min(MOST_KEYS_FORESEEN));
        }
        (self.table, self.others) = Default::default();
    }
}

pub struct Memory {
    pub groups: HashTable<Group>,
    /// The name `default`, which an empty group stands for. It is set while the cache is in use.
    pub default_group: Option<Key>,
    pub multisite: bool,
    pub site: u64,
    pub hits: Cell<u64>,
    pub misses: Cell<u64>,
    /// `cache_hits` and `cache_misses` of `$wp_object_cache`.
    pub counters: [Option<Counter>; 2],
    /// Counts this request's invalidations of tags.
    pub tag_epoch: u64,
    /// The epoch at which each tag was last invalidated.
    pub invalid_tags: BTreeMap<Vec<u8>, u64>,
    /// Invalidations up to this epoch are no longer in `invalid_tags`.
    forgotten_tag_epoch: u64,
    /// `None` until the first sweep.
    pub evictions: Option<Box<Evictions>>,
}

impl Memory {
    pub const fn new() -> Self {
        Self {
            groups: HashTable::new(),
            default_group: None,
            multisite: false,
            site: 1,
            hits: Cell::new(0),
            misses: Cell::new(0),
            counters: [None, None],
            tag_epoch: 0,
            invalid_tags: BTreeMap::new(),
            forgotten_tag_epoch: 0,
            evictions: None,
        }
    }

    /// The scope that a group's keys are in now.
    #[inline(always)]
    pub fn scope(&self, global: bool) -> Scope {
        if global && self.multisite { None } else { Some(self.site) }
    }

    /// The group that a caller's argument names, if it is a string and has the current site's table at hand.
    #[inline(always)]
    pub fn current_group(&self, name: &Zv) -> Option<&Group> {
        let name = if name.bytes()?.is_empty() {
            self.default_group.as_ref()?.as_ref()
        } else {
            KeyRef::text(name)?
        };
        let group = self.groups.find(name.hash(), |group| group.name.as_ref() == name)?;
        (group.scope == self.scope(group.global)).then_some(group)
    }

    /// What is held for a key, if it surely still stands.
    #[inline(always)]
    pub fn held<'a>(&self, group: &'a Group, key: KeyRef<'_>) -> Option<&'a Held> {
        let slot = group.table.find(key)?;
        let ending = |watch: &Watch| {
            watch.epoch != self.tag_epoch
                || watch.expires_at <= zend::read_coarse_monotonic_clock() + COARSE_LAG
        };
        Some(if slot.watch.as_deref().is_some_and(ending) { &Held::Unread } else { &slot.held })
    }

    /// Counts one read.
    #[inline(always)]
    pub fn count_one(&self, hit: bool) {
        self.count(hit, 1);
    }

    /// Counts so many hits, or misses.
    #[inline(always)]
    pub fn count(&self, hit: bool, reads: u64) {
        let (count, counter) =
            if hit { (&self.hits, &self.counters[0]) } else { (&self.misses, &self.counters[1]) };
        count.set(count.get() + reads);
        if let Some(counter) = counter {
            counter.add(reads);
        }
    }

    #[inline]
    pub fn group(&mut self, name: KeyRef<'_>) -> &mut Group {
        let scope = Some(self.site);
        let entry = self.groups.entry(
            name.hash(),
            |group| group.name.as_ref() == name,
            |group| group.name.as_ref().hash(),
        );
        let create_group = || {
            eviction::count_insertions(1);
            let (table, others) = Default::default();
            Group { name: name.to_owned(), global: false, persistent: true, scope, table, others }
        };
        entry.or_insert_with(create_group).into_mut()
    }

    /// The slot of a key, once any value whose time or tag has ended is out of it.
    #[inline]
    pub fn slot(&mut self, group: KeyRef<'_>, scope: Scope, key: KeyRef<'_>) -> Option<&mut Slot> {
        let group = self.groups.find_mut(group.hash(), |other| other.name.as_ref() == group)?;
        let slot = group.table(scope).find_mut(key)?;
        slot.check_watch(&self.invalid_tags, self.forgotten_tag_epoch, self.tag_epoch);
        Some(slot)
    }

    /// If `invalid_tags` is large, applies it to every slot and empties it.
    pub fn apply_tag_invalidations(&mut self) {
        if self.invalid_tags.len() < MAX_INVALID_TAGS {
            return;
        }
        let tags = std::mem::take(&mut self.invalid_tags);
        let tables =
            self.groups.iter_mut().flat_map(|group| group.others.values_mut().chain([&mut group.table]));
        for slot in tables.flat_map(|table| &mut table.slots) {
            slot.check_watch(&tags, self.forgotten_tag_epoch, self.tag_epoch);
        }
        self.forgotten_tag_epoch = self.tag_epoch;
    }

    /// The summary that stands for the read of `key`, which has no slot, if that may have been evicted.
    pub fn find_evicted(&mut self, group: KeyRef<'_>, scope: Scope, key: KeyRef<'_>) -> Option<EvictedReads> {
        let evictions = self.evictions.take()?;
        let evicted = evictions.find(group, scope, key, self.group(group).table(scope));
        self.evictions = Some(evictions);
        evicted
    }

    /// The names of the groups that are `wanted`.
    pub fn groups_that(&self, wanted: fn(&Group) -> bool) -> Vec<Vec<u8>> {
        self.groups.iter().filter(|group| wanted(group)).map(|group| group.name.as_ref().to_vec()).collect()
    }

    /// Forgets every value, and every group that was not declared global or non-persistent.
    pub fn clear(&mut self) {
        self.groups.retain(|group| {
            group.clear();
            group.global || !group.persistent
        });
        self.invalid_tags.clear();
        self.evictions = None;
        eviction::reset_insertion_count();
    }
}
