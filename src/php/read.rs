//! `wp_cache_get` and `wp_cache_get_multiple`.

use core::fmt::NumBuffer;
use std::any::Any;
use std::rc::Rc;

use ext_php_rs::types::Zval;
use ext_php_rs::zend::ExecuteData;

use super::request::{Held, MEMORY, Slot, Watch};
use super::target::{self, Target};
use super::zend::{
    self, ArrayBuilder, Frame, Frozen, Function, Global, Key, KeyRef, Return, Unreadable, Val, Zv,
};
use super::{lifecycle, observe, report, site, transaction};
use crate::clock::Micros;
use crate::database::is_row_key;
use crate::record::{Header, Identity};
use crate::store::{Known, Reading, Seen, Space};

pub const FUNCTIONS: &[Function] = &[
    Function { signature: GET.signature, handler: get_handler },
    function!(
        "wp_cache_get_multiple(mixed $keys, mixed $group = '', mixed $force = false): array",
        GetMultiple,
        |frame| {
            quick_get_multiple(frame)
                .or_else(|| get_multiple(frame, frame.argument(2).is_true(), Some))
                .unwrap_or(Val::NULL)
        }
    ),
];

const GET: Function = function!(
    "wp_cache_get(mixed $key, mixed $group = '', mixed $force = false, mixed &$found = null): mixed",
    Get,
    |frame| {
        let Some(key) = target::valid_key(frame.argument(0), "get") else { return Val::bool(false) };
        let value = Target::of(frame, 1).and_then(|target| get(&target, key, frame.argument(2).is_true()));
        frame.assign(3, value.is_some());
        value.unwrap_or(Val::bool(false))
    }
);

/// A buffer for a key's name, so that a hit in worker memory allocates nothing.
static NAME: Global<Vec<u8>> = Global::new(Vec::new());

/// Nine reads in ten repeat an earlier one, and end here. Nothing in it can run PHP code or panic.
extern "C" fn get_handler(data: &mut ExecuteData, result: &mut Zval) {
    let frame = Frame::new(data);
    let (key, group, found) = match frame.arguments() {
        [key, group] => (key, group, None),
        [key, group, force, found] if force.is_false() && found.is_plain_reference() => {
            (key, group, Some(found))
        }
        _ => return first_get_handler(data, result),
    };
    let Some(value) = repeated_read(key, group) else { return first_get_handler(data, result) };
    if let Some(found) = found {
        found.assign_plain(value.is_some());
    }
    Return(result).set(value.unwrap_or(Val::bool(false)));
}

/// Most other reads are answered by worker memory, and end here.
#[inline(never)]
extern "C" fn first_get_handler(data: &mut ExecuteData, result: &mut Zval) {
    let mut answered = false;
    let work = || {
        lifecycle::end_borrows();
        let eligible = !observe::is_active();
        if let Some(value) = eligible.then(|| quick_get(Frame::new(data))).flatten() {
            answered = true;
            Return(result).set(value);
        }
    };
    zend::run_handler(work, lifecycle::recover);
    if !answered {
        (GET.handler)(data, result);
    }
}

/// The whole of a `wp_cache_get` that request or worker memory can answer.
#[inline(always)]
pub fn quick_get(frame: Frame<'_>) -> Option<Val> {
    let value =
        (!frame.argument(2).is_true()).then(|| quick_read(frame.argument(0), frame.argument(1)))??;
    MEMORY.borrow().count_one(value.is_some());
    frame.assign(3, value.is_some());
    Some(value.unwrap_or(Val::bool(false)))
}

/// The caller's copy of what request memory holds, counted; `None` inside for a miss. `None` if that takes
/// more than a look, or the request is sampled.
#[inline(always)]
fn repeated_read(key: &Zv, group: &Zv) -> Option<Option<Val>> {
    let memory = MEMORY.try_borrow().ok().filter(|_| !observe::is_active())?;
    let group = memory.current_group(group)?;
    let value = match memory.held(group, KeyRef::of(key)?)? {
        Held::Miss if !keeps_misses(group.space()) => return None,
        held => copy_held(held)?,
    };
    memory.count_one(value.is_some());
    Some(value)
}

