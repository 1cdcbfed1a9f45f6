//! The end of the response, and the background tasks that follow it.
//!
//! A client that has the response may rely on everything that PHP does at shutdown: destructors, output
//! handlers, session writes, and closing files, locks and database connections. Background tasks therefore run
//! when the SAPI is deactivated, which is where PHP itself ends the response. They cannot call PHP.

use std::cell::Cell;

use super::site;
use super::zend::{self, Global, Shared, Val};
use crate::store::Store;

/// The SAPIs' functions that end the response while the process continues.
const FINISH_FUNCTIONS: [&str; 2] = ["fastcgi_finish_request", "litespeed_finish_request"];
/// The statements that release what closing a MySQL connection would.
const RELEASE_STATEMENTS: [&str; 3] = ["ROLLBACK", "UNLOCK TABLES", "DO RELEASE_ALL_LOCKS()"];

type Task = Box<dyn FnOnce(&mut Store)>;

static FINISH_FUNCTION: Shared<Cell<Option<&str>>> = Shared::new(Cell::new(None));
static TASKS: Global<Vec<Task>> = Global::new(Vec::new());

/// Hooks into the SAPI, if it can end a response early. Called at module startup.
pub fn install_hook() {
    let mut names = FINISH_FUNCTIONS.into_iter();
    FINISH_FUNCTION.set(names.find(|name| zend::hook_sapi_deactivate(name, run_tasks)));
}

/// Whether the process can continue after the response.
pub fn can_finish_early() -> bool {
    FINISH_FUNCTION.get().is_some_and(zend::function_exists)
}

/// Runs `task` after the response, or immediately if the SAPI cannot end the response first. `task` must not
/// call PHP or own a PHP value.
pub fn run_in_background(task: impl FnOnce(&mut Store) + 'static) {
    if can_finish_early() {
        TASKS.borrow_mut().push(Box::new(task));
    } else {
        site::with_store(task);
    }
}

/// Whether background tasks are queued. If so, they end the site's request.
pub fn has_tasks() -> bool {
    !TASKS.borrow().is_empty()
}

extern "C" fn run_tasks() {
    let tasks = TASKS.take();
    if tasks.is_empty() {
        return;
    }
    zend::finish_response_on_deactivate();
    let run_all = || tasks.into_iter().for_each(|task| _ = site::with_store(task));
    if std::panic::catch_unwind(std::panic::AssertUnwindSafe(run_all)).is_err() {
        let _ = std::panic::catch_unwind(site::discard);
    }
    super::lifecycle::leave_site();
}

/// Ends the response while PHP code can still run, but only if the rest of PHP's shutdown can be done first or
/// has no external effect. Must be called from the last shutdown function.
pub fn try_finish_before_shutdown() {
    // A destructor may still print, change the session or use the database.
    if zend::has_object_cleanup() {
        return;
    }
    zend::end_output_buffers();
    if zend::has_object_cleanup() {
        return;
    }
    zend::call_function("session_write_close", &[]);
    let can_finish = !zend::has_object_cleanup()
        && !zend::has_resource_cleanup()
        && zend::list_mysqli_links().iter().all(release_database_locks);
    if let Some(name) = FINISH_FUNCTION.get().filter(|_| can_finish) {
        zend::call_function(name, &[]);
    }
}

/// Rolls back the open transaction of the mysqli `link` and releases its locks. Returns `false` on failure.
fn release_database_locks(link: &Val) -> bool {
    RELEASE_STATEMENTS.iter().all(|statement| {
        let result = zend::call_function("mysqli_query", &[link.clone(), Val::string(statement.as_bytes())]);
        // A link that is closed, or was never opened, throws `Error`.
        result.map_or_else(|| zend::catch_exception().as_deref() == Some("Error"), |result| result.is_true())
    })
}
