//! `wp_cache_set`, `add`, `replace` and `delete`, single and bulk.

use super::request::Held;
use super::target::{self, Target};
use super::zend::{self, Array, ArrayBuilder, Frame, Function, Key, KeyRef, Val, View, Zv};
use super::{observe, options, read, report, site, transaction};
use crate::codec::Payload;
use crate::database::{
    Change, FailurePolicy, GroupKind, PriorRead, WriteFacts, WriteKind, is_transient_group,
};
use crate::random;
use crate::record::Role;
use crate::store::{Item, Known, Outcome, Space};

pub const FUNCTIONS: &[Function] = &[
    function!(
        "wp_cache_set(mixed $key, mixed $data, mixed $group = '', mixed $expire = 0): bool",
        Set,
        |frame| { write_one(frame, Verb::Set, frame.argument(1), frame.argument(3)) }
    ),
    function!(
        "wp_cache_add(mixed $key, mixed $data, mixed $group = '', mixed $expire = 0): bool",
        Add,
        |frame| { write_one(frame, Verb::Add, frame.argument(1), frame.argument(3)) }
    ),
    function!(
        "wp_cache_replace(mixed $key, mixed $data, mixed $group = '', mixed $expire = 0): bool",
        Replace,
        |frame| { write_one(frame, Verb::Replace, frame.argument(1), frame.argument(3)) }
    ),
    function!(
        "wp_cache_set_multiple(array $data, mixed $group = '', mixed $expire = 0): array",
        SetMultiple,
        |frame| { write_many(frame, Verb::Set, frame.argument(0), frame.argument(2)).unwrap_or(Val::NULL) }
    ),
    function!(
        "wp_cache_add_multiple(array $data, mixed $group = '', mixed $expire = 0): array",
        AddMultiple,
        |frame| { write_many(frame, Verb::Add, frame.argument(0), frame.argument(2)).unwrap_or(Val::NULL) }
    ),
    function!("wp_cache_delete(mixed $key, mixed $group = ''): bool", Delete, |frame| {
        let deleted = |key| Some(delete(&Target::of(frame, 1)?, &[key])[0]);
        Val::bool(target::valid_key(frame.argument(0), "delete").and_then(deleted) == Some(true))
    }),
    function!("wp_cache_delete_multiple(array $keys, mixed $group = ''): array", DeleteMultiple, |frame| {
        delete_many(frame).unwrap_or(Val::NULL)
    }),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Set,
    Add,
    Replace,
}

impl Verb {
    fn method(self) -> &'static str {
        match self {
            Self::Set => "set",
            Self::Add => "add",
            Self::Replace => "replace",
        }
    }

    fn is_suspended(self) -> bool {
        self == Self::Add
            && zend::call_function("wp_suspend_cache_addition", &[]).is_some_and(|answer| answer.is_true())
    }
}

/// A key and the cache's own copy of its new value.
pub type Entry<'a> = (KeyRef<'a>, Val);

/// Writes `value` under the first argument, in the group of the third.
pub fn write_one(frame: Frame<'_>, verb: Verb, value: &Zv, expire: &Zv) -> Val {
    let written = || {
        let key = target::valid_key(frame.argument(0), verb.method())?;
        Some(store_one(&Target::of(frame, 2)?, verb, key, value, expire.to_long()))
    };
    Val::bool(!verb.is_suspended() && written() == Some(true))
}

/// Writes one value.
pub fn store_one(target: &Target, verb: Verb, key: KeyRef<'_>, value: &Zv, expire: i64) -> bool {
    is_worth_trying(target, verb, key, expire)
        && write(target, verb, &[(key, zend::copy_for_caller(value))], expire)[0]
}

