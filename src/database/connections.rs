//! The state of each database connection: whether a transaction is open on it, and what that has changed.
//!
//! A cache call does not say which connection it belongs to, so it counts for every open transaction. One on
//! a connection other than WordPress's counts only once it has written, and never for a transient.

use super::Statement;
use super::journal::{Change, Cleanup, Journal};
use crate::invalidation_log::Invalidation;
use crate::key::DataKey;

/// Identifies a connection among those that are open.
pub type ConnectionId = u64;

/// The connection that a statement runs on.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// Its id.
    pub id: ConnectionId,
    /// Whether it is `$wpdb`'s.
    pub is_main: bool,
}

/// What is known of a statement when its caller gets control back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// It succeeded.
    Succeeded,
    /// It failed with this MySQL error code.
    Failed(i64),
    /// It may still be running. It is taken to succeed, and to be over when the connection is next used.
    Pending,
}

/// `ER_LOCK_DEADLOCK`, with which the server rolls the transaction back.
const DEADLOCK: i64 = 1213;
/// `ER_CONNECTION_KILLED`, `CR_SERVER_GONE_ERROR`, `CR_SERVER_LOST` and `ER_CLIENT_INTERACTION_TIMEOUT`.
const CONNECTION_LOST: [i64; 4] = [1927, 2006, 2013, 4031];
/// `ER_PARSE_ERROR`, with which a statement has no effect at all.
const SYNTAX_ERROR: i64 = 1064;

/// A statement that only may commit repeats the invalidations of a transaction with up to this many keys. A
/// larger one waits for its end, or a call per row would take quadratic time.
const MAX_KEYS_PER_CALL: usize = 100;

#[derive(Default)]
struct Transaction {
    has_written: bool,
    /// Whether a statement in it may have committed it.
    may_have_ended: bool,
    journal: Journal,
}

struct Connection {
    link: Link,
    autocommit: bool,
    transaction: Option<Transaction>,
    /// What follows a COMMIT that may still be running.
    deferred: Cleanup,
}

/// The connections that are in a transaction, or have work left from one.
#[derive(Default)]
pub struct Connections(Vec<Connection>);

impl Connections {
    /// No connection is in a transaction.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Whether no connection has any state, which is the usual case.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether cache calls are inside a transaction.
    pub fn in_transaction(&self) -> bool {
        self.list_journals().next().is_some()
    }

    /// The ids of the connections that have state.
    pub fn list_ids(&self) -> Vec<ConnectionId> {
        self.0.iter().map(|connection| connection.link.id).collect()
    }

    /// Whether a read of `key` must not use Redis, because an open transaction has invalidated it.
    pub fn hides(&self, key: &DataKey) -> bool {
        self.list_journals().any(|journal| journal.hides(key))
    }

    /// Whether an open transaction has invalidated `flush`.
    pub fn has_flushed(&self, flush: &Invalidation) -> bool {
        self.list_journals().any(|journal| journal.has_flushed(flush))
    }

    /// Records a change of `key` in the open transactions.
    pub fn record_change(&mut self, key: &DataKey, change: Change) {
        let is_transient = super::is_transient_group(&key.group);
        for Connection { link, transaction, deferred, .. } in &mut self.0 {
            if let Change::Stored(token) | Change::Counted(token) = change {
                deferred.spare_record(key, token);
            }
            if let Some(open) = transaction.as_mut().filter(|open| link.is_main || open.has_written)
                && (link.is_main || !is_transient || change == Change::Invalidated)
            {
                open.journal.record_change(key, change);
            }
        }
    }

    /// Records an invalidation in the open transactions.
    pub fn record_invalidation(&mut self, invalidation: &Invalidation) {
        if let Invalidation::Key(key, _) = invalidation {
            return self.record_change(key, Change::Invalidated);
        }
        for Connection { link, transaction, .. } in &mut self.0 {
            if let Some(open) = transaction.as_mut().filter(|open| link.is_main || open.has_written) {
                open.journal.record_flush(invalidation.clone());
            }
        }
    }

    /// Returns the keys to fence before `statement` is sent on the connection `id`: if it may commit, those
    /// that the transaction has invalidated.
    pub fn list_keys_to_fence(&self, id: ConnectionId, statement: &Statement) -> Vec<DataKey> {
        let connection = self.0.iter().find(|connection| connection.link.id == id);
        match connection.filter(|connection| connection.may_commit(statement)) {
            Some(Connection { transaction: Some(open), .. }) => {
                open.journal.list_invalidated_keys().cloned().collect()
            }
            _ => Vec::new(),
        }
    }

