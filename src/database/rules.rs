//! Decides what a `set`, `add` or `replace` means. `docs/transactions.md` has the same rules as a table.

use super::GroupKind;
use crate::record::Role;

/// What the request last learned of the key that it writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PriorRead {
    /// Nothing.
    None,
    /// A miss. If a SQL statement has run since (`has_queried`), the write probably caches its result.
    Miss {
        /// Whether a SQL statement has run since the read.
        has_queried: bool,
        /// Whether Redis reported the miss. If not, the key may hold a value.
        is_confirmed: bool,
    },
    /// A value other than a lock, or that its own copy is outdated.
    Value,
    /// A lock.
    Lock {
        /// Whether this request took it.
        is_own: bool,
    },
}

/// What a write is, which decides how transactions and failures treat it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteKind {
    /// A copy of rows that have not changed. It may be dropped, and never invalidates anything.
    Fill,
    /// A copy of rows that may have changed. If it is not stored, the key must be invalidated.
    RowChange,
    /// A value that may exist only in the cache, such as a transient.
    Value,
    /// A lock, or the start of a counter.
    Lock,
}

/// What to record when a write could not be sent to Redis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailurePolicy {
    /// Nothing: whatever the key holds is still right.
    Ignore,
    /// A pending invalidation, unless this host has a recent one for the key.
    RecordOnce,
    /// A pending invalidation.
    Record,
}

/// Everything that the rules depend on.
#[derive(Clone, Copy, Debug)]
pub struct WriteFacts {
    /// Whether the call is an `add`.
    pub is_add: bool,
    /// The kind of the entry.
    pub group: GroupKind,
    /// Whether the group is one of the two that hold transients.
    pub is_transient: bool,
    /// Whether the caller gave a TTL.
    pub has_ttl: bool,
    /// Whether the value is neither an array nor an object.
    pub is_scalar: bool,
    /// Whether the value is `1` or `true`, as most locks are.
    pub is_flag: bool,
    /// What the request knows of the key.
    pub prior: PriorRead,
    /// Whether the request has a database, and has neither written to it nor deleted a copy of a row.
    pub is_read_only: bool,
    /// Whether the request's HTTP method is GET or HEAD.
    pub is_page_view: bool,
    /// Whether a transaction is open.
    pub in_transaction: bool,
}

impl WriteFacts {
    /// What the write is.
    pub fn classify(&self) -> WriteKind {
        match self.group {
            _ if self.is_lock() => WriteKind::Lock,
            GroupKind::Data => WriteKind::Value,
            _ if self.is_add || self.is_set_after_miss() => WriteKind::Fill,
            GroupKind::Queries if self.prior != PriorRead::None => WriteKind::Fill,
            _ => WriteKind::RowChange,
        }
    }

    /// The role of the record that the write stores.
    pub fn choose_role(&self) -> Role {
        match self.classify() {
            WriteKind::Lock => Role::Lock,
            WriteKind::Value if !(self.is_add && self.has_queried()) => Role::Data,
            _ => Role::Copy,
        }
    }

    /// What to record if Redis cannot be reached.
    pub fn choose_failure_policy(&self) -> FailurePolicy {
        let is_browsing = self.is_read_only && self.is_page_view;
        match self.prior {
            _ if self.is_add || self.classify() == WriteKind::Fill => FailurePolicy::Ignore,
            PriorRead::Miss { is_confirmed: true, .. } if self.is_read_only => FailurePolicy::Ignore,
            // A page that caches the result of a query changes nothing. A transient may be state, though.
            _ if is_browsing && self.has_queried() && !self.is_transient => FailurePolicy::Ignore,
            _ if is_browsing => FailurePolicy::RecordOnce,
            _ => FailurePolicy::Record,
        }
    }

    /// Whether the write follows a miss and then a SQL statement.
    pub fn has_queried(&self) -> bool {
        matches!(self.prior, PriorRead::Miss { has_queried: true, .. })
    }

    fn is_lock(&self) -> bool {
        match self.prior {
            // A `set` or `replace` by the holder extends its lock.
            prior if !self.is_add => self.has_ttl && prior == PriorRead::Lock { is_own: true },
            _ if self.has_queried() => self.has_ttl && self.is_flag,
            _ if self.group == GroupKind::Data => self.has_ttl || self.is_scalar,
            prior => self.has_ttl && prior != PriorRead::Value,
        }
    }

    /// Whether a `set` only caches what a request that changes nothing found missing. Without a query, that
    /// is a value such as `last_changed`. A transaction may yet change the row, so there it takes a query.
    fn is_set_after_miss(&self) -> bool {
        let PriorRead::Miss { has_queried, is_confirmed } = self.prior else { return false };
        let is_known_absent = is_confirmed || self.is_page_view;
        self.is_read_only && (has_queried || is_known_absent && !self.in_transaction)
    }
}