/// Writes the array `data` in the group of the second argument.
pub fn write_many(frame: Frame<'_>, verb: Verb, data: &Zv, expire: &Zv) -> Option<Val> {
    let (data, target): (Array<'_>, _) = (data.array()?, Target::of(frame, 1)?);
    let suspended = data.len() > 0 && verb.is_suspended();
    let (mut results, mut entries) = (ArrayBuilder::new(data.len()), Vec::new());
    for (key, value) in data.entries() {
        results.insert(key, Val::bool(false));
        if target::is_usable(key) && !suspended && is_worth_trying(&target, verb, key, expire.to_long()) {
            entries.push((key, zend::copy_for_caller(value)));
        } else if !suspended {
            target::check_key(key, verb.method());
        }
    }
    if !entries.is_empty() {
        let written = write(&target, verb, &entries, expire.to_long());
        entries.iter().zip(written).for_each(|((key, _), written)| results.insert(*key, Val::bool(written)));
    }
    Some(results.finish())
}

/// False if the answer is no without asking Redis.
#[inline]
fn is_worth_trying(target: &Target, verb: Verb, key: KeyRef<'_>, expire: i64) -> bool {
    if verb == Verb::Set {
        return true;
    }
    let held = target.with_slot(key, |slot| (slot.value().is_some(), matches!(slot.held, Held::Miss)));
    let (is_value, is_miss) = held.unwrap_or_default();
    match &target.space {
        None => is_value == (verb == Verb::Replace),
        Some(space) if verb == Verb::Add && space.get_kind().holds_copies() => {
            if expire > 0 {
                // It may be a lock, of which only Redis can say whether it is still held.
                return !is_value || matches!(get_prior_read(target, key), PriorRead::Lock { .. });
            }
            // `alloptions` is compared with the winner's, which takes asking.
            let unasked = || !is_miss && key.string() != Some(b"alloptions") && !transaction::is_open();
            let filled = || {
                site::with_store(|store| store.is_filled(space, &target::name_of(space, key))) == Some(true)
            };
            !(is_value || unasked() && filled())
        }
        Some(_) => true,
    }
}

/// The payload for `value`, or `None` after saying why there is none.
pub fn encode<'a>(space: &Space, value: &'a Zv) -> Option<Payload<'a>> {
    let (serializer, compression) =
        site::with_store(|store| (store.config().serializer, store.config().compression))?;
    let complain = |reason: &_| {
        let group = report::label(&space.group);
        report::log_seldom(&format!("a value in group \"{group}\" is not stored in Redis: {reason}"));
    };
    zend::encode(value, serializer, compression).inspect_err(complain).ok()
}

