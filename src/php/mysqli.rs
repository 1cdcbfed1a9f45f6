//! Observes mysqli's calls. No WordPress hook sees every connection, nor when a COMMIT has returned.

use std::collections::BTreeMap;

use super::zend::{self, Call, Global, Val, Zv};
use super::{lifecycle, transaction};
use crate::database::{Completion, ConnectionId, Link, Statement, parse_statement, parse_statements};

/// `MYSQLI_ASYNC`.
const ASYNC_MODE: i64 = 8;
/// `MYSQLI_TRANS_COR_AND_CHAIN`.
const CHAIN_FLAG: i64 = 1;

/// The connection and the statement of each `mysqli_stmt`, by its handle.
static PREPARED: Global<BTreeMap<u32, (Link, Option<Statement>)>> = Global::new(BTreeMap::new());

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Query,
    /// A query whose second argument is not a mode.
    PlainQuery,
    MultiQuery,
    Begin,
    Commit,
    Rollback,
    Autocommit,
    Savepoint,
    Release,
    Reset,
    /// Creates a `mysqli_stmt`, perhaps with its SQL.
    Prepare,
    ConstructStatement,
    PrepareStatement,
    ExecuteStatement,
}

const METHODS: &[(&str, Method)] = &[
    ("mysqli_query", Method::Query),
    ("mysqli::query", Method::Query),
    ("mysqli_real_query", Method::PlainQuery),
    ("mysqli::real_query", Method::PlainQuery),
    ("mysqli_execute_query", Method::PlainQuery),
    ("mysqli::execute_query", Method::PlainQuery),
    ("mysqli_multi_query", Method::MultiQuery),
    ("mysqli::multi_query", Method::MultiQuery),
    ("mysqli_begin_transaction", Method::Begin),
    ("mysqli::begin_transaction", Method::Begin),
    ("mysqli_commit", Method::Commit),
    ("mysqli::commit", Method::Commit),
    ("mysqli_rollback", Method::Rollback),
    ("mysqli::rollback", Method::Rollback),
    ("mysqli_autocommit", Method::Autocommit),
    ("mysqli::autocommit", Method::Autocommit),
    ("mysqli_savepoint", Method::Savepoint),
    ("mysqli::savepoint", Method::Savepoint),
    ("mysqli_release_savepoint", Method::Release),
    ("mysqli::release_savepoint", Method::Release),
    ("mysqli_close", Method::Reset),
    ("mysqli::close", Method::Reset),
    ("mysqli_real_connect", Method::Reset),
    ("mysqli::real_connect", Method::Reset),
    ("mysqli_change_user", Method::Reset),
    ("mysqli::change_user", Method::Reset),
    ("mysqli_prepare", Method::Prepare),
    ("mysqli::prepare", Method::Prepare),
    ("mysqli_stmt_init", Method::Prepare),
    ("mysqli::stmt_init", Method::Prepare),
    ("mysqli_stmt::__construct", Method::ConstructStatement),
    ("mysqli_stmt_prepare", Method::PrepareStatement),
    ("mysqli_stmt::prepare", Method::PrepareStatement),
    ("mysqli_stmt_execute", Method::ExecuteStatement),
    ("mysqli_execute", Method::ExecuteStatement),
    ("mysqli_stmt::execute", Method::ExecuteStatement),
];
const _: () = assert!(METHODS.len() < zend::MAX_INTERCEPTIONS);

/// Intercepts mysqli's functions, unless that has been done, and forgets the last request's statements.
pub fn start_request() {
    PREPARED.free();
    PREPARED.take();
    for (index, (name, _)) in METHODS.iter().enumerate() {
        if !zend::intercept(index, name, observe_call) {
            break;
        }
    }
}

/// Whether `$wpdb` sends its statements through mysqli. One that connects on demand is taken to.
pub fn is_used_by_wordpress() -> bool {
    let connection = zend::variable("wpdb").and_then(|wpdb| wpdb.property("dbh"));
    zend::function_exists("mysqli_query")
        && connection.is_none_or(|dbh| !dbh.is_true() || zend::is_instance_of(&dbh, "mysqli"))
}

