//! Puts a request into its installation's namespace: by its settings at first, and by its database once the
//! drop-in has one.

use std::cell::Cell;

use serde_json::{Map, Value, json};

use super::zend::{self, Function, Shared, Val, Zv};
use super::{flush, lifecycle, manage, site};
use crate::clock::{self, Micros, SECOND};
use crate::installation::{Binding, Connection, Database, Relation, Resolution};
use crate::invalidation_log::Invalidation;
use crate::store::{Ownership, Store};

/// How often a worker reads the row if Redis announces no change.
const DATABASE_CHECK_INTERVAL: Micros = 5 * SECOND;
/// How often the namespace is chosen while other processes keep writing the row first.
const MAX_ATTEMPTS: usize = 3;

pub const FUNCTIONS: &[Function] = &[
    function!("expect_database(): void", |_| {
        DATABASE_STATE.set(DatabaseState::Expected);
        Val::NULL
    }),
    function!("bind_installation(callable $query_row, bool $reset = false): void", |frame| {
        bind_installation(&mut Callback(frame.argument(0)), frame.argument(1).is_true());
        Val::NULL
    }),
    managed!("admin_installation(): array", |store, _| {
        let (namespace, prefix) = (store.config().prefix.clone(), store.config().configured_prefix.clone());
        let row = store.get_ownership().database.as_ref().and_then(Database::get_valid_row);
        Ok(json!({
            "namespace": namespace,
            "configured_prefix": prefix,
            "relation": Relation::classify(&prefix, &namespace, row),
            "recorded_namespace": row.map(|row| &row.namespace),
        }))
    }),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum DatabaseState {
    Absent,
    Expected,
    Ready,
}

static DATABASE_STATE: Shared<Cell<DatabaseState>> = Shared::new(Cell::new(DatabaseState::Absent));

/// The callable that runs statements for [`Connection`].
struct Callback<'a>(&'a Zv);

impl Connection for Callback<'_> {
    fn query_row(&mut self, sql: &str, arguments: &[&str]) -> Option<Map<String, Value>> {
        let arguments: Vec<_> =
            [&sql].into_iter().chain(arguments).map(|text| Val::string(text.as_bytes())).collect();
        let row = (!zend::has_exception()).then(|| zend::call(self.0, &arguments))??;
        match manage::to_json(&row, 1) {
            Value::Object(columns) => Some(columns),
            Value::Array(_) => Some(Map::new()),
            _ => None,
        }
    }
}

/// For when the store has just been told of the request.
pub fn start_request() {
    with_ownership(|ownership| ownership.expects_database = DATABASE_STATE.get() != DatabaseState::Absent);
    match DATABASE_STATE.get() {
        DatabaseState::Absent => {}
        DatabaseState::Expected => _ = site::with_store(Store::poll_ownership),
        DatabaseState::Ready => return,
    }
    // Whatever has changed in Redis may have changed in the database too.
    with_ownership(|ownership| ownership.needs_resolution().then(|| ownership.database_due_at = 0));
    resolve_by_settings();
}

pub fn finish_request() {
    DATABASE_STATE.set(DatabaseState::Absent);
}

fn with_ownership<R>(work: impl FnOnce(&mut Ownership) -> R) -> Option<R> {
    site::with_store(|store| work(store.get_ownership()))
}

fn resolve_by_settings() {
    let binding = site::with_store(|store| {
        if store.config().disabled || !store.get_ownership().needs_resolution() {
            return None;
        }
        let expects_database = store.get_ownership().expects_database;
        store.run_resolver(|resolver| resolver.resolve_by_settings(expects_database))
    });
    binding.flatten().into_iter().for_each(use_binding);
}

fn use_binding(binding: Binding) {
    site::switch_namespace(&binding.namespace);
    site::with_store(|store| store.set_binding(binding));
}

/// `None` if there is no store to bind.
fn bind_installation(connection: &mut Callback<'_>, resets: bool) -> Option<()> {
    DATABASE_STATE.set(DatabaseState::Ready);
    lifecycle::ensure_store();
    site::with_store(|store| (!store.config().disabled).then(|| store.poll_ownership())).flatten()?;
    let is_due = |ownership: &mut Ownership| {
        let now = clock::monotonic();
        let is_due = resets || ownership.needs_resolution() || now >= ownership.database_due_at;
        if is_due {
            ownership.database_due_at = now + DATABASE_CHECK_INTERVAL;
        }
        ownership.location.as_ref().filter(|_| is_due).map(|location| location.table_prefix.clone())
    };
    if let Some(table_prefix) = with_ownership(is_due).flatten() {
        match Database::read(connection, &table_prefix) {
            Some(database) => resolve_by_database(connection, &table_prefix, database, resets),
            None => {
                with_ownership(Ownership::stop_expecting_database);
                resolve_by_settings();
            }
        }
    }
    with_ownership(|ownership| ownership.expects_database = false)
}

fn resolve_by_database(
    connection: &mut Callback<'_>,
    table_prefix: &str,
    mut database: Database,
    resets: bool,
) {
    let is_current = |ownership: &mut Ownership| {
        let is_bound = ownership.binding.as_ref().is_some_and(|binding| binding.server_id.is_some());
        is_bound && !ownership.needs_resolution() && ownership.database.as_ref() == Some(&database)
    };
    if !resets && with_ownership(is_current) != Some(false) {
        return;
    }
    let unannounced = site::with_store(|store| store.get_unannounced_namespace()).flatten();
    for attempt in 1..=MAX_ATTEMPTS {
        let Some(resolution) = predict_and_resolve(&database, resets) else { return };
        let mut needs_flush = resolution.needs_flush;
        if let Some(row) = &resolution.new_row {
            database.write_row(connection, row);
            let reread = Database::read(connection, table_prefix).unwrap_or_else(|| database.clone());
            let is_superseded = reread != database && !reread.has_row(row);
            needs_flush &= reread.has_row(row);
            database = reread;
            if is_superseded && attempt < MAX_ATTEMPTS {
                continue;
            }
        }
        // The new namespace has missed what this process wrote between the move and now.
        needs_flush |= unannounced.is_some_and(|namespace| namespace != resolution.binding.namespace);
        with_ownership(|ownership| ownership.database = Some(database));
        use_binding(resolution.binding);
        if needs_flush {
            flush::forget(&[Invalidation::Everything]);
            site::with_store(|store| store.invalidate(&[Invalidation::Everything]));
        }
        return;
    }
}

/// If Redis does not answer, the store stays in the predicted namespace and checks it when it connects.
fn predict_and_resolve(database: &Database, resets: bool) -> Option<Resolution> {
    let predicted = with_ownership(|ownership| {
        ownership.database = Some(database.clone());
        // A worker that is in use keeps its memory until a resolution says otherwise.
        ownership.location.as_ref().filter(|_| ownership.binding.is_none())?.predict_namespace(database)
    })?;
    predicted.iter().for_each(|namespace| site::switch_namespace(namespace));
    let resolution = site::with_store(|store| {
        store.run_resolver(|resolver| resolver.resolve_by_database(database, resets))
    })?;
    if resolution.is_none() {
        // A binding from before the database was read must not be confirmed later in its place.
        with_ownership(|ownership| ownership.binding = None);
    }
    resolution
}