    /// Returns the work that had to wait until the connection `id` was used again.
    pub fn take_deferred(&mut self, id: ConnectionId) -> Cleanup {
        let connection = self.0.iter_mut().find(|connection| connection.link.id == id);
        connection.map(|connection| std::mem::take(&mut connection.deferred)).unwrap_or_default()
    }

    /// Follows a statement that has run on `link`, and returns the work that is due.
    pub fn apply(&mut self, link: Link, statement: &Statement, completion: Completion) -> Cleanup {
        let index = self.0.iter().position(|connection| connection.link.id == link.id).unwrap_or_else(|| {
            self.0.push(Connection {
                link,
                autocommit: true,
                transaction: None,
                deferred: Cleanup::default(),
            });
            self.0.len() - 1
        });
        let connection = &mut self.0[index];
        connection.link.is_main |= link.is_main;
        let cleanup = connection.apply(statement, completion);
        if connection.transaction.is_none() && connection.deferred == Cleanup::default() {
            self.0.swap_remove(index);
        }
        cleanup
    }

    fn list_journals(&self) -> impl Iterator<Item = &Journal> {
        self.0.iter().filter_map(|Connection { link, transaction, .. }| {
            transaction.as_ref().filter(|open| link.is_main || open.has_written).map(|open| &open.journal)
        })
    }
}

impl Connection {
    fn may_commit(&self, statement: &Statement) -> bool {
        match statement {
            Statement::Begin | Statement::Commit { .. } | Statement::ImplicitCommit => true,
            Statement::Opaque => {
                self.transaction.as_ref().is_some_and(|open| open.journal.len() <= MAX_KEYS_PER_CALL)
            }
            Statement::Autocommit(is_on) => *is_on && !self.autocommit,
            _ => false,
        }
    }

    fn apply(&mut self, statement: &Statement, completion: Completion) -> Cleanup {
        let mut cleanup = Cleanup::default();
        let may_commit = self.may_commit(statement);
        if let Some(open) = &mut self.transaction {
            open.has_written |= matches!(statement, Statement::Write | Statement::Opaque);
            if may_commit {
                open.journal.commit(if completion == Completion::Pending {
                    &mut self.deferred
                } else {
                    &mut cleanup
                });
            }
        }
        match (statement, completion) {
            (_, Completion::Failed(DEADLOCK)) => self.roll_back(&mut cleanup),
            (_, Completion::Failed(code)) if CONNECTION_LOST.contains(&code) => self.disconnect(&mut cleanup),
            (_, Completion::Failed(SYNTAX_ERROR)) => {}
            // The commit comes before the work that failed.
            (Statement::ImplicitCommit, _) => self.transaction = None,
            (Statement::Opaque, _) => self.transaction.iter_mut().for_each(|open| open.may_have_ended = true),
            (Statement::Read | Statement::Write, _) | (_, Completion::Failed(_)) => {}
            (Statement::Begin, _) => self.transaction = Some(Transaction::default()),
            (Statement::Commit { chain }, _) => self.transaction = chain.then(Transaction::default),
            (Statement::Rollback { chain }, _) => {
                self.roll_back(&mut cleanup);
                self.transaction = chain.then(Transaction::default);
            }
            (Statement::Autocommit(is_on), _) => {
                self.autocommit = *is_on;
                self.transaction.take_if(|_| may_commit);
            }
            (Statement::Disconnect, _) => self.disconnect(&mut cleanup),
            (Statement::Savepoint(name), _) => {
                self.transaction.iter_mut().for_each(|open| open.journal.set_savepoint(name));
            }
            (Statement::Release(name), _) => {
                self.transaction.iter_mut().for_each(|open| open.journal.release_savepoint(name));
            }
            (Statement::RollbackTo(name), _) => {
                self.transaction.iter_mut().for_each(|open| open.journal.roll_back(Some(name), &mut cleanup));
            }
        }
        if !self.autocommit {
            self.transaction.get_or_insert_default();
        }
        cleanup
    }

    fn roll_back(&mut self, cleanup: &mut Cleanup) {
        if let Some(mut open) = self.transaction.take() {
            open.journal.roll_back(None, cleanup);
            if open.may_have_ended {
                open.journal.commit(cleanup);
            }
        }
    }

    /// The server rolls back, unless a statement that could not be followed has committed.
    fn disconnect(&mut self, cleanup: &mut Cleanup) {
        self.autocommit = true;
        if let Some(open) = self.transaction.take_if(|open| open.may_have_ended) {
            open.journal.commit(cleanup);
        }
        self.roll_back(cleanup);
    }
}
