//! Keeps a list of pending invalidations small: without repeats, and by flushing groups in place of their keys.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;

use super::contents::Entry;
use super::{Invalidation, KeyCondition};
use crate::database::GroupKind;

/// Removes the `items` that another one covers, keeping the order. `describe` returns an item's invalidation
/// and whatever else two items must share for one to cover the other.
pub(super) fn remove_repeats<T, K: Hash + Eq>(
    items: &mut Vec<T>,
    describe: impl Fn(&T) -> (&Invalidation, K),
) {
    let mut latest = HashMap::new();
    for (index, item) in items.iter().enumerate() {
        let (invalidation, class) = describe(item);
        let (invalidation, time) = invalidation.split_time();
        let best = latest.entry((invalidation, class)).or_insert((time, index));
        *best = (time, index).max(*best);
    }
    let kept: HashSet<usize> = latest.into_values().map(|(_, index)| index).collect();
    let mut indexes = 0..;
    items.retain(|_| indexes.next().is_some_and(|index| kept.contains(&index)));
}

/// A prefix's digest, or `None` for every prefix, and a group.
pub(super) type GroupId = (Option<u64>, Vec<u8>);

/// The group whose flush may stand in for `entry`. The undo of one write is never worth a flush.
pub(super) fn get_covering_group(entry: &Entry) -> Option<GroupId> {
    match &entry.invalidation {
        Invalidation::Key(_, KeyCondition::Token(_)) => None,
        Invalidation::Key(key, _) => Some((entry.prefix_id, key.group.clone())),
        _ => None,
    }
}

/// Chooses groups to flush, so that the lines of `entries` become `excess_bytes` shorter if they can. Groups that
/// hold copies of rows come first, since flushing those loses nothing, and then the groups with the most keys.
pub(super) fn choose_groups(entries: &[Entry], mut excess_bytes: usize) -> HashSet<GroupId> {
    // The first line of a group is taken to make room for its flush.
    let mut savings: BTreeMap<GroupId, usize> = BTreeMap::new();
    for entry in entries {
        if let Some(group) = get_covering_group(entry) {
            savings.entry(group).and_modify(|bytes| *bytes += entry.to_string().len()).or_insert(0);
        }
    }
    let mut savings: Vec<_> = savings.into_iter().collect();
    savings
        .sort_by_cached_key(|((_, group), bytes)| (*bytes > 0, GroupKind::of(group).holds_copies(), *bytes));
    let mut chosen = HashSet::new();
    while excess_bytes > 0
        && let Some((group, bytes)) = savings.pop()
    {
        excess_bytes = excess_bytes.saturating_sub(bytes);
        chosen.insert(group);
    }
    chosen
}
