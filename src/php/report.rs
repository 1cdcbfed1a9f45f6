//! What follows a failure: the log, invalidations for the other hosts, and an exception if `strict` is set.

use std::cell::Cell;

use super::site;
use super::zend::{self, ArrayBuilder, Global, Shared, Throwable, Val};
use crate::clock::{Micros, SECOND};

/// How long a worker goes before it logs the same line again.
const LOG_INTERVAL: Micros = 600 * SECOND;
const LABEL_BYTES: usize = 100;

/// Whether the store has something to report.
pub static PENDING: Shared<Cell<bool>> = Shared::new(Cell::new(false));
/// The drop-in's function that carries invalidations through the database.
pub static ON_PENDING_INVALIDATIONS: Global<Option<Val>> = Global::new(None);

/// A user's text as it may stand in a line of the log.
pub fn label(text: &[u8]) -> String {
    text[..text.len().min(LABEL_BYTES)].escape_ascii().to_string()
}

/// Logs a line, unless this worker lately has. With `debug`, always.
pub fn log_seldom(message: &str) {
    if site::with_store(|store| store.config().debug) == Some(true) || site::is_due(message, LOG_INTERVAL) {
        zend::log(message);
    }
}

/// Reports what the store has to, at the end of a call.
#[inline(always)]
pub fn deliver() {
    if PENDING.get() {
        deliver_pending(true);
    }
}

/// [`deliver`], where an exception could not be caught unless it `may_throw`.
#[cold]
pub fn deliver_pending(may_throw: bool) {
    PENDING.set(false);
    let callback = ON_PENDING_INVALIDATIONS.borrow().clone().filter(|_| !zend::has_exception());
    let Some((error, strict, lines)) = site::with_store(|store| {
        let lines = if callback.is_some() { store.invalidation_log().take_unshared() } else { Vec::new() };
        (store.take_error(), store.config().strict, lines)
    }) else {
        return;
    };
    if let Some(callback) = callback.filter(|_| !lines.is_empty()) {
        zend::call(&callback, &[ArrayBuilder::list(lines.iter().map(|line| Val::string(line.as_bytes())))]);
        if let Some(class) = zend::catch_exception() {
            log_seldom(&format!(
                "pending invalidations could not be recorded in the database: it threw {class}"
            ));
        }
    }
    if let Some(error) = error {
        log_seldom(&error.to_string());
        if strict && may_throw {
            zend::throw(Throwable::Runtime, &format!("Oxide Cache: {error}"));
        }
    }
}
