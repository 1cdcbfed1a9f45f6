//! Refreshes of stale and aging values. They run in the last shutdown function: after the response, unless
//! ending it there would reorder PHP's shutdown.

use std::cell::Cell;
use std::collections::VecDeque;

use super::remember::Job;
use super::request::MEMORY;
use super::zend::{self, Function, Global, Shared, Val};
use super::{report, response, site};
use crate::store::Lease;

pub const FUNCTIONS: &[Function] = &[function!("run_refreshes(): void", |_| {
    if zend::count_shutdown_functions() == SHUTDOWN_FUNCTION_COUNT.get() {
        run_all();
    } else {
        // Registered again, it runs after the shutdown functions that were registered meanwhile.
        register_shutdown_function();
    }
    Val::NULL
})];

/// Each with the site that was current when it was asked for.
static QUEUE: Global<VecDeque<(Job, Lease, u64)>> = Global::new(VecDeque::new());
static FINISHED: Shared<Cell<bool>> = Shared::new(Cell::new(false));
/// The number of shutdown functions after `run_refreshes` was last registered.
static SHUTDOWN_FUNCTION_COUNT: Shared<Cell<u32>> = Shared::new(Cell::new(0));

/// Whether there is still a moment after the response at which a callback can run.
pub fn is_possible() -> bool {
    !FINISHED.get() && response::can_finish_early()
}

/// Has `job` computed after the response.
pub fn defer(job: Job, lease: Lease) {
    let site = MEMORY.borrow().site;
    QUEUE.borrow_mut().push_back((job, lease, site));
    if QUEUE.borrow().len() == 1 {
        register_shutdown_function();
    }
}

/// Drops what refers to the request's values.
pub fn release() {
    QUEUE.take();
    FINISHED.set(false);
}

fn register_shutdown_function() {
    zend::call_function("register_shutdown_function", &[Val::string(b"Ocp\\run_refreshes")]);
    SHUTDOWN_FUNCTION_COUNT.set(zend::count_shutdown_functions());
}

fn run_all() {
    FINISHED.set(true);
    response::try_finish_before_shutdown();
    // The response may still be open, and the callbacks' output is no part of it.
    let is_buffered = zend::call_function("ob_start", &[]).is_some_and(|result| result.is_true());
    for (job, lease, site) in QUEUE.take() {
        let switched = MEMORY.borrow().site != site;
        if switched && zend::call_function("switch_to_blog", &[Val::long(site as i64)]).is_none() {
            site::with_store(|store| store.release(&lease));
            continue;
        }
        job.compute(&lease);
        if let Some(class) = zend::catch_exception() {
            report::log_seldom(&format!(
                "a refresh after the response threw {class}, so the old value stays"
            ));
        }
        if switched {
            zend::call_function("restore_current_blog", &[]);
        }
    }
    if is_buffered {
        zend::call_function("ob_end_clean", &[]);
    }
}
