//! One group on one site: its key names, stamps and policies.

use std::cell::Cell;
use std::rc::Rc;

use super::groups::is_database_backed;
use super::stamp::{Stamp, Stamps};
use super::{Map, Store};
use crate::key::{self, Cover, Scope};
use crate::record::Seal;
use crate::ttl::Policy;

/// Spaces and stamps may exceed a quarter of `worker_memory`, at this size each, only during a request.
const ENTRY_BYTES: usize = 256;
const MIN_RETAINED_ENTRIES: usize = 4096;

/// One group on one site.
#[derive(Clone)]
pub struct Space {
    /// The site.
    pub scope: Scope,
    /// The group.
    pub group: Box<[u8]>,
    /// Its TTL policy.
    pub policy: Policy,
    /// Whether its entries are copies of database rows. There `add` and `set` are fills, never locks.
    pub is_database_backed: bool,
    /// Whether `ocp_remember` takes leases in it.
    pub protected: bool,
    /// How many keys the last request to use it held, by which the next sizes its table.
    pub usual_keys: Cell<usize>,
    pub(super) prefetchable: bool,
    pub(super) start: Box<[u8]>,
    /// The cache's, the site's and the group's.
    pub(super) stamps: [Rc<Stamp>; 3],
}

impl Space {
    /// The name in Redis of `key`.
    pub fn name(&self, key: &[u8]) -> Vec<u8> {
        let mut name = Vec::with_capacity(self.start.len() + key.len() + 8);
        self.write_name(&mut name, key);
        name
    }

    /// Replaces what `name` holds with the name in Redis of `key`.
    #[inline]
    pub fn write_name(&self, name: &mut Vec<u8>, key: &[u8]) {
        name.clear();
        name.extend_from_slice(&self.start);
        key::escape_into(name, key);
    }

    /// The seal, if Redis will say when it changes.
    #[inline]
    pub(super) fn held_seal(&self) -> Option<Seal> {
        self.seal().filter(|_| self.stamps.iter().all(|stamp| stamp.is_held()))
    }

    /// The stamps as last read, if all three were there.
    #[inline]
    pub(super) fn seal(&self) -> Option<Seal> {
        let [cache, site, group] = &self.stamps;
        Some([cache.token()?, site.token()?, group.token()?])
    }
}

impl Store {
    /// The space of `group` on one site.
    pub fn space(&mut self, scope: Scope, group: &[u8]) -> Rc<Space> {
        let id = &mut self.memory.scratch;
        id.clear();
        id.push(scope.is_some().into());
        id.extend_from_slice(&scope.unwrap_or(0).to_ne_bytes());
        id.extend_from_slice(group);
        if let Some(space) = self.spaces.get(id.as_slice()) {
            return Rc::clone(space);
        }
        let id = id.as_slice().into();
        self.shed_spaces();
        let listed = |names: &[String]| names.iter().any(|name| name.as_bytes() == group);
        let covers = [Cover::Cache, Cover::Scope(scope), Cover::Group(group)];
        let space = Rc::new(Space {
            scope,
            group: group.into(),
            policy: Policy::new(&self.config, group),
            is_database_backed: is_database_backed(group),
            protected: self.config.stampede_groups.as_deref().is_none_or(listed),
            usual_keys: Cell::new(0),
            prefetchable: self.config.prefetch && !listed(&self.config.non_prefetchable_groups),
            start: self.keyspace.group_start(scope, group).into(),
            stamps: covers.map(|cover| self.stamps.named(self.keyspace.stamp(cover))),
        });
        self.spaces.insert(id, Rc::clone(&space));
        space
    }

    /// The tokens under which this request may have read the database; 0 for a stamp that it has not met.
    pub(super) fn seal_relied_on(&self, space: &Space) -> Seal {
        space.stamps.each_ref().map(|stamp| self.stamps.relied_on(stamp))
    }

    /// The stamp of a tag.
    pub(super) fn tag_stamp(&mut self, tag: &[u8]) -> Rc<Stamp> {
        self.shed_spaces();
        self.stamps.named(self.keyspace.stamp(Cover::Tag(tag)))
    }

    /// Between requests, empties worker memory if the last one used more spaces and stamps than their share of
    /// it holds. Returns whether it did.
    pub fn shed_excess_spaces(&mut self) -> bool {
        let max_count = (self.config.worker_memory / 4 / ENTRY_BYTES).max(MIN_RETAINED_ENTRIES);
        if self.spaces.len() + self.stamps.len() + std::mem::take(&mut self.memory.shed_count) <= max_count {
            return false;
        }
        // Records that were allocated between the spaces would keep the allocator from releasing their pages.
        self.forget_everything();
        (self.spaces, self.stamps) = (Map::default(), Stamps::new(&self.keyspace, &self.config));
        true
    }

    /// Plugins make groups and tags without bound, so past a share of the budget the unused ones go.
    fn shed_spaces(&mut self) {
        let count = self.spaces.len() + self.stamps.len();
        if count >= self.stamps.shed_at {
            self.spaces.retain(|_, space| Rc::strong_count(space) > 1);
            self.stamps.shed(self.spaces.len());
            self.memory.shed_count += count - self.spaces.len() - self.stamps.len();
        }
    }
}
