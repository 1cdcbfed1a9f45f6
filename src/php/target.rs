//! The group and keys of a call, read from its arguments as core reads them.

use core::fmt::NumBuffer;
use std::rc::Rc;

use super::request::{Held, MEMORY, Slot, Table, Watch};
use super::zend::{self, Frame, Key, KeyRef, Throwable, Val, View, Zv};
use super::{eviction, lifecycle, report, site, transaction};
use crate::key::{MAX_NAME_BYTES, Scope};
use crate::store::{Known, Space};

/// What a new table counts as, in slots.
const TABLE_WEIGHT: usize = 4;

/// One group on the site that was current when the call began.
#[derive(Clone)]
pub struct Target {
    pub group: Key,
    pub scope: Scope,
    /// `None` if the group is kept in request memory only.
    pub space: Option<Rc<Space>>,
}

impl Target {
    /// The target for argument `index`. `None` after throwing.
    #[inline]
    pub fn of(frame: Frame<'_>, index: usize) -> Option<Self> {
        lifecycle::ensure_started();
        transaction::close_freed_connections();
        let Some(group) = group_name(frame.argument(index)) else {
            frame.refuse(Throwable::Type, index, "($group) must be a string or an integer");
            return None;
        };
        let mut memory = MEMORY.borrow_mut();
        let [own, shared] = [false, true].map(|global| memory.scope(global));
        let found = memory.group(group.as_ref());
        let (scope, persistent) = (if found.global { shared } else { own }, found.persistent);
        let table = found.table(scope);
        if persistent && table.space.is_none() {
            let name = group.as_ref().string().filter(|name| name.len() <= MAX_NAME_BYTES);
            table.space =
                name.and_then(|name| site::with_store(|store| store.get_declared_space(scope, name)));
            let usual = table.space.as_ref().map_or(0, |space| space.usual_keys.get());
            eviction::count_insertions(TABLE_WEIGHT + usual);
            table.slots.reserve(usual, |slot| slot.key.as_ref().hash());
        }
        Some(Self { space: table.space.clone().filter(|_| persistent), group, scope })
    }

    /// Works on its table, which `work` may not call PHP from.
    #[inline]
    pub fn with_table<R>(&self, work: impl FnOnce(&mut Table) -> R) -> R {
        work(MEMORY.borrow_mut().group(self.group.as_ref()).table(self.scope))
    }

    /// Looks at the slot of `key`, if it has one.
    #[inline]
    pub fn with_slot<R>(&self, key: KeyRef<'_>, work: impl FnOnce(&mut Slot) -> R) -> Option<R> {
        MEMORY.borrow_mut().slot(self.group.as_ref(), self.scope, key).map(work)
    }

    /// The value that the request holds for `key`, as it is stored.
    #[inline]
    pub fn held(&self, key: KeyRef<'_>) -> Option<Val> {
        self.with_slot(key, |slot| slot.value().cloned())?
    }

    /// What the request knows of `key` in Redis. For an evicted read this may take a round trip.
    pub fn known(&self, key: KeyRef<'_>) -> Known {
        self.with_slot(key, |slot| slot.known).or_else(|| self.restore_evicted(key)).unwrap_or_default()
    }

    fn restore_evicted(&self, key: KeyRef<'_>) -> Option<Known> {
        let evicted = MEMORY.borrow_mut().find_evicted(self.group.as_ref(), self.scope, key)?;
        let space = self.space.as_ref()?;
        site::with_store(|store| store.restore_key_state(space, name_of(space, key), &evicted))
    }

    #[inline]
    pub fn put(&self, key: KeyRef<'_>, held: Held, known: Known) {
        self.put_watched(key, held, known, None);
    }

    #[inline]
    pub fn put_watched(&self, key: KeyRef<'_>, held: Held, known: Known, watch: Option<Box<Watch>>) {
        self.with_table(|table| table.put(key, held, known, watch));
    }
}

/// The name in Redis of `key`.
pub fn name_of(space: &Space, key: KeyRef<'_>) -> Vec<u8> {
    space.name(key.bytes(&mut NumBuffer::new()))
}

