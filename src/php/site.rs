//! The sites that this worker serves, told apart by their settings, and the one that this request is for.

use std::collections::BTreeMap;

use super::request::MEMORY;
use super::zend::{self, Global, Zv};
use super::{installation, lifecycle, report, settings};
use crate::clock::{self, Micros};
use crate::config::Config;
use crate::invalidation_log::LogLocation;
use crate::store::{self, Ownership, Store};

/// Past this many, the site that was served longest ago loses its connections and memory.
const MOST_SITES: usize = 64;
const MOST_TIMERS: usize = 256;

/// The current site is the last. One that is not known yet is not there.
static SITES: Global<Sites> =
    Global::new(Sites { all: Vec::new(), chosen: false, started: false, early: false, began: 0 });

struct Sites {
    all: Vec<Site>,
    /// Whether this request has chosen the last site.
    chosen: bool,
    /// Whether its store has been told of the request.
    started: bool,
    /// Whether the last site's store was told of it in advance.
    early: bool,
    /// When the request began, on the monotonic clock.
    began: Micros,
}

struct Site {
    /// Everything that the settings are read from.
    fingerprint: Vec<u8>,
    /// The error says why the settings cannot be used.
    store: Result<Box<Store>, String>,
    /// Where the invalidation log is, if there is a store. It stays there when the namespace changes.
    place: Option<LogLocation>,
    /// When each task is next due, on the monotonic clock.
    timers: BTreeMap<String, Micros>,
}

/// Works on the store, which `work` may not call PHP from. `None` if the request has none.
#[inline]
pub fn with_store<R>(work: impl FnOnce(&mut Store) -> R) -> Option<R> {
    let mut sites = SITES.borrow_mut();
    let Sites { all, started: true, .. } = &mut *sites else { return None };
    let store = all.last_mut()?.store.as_mut().ok()?;
    let result = work(store);
    if store.has_error() {
        report::PENDING.set(true);
    }
    Some(result)
}

/// Why this request's settings cannot be used, if so.
pub fn configuration_error() -> Option<String> {
    choose();
    SITES.borrow().all.last()?.store.as_ref().err().cloned()
}

/// Tells the site's store of a request that began `age` ago, unless that has been done.
pub fn start(age: Micros) {
    choose();
    if !std::mem::replace(&mut SITES.borrow_mut().started, true) {
        SITES.borrow_mut().began = clock::monotonic().wrapping_sub(age);
        let early = SITES.borrow().early;
        with_store(|store| {
            if !early {
                store.start_request(age)
            }
        });
        installation::start_request();
    }
}

/// Most requests are for the same site as the last. Told now, its store has the proof of life on its way
/// while PHP loads WordPress. After a request that did not use the cache, this does nothing.
pub fn start_early() {
    let Sites { all, early: early @ true, .. } = &mut *SITES.borrow_mut() else { return };
    match all.last_mut().map(|site| &mut site.store) {
        Some(Ok(store)) => store.start_request(0),
        _ => *early = false,
    }
}

/// See [`Global::free`].
#[inline(always)]
pub fn end_borrow() {
    SITES.free();
}

/// The request is over.
pub fn leave() {
    installation::finish_request();
    let mut sites = SITES.borrow_mut();
    (sites.early, sites.chosen, sites.started) = (sites.started, false, false);
}

/// Drops the current site, whose state is in doubt. The request goes on without Redis.
pub fn discard() {
    end_borrow();
    with_store(|store| store.record_pending(&[crate::invalidation_log::Invalidation::Everything], true));
    let mut sites = SITES.borrow_mut();
    if std::mem::take(&mut sites.chosen) {
        sites.all.pop();
    }
    (sites.started, sites.early) = (false, false);
}

/// Drops every site, when the state of one is in doubt before a request has chosen.
pub fn forget_all() {
    let mut sites = SITES.borrow_mut();
    (sites.all, sites.early) = (Vec::new(), false);
}