fn write(target: &Target, verb: Verb, entries: &[Entry<'_>], expire: i64) -> Vec<bool> {
    let mut results = vec![false; entries.len()];
    if zend::has_exception() {
        return results;
    }
    let Some(space) = &target.space else {
        entries.iter().for_each(|(key, value)| target.put(*key, Held::Value(value.clone()), Known::Nothing));
        return vec![true; entries.len()];
    };
    let shared = WriteFacts {
        is_add: verb == Verb::Add,
        group: space.get_kind(),
        is_transient: is_transient_group(&space.group),
        has_ttl: expire > 0,
        is_scalar: false,
        is_flag: false,
        prior: PriorRead::None,
        is_read_only: verb != Verb::Add && transaction::is_read_only(),
        is_page_view: zend::is_safe_request_method(),
        in_transaction: transaction::is_open(),
    };
    let (mut items, mut origins, mut unstorable, mut withheld) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut generator = random::generator();
    for (index, entry @ (key, value)) in entries.iter().enumerate() {
        let is_scalar = !matches!(value.view(), View::Array(_) | View::Object);
        let is_flag = matches!(value.view(), View::Long(1) | View::Bool(true));
        let group = space.get_entry_kind(key.string().unwrap_or_default());
        let facts = WriteFacts { group, is_scalar, is_flag, prior: get_prior_read(target, *key), ..shared };
        let (kind, on_failure) = match verb == Verb::Set && options::only_lists_more(target, space, entry) {
            true => (WriteKind::Fill, FailurePolicy::Ignore),
            false => (facts.classify(), facts.choose_failure_policy()),
        };
        if facts.in_transaction && matches!(kind, WriteKind::Fill | WriteKind::RowChange) {
            withheld.push((index, kind));
        } else if let Some(payload) = encode(space, value) {
            let (name, ttl) =
                (target::name_of(space, *key), space.policy.apply(expire, false, &mut generator));
            // With no SQL statement since a miss, a lock is no late fill, whatever happened to its key meanwhile.
            let is_lock = facts.is_add
                && facts.has_ttl
                && kind == WriteKind::Lock
                && !facts.has_queried()
                && transaction::has_database();
            let known = if is_lock { Known::Nothing } else { target.known(*key) };
            let (role, dispensable) = (facts.choose_role(), kind == WriteKind::Fill);
            items.push(Item { name, payload, ttl: ttl.sent, known, dispensable, role, on_failure });
            origins.push((index, ttl, facts));
        } else {
            unstorable.push((index, facts));
        }
    }
    withhold_writes(target, space, verb, entries, &withheld, &mut results);

    let checked = if verb == Verb::Set && withheld.is_empty() { entries } else { &[] };
    let mut checks = options::Checks::before(target, space, checked);
    let outcomes = site::with_store(|store| match verb {
        _ if items.is_empty() => Vec::new(),
        Verb::Set => store.set(space, &items, &mut checks.witnesses),
        Verb::Add => store.add(space, &items),
        Verb::Replace => store.replace(space, &items),
    });
    for ((outcome, item), (index, ttl, facts)) in outcomes.into_iter().flatten().zip(&items).zip(origins) {
        if matches!(outcome, Outcome::Stored(_) | Outcome::Failed) {
            observe::wrote(space, &item.name, Some(ttl), matches!(outcome, Outcome::Stored(_)));
        }
        results[index] = record(target, verb, &entries[index], &facts, outcome);
    }
    checks.after(target, space);

    if verb != Verb::Add && !unstorable.is_empty() {
        let names: Vec<_> =
            unstorable.iter().map(|&(index, _)| target::name_of(space, entries[index].0)).collect();
        site::with_store(|store| store.delete(space, &names));
    }
    for (index, facts) in unstorable {
        record(target, verb, &entries[index], &facts, Outcome::Failed);
    }
    results
}

/// What the request last learned of `key`.
pub fn get_prior_read(target: &Target, key: KeyRef<'_>) -> PriorRead {
    let miss = |count, is_confirmed| {
        let has_queried = site::with_store(|store| store.get_statement_count()) != Some(count);
        PriorRead::Miss { has_queried, is_confirmed }
    };
    match target.known(key) {
        Known::Nothing => PriorRead::None,
        Known::Seen(seen) if !seen.live => miss(seen.statement_count, true),
        Known::Unanswered { statement_count } => miss(statement_count, false),
        Known::Seen(seen) if seen.identity().get_role() == Role::Lock => {
            let is_own = site::with_store(|store| store.has_written(seen.identity())) == Some(true);
            PriorRead::Lock { is_own }
        }
        Known::Seen(_) | Known::Outdated => PriorRead::Value,
    }
}

/// Keeps the copies of rows that a transaction writes in request memory. `withheld` has their indexes in
/// `entries` and `results`.
fn withhold_writes(
    target: &Target,
    space: &Space,
    verb: Verb,
    entries: &[Entry<'_>],
    withheld: &[(usize, WriteKind)],
    results: &mut [bool],
) {
    let mut changed = Vec::new();
    for &(index, kind) in withheld {
        let (key, value) = &entries[index];
        if verb == Verb::Replace {
            read::load(target, [*key].into_iter(), false);
        }
        results[index] = verb != Verb::Replace || target.held(*key).is_some();
        if results[index] {
            target.put(*key, Held::Value(value.clone()), Known::Outdated);
            transaction::record_change(target, *key, Change::Filled);
        }
        if kind == WriteKind::RowChange {
            changed.push(*key);
        }
    }
    if !invalidate_in_transaction(target, space, &changed) {
        withheld.iter().for_each(|&(index, kind)| results[index] &= kind == WriteKind::Fill);
    }
}

/// Deletes `keys` in Redis but not in request memory, now and when the transaction commits. Returns whether
/// Redis confirmed it.
pub fn invalidate_in_transaction(target: &Target, space: &Space, keys: &[KeyRef<'_>]) -> bool {
    keys.iter().for_each(|&key| transaction::record_change(target, key, Change::Invalidated));
    let names: Vec<_> = keys.iter().map(|&key| target::name_of(space, key)).collect();
    names.is_empty()
        || site::with_store(|store| {
            store.write_tombstones(&names.iter().map(Vec::as_slice).collect::<Vec<_>>())
        }) == Some(true)
}

/// Brings request memory and the open transactions in line with an outcome, and returns the call's result.
fn record(
    target: &Target,
    verb: Verb,
    (key, value): &Entry<'_>,
    facts: &WriteFacts,
    outcome: Outcome,
) -> bool {
    let (kind, holds_value) = (facts.classify(), target.held(*key).is_some());
    let value = || Held::Value(value.clone());
    match outcome {
        Outcome::Stored(seen) => {
            target.put(*key, value(), Known::Seen(seen));
            let change = if kind == WriteKind::Lock { Change::Counted } else { Change::Stored };
            transaction::record_change(target, *key, change(seen.identity().get_token()));
        }
        // WordPress reads back what it has just cached, and takes a miss for an empty row.
        Outcome::Superseded => target.put(*key, value(), Known::Outdated),
        Outcome::Refused { raced: true } if verb == Verb::Add && kind == WriteKind::Fill => {
            target.put(*key, value(), Known::Outdated);
        }
        Outcome::Refused { raced: false } if verb == Verb::Add && holds_value => {}
        Outcome::Refused { raced: true } if kind != WriteKind::Lock => {
            target.put(*key, Held::Unread, Known::Outdated)
        }
        Outcome::Refused { .. } | Outcome::Deleted { .. } => target.put(*key, Held::Unread, Known::Nothing),
        // A request that did not get a lock must not read it back as its own.
        Outcome::Failed if verb == Verb::Add && kind == WriteKind::Lock && facts.has_ttl => {}
        // The page goes on from request memory, as it would in core.
        Outcome::Failed if verb == Verb::Set || holds_value == (verb == Verb::Replace) => {
            let known = target.known(*key);
            target.put(
                *key,
                value(),
                if matches!(known, Known::Unanswered { .. }) { known } else { Known::Outdated },
            );
            let change = if verb == Verb::Add { Change::Filled } else { Change::Invalidated };
            transaction::record_change(target, *key, change);
        }
        Outcome::Failed => {}
    }
    matches!(outcome, Outcome::Stored(_) | Outcome::Superseded)
}

/// Deletes `keys`, and says which held a value.
pub fn delete(target: &Target, keys: &[KeyRef<'_>]) -> Vec<bool> {
    let private = |&key: &KeyRef<'_>| target.with_slot(key, |slot| slot.is_private()) == Some(true);
    let Some(space) = &target.space else {
        return keys
            .iter()
            .map(|key| (private(key), target.with_table(|table| table.remove(*key))).0)
            .collect();
    };
    if space.get_kind() == GroupKind::Rows {
        transaction::mark_written();
    }
    let names: Vec<_> = keys.iter().map(|&key| target::name_of(space, key)).collect();
    let outcomes =
        site::with_store(|store| store.delete(space, &names)).unwrap_or(vec![Outcome::Failed; keys.len()]);
    let deleted = |(key, outcome): (&KeyRef<'_>, Outcome)| {
        let (was_private, was_hidden) = (private(key), transaction::hides(target, *key));
        let prior = get_prior_read(target, *key);
        match outcome {
            // The next `add` takes the lock again, and must not be checked as a fill.
            Outcome::Deleted { was_lock: true, .. } => target.put(*key, Held::Unread, Known::Nothing),
            Outcome::Deleted { seen, .. } => target.put(*key, Held::Miss, Known::Seen(seen)),
            _ if matches!(prior, PriorRead::Lock { .. } | PriorRead::None) => {
                target.put(*key, Held::Unread, Known::Nothing)
            }
            _ => target.put(*key, Held::Unread, Known::Outdated),
        }
        // Releasing its own lock is no invalidation that a transaction would have to repeat.
        if prior != (PriorRead::Lock { is_own: true }) {
            transaction::record_change(target, *key, Change::Invalidated);
        }
        matches!(outcome, Outcome::Deleted { was_live, .. } if was_live && !was_hidden || was_private)
    };
    keys.iter().zip(outcomes).map(deleted).collect()
}

fn delete_many(frame: Frame<'_>) -> Option<Val> {
    let keys: Vec<(Key, bool)> = target::listed_keys(frame, "delete")?;
    let target = Target::of(frame, 1)?;
    let mut results = ArrayBuilder::new(keys.len());
    for chunk in target::split_keys(&keys) {
        let valid: Vec<_> = chunk.iter().filter(|(_, valid)| *valid).map(|(key, _)| key.as_ref()).collect();
        let mut deleted = if valid.is_empty() { Vec::new() } else { delete(&target, &valid) }.into_iter();
        for (key, valid) in chunk {
            results.insert(key.as_ref(), Val::bool(*valid && deleted.next() == Some(true)));
        }
    }
    Some(results.finish())
}

/// Get, compute, set, with no protection.
pub fn get_or_set(frame: Frame<'_>, callback: &Zv, group: usize, expire: i64) -> Option<Val> {
    let key = target::valid_key(frame.argument(0), "get");
    let target = Target::of(frame, group)?;
    key.and_then(|key| read::get(&target, key, false)).or_else(|| {
        let value = observe::callback(callback)?;
        key.map(|key| store_one(&target, Verb::Set, key, &value, expire));
        Some(value)
    })
}