/// Whether a miss stands for the rest of the request. It does where the caller turns to the database next.
/// Elsewhere it may be waiting for another process to set the key.
#[inline(always)]
fn keeps_misses(space: Option<&Space>) -> bool {
    space.is_none_or(|space| space.get_kind().holds_copies())
}

#[inline(always)]
fn copy_held(held: &Held) -> Option<Option<Val>> {
    match held {
        Held::Value(value) => zend::copy_quietly(value).map(Some),
        Held::Miss => Some(None),
        Held::Unread => None,
    }
}

/// The same, uncounted, from request or worker memory.
#[inline]
fn quick_read(key: &Zv, group: &Zv) -> Option<Option<Val>> {
    let (memory, key) = (MEMORY.borrow(), KeyRef::of(key)?);
    let group = memory.current_group(group)?;
    let is_repeated_miss = match memory.held(group, key) {
        Some(Held::Miss) if !keeps_misses(group.space()) => true,
        Some(held) => return copy_held(held),
        None => false,
    };
    let space = group.space().filter(|_| transaction::is_idle() && target::is_usable(key))?;
    let thaw = |decoded: &dyn Any| decoded.downcast_ref::<Frozen>()?.thaw_quietly();
    let (seen, value) =
        site::with_store(|store| store.recall_quickly(space, key.bytes(&mut NumBuffer::new()), thaw))??;
    if is_repeated_miss && value.is_none() {
        return Some(None);
    }
    let (held, name, scope) = (value.map_or(Held::Miss, Held::Value), group.name.clone(), space.scope);
    let copy = copy_held(&held);
    drop(memory);
    MEMORY.borrow_mut().group(name.as_ref()).table(scope).put(key, held, Known::Seen(seen), None);
    copy
}

/// The result, if every key can be read as in [`quick_read`].
#[inline]
fn quick_get_multiple(frame: Frame<'_>) -> Option<Val> {
    let keys = frame.argument(0).array().filter(|_| !frame.argument(2).is_true())?;
    let (mut values, mut hits) = (ArrayBuilder::new(keys.len()), 0);
    let ready = MEMORY.borrow().current_group(frame.argument(1)).is_some_and(|group| group.space().is_some());
    if !ready {
        // This gives the group its table and space.
        Target::of(frame, 1)?;
    }
    for key in keys.values() {
        let value = quick_read(key, frame.argument(1))?;
        hits += u64::from(value.is_some());
        values.insert(KeyRef::of(key)?, value.unwrap_or(Val::bool(false)));
    }
    let memory = MEMORY.borrow();
    memory.count(true, hits);
    memory.count(false, keys.len() as u64 - hits);
    Some(values.finish())
}

/// The caller's copy of a value; `None` for a miss.
pub fn get(target: &Target, key: KeyRef<'_>, force: bool) -> Option<Val> {
    let (key_value, group) = (key.to_owned().into_value(), target.group.clone().into_value());
    if let Some(value) = (!force).then(|| quick_read(&key_value, &group)).flatten() {
        MEMORY.borrow().count_one(value.is_some());
        return value;
    }
    load(target, [key].into_iter(), force);
    hand_out(target, key)
}

/// The values of the keys in the first argument, each passed through `unwrap`.
pub fn get_multiple(frame: Frame<'_>, force: bool, unwrap: impl Fn(Val) -> Option<Val>) -> Option<Val> {
    let keys = target::listed_keys(frame, "get")?;
    let target = Target::of(frame, 1)?;
    let mut values = ArrayBuilder::new(keys.len());
    for chunk in target::split_keys(&keys) {
        load(&target, chunk.iter().filter(|(_, valid)| *valid).map(|(key, _)| key.as_ref()), force);
        for (key, valid) in chunk {
            let value = valid.then(|| hand_out(&target, key.as_ref())).flatten();
            values.insert(key.as_ref(), value.and_then(&unwrap).unwrap_or(Val::bool(false)));
        }
    }
    Some(values.finish())
}

