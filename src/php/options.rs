//! Keeps `notoptions` from listing an option that exists; `store::OptionKey` describes the race.

use super::request::{Held, Slot};
use super::target::{self, Target};
use super::write::{self, Entry};
use super::zend::{Global, Key, KeyRef};
use super::{read, site, transaction};
use crate::record::Identity;
use crate::store::{Known, OptionKey, Space, Witness};

/// Past this many, options written in one request rely on WordPress alone to unlist them.
const MOST_WRITTEN: usize = 1000;

/// The options that this request has set: their list, their name in it, and their own key.
static WRITTEN: Global<Vec<(Target, [Key; 3])>> = Global::new(Vec::new());

enum Check {
    /// An option was set. If its list is not this record, as a private copy never is, WordPress must read it again.
    List(Key, Option<Identity>),
    /// A list gained a name. If that option has a value, both are in doubt.
    Listed { list: Key, option: Key },
    /// A list was set. If `alloptions` is no longer this record, it may have gained a listed name.
    Autoloaded { list: Key, identity: Identity },
}

/// Whether `key` is a `notoptions` array.
pub fn is_list(space: &Space, key: KeyRef<'_>) -> bool {
    matches!(key.string().and_then(|text| OptionKey::of(&space.group, text)), Some(OptionKey::Absent(_)))
}

/// Whether `entry` is a `notoptions` array that keeps every name the request was given. Losing such a write
/// costs a query; losing a removal would hide an option.
pub fn only_lists_more(target: &Target, space: &Space, (key, value): &Entry<'_>) -> bool {
    let keeps_all = |slot: &mut Slot| match (&slot.held, value.array()) {
        (Held::Miss, Some(_)) => true,
        (Held::Unread, Some(_)) => {
            matches!(slot.known, Known::Unanswered { .. }) && transaction::is_read_only()
        }
        (Held::Value(old), Some(new)) => {
            old.array().is_some_and(|old| old.entries().all(|(name, _)| new.contains(name)))
        }
        _ => false,
    };
    is_list(space, *key) && target.with_slot(*key, keeps_all) == Some(true)
}

/// The keys to look at right after a write of options, and why.
#[derive(Default)]
pub struct Checks {
    pub witnesses: Vec<Witness>,
    checks: Vec<Check>,
}

impl Checks {
    pub fn before(target: &Target, space: &Space, entries: &[Entry<'_>]) -> Self {
        let mut checks = Self::default();
        let seen = |key: &Key| {
            if let Known::Seen(seen) = target.known(key.as_ref()) { Some(seen.identity()) } else { None }
        };
        for (key, value) in entries {
            match key.string().and_then(|text| OptionKey::of(&space.group, text)) {
                None => {}
                Some(OptionKey::Present { list, name }) => {
                    let list = Key::from_bytes(&list);
                    let is_new = !checks.checks.iter().any(
                        |check| matches!(check, Check::List(other, _) if other.as_ref() == list.as_ref()),
                    );
                    match seen(&list) {
                        Some(identity) if is_new => {
                            checks.add(space, &list, Check::List(list.clone(), Some(identity)))
                        }
                        None if is_new && target.held(list.as_ref()).is_some() => {
                            checks.add(space, &list, Check::List(list.clone(), None))
                        }
                        _ => {}
                    }
                    if name != b"alloptions" && WRITTEN.borrow().len() < MOST_WRITTEN {
                        let keys = [list, Key::from_bytes(name), KeyRef::to_owned(*key)];
                        WRITTEN.borrow_mut().push((target.clone(), keys));
                    }
                }
                Some(OptionKey::Absent(start)) => {
                    let (list, old) = (KeyRef::to_owned(*key), target.held(*key));
                    let old = old.as_ref().and_then(|old| old.array());
                    for (name, _) in value.array().into_iter().flat_map(|names| names.entries()) {
                        if old.is_none_or(|old| !old.contains(name)) {
                            let option = Key::from_bytes(&[start, &name.to_vec()].concat());
                            checks.add(
                                space,
                                &option,
                                Check::Listed { list: list.clone(), option: option.clone() },
                            );
                        }
                    }
                    let autoloaded = Key::from_bytes(b"alloptions");
                    if let Some(identity) = seen(&autoloaded) {
                        checks.add(space, &autoloaded, Check::Autoloaded { list, identity });
                    }
                }
            }
        }
        checks
    }

    fn add(&mut self, space: &Space, key: &Key, check: Check) {
        self.witnesses.push(Witness::new(target::name_of(space, key.as_ref())));
        self.checks.push(check);
    }

    pub fn after(self, target: &Target, space: &Space) {
        let mut doubtful = Vec::new();
        for (witness, check) in self.witnesses.iter().zip(self.checks) {
            match check {
                Check::List(list, identity) if witness.changed_from(identity) => {
                    site::with_store(|store| store.forget(&witness.name));
                    target.with_slot(list.as_ref(), |slot| slot.held = Held::Unread);
                }
                Check::Listed { list, option }
                    if site::with_store(|store| store.saw_value(space, witness)) == Some(true) =>
                {
                    doubtful.extend([list, option]);
                }
                Check::Autoloaded { list, identity } if witness.changed_from(Some(identity)) => {
                    doubtful.push(list)
                }
                _ => {}
            }
        }
        if !doubtful.is_empty() {
            write::delete(target, &doubtful.iter().map(Key::as_ref).collect::<Vec<_>>());
        }
    }
}

/// Deletes any list that still names an option which this request set. WordPress unlists those itself,
/// just before or after; code that writes to the group directly does not.
pub fn unlist_written() {
    for (target, [list, name, option]) in WRITTEN.take() {
        if target.held(option.as_ref()).is_some() {
            read::load(&target, [list.as_ref()].into_iter(), false);
            if target
                .held(list.as_ref())
                .is_some_and(|names| names.array().is_some_and(|names| names.contains(name.as_ref())))
            {
                write::delete(&target, &[list.as_ref()]);
            }
        }
    }
}

/// Drops what refers to the request's values.
pub fn release() {
    WRITTEN.take();
}