/// Whether the object of the connection `id` exists. PHP gives a freed object's handle to the next new one.
pub fn is_connection_alive(id: ConnectionId) -> bool {
    zend::find_object(id as u32).is_some_and(|object| zend::is_instance_of(&object, "mysqli"))
}

fn observe_call(index: usize, call: Call<'_>, result: Option<&Zv>) {
    let work = || {
        lifecycle::end_borrows();
        if let Some((receiver, arguments)) = call.split_receiver() {
            follow_call(METHODS[index].1, &receiver, arguments, result);
        }
    };
    zend::run_handler(work, lifecycle::recover);
}

/// `result` is `None` before the call.
fn follow_call(method: Method, receiver: &Val, arguments: &[Zv], result: Option<&Zv>) -> Option<()> {
    let text = |index: usize| arguments.get(index).and_then(Zv::bytes);
    let has_flag =
        |index: usize, flag: i64| arguments.get(index).is_some_and(|flags| flags.to_long() & flag != 0);
    let statement = match method {
        Method::Query | Method::PlainQuery => parse_statement(text(0)?)?,
        Method::MultiQuery => {
            let (link, statements) = (get_link(receiver)?, parse_statements(text(0)?));
            match result {
                None => transaction::prepare_for(link.id, &statements),
                Some(_) => {
                    statements.iter().for_each(|sql| transaction::follow(link, sql, Completion::Pending))
                }
            }
            return Some(());
        }
        Method::Begin => Statement::Begin,
        Method::Commit => Statement::Commit { chain: has_flag(0, CHAIN_FLAG) },
        Method::Rollback => Statement::Rollback { chain: has_flag(0, CHAIN_FLAG) },
        Method::Autocommit => Statement::Autocommit(arguments.first()?.is_true()),
        Method::Savepoint => Statement::Savepoint(text(0)?.to_ascii_lowercase()),
        Method::Release => Statement::Release(text(0)?.to_ascii_lowercase()),
        Method::Reset => Statement::Disconnect,
        Method::Prepare => return remember_statement(result?, get_link(receiver)?, text(0)),
        Method::ConstructStatement => {
            return remember_statement(receiver, get_link(arguments.first()?)?, text(1));
        }
        Method::PrepareStatement => return remember_statement(receiver, get_prepared(receiver)?.0, text(0)),
        Method::ExecuteStatement => get_prepared(receiver)?.1?,
    };
    if transaction::is_irrelevant(&statement) {
        return result.map(|_| transaction::count_statement(&statement));
    }
    let link =
        if method == Method::ExecuteStatement { get_prepared(receiver)?.0 } else { get_link(receiver)? };
    let Some(result) = result else {
        transaction::prepare_for(link.id, &[statement]);
        return Some(());
    };
    let completion = match zend::get_exception() {
        _ if method == Method::Reset => Completion::Succeeded,
        Some(exception) => Completion::Failed(exception.property("code").map_or(0, |code| code.to_long())),
        None if result.is_false() => {
            let function =
                if method == Method::ExecuteStatement { "mysqli_stmt_errno" } else { "mysqli_errno" };
            let code = zend::call_function(function, std::slice::from_ref(receiver));
            Completion::Failed(code.map_or(0, |code| code.to_long()))
        }
        None if method == Method::Query && has_flag(1, ASYNC_MODE) => Completion::Pending,
        None => Completion::Succeeded,
    };
    transaction::follow(link, &statement, completion);
    Some(())
}

/// A `db.php` with several connections sets `$wpdb->dbh` to the one that it is about to use.
fn get_link(connection: &Zv) -> Option<Link> {
    let handle = zend::get_handle(connection)?;
    let main =
        zend::variable("wpdb").and_then(|wpdb| wpdb.property("dbh")).and_then(|dbh| zend::get_handle(&dbh));
    Some(Link { id: ConnectionId::from(handle), is_main: main.is_none_or(|main| main == handle) })
}

fn get_prepared(statement: &Zv) -> Option<(Link, Option<Statement>)> {
    PREPARED.borrow().get(&zend::get_handle(statement)?).cloned()
}

fn remember_statement(statement: &Zv, link: Link, sql: Option<&[u8]>) -> Option<()> {
    PREPARED.borrow_mut().insert(zend::get_handle(statement)?, (link, sql.and_then(parse_statement)));
    Some(())
}
