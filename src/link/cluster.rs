//! Redis Cluster's slots, a node's view of them, and redirects.

use std::hash::BuildHasher;

use redis::Value;

use super::error::{Cause, LinkError};
use super::resp;
use crate::config::Address;

const SLOTS: u16 = 16_384;

/// The cluster slot of a key, which is that of its `{hash tag}` if it has one.
pub fn slot(key: &[u8]) -> u16 {
    let tag = key.iter().position(|&byte| byte == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        rest.iter().position(|&byte| byte == b'}').filter(|&length| length > 0).map(|length| &rest[..length])
    });
    crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key)) % SLOTS
}

/// Which primary serves which slots, according to one node.
#[derive(Clone, Default, PartialEq)]
pub struct View {
    /// In the order of their lowest slots.
    pub primaries: Vec<Address>,
    /// First slot, last slot and index into `primaries`, sorted.
    pub ranges: Vec<(u16, u16, usize)>,
    /// `None` if CLUSTER NODES is denied.
    pub state: Option<State>,
}

impl View {
    /// Reads the reply to CLUSTER SLOTS that `source` gave.
    pub fn from_slots(reply: &Value, source: &Address) -> Result<Self, LinkError> {
        let entry = |entry: &Value| {
            let [first, last, owner, ..] = entry.as_sequence()? else { return None };
            let [host, port, ..] = owner.as_sequence()? else { return None };
            let short = |value| u16::try_from(resp::number(value)?).ok();
            Some((
                short(first)?,
                short(last)?,
                announced(resp::text(host).unwrap_or(""), short(port)?, source),
            ))
        };
        let mut entries = reply
            .as_sequence()
            .and_then(|entries| entries.iter().map(entry).collect::<Option<Vec<_>>>())
            .ok_or_else(|| LinkError::at(source, Cause::Rejected, "sent an unreadable slot map"))?;
        if entries.is_empty() {
            return Err(LinkError::at(
                source,
                Cause::Unavailable,
                "belongs to a cluster without assigned slots",
            ));
        }
        entries.sort_by_key(|entry| entry.0);
        let mut view = Self::default();
        for (first, last, address) in entries {
            let index = view.primaries.iter().position(|known| *known == address).unwrap_or_else(|| {
                view.primaries.push(address);
                view.primaries.len() - 1
            });
            view.ranges.push((first, last, index));
        }
        Ok(view)
    }

    pub fn add_nodes(&mut self, reply: &Value) {
        self.state = State::from_nodes(reply);
    }

    /// Of two views that disagree, the one with the higher rank is the newer.
    pub fn rank(&self) -> u64 {
        self.state.map_or(0, |state| state.rank)
    }

    /// The index of the slot's primary. An unassigned slot goes to the first, which says so.
    pub fn owner(&self, slot: u16) -> usize {
        let candidate = self.ranges.get(self.ranges.partition_point(|range| range.1 < slot));
        candidate.filter(|range| range.0 <= slot).map_or(0, |range| range.2)
    }
}

/// A summary of CLUSTER NODES. Unlike CLUSTER SLOTS it shows a migration from its start, when a
/// missing key can already be written on the target without the source announcing it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct State {
    /// Covers who owns, migrates or imports which slot, and under which epoch.
    digest: u64,
    /// The sum of every slot's epoch, which grows with each failover and slot move.
    pub rank: u64,
}

impl State {
    pub fn from_nodes(reply: &Value) -> Option<Self> {
        let mut state = Self { digest: 0, rank: 0 };
        for line in resp::text(reply)?.lines() {
            // id, address, flags, primary, ping, pong, epoch, link, then the slots
            let mut fields = line.splitn(9, ' ');
            let (Some(id), Some(epoch), Some(slots)) = (fields.next(), fields.nth(5), fields.nth(1)) else {
                continue;
            };
            let digest = foldhash::quality::FixedState::default().hash_one((id, epoch, slots));
            state.digest = state.digest.wrapping_add(digest);
            let count: u64 = slots.split(' ').filter_map(range_length).sum();
            state.rank = state.rank.saturating_add(count.saturating_mul(epoch.parse().ok()?));
        }
        Some(state)
    }
}

fn range_length(range: &str) -> Option<u64> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    Some(u64::from(last.parse::<u16>().ok()?.checked_sub(first.parse().ok()?)?) + 1)
}

/// A reply that says the command was not executed, and where to take it.
#[derive(Clone, PartialEq)]
pub enum Redirect {
    Moved(Address),
    Ask(Address),
    /// The command's keys are split between the two ends of a migration.
    TryAgain,
}

impl Redirect {
    pub fn from_reply(reply: &Value, source: &Address) -> Option<Self> {
        let Value::ServerError(error) = reply else { return None };
        let target = || {
            let (host, port) = error.details()?.split_once(' ')?.1.rsplit_once(':')?;
            Some(announced(host, port.parse().ok()?, source))
        };
        match error.code() {
            "MOVED" => target().map(Self::Moved),
            "ASK" => target().map(Self::Ask),
            "TRYAGAIN" => Some(Self::TryAgain),
            _ => None,
        }
    }
}

/// A node that does not know its own host leaves it out, meaning "where you reached me".
fn announced(host: &str, port: u16, source: &Address) -> Address {
    match (host.trim_matches(['[', ']']), source) {
        ("" | "?", Address::Tcp { host, .. }) => Address::Tcp { host: host.clone(), port },
        ("" | "?", Address::Unix(_)) => source.clone(),
        (host, _) => Address::Tcp { host: host.to_owned(), port },
    }
}
