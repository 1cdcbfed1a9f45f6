//! The life of the module and of a request.

use std::cell::Cell;
use std::ffi::c_void;
use std::rc::Rc;

use ext_php_rs::builders::ModuleBuilder;

use super::request::{Held, MEMORY, Memory};
use super::zend::{self, Global, KeyRef, LastCall, Shared, Val};
use super::{
    background_tasks, eviction, observe, options, refresh, remember, report, response, site, target,
    transaction,
};
use crate::clock::{self, Micros};
use crate::store::{Space, Store};
use crate::{codec, key, record};

/// The most keys of one request that are considered for its prefetch profile and touched in Redis.
const MAX_USED_KEYS: usize = 100_000;

static BEGAN: Shared<Cell<Micros>> = Shared::new(Cell::new(0));
static STAGE: Shared<Cell<Stage>> = Shared::new(Cell::new(Stage::Unused));
/// The groups that were global, and those that were non-persistent, when request memory was released.
static DECLARED: Global<[Vec<Vec<u8>>; 2]> = Global::new([Vec::new(), Vec::new()]);
static LAST_CALL: LastCall = LastCall::new();

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The request has used the store at most.
    Unused,
    InUse,
    /// Request memory is gone, yet a stream may still use the cache while the engine closes it.
    Released,
}

