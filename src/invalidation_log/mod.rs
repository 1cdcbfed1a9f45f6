//! Invalidations that Redis has not confirmed, kept where the next process finds them.
//!
//! The drop-in writes the same lines and files from PHP when it runs without this extension, so
//! the formats here and in `php/drop-in/` change together.

mod contents;
mod file;
mod log;
mod overflow;
#[cfg(test)]
mod tests;

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

pub use log::{InvalidationLog, LogLocation, ReplayBatch};

use crate::clock::Micros;
use crate::key::DataKey;

/// What PHP's `rawurlencode` escapes.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// An invalidation whose names take more bytes than this is widened to one that is cheaper to record.
const MAX_NAME_BYTES: usize = 2048;

/// Which records the invalidation of a key removes. An invalidation may be applied late and more than once,
/// so it must spare a lock or a transient that was written after it. Copies of rows are removed at any time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum KeyCondition {
    /// Any record.
    Always,
    /// Any record but a lock.
    UnlessLock,
    /// Copies of rows, and other records written up to this time on Redis's clock.
    Before(Micros),
    /// As `Before`, on the wall clock of a process that had not read Redis's.
    BeforeWall(Micros),
    /// As `BeforeWall`, for a COMMIT sent at this time. Fills are refused for a few seconds after it.
    Fence(Micros),
    /// Only the record with this token, which undoes one write.
    Token(u64),
}

/// Something that must be invalidated before the cache is read again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Invalidation {
    /// One entry.
    Key(DataKey, KeyCondition),
    /// A group, on every site.
    Group(Vec<u8>),
    /// A site, or with `None` the global groups.
    Scope(Option<u64>),
    /// Every entry with this tag.
    Tag(Vec<u8>),
    /// A whole Redis key, to be unlinked.
    Literal(Vec<u8>),
    /// The namespace.
    Everything,
    /// A flush that is recorded in several places and must be applied only once, with the time that identifies it.
    Once(Box<Invalidation>, Micros),
}

impl Invalidation {
    /// This invalidation, or a wider one when its names are too long to record.
    fn bounded(&self) -> Invalidation {
        match self {
            Invalidation::Key(DataKey { group, key, .. }, _) if group.len() + key.len() > MAX_NAME_BYTES => {
                Invalidation::Group(group.clone()).bounded()
            }
            Invalidation::Group(name) | Invalidation::Tag(name) | Invalidation::Literal(name)
                if name.len() > MAX_NAME_BYTES =>
            {
                Invalidation::Everything
            }
            Invalidation::Once(flush, time) => Invalidation::Once(Box::new(flush.bounded()), *time),
            invalidation => invalidation.clone(),
        }
    }

    /// Separates the time in a condition from the rest. Of two invalidations that are equal without
    /// their times, the later one covers the earlier.
    fn split_time(&self) -> (Invalidation, Micros) {
        use KeyCondition::{Before, BeforeWall, Fence};
        match self {
            Invalidation::Key(key, Before(time)) => (Invalidation::Key(key.clone(), Before(0)), *time),
            Invalidation::Key(key, BeforeWall(time)) => {
                (Invalidation::Key(key.clone(), BeforeWall(0)), *time)
            }
            Invalidation::Key(key, Fence(time)) => (Invalidation::Key(key.clone(), Fence(0)), *time),
            Invalidation::Once(flush, time) => (Invalidation::Once(flush.clone(), 0), *time),
            invalidation => (invalidation.clone(), 0),
        }
    }
}

/// One line of printable ASCII, which [`parse`] reads back.
impl fmt::Display for Invalidation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escape = |name| percent_encode(name, ESCAPED);
        let site = |scope: &Option<u64>| scope.map_or_else(|| "global".to_owned(), |id| id.to_string());
        match self {
            Invalidation::Key(DataKey { scope, group, key }, condition) => {
                write!(out, "key {} {} {}", site(scope), escape(group), escape(key))?;
                match condition {
                    KeyCondition::Always | KeyCondition::UnlessLock => Ok(()),
                    KeyCondition::Before(time) => write!(out, " before {time}"),
                    KeyCondition::BeforeWall(time) => write!(out, " before-wall {time}"),
                    KeyCondition::Fence(time) => write!(out, " fence {time}"),
                    KeyCondition::Token(token) => write!(out, " token {token}"),
                }
            }
            Invalidation::Group(group) => write!(out, "group {}", escape(group)),
            Invalidation::Scope(scope) => write!(out, "scope {}", site(scope)),
            Invalidation::Tag(tag) => write!(out, "tag {}", escape(tag)),
            Invalidation::Literal(key) => write!(out, "literal {}", escape(key)),
            Invalidation::Everything => out.write_str("everything"),
            Invalidation::Once(flush, time) => write!(out, "{flush} once {time}"),
        }
    }
}

/// Returns `invalidations` without those that a later one covers.
pub fn remove_covered(mut invalidations: Vec<Invalidation>) -> Vec<Invalidation> {
    overflow::remove_repeats(&mut invalidations, |invalidation| (invalidation, ()));
    invalidations
}

/// Reads an invalidation from its line. A line that this refuses should be applied as [`Invalidation::Everything`].
pub fn parse(line: &str) -> Option<Invalidation> {
    let name = |field: &str| percent_decode_str(field).collect::<Vec<u8>>();
    let scope = |field: &str| match field {
        "global" => Some(None),
        id => id.parse().ok().map(Some),
    };
    let condition = |fields: &[&str]| match *fields {
        [] => Some(KeyCondition::Always),
        ["before", time] => time.parse().ok().map(KeyCondition::Before),
        ["before-wall", time] => time.parse().ok().map(KeyCondition::BeforeWall),
        ["fence", time] => time.parse().ok().map(KeyCondition::Fence),
        ["token", token] => token.parse().ok().map(KeyCondition::Token),
        _ => None,
    };
    Some(match line.splitn(7, ' ').collect::<Vec<_>>()[..] {
        ref fields @ (["everything", "once", time] | ["group" | "scope" | "tag", _, "once", time]) => {
            Invalidation::Once(Box::new(parse(&fields[..fields.len() - 2].join(" "))?), time.parse().ok()?)
        }
        ["key", site, group, key, ref rest @ ..] => Invalidation::Key(
            DataKey { scope: scope(site)?, group: name(group), key: name(key) },
            condition(rest)?,
        ),
        ["group", group] => Invalidation::Group(name(group)),
        ["scope", site] => Invalidation::Scope(scope(site)?),
        ["tag", tag] => Invalidation::Tag(name(tag)),
        ["literal", key] => Invalidation::Literal(name(key)),
        ["everything"] => Invalidation::Everything,
        _ => return None,
    })
}