/// The name of a group. What `empty()` holds for is `default`.
#[inline]
pub fn group_name(value: &Zv) -> Option<Key> {
    let name = match value.view() {
        View::String(name) if !matches!(name, b"" | b"0") => {
            return KeyRef::text(value).map(KeyRef::to_owned);
        }
        _ if !value.is_true() => return MEMORY.borrow().default_group.clone(),
        View::Array(_) | View::Object => return None,
        _ => Val::long(value.to_long()).to_string()?,
    };
    KeyRef::text(&name).map(KeyRef::to_owned)
}

/// `value` as a key, or `None` after reporting it as core's `method` does.
#[inline]
pub fn valid_key<'a>(value: &'a Zv, method: &str) -> Option<KeyRef<'a>> {
    match KeyRef::of(value) {
        Some(key) => check_key(key, method),
        None => complain(
            method,
            "Cache key must be an integer or a non-empty string, %s given.",
            value.type_name(),
        ),
    }
}

/// Whether `key` is neither blank nor too long.
#[inline]
pub fn is_usable(key: KeyRef<'_>) -> bool {
    key.string().is_none_or(|text| {
        text.len() <= MAX_NAME_BYTES && text.iter().any(|byte| !b" \t\n\r\0\x0B".contains(byte))
    })
}

/// [`valid_key`] for what is already an array's key.
#[inline]
pub fn check_key<'a>(key: KeyRef<'a>, method: &str) -> Option<KeyRef<'a>> {
    if is_usable(key) {
        return Some(key);
    }
    if key.string().is_some_and(|text| text.len() > MAX_NAME_BYTES) {
        report::log_seldom(&format!("a key longer than {} KiB was refused", MAX_NAME_BYTES >> 10));
        return None;
    }
    complain(method, "Cache key must not be an empty string.", "")
}

#[cold]
fn complain<T>(method: &str, message: &str, kind: &str) -> Option<T> {
    if !zend::function_exists("__") {
        zend::call_function("wp_load_translations_early", &[]);
    }
    let translated = zend::call_function("__", &[Val::string(message.as_bytes())]);
    let message =
        translated.as_ref().and_then(|text| text.bytes()).map_or(message.into(), String::from_utf8_lossy);
    let arguments = [&format!("WP_Object_Cache::{method}"), &message.replace("%s", kind), "6.1.0"];
    zend::call_function("_doing_it_wrong", &arguments.map(|text| Val::string(text.as_bytes())));
    None
}

/// Splits the `keys` of a bulk call so that its buffers stay bounded, and sweeps request memory between the chunks.
pub fn split_keys<T>(keys: &[T]) -> impl Iterator<Item = &[T]> {
    const KEYS_PER_CHUNK: usize = 10_000;
    keys.chunks(KEYS_PER_CHUNK).inspect(|_| eviction::sweep_if_due())
}

/// The keys of a bulk call: each as it indexes the result, and whether it is valid. `None` after throwing.
pub fn listed_keys(frame: Frame<'_>, method: &str) -> Option<Vec<(Key, bool)>> {
    let given = frame.argument(0);
    let list = match given.view() {
        View::Array(_) => given.to_owned(),
        View::Object => zend::call_function("iterator_to_array", &[given.to_owned(), Val::bool(false)])?,
        _ => return Some(Vec::new()),
    };
    let list = list.array()?;
    let mut keys = Vec::with_capacity(list.len());
    for value in list.values() {
        let value = value.to_owned();
        let valid = valid_key(&value, method).is_some();
        let index = match value.view() {
            View::Long(_) | View::String(_) => KeyRef::of(&value)?.to_owned(),
            View::Null => Key::from_bytes(b""),
            View::Array(_) | View::Object => {
                frame.refuse(
                    Throwable::Type,
                    0,
                    &format!("($keys) cannot hold a key of type {}", value.type_name()),
                );
                return None;
            }
            _ => KeyRef::integer(value.to_long()).to_owned(),
        };
        keys.push((index, valid));
    }
    Some(keys)
}