/// What request memory holds for `key`, counted as a hit or miss.
pub fn hand_out(target: &Target, key: KeyRef<'_>) -> Option<Val> {
    let copy = |value: &Val| zend::copy_quietly(value).ok_or_else(|| value.clone());
    let value = target.with_slot(key, |slot| slot.value().map(copy)).flatten();
    MEMORY.borrow().count_one(value.is_some());
    Some(value?.unwrap_or_else(|original| zend::copy_for_caller(&original)))
}

/// Brings `keys` into request memory, in one round trip at most.
#[inline]
pub fn load<'a>(target: &Target, keys: impl Iterator<Item = KeyRef<'a>>, force: bool) {
    let Some(space) = &target.space else { return };
    let (mut missing, mut names) = (Vec::new(), Vec::new());
    for key in keys {
        let (is_value, is_miss) = target
            .with_slot(key, |slot| (slot.value().is_some(), matches!(slot.held, Held::Miss)))
            .unwrap_or_default();
        if !force && (is_value || is_miss && keeps_misses(Some(space))) {
            continue;
        }
        if transaction::hides(target, key) {
            if !is_value && !is_miss {
                target.put(key, Held::Miss, get_unanswered());
            }
            continue;
        }
        if is_miss && !force {
            // The first miss has yet to enter worker memory, and without tracking a prefetched one is old.
            site::with_store(|store| store.prepare_repeated_read(&target::name_of(space, key)));
        }
        match if force { Some(None) } else { recall(space, key) } {
            Some(Some(reading)) => accept_reading(target, space, key, &reading, force),
            Some(None) => {
                names.push(target::name_of(space, key));
                missing.push(key.to_owned());
            }
            None => unanswered(target, key),
        }
    }
    if !missing.is_empty() {
        fetch(target, space, &missing, &names, force);
    }
}

/// What worker memory says of `key`. `None` if Redis is not to be had.
#[inline]
pub fn recall(space: &Space, key: KeyRef<'_>) -> Option<Option<Reading>> {
    let mut name = NAME.borrow_mut();
    space.write_name(&mut name, key.bytes(&mut NumBuffer::new()));
    site::with_store(|store| store.recall(space, &name).ok())?
}

fn fetch(target: &Target, space: &Space, keys: &[Key], names: &[Vec<u8>], force: bool) {
    site::name_request();
    match site::with_store(|store| store.fetch(space, names, &[], force).ok()).flatten() {
        Some(readings) => keys
            .iter()
            .zip(readings)
            .for_each(|(key, reading)| accept_reading(target, space, key.as_ref(), &reading, force)),
        None => keys.iter().for_each(|key| unanswered(target, key.as_ref())),
    }
}

/// Without an answer, only a value that never reached Redis is still worth serving.
fn unanswered(target: &Target, key: KeyRef<'_>) {
    // WooCommerce adjusts a number of orders only if it can read it, so no write follows that could fail.
    if let Some(space) = &target.space
        && is_row_key(&space.group, key.string().unwrap_or_default())
        && !transaction::is_read_only()
    {
        site::with_store(|store| store.write_tombstones(&[&target::name_of(space, key)]));
    }
    if target.with_slot(key, |slot| slot.is_private()) != Some(true) {
        target.put(key, Held::Unread, get_unanswered());
    }
}

/// What the request knows of a key that it takes for a miss now, without an answer from Redis.
pub fn get_unanswered() -> Known {
    Known::Unanswered { statement_count: site::with_store(|store| store.get_statement_count()).unwrap_or(0) }
}

