//! Housekeeping after the response: the flush log and the sweep of dead records.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::zend::{self, Array, Global, Val, Zv};
use super::{observe, response, site};
use crate::admin::flush_log::{Entry, Pending};
use crate::admin::{Error, Namespace, encode_name};
use crate::clock;
use crate::invalidation_log::Invalidation;

/// `DEBUG_BACKTRACE_IGNORE_ARGS`.
const IGNORE_ARGUMENTS: i64 = 2;
/// The most backtraces that are kept as they are.
const MOST_TRACES: usize = 32;
const LONGEST_TEXT: usize = 256;
/// Files that only pass a flush on.
const FORWARDERS: [&str; 3] = ["/object-cache.php", "/src/Service/Flush.php", "/src/Extension.php"];

static FLUSHES: Global<Pending> = Global::new(Pending::new());
/// Flushes whose callers are yet to be named from their backtraces, which can take a look at the disk.
static TRACED: Global<Vec<(Entry, Val)>> = Global::new(Vec::new());

/// Remembers a flush that Redis has confirmed, and who asked for it.
pub fn note_flush(targets: &[Invalidation]) {
    let (scope, site, group) = match targets {
        [Invalidation::Group(group)] => {
            ("group", None, Some(encode_name(&group[..group.len().min(LONGEST_TEXT)])))
        }
        [Invalidation::Scope(site)] => ("site", *site, None),
        [Invalidation::Scope(site), Invalidation::Scope(None)] => ("global", *site, None),
        _ => ("all", None, None),
    };
    // Asking WordPress for the user could log one in, in the middle of a cache call.
    let user = zend::variable("current_user").and_then(|user| user.property("ID"));
    let mut entry = Entry {
        at: 0,
        scope: scope.into(),
        site,
        group,
        count: 1,
        component: String::new(),
        caller: String::new(),
        via: String::from(match (is_cron(), site::is_persistent()) {
            (true, _) => "cron",
            (false, true) => "web",
            (false, false) => "cli",
        }),
        user: user.map(|id| id.to_long().unsigned_abs()).filter(|&id| id > 0),
    };
    let arguments = [Val::long(IGNORE_ARGUMENTS), Val::long(observe::DEPTH as i64)];
    let trace = zend::call_function("debug_backtrace", &arguments).unwrap_or(Val::NULL);
    site::with_store(|store| {
        entry.at = store.now();
        if entry.group.is_none() {
            store.sweeper.note_flush();
        }
        TRACED.borrow_mut().push((entry, trace));
    });
    if TRACED.borrow().len() > MOST_TRACES {
        name_callers();
    }
}

fn name_callers() {
    for (entry, trace) in TRACED.take() {
        let frames: Vec<_> =
            trace.array().iter().flat_map(|all| all.values()).filter_map(Zv::array).collect();
        let component = observe::component_of(frames.iter().filter_map(|frame| frame.get(b"file")?.bytes()));
        FLUSHES.borrow_mut().add(Entry { component, caller: caller(&frames).unwrap_or_default(), ..entry });
    }
}

/// Writes this request's flushes so far.
pub fn write_flush_log(namespace: &mut Namespace<'_>) -> Result<(), Error> {
    name_callers();
    FLUSHES.take().write(namespace)
}

/// Called at the end of a request that used the cache.
pub fn finish() {
    let now = clock::monotonic();
    let state = site::with_store(|store| (store.sweeper, store.was_full(), store.is_down()));
    let Some((mut sweeper, full, down)) = state else { return };
    // Where the response cannot be sent first, a visitor waits for a sweep only if Redis is full.
    let urgent = full || is_cron();
    let sweeps = (full || !down) && sweeper.is_due(now, urgent) && (urgent || response::can_finish_early());
    if !sweeps && FLUSHES.borrow().is_empty() && TRACED.borrow().is_empty() {
        return;
    }
    name_callers();
    let mut flushes = FLUSHES.take();
    let shared_path = PathBuf::from(OsStr::from_bytes(constant_bytes("WP_CONTENT_DIR")));
    response::run_in_background(move |store| {
        let mut namespace = Namespace::of(store);
        // Neither is worth an error of its own: the cache calls report what is wrong with Redis.
        if flushes.write(&mut namespace).is_ok() && sweeps {
            sweeper.run(&mut namespace, &shared_path, now);
            store.sweeper = sweeper;
        }
    });
}

/// The next request may be another site's.
pub fn release() {
    FLUSHES.take();
    TRACED.take();
}

fn is_cron() -> bool {
    zend::constant("DOING_CRON").is_some_and(Zv::is_true)
}

fn constant_bytes(name: &str) -> &'static [u8] {
    zend::constant(name).and_then(Zv::bytes).unwrap_or_default()
}

/// The first function outside this cache, as `name (file:line)`.
fn caller(frames: &[Array<'_>]) -> Option<String> {
    let text = |frame: &Array<'_>, field: &str| {
        String::from_utf8_lossy(frame.get(field.as_bytes()).and_then(Zv::bytes).unwrap_or_default())
            .into_owned()
    };
    let mut files = frames.iter().map(|frame| text(frame, "file")).enumerate();
    let (index, file) =
        files.find(|(_, file)| !file.is_empty() && !FORWARDERS.iter().any(|own| file.ends_with(own)))?;
    let root = String::from_utf8_lossy(constant_bytes("ABSPATH"));
    let line = frames[index].get(b"line")?.to_long();
    let place = format!("{}:{line}", file.strip_prefix(&*root).unwrap_or(&file));
    let name = frames
        .get(index + 1)
        .map(|outer| ["class", "type", "function"].map(|part| text(outer, part)).concat());
    // An anonymous class's name goes on after a NUL.
    let text = name.map_or_else(|| place.clone(), |name| format!("{} ({place})", name.replace('\0', " ")));
    Some(text.chars().take(2 * LONGEST_TEXT).collect())
}
