//! The groups that plugins declare database-backed during a request.

use std::rc::Rc;

use super::{Space, Store};
use crate::database::{GroupKind, is_row_key};
use crate::key::Scope;

/// Whether `group` is database-backed by its name.
pub(super) fn is_database_backed(group: &[u8]) -> bool {
    GroupKind::of(group) == GroupKind::Rows
}

impl Space {
    /// What the group's entries are.
    #[inline]
    pub fn get_kind(&self) -> GroupKind {
        match self.is_database_backed {
            true => GroupKind::Rows,
            false if crate::ttl::is_query_group(&self.group) => GroupKind::Queries,
            false => GroupKind::Data,
        }
    }

    /// What the entry `key` is.
    pub fn get_entry_kind(&self, key: &[u8]) -> GroupKind {
        if is_row_key(&self.group, key) { GroupKind::Rows } else { self.get_kind() }
    }
}

impl Store {
    /// Treats `group` as database-backed for the rest of this request.
    pub fn declare_database_group(&mut self, group: &[u8]) {
        self.database_groups.insert(group.into(), ());
    }

    /// [`Self::space`], as this request has declared `group`.
    #[inline]
    pub fn get_declared_space(&mut self, scope: Scope, group: &[u8]) -> Rc<Space> {
        let space = self.space(scope, group);
        match !self.database_groups.is_empty() && self.database_groups.contains_key(group) {
            true => Rc::new(Space { is_database_backed: true, ..Space::clone(&space) }),
            false => space,
        }
    }
}