/// [`admit`], except that a miss replaces neither an earlier miss, from which a fill is checked, nor a copy of
/// rows that an open transaction keeps from Redis.
#[inline]
fn accept_reading(target: &Target, space: &Space, key: KeyRef<'_>, reading: &Reading, force: bool) {
    let stays = |slot: &mut Slot| match slot.held {
        Held::Miss => !force && matches!(slot.known, Known::Seen(_)),
        _ => slot.is_private() && space.get_kind().holds_copies() && transaction::is_open(),
    };
    if reading.seen.live || target.with_slot(key, stays) != Some(true) {
        admit(target, space, key, reading);
    }
}

/// Puts a reading into request memory. True if it is a value, and readable.
#[inline]
pub fn admit(target: &Target, space: &Space, key: KeyRef<'_>, reading: &Reading) -> bool {
    if !reading.seen.live {
        target.put(key, Held::Miss, Known::Seen(reading.seen));
        return false;
    }
    let Some(value) = materialize(space, key, reading) else {
        // It may become readable, as when its class is loaded; meanwhile a fill may replace it.
        target.put(key, Held::Unread, Known::Seen(reading.seen.as_miss()));
        return false;
    };
    keep(target, key, value, reading.seen, reading.record.header.as_ref());
    true
}

/// Puts a value that Redis holds into request memory.
#[inline]
pub fn keep(target: &Target, key: KeyRef<'_>, value: Val, seen: Seen, header: Option<&Header>) {
    let watch = header.filter(|header| header.remembered).map(|header| {
        let left = |now| header.expires_at.checked_sub(1).map(|last: Micros| (last + 1).saturating_sub(now));
        let left = site::with_store(|store| store.now()).and_then(left);
        watch(left, header.cost, header.tags.iter().map(|tag| tag.name.clone()).collect())
    });
    target.put_watched(key, Held::Value(value), Known::Seen(seen), watch);
}

/// The watch on a value that has `left` to live, if it expires.
pub fn watch(left: Option<Micros>, cost: u32, tags: Vec<Vec<u8>>) -> Box<Watch> {
    let expires_at = left.map_or(Micros::MAX, |left| zend::read_monotonic_clock().saturating_add(left));
    Box::new(Watch { expires_at, cost, tags, epoch: MEMORY.borrow().tag_epoch })
}

/// The value in a reading. May run PHP code.
#[inline]
pub fn materialize(space: &Space, key: KeyRef<'_>, reading: &Reading) -> Option<Val> {
    let frozen = reading.decoded.as_ref().and_then(|decoded| decoded.downcast_ref::<Frozen>());
    frozen.and_then(Frozen::thaw).or_else(|| decode(space, key, reading))
}

fn decode(space: &Space, key: KeyRef<'_>, reading: &Reading) -> Option<Val> {
    let record = &reading.record;
    let value = match zend::decode(record.header.as_ref()?.encoding, record.payload()?) {
        Ok(value) => value,
        Err(Unreadable::Threw(class)) if !zend::has_exception() => {
            report::log_seldom(&format!(
                "a value in group \"{}\" is a miss: unserializing it threw {class}",
                report::label(&space.group)
            ));
            return None;
        }
        Err(_) => return None,
    };
    // What was just fetched is not in worker memory yet, and nothing says that it will be read again.
    if !reading.recalled {
        return Some(value);
    }
    Some(freeze(&target::name_of(space, key), record.identity, value))
}

/// Keeps `value` decoded, if worker memory holds its record and has room. Returns what to hold in its place.
fn freeze(name: &[u8], identity: Identity, value: Val) -> Val {
    let keeps = |bytes| {
        site::with_store(|store| store.would_keep(name, identity, bytes, !value.is_object())) == Some(true)
    };
    let Some(frozen) = keeps(0).then(|| Frozen::new(&value, keeps)).flatten().map(Rc::new) else {
        return value;
    };
    site::with_store(|store| {
        store.keep_decoded(name, identity, frozen.clone(), frozen.size(), frozen.is_complete())
    });
    // An object built from its frozen form is quicker to clone.
    if value.is_object() { frozen.thaw().unwrap_or(value) } else { value }
}
