//! Functions that set the cache up, and those that the drop-in needs beyond WordPress's.

use serde_json::{Map, json};

use super::request::{Group, MEMORY};
use super::zend::{ArrayBuilder, Counter, Frame, Function, Val, View, Zv};
use super::{flush, lifecycle, manage, options, report, site, target};
use crate::clock::SECOND;
use crate::invalidation_log::{self, Invalidation};

const FEATURES: &[&str] =
    &["add_multiple", "set_multiple", "get_multiple", "delete_multiple", "flush_runtime", "flush_group"];

pub const FUNCTIONS: &[Function] = &[
    function!("wp_cache_init(): void", |_| {
        lifecycle::ensure_started();
        lifecycle::read_site();
        MEMORY.borrow_mut().clear();
        Val::NULL
    }),
    function!("wp_cache_close(): bool", |_| {
        options::unlist_written();
        Val::bool(true)
    }),
    function!("wp_cache_supports(mixed $feature): bool", |frame| {
        Val::bool(FEATURES.iter().any(|feature| frame.argument(0).bytes() == Some(feature.as_bytes())))
    }),
    function!("wp_cache_add_global_groups(mixed $groups): void", |frame| declare(frame, |group| group
        .global =
        true)),
    function!("wp_cache_add_non_persistent_groups(mixed $groups): void", |frame| declare(frame, |group| {
        group.persistent = false
    })),
    function!("add_database_groups(mixed $groups): void", |frame| declare(frame, |group| {
        site::with_store(|store| store.declare_database_group(&group.name.as_ref().to_vec()));
        // Its tables are made again, with the declared kind.
        if group.space().is_none_or(|space| !space.is_database_backed) && group.persistent {
            group.clear();
        }
    })),
    function!("wp_cache_switch_to_blog(mixed $blog_id): void", |frame| {
        lifecycle::ensure_started();
        let site = frame.argument(0).to_long() as u64;
        let mut memory = MEMORY.borrow_mut();
        memory.site = if memory.multisite { site } else { 1 };
        Val::NULL
    }),
    function!("configuration_error(): ?string", |_| {
        site::configuration_error().map_or(Val::NULL, |error| Val::string(error.as_bytes()))
    }),
    function!("attach(object $cache, ?callable $on_debts): void", |frame| {
        lifecycle::ensure_started();
        MEMORY.borrow_mut().counters =
            ["cache_hits", "cache_misses"].map(|name| Counter::new(frame.argument(0), name));
        report::ON_PENDING_INVALIDATIONS
            .replace(Some(frame.argument(1).to_owned()).filter(|callback| callback.is_true()));
        report::PENDING.set(site::with_store(|store| store.stats().errors > 0) == Some(true));
        Val::NULL
    }),
    function!("pay_debts(array $lines): bool", |frame| {
        let invalidation = |line: &Zv| {
            line.bytes()
                .and_then(|line| invalidation_log::parse(str::from_utf8(line).ok()?))
                .unwrap_or(Invalidation::Everything)
        };
        let lines = frame.argument(0).array().into_iter().flat_map(|lines| lines.values());
        let invalidations = invalidation_log::remove_covered(lines.map(invalidation).collect());
        lifecycle::ensure_started();
        flush::forget(&invalidations);
        Val::bool(site::with_store(|store| store.replay_invalidations(&invalidations)) == Some(true))
    }),
    function!("is_due(string $task, float $seconds): bool", |frame| {
        lifecycle::ensure_store();
        let seconds = manage::to_json(frame.argument(1), 0).as_f64().unwrap_or_default();
        let task = String::from_utf8_lossy(frame.argument(0).bytes().unwrap_or_default());
        Val::bool(site::is_due(&task, (seconds * SECOND as f64) as u64))
    }),
    function!("is_connected(): bool", |_| {
        lifecycle::ensure_store();
        // The answer is the report, also with `strict`.
        Val::bool(
            site::with_store(|store| store.connect().is_ok() || store.take_error().is_none()) == Some(true),
        )
    }),
    function!("is_down(): bool", |_| Val::bool(site::with_store(|store| store.is_down()) != Some(false))),
    function!("groups(): array", |_| {
        let named = |wanted: fn(&Group) -> bool| {
            let mut names = MEMORY.borrow().groups_that(wanted);
            names.sort_unstable();
            ArrayBuilder::list(names.iter().map(|name| Val::string(name)))
        };
        ArrayBuilder::map([
            (b"global".as_slice(), named(|group| group.global)),
            (b"non_persistent", named(|group| !group.persistent)),
        ])
    }),
    managed!("request_stats(): array", |store, _| {
        let (memory, stats) = (MEMORY.borrow(), store.stats());
        let sizes = memory.groups.iter().map(|group| {
            let keys =
                group.tables().flat_map(|table| &table.slots).filter(|slot| slot.value().is_some()).count();
            (String::from_utf8_lossy(&group.name.as_ref().to_vec()).into_owned(), keys)
        });
        let mut groups: Map<_, _> =
            sizes.filter(|(_, keys)| *keys > 0).map(|(name, keys)| (name, keys.into())).collect();
        groups.sort_keys();
        Ok(json!({
            "hits": memory.hits.get(),
            "misses": memory.misses.get(),
            "request_hits": memory.hits.get().saturating_sub(stats.worker_hits + stats.redis_hits),
            "worker_hits": stats.worker_hits,
            "redis_hits": stats.redis_hits,
            "writes": stats.writes,
            "errors": stats.errors,
            "round_trips": stats.round_trips,
            "redis_time_us": stats.redis_time_us,
            "worker_bytes": store.memory_used().0 + crate::store::retired_bytes(),
            "worker_keys": store.memory_used().1,
            "groups": groups,
        }))
    }),
];

/// Changes the groups named by the first argument, a name or a list of them.
fn declare(frame: Frame<'_>, change: fn(&mut Group)) -> Val {
    lifecycle::ensure_started();
    let one = |name: &Zv| {
        if let Some(name) = name.is_true().then(|| target::group_name(name)).flatten() {
            change(MEMORY.borrow_mut().group(name.as_ref()));
        }
    };
    match frame.argument(0).view() {
        View::Array(names) => names.values().for_each(one),
        _ => one(frame.argument(0)),
    }
    Val::NULL
}