/// True at most once per `interval`, for this worker, site and task.
pub fn is_due(task: &str, interval: Micros) -> bool {
    let mut sites = SITES.borrow_mut();
    let Some(Site { timers, .. }) = sites.all.last_mut() else { return true };
    let now = clock::monotonic();
    if timers.get(task).is_some_and(|&due| now < due) {
        return false;
    }
    if timers.len() >= MOST_TIMERS {
        timers.clear();
    }
    timers.insert(task.to_owned(), now.saturating_add(interval));
    true
}

/// Whether the process serves request after request.
pub fn is_persistent() -> bool {
    !matches!(zend::sapi_name(), b"cli" | b"phpdbg" | b"embed")
}

/// Tells the store what kind of request this is, before its first read from Redis.
pub fn name_request() {
    if with_store(|store| store.wants_request_kind()) != Some(true) {
        return;
    }
    let server = is_persistent().then(zend::server_variables).flatten();
    let kind = server.as_ref().and_then(|server| server.array()).map(|server| {
        let text = |name: &str| server.get(name.as_bytes()).and_then(Zv::bytes).unwrap_or_default();
        let logged_in = String::from_utf8_lossy(text("HTTP_COOKIE")).contains("wordpress_logged_in_");
        store::request_kind(text("REQUEST_METHOD"), text("HTTP_HOST"), text("REQUEST_URI"), logged_in)
    });
    with_store(|store| store.set_request_kind(kind));
}

fn choose() {
    if SITES.borrow().chosen {
        return;
    }
    let print = settings::get_fingerprint();
    let known = SITES.borrow().all.iter().rposition(|site| site.fingerprint == print);
    if known.is_none_or(|index| index + 1 != SITES.borrow().all.len()) {
        SITES.borrow_mut().early = false;
    }
    let mut site = match known {
        Some(index) => SITES.borrow_mut().all.remove(index),
        None => load_site(print),
    };
    let mut sites = SITES.borrow_mut();
    if sites.all.len() >= MOST_SITES {
        sites.all.remove(0);
    }
    // The budget is the worker's: the sites served longest ago give way.
    let mut room = site
        .store
        .as_mut()
        .map_or(usize::MAX, |store| store.config().worker_memory.saturating_sub(store.memory_used().0));
    for store in sites.all.iter_mut().rev().filter_map(|other| other.store.as_mut().ok()) {
        match room.checked_sub(store.memory_used().0) {
            Some(left) => room = left,
            None => store.forget_everything(),
        }
    }
    sites.all.push(site);
    sites.chosen = true;
}

fn load_site(fingerprint: Vec<u8>) -> Site {
    let (store, place) = match settings::load_settings() {
        Ok((config, place, location)) => {
            let mut store = create_store(config, &place);
            store.set_ownership(Ownership::new(location));
            (Ok(store), Some(place))
        }
        Err(error) => (Err(error), None),
    };
    Site { fingerprint, store, place, timers: BTreeMap::new() }
}

fn create_store(config: Config, place: &LogLocation) -> Box<Store> {
    let mut store = Box::new(Store::new(config, place, is_persistent()));
    if lifecycle::can_finish_response() {
        store.allow_postponing();
    }
    store
}

/// Replaces the started request's store by one for `namespace`, unless it is already for that.
pub fn switch_namespace(namespace: &str) {
    {
        let Sites { all, began, .. } = &mut *SITES.borrow_mut();
        let Some(Site { store: Ok(store), place: Some(place), timers, .. }) = all.last_mut() else { return };
        if store.config().prefix == namespace {
            return;
        }
        let config = Config { prefix: namespace.into(), ..store.config().clone() };
        let mut previous = std::mem::replace(store, create_store(config, place));
        store.inherit_state(&mut previous);
        store.start_request(clock::monotonic().wrapping_sub(*began));
        timers.clear();
    }
    MEMORY.borrow_mut().clear();
}
