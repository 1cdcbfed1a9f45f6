//! `wp_cache_incr` and `wp_cache_decr`.

use super::request::Held;
use super::target::{self, Target};
use super::zend::{Frame, Function, KeyRef, Val, View, Zv};
use super::{observe, read, site, transaction, write};
use crate::database::{self, PriorRead};
use crate::store::{Count, Known, Seen, Space};

pub const FUNCTIONS: &[Function] = &[
    function!("wp_cache_incr(mixed $key, mixed $offset = 1, mixed $group = ''): mixed", Incr, |frame| {
        count(frame, "incr", 1).unwrap_or(Val::bool(false))
    }),
    function!("wp_cache_decr(mixed $key, mixed $offset = 1, mixed $group = ''): mixed", Decr, |frame| {
        count(frame, "decr", -1).unwrap_or(Val::bool(false))
    }),
];

#[derive(Clone, Copy)]
struct Change {
    sign: i128,
    offset: i64,
}

fn count(frame: Frame<'_>, method: &str, sign: i128) -> Option<Val> {
    let key = target::valid_key(frame.argument(0), method)?;
    let change = Change { sign, offset: frame.arguments().get(1).map_or(1, Zv::to_long) };
    let target = Target::of(frame, 2)?;
    let is_withheld = |space: &Space| {
        let is_row = space.get_entry_kind(key.string().unwrap_or_default()).holds_copies();
        // A counter that was started like a lock, by an `add` with a TTL, is no copy of rows.
        let is_lock = || {
            read::load(&target, [key].into_iter(), false);
            matches!(write::get_prior_read(&target, key), PriorRead::Lock { .. })
        };
        transaction::hides(&target, key) || is_row && transaction::is_open() && !is_lock()
    };
    let Some(space) = target.space.as_ref().filter(|space| !is_withheld(space)) else {
        if let Some(space) = &target.space {
            write::invalidate_in_transaction(&target, space, &[key]);
        }
        let sum = add(&*target.held(key)?, change);
        target.with_slot(key, |slot| (slot.held, slot.known) = (Held::Value(sum.clone()), Known::Outdated));
        return Some(sum);
    };
    let name = target::name_of(space, key);
    let counted = count_in_redis(space, key, &name, change);
    observe::wrote(space, &name, None, counted.is_some());
    match &counted {
        Some((sum, seen)) => {
            target.put(key, Held::Value(sum.clone()), Known::Seen(*seen));
            transaction::record_change(&target, key, database::Change::Counted(seen.identity().get_token()));
        }
        None => target.put(key, Held::Unread, Known::Nothing),
    }
    Some(counted?.0)
}

fn count_in_redis(space: &Space, key: KeyRef<'_>, name: &[u8], change: Change) -> Option<(Val, Seen)> {
    let amount = (change.sign * i128::from(change.offset)).try_into().ok();
    match site::with_store(|store| store.count(space, name, amount))? {
        Count::Counted(sum, seen) => Some((Val::long(sum), seen)),
        Count::Compute(old) => {
            let sum = add(&*read::materialize(space, key, &old)?, change);
            let payload = write::encode(space, &sum)?;
            let seen = site::with_store(|store| store.finish_count(space, name, &old, &payload))??;
            Some((sum.clone(), seen))
        }
        Count::Missing | Count::Failed => None,
    }
}

/// Core's arithmetic: what is not numeric counts as 0, an overflow gives a float, and the sum stops at 0.
fn add(value: &Zv, Change { sign, offset }: Change) -> Val {
    let amount = sign * i128::from(offset);
    let number = value.to_number().unwrap_or(Val::long(0));
    let sum = match number.view() {
        View::Long(long) => match i64::try_from(i128::from(long) + amount) {
            Ok(sum) => return Val::long(sum.max(0)),
            Err(_) => long as f64 + amount as f64,
        },
        // Subtracting 0 keeps the sign of -0.0, and adding it does not.
        View::Double(double) if sign < 0 => double - offset as f64,
        View::Double(double) => double + amount as f64,
        _ => 0.0,
    };
    if sum < 0.0 { Val::long(0) } else { Val::double(sum) }
}
