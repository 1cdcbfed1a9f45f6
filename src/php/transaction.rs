//! Applies the rules of [`crate::database`] to this request: to its memory, and to Redis.

use std::cell::Cell;

use super::request::{Held, MEMORY};
use super::target::{self, Target};
use super::zend::{self, Function, Global, Key, KeyRef, Shared, Val};
use super::{flush, mysqli, site};
use crate::database::{
    Change, Cleanup, Completion, ConnectionId, Connections, Link, Statement, parse_statement,
};
use crate::invalidation_log::Invalidation;
use crate::key::DataKey;
use crate::store::{Known, Store};

/// The connection of a `db.php` that does not use mysqli. No object has this handle.
const FILTERED_LINK: Link = Link { id: 0, is_main: true };

static CONNECTIONS: Global<Connections> = Global::new(Connections::new());
/// Whether the request has written to the database, or deleted a copy of a row.
static HAS_WRITTEN: Shared<Cell<bool>> = Shared::new(Cell::new(false));

pub const FUNCTIONS: &[Function] = &[
    function!("in_transaction(): bool", |_| Val::bool(is_open())),
    function!("has_written(): bool", |_| Val::bool(HAS_WRITTEN.get())),
    function!("observe_statement(string $sql): void", |frame| {
        if let Some(statement) =
            frame.argument(0).bytes().filter(|_| !mysqli::is_used_by_wordpress()).and_then(parse_statement)
        {
            prepare_for(FILTERED_LINK.id, std::slice::from_ref(&statement));
            follow(FILTERED_LINK, &statement, Completion::Pending);
        }
        Val::NULL
    }),
];

/// Resets the state of the previous request.
pub fn start_request() {
    CONNECTIONS.free();
    CONNECTIONS.take();
    HAS_WRITTEN.set(false);
    mysqli::start_request();
}

/// Ends the transactions that are still open at the end of the request, as the server will.
pub fn roll_back_open() {
    let ids = CONNECTIONS.borrow().list_ids();
    ids.into_iter().for_each(disconnect);
}

/// [`roll_back_open`], once request memory is gone and no PHP code can run.
pub fn finish_request() {
    let mut connections = CONNECTIONS.take();
    for id in connections.list_ids() {
        let deferred = connections.take_deferred(id);
        let last =
            connections.apply(Link { id, is_main: false }, &Statement::Disconnect, Completion::Succeeded);
        site::with_store(|store| [deferred, last].iter().for_each(|cleanup| store.apply_cleanup(cleanup)));
    }
}

/// Whether no connection is in a transaction, or has work left from one.
#[inline]
pub fn is_idle() -> bool {
    CONNECTIONS.borrow().is_idle()
}

/// Whether cache calls are inside a transaction.
#[inline]
pub fn is_open() -> bool {
    !is_idle() && CONNECTIONS.borrow().in_transaction()
}

/// Ends the transactions of connections whose objects PHP has freed.
#[inline]
pub fn close_freed_connections() {
    if !is_idle() {
        let is_freed = |&id: &ConnectionId| id != FILTERED_LINK.id && !mysqli::is_connection_alive(id);
        let ids = CONNECTIONS.borrow().list_ids();
        ids.into_iter().filter(is_freed).for_each(disconnect);
    }
}

/// Whether the request has a database, and has changed nothing in it.
pub fn is_read_only() -> bool {
    !HAS_WRITTEN.get() && has_database()
}

/// Whether WordPress has a database, whose statements are observed.
pub fn has_database() -> bool {
    zend::variable("wpdb").is_some_and(|wpdb| wpdb.is_object())
}

/// Notes that rows have changed, perhaps in a way that is not observed.
pub fn mark_written() {
    HAS_WRITTEN.set(true);
}

/// Whether a read of `key` must not use Redis, where others may have cached the rows from before the transaction.
#[inline]
pub fn hides(target: &Target, key: KeyRef<'_>) -> bool {
    !is_idle() && CONNECTIONS.borrow().hides(&get_data_key(target, key))
}

/// Whether an open transaction has invalidated one of `tags`.
pub fn hides_tags(tags: &[Vec<u8>]) -> bool {
    !is_idle() && tags.iter().any(|tag| CONNECTIONS.borrow().has_flushed(&Invalidation::Tag(tag.clone())))
}

/// Records a change of `key` in the open transactions.
#[inline]
pub fn record_change(target: &Target, key: KeyRef<'_>, change: Change) {
    if !is_idle() {
        CONNECTIONS.borrow_mut().record_change(&get_data_key(target, key), change);
    }
}

/// Records `invalidations` in the open transactions.
pub fn record_invalidations(invalidations: &[Invalidation]) {
    invalidations.iter().for_each(|invalidation| CONNECTIONS.borrow_mut().record_invalidation(invalidation));
}

/// Whether [`count_statement`] is all that `statement` needs.
#[inline]
pub fn is_irrelevant(statement: &Statement) -> bool {
    is_idle()
        && !matches!(statement, Statement::Begin | Statement::Autocommit(false))
        && !matches!(statement, Statement::Commit { chain: true } | Statement::Rollback { chain: true })
}

/// Notes that `statement` has run.
pub fn count_statement(statement: &Statement) {
    match statement {
        Statement::Read => {}
        Statement::Write | Statement::ImplicitCommit | Statement::Opaque => mark_written(),
        _ => return,
    }
    site::with_store(Store::count_statement);
}

/// Runs before `statements` are sent on the connection `id`. If they commit, a process that is killed before
/// it has invalidated again must leave no old row in Redis, so the keys are fenced first.
pub fn prepare_for(id: ConnectionId, statements: &[Statement]) {
    let deferred = CONNECTIONS.borrow_mut().take_deferred(id);
    apply_cleanup(&deferred);
    let list_keys = |statement| CONNECTIONS.borrow().list_keys_to_fence(id, statement);
    if let Some(keys) = statements.iter().map(list_keys).find(|keys| !keys.is_empty()) {
        site::with_store(|store| store.write_fences(keys));
    }
}

/// Runs after `statement` has run on `link`.
pub fn follow(link: Link, statement: &Statement, completion: Completion) {
    count_statement(statement);
    let cleanup = CONNECTIONS.borrow_mut().apply(link, statement, completion);
    apply_cleanup(&cleanup);
}

fn disconnect(id: ConnectionId) {
    prepare_for(id, &[]);
    follow(Link { id, is_main: false }, &Statement::Disconnect, Completion::Succeeded);
}

fn apply_cleanup(cleanup: &Cleanup) {
    flush::forget(&cleanup.discarded);
    // A miss that the request remembers names a tombstone that is about to be replaced.
    for invalidation in &cleanup.invalidations {
        let Invalidation::Key(DataKey { scope, group, key }, _) = invalidation else { continue };
        let (Some(group), key) = (target::group_name(&Val::string(group)), Key::from_bytes(key)) else {
            continue;
        };
        let mut memory = MEMORY.borrow_mut();
        if let Some(slot) =
            memory.slot(group.as_ref(), *scope, key.as_ref()).filter(|slot| slot.value().is_none())
        {
            (slot.held, slot.known) = (Held::Unread, Known::Nothing);
        }
    }
    if !cleanup.invalidations.is_empty() {
        site::with_store(|store| store.apply_cleanup(cleanup));
    }
}

fn get_data_key(target: &Target, key: KeyRef<'_>) -> DataKey {
    DataKey { scope: target.scope, group: target.group.as_ref().to_vec(), key: key.to_vec() }
}