pub fn register(module: ModuleBuilder<'_>) -> ModuleBuilder<'_> {
    module
        .startup_function(module_startup)
        .shutdown_function(module_shutdown)
        .request_startup_function(request_startup)
        .request_shutdown_function(request_shutdown)
        .post_deactivate_function(request_gone)
        .info_function(info)
}

extern "C" fn module_startup(_: i32, module: i32) -> i32 {
    LAST_CALL.register(last_call, module);
    response::install_hook();
    0
}

extern "C" fn module_shutdown(_: i32, _: i32) -> i32 {
    zend::unhook_sapi_deactivate();
    0
}

extern "C" fn request_startup(_: i32, _: i32) -> i32 {
    zend::free_retired();
    zend::set_heap_alive(true);
    BEGAN.set(clock::monotonic());
    transaction::start_request();
    super::wp_cli::start_request();
    zend::run_handler(site::start_early, site::forget_all);
    0
}

/// Makes sure that the site's store, if its settings give one, knows of this request.
pub fn ensure_store() {
    site::start(clock::monotonic() - BEGAN.get());
}

/// Makes sure that the cache is ready for calls, and that request memory is within its bounds.
#[inline]
pub fn ensure_started() {
    if STAGE.get() != Stage::InUse {
        start();
    }
    eviction::sweep_if_due();
}

#[cold]
fn start() {
    let first = STAGE.replace(Stage::InUse) == Stage::Unused;
    let named = |name: &[u8]| KeyRef::text(&Val::string(name)).map(KeyRef::to_owned);
    let default_group = named(b"default");
    MEMORY.borrow_mut().default_group = default_group;
    ensure_store();
    let configured = |store: &mut Store| {
        let lists = [&store.config().global_groups, &store.config().non_persistent_groups];
        lists.map(|names| names.iter().map(|name| name.as_bytes().to_vec()).collect())
    };
    let [global, local] =
        if first { site::with_store(configured).unwrap_or_default() } else { DECLARED.take() };
    global
        .iter()
        .filter_map(|name| named(name))
        .for_each(|name| MEMORY.borrow_mut().group(name.as_ref()).global = true);
    local
        .iter()
        .filter_map(|name| named(name))
        .for_each(|name| MEMORY.borrow_mut().group(name.as_ref()).persistent = false);
    if first {
        LAST_CALL.arm();
        read_site();
        observe::begin();
    }
}

/// Ends the borrows that a fatal error may have jumped over. For when the engine has just entered Rust.
#[inline(always)]
pub fn end_borrows() {
    MEMORY.free();
    site::end_borrow();
}

/// Asks WordPress whether this is a network, and which site.
pub fn read_site() {
    let multisite = zend::call_function("is_multisite", &[]).is_some_and(|answer| answer.is_true());
    let site =
        multisite.then(|| zend::variable("blog_id")).flatten().map_or(1, |id| id.to_long().unsigned_abs());
    let mut memory = MEMORY.borrow_mut();
    (memory.multisite, memory.site) = (multisite, site);
}

/// Whether background tasks run after the response under this SAPI.
pub fn can_finish_response() -> bool {
    response::can_finish_early()
}

/// The cache stays usable after this: other modules' shutdowns, such as the session's, may follow.
extern "C" fn request_shutdown(_: i32, _: i32) -> i32 {
    if STAGE.get() == Stage::InUse {
        end_borrows();
        zend::run_handler(finish, recover);
    }
    0
}

fn finish() {
    transaction::roll_back_open();
    options::unlist_written();
    site::with_store(Store::release_all);
    if site::with_store(|store| store.has_work_left()) == Some(true) {
        let used = used_keys();
        response::run_in_background(move |store| store.finish_request(&used));
    }
    observe::finish();
    background_tasks::finish();
    if site::with_store(|store| store.has_much_to_settle()) == Some(true) {
        response::run_in_background(Store::settle_memory);
    } else {
        site::with_store(Store::settle_memory);
    }
    if report::PENDING.get() {
        report::deliver_pending(false);
    }
}

/// The names in Redis of the keys that this request has used.
pub fn used_keys() -> Vec<(Rc<Space>, Vec<Vec<u8>>)> {
    let memory = MEMORY.borrow();
    let tables = memory.groups.iter().filter(|group| group.persistent).flat_map(|group| group.tables());
    let mut remaining_count = MAX_USED_KEYS;
    let used = tables.filter_map(|table| {
        let space = table.space.clone().filter(|_| remaining_count > 0)?;
        let used_slots =
            table.slots.iter().filter(|slot| !matches!(slot.held, Held::Unread) || space.is_database_backed);
        let names: Vec<_> =
            used_slots.take(remaining_count).map(|slot| target::name_of(&space, slot.key.as_ref())).collect();
        remaining_count -= names.len();
        Some((space, names))
    });
    used.collect()
}

extern "C" fn last_call(_: *mut c_void) {
    zend::run_handler(release, recover);
}

/// Lets go of the request's values.
fn release() {
    end_borrows();
    STAGE.set(Stage::Released);
    let mut memory = MEMORY.borrow_mut();
    memory.clear();
    DECLARED
        .replace([memory.groups_that(|group| group.global), memory.groups_that(|group| !group.persistent)]);
    memory.groups.clear();
    (memory.default_group, memory.counters) = (None, [None, None]);
    report::ON_PENDING_INVALIDATIONS.take();
    background_tasks::release();
    options::release();
    refresh::release();
    remember::release();
}

extern "C" fn request_gone() -> i32 {
    zend::set_heap_alive(false);
    end_borrows();
    if STAGE.get() == Stage::InUse {
        release();
    }
    if STAGE.replace(Stage::Unused) == Stage::Released {
        // Nothing here can run PHP code, and a panic must not leave an `extern` function.
        let _ = std::panic::catch_unwind(transaction::finish_request);
        *MEMORY.borrow_mut() = Memory::new();
    }
    if !response::has_tasks() {
        leave_site();
    }
    0
}

/// Ends the request's use of its site, and frees what an unusually large request has left in the worker.
pub fn leave_site() {
    let free_excess_memory = || {
        let has_shed = site::with_store(Store::shed_excess_spaces) == Some(true);
        if eviction::take_was_large() || has_shed {
            zend::trim_allocator();
        }
    };
    // A panic must not leave an `extern` function.
    let _ = std::panic::catch_unwind(free_excess_memory);
    report::PENDING.set(false);
    site::leave();
}

/// After a panic nothing of the site's state is trusted, and whatever it was writing is invalidated.
pub fn recover() {
    site::discard();
    if STAGE.get() == Stage::InUse {
        release();
    }
    zend::log("an internal error was caught; the cache will be flushed and started anew");
}

extern "C" fn info(_: *mut ext_php_rs::zend::ModuleEntry) {
    zend::print_info(&[
        ("Oxide Cache", env!("CARGO_PKG_VERSION").into()),
        ("Drop-in API version", super::API_VERSION.to_string()),
        ("Largest value", format!("{} MiB", codec::MAX_VALUE_BYTES >> 20)),
        ("Deepest value", format!("{} levels", codec::MAX_DEPTH)),
        ("Longest key or group", format!("{} KiB", key::MAX_NAME_BYTES >> 10)),
        ("Tags per value", format!("{}, of up to {} bytes", record::MAX_TAGS, record::MAX_TAG_BYTES)),
        ("Default worker memory", format!("{} MiB", crate::config::Config::default().worker_memory >> 20)),
    ]);
}
