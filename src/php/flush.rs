//! Flushes and tag invalidation.

use super::request::{Held, MEMORY};
use super::target::{self, Target};
use super::zend::{self, Frame, Function, Key, KeyRef, Throwable, Val};
use super::{background_tasks, lifecycle, remember, site, transaction};
use crate::invalidation_log::Invalidation;
use crate::key::DataKey;
use crate::store::{Known, Store};

pub const FUNCTIONS: &[Function] = &[
    function!("wp_cache_flush(): bool", Flush, |_| {
        lifecycle::ensure_started();
        let (multisite, site) = { (MEMORY.borrow().multisite, MEMORY.borrow().site) };
        let reach = site::with_store(|store| store.flush_reach(site)).filter(|_| multisite);
        flush(&reach.unwrap_or(vec![Invalidation::Everything]))
    }),
    function!("flush_all(): bool", Flush, |_| flush(&[Invalidation::Everything])),
    function!("flush_site(int $id): bool", Flush, |frame| flush(&[Invalidation::Scope(Some(
        frame.argument(0).to_long() as u64
    ))])),
    function!("wp_cache_flush_group(mixed $group): bool", FlushGroup, |frame| {
        let Some(target) = Target::of(frame, 0) else { return Val::NULL };
        let group = Invalidation::Group(target.group.as_ref().to_vec());
        if target.space.is_some() {
            return flush(&[group]);
        }
        forget(&[group]);
        Val::bool(true)
    }),
    function!("wp_cache_flush_runtime(): bool", |_| {
        if site::with_store(|store| store.needs_touches()) == Some(true) {
            let used = lifecycle::used_keys();
            site::with_store(|store| store.queue_touches(&used));
        }
        MEMORY.borrow_mut().clear();
        site::with_store(Store::forget_prefetched);
        Val::bool(true)
    }),
    function!("wp_cache_reset(): void", |_| {
        let arguments = ["wp_cache_reset", "3.5.0", "wp_cache_switch_to_blog()"];
        zend::call_function("_deprecated_function", &arguments.map(|text| Val::string(text.as_bytes())));
        MEMORY.borrow_mut().groups.iter_mut().filter(|group| !group.global).for_each(|group| group.clear());
        Val::NULL
    }),
    function!("ocp_invalidate_tags(string ...$tags): bool", InvalidateTags, invalidate_tags),
];

/// A flush that somebody asked for, which goes into the log.
pub fn flush(targets: &[Invalidation]) -> Val {
    let confirmed = invalidate(targets);
    if confirmed {
        background_tasks::note_flush(targets);
    }
    Val::bool(confirmed)
}

/// Invalidates `targets` here and in Redis. False if Redis has yet to confirm it.
pub fn invalidate(targets: &[Invalidation]) -> bool {
    lifecycle::ensure_started();
    transaction::close_freed_connections();
    transaction::record_invalidations(targets);
    forget(targets);
    site::with_store(|store| store.invalidate(targets)).unwrap_or(true)
}

fn invalidate_tags(frame: Frame<'_>) -> Val {
    let tags: Option<Vec<_>> =
        frame.arguments().iter().map(|tag| remember::tag(tag).map(Invalidation::Tag)).collect();
    let Some(tags) = tags else {
        zend::throw(
            Throwable::Value,
            &format!("ocp_invalidate_tags(): every tag must be {}", remember::TAG_RULE),
        );
        return Val::NULL;
    };
    Val::bool(tags.is_empty() || invalidate(&tags))
}

/// Takes `targets` out of request memory.
pub fn forget(targets: &[Invalidation]) {
    let named = |group: &[u8]| target::group_name(&Val::string(group));
    for target in targets {
        match target {
            Invalidation::Everything | Invalidation::Scope(_) => MEMORY.borrow_mut().clear(),
            Invalidation::Group(group) => {
                named(group).into_iter().for_each(|name| MEMORY.borrow_mut().group(name.as_ref()).clear())
            }
            Invalidation::Key(DataKey { scope, group, key }, _) => {
                let (group, key) = (named(group), Key::from_bytes(key));
                let mut memory = MEMORY.borrow_mut();
                let slot = group
                    .as_ref()
                    .map(Key::as_ref)
                    .and_then(|group: KeyRef<'_>| memory.slot(group, *scope, key.as_ref()));
                slot.into_iter().for_each(|slot| (slot.held, slot.known) = (Held::Unread, Known::Nothing));
            }
            Invalidation::Tag(tag) => {
                let mut memory = MEMORY.borrow_mut();
                memory.tag_epoch += 1;
                let epoch = memory.tag_epoch;
                memory.invalid_tags.insert(tag.clone(), epoch);
            }
            Invalidation::Once(flush, _) => forget(std::slice::from_ref(flush)),
            Invalidation::Literal(_) => {}
        }
    }
}
