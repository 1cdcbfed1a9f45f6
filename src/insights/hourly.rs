//! Bounded records, one per site, kind and hour: their stored form, and reading them back.
//!
//! A record is one string: a version, a checksum, then JSON. [`super::transaction`] writes them.

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::site::accepted;
use super::{Failure, Site};
use crate::admin::has_code;
use crate::link::{Batch, Value};

/// Seconds in an hour.
pub const HOUR: u64 = 3600;
/// The longest period of a report.
pub const WEEK_HOURS: u64 = 168;
/// A reply of four full records keeps Redis busy for well under a millisecond.
const HOURS_PER_READ: usize = 4;

/// A kind of record.
pub trait Record: Default + Serialize + DeserializeOwned {
    /// The start of its keys' names.
    const NAME: &'static str;
    /// The most bytes stored.
    const MAX_BYTES: usize;
    /// How long it is kept, from the start of its hour.
    const KEPT_HOURS: u64;

    /// Whether it is inside its limits on rows, labels and counts.
    fn is_sound(&self) -> bool;

    /// The key of the record for `hour`, counted from 1970.
    fn key(site: &Site<'_>, hour: u64) -> Vec<u8> {
        site.key(&format!("{}.{hour}", Self::NAME))
    }

    /// When the record for `hour` expires.
    fn expiry(hour: u64) -> u64 {
        (hour + Self::KEPT_HOURS) * HOUR
    }
}

/// What a key held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stored<T> {
    /// Nothing.
    Missing,
    /// Something of the wrong type, without expiry, too large, altered, or past its limits.
    Damaged,
    /// What was expected.
    Found(T),
}

impl<T: Default> Stored<T> {
    /// The record to add to: a damaged one takes no more writes.
    pub fn writable(self) -> Option<T> {
        match self {
            Self::Missing => Some(T::default()),
            Self::Damaged => None,
            Self::Found(record) => Some(record),
        }
    }
}

impl Stored<Vec<u8>> {
    /// The record in these bytes.
    pub fn decode<R: Record>(&self) -> Stored<R> {
        match self {
            Self::Missing => Stored::Missing,
            Self::Damaged => Stored::Damaged,
            Self::Found(bytes) => decode(bytes).map_or(Stored::Damaged, Stored::Found),
        }
    }
}

fn heading(json: &[u8]) -> String {
    format!("v1 {:08x} ", crc32fast::hash(json))
}

/// The stored form of a record, unless it is past a limit.
pub fn encode<R: Record>(record: &R) -> Option<Vec<u8>> {
    let json = serde_json::to_vec(record).ok()?;
    let bytes = [heading(&json).as_bytes(), &json].concat();
    (record.is_sound() && bytes.len() <= R::MAX_BYTES).then_some(bytes)
}

/// The record in `bytes`, if it is intact and inside its limits.
pub fn decode<R: Record>(bytes: &[u8]) -> Option<R> {
    let (start, json) = bytes.split_at_checked(heading(b"").len())?;
    if bytes.len() > R::MAX_BYTES || start != heading(json).as_bytes() {
        return None;
    }
    serde_json::from_slice(json).ok().filter(R::is_sound)
}

/// Asks for a key's expiry and its first `limit` bytes, plus one that tells an oversized record.
pub(super) fn ask(batch: &mut Batch, key: &[u8], limit: usize) {
    batch.push(key, &[b"GETRANGE", key, b"0", limit.to_string().as_bytes()]);
    batch.push(key, &[b"PTTL", key]);
}

/// Takes the answer to one [`ask`] from `replies`.
pub(super) fn answer(replies: &mut impl Iterator<Item = Value>) -> Result<Stored<Vec<u8>>, Failure> {
    let content = replies.next().unwrap_or(Value::Nil);
    let remaining = accepted("PTTL", replies.next().unwrap_or(Value::Nil))?;
    if has_code(&content, "WRONGTYPE") {
        return Ok(Stored::Damaged);
    }
    Ok(match (accepted("GETRANGE", content)?, remaining) {
        (_, Value::Int(-2)) => Stored::Missing,
        (Value::BulkString(bytes), Value::Int(0..)) => Stored::Found(bytes),
        _ => Stored::Damaged,
    })
}

/// Reads one record.
pub fn read<R: Record>(site: &mut Site<'_>, hour: u64) -> Result<Stored<R>, Failure> {
    let mut batch = Batch::new();
    ask(&mut batch, &R::key(site, hour), R::MAX_BYTES);
    Ok(answer(&mut site.link.run(&batch)?.values.into_iter())?.decode())
}

/// Which hours of a period a report rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Coverage {
    /// The start of the first hour.
    pub from: u64,
    /// The end of the last.
    pub to: u64,
    /// How many hours lie between.
    pub hours: u64,
    /// Those with a usable record.
    pub recorded: u64,
    /// Those with none.
    pub missing: u64,
    /// Those left out as damaged.
    pub damaged: u64,
}

impl Coverage {
    /// What a reader must know before trusting the figures.
    pub(super) fn notes(&self) -> Vec<String> {
        let Self { hours, missing, damaged, .. } = *self;
        let mut notes = Vec::new();
        if missing > 0 {
            notes.push(format!(
                "Hours without a sample: {missing} of {hours}. That does not mean no traffic."
            ));
        }
        if damaged > 0 {
            notes.push(format!("Hours left out because their record is damaged: {damaged} of {hours}."));
        }
        notes
    }
}

/// The last `count` hours before the hour `end`.
pub(super) fn period(end: u64, count: u64) -> Range<u64> {
    end.saturating_sub(count)..end
}

/// Hands each usable record of `hours` to `visit`, newest first, with only a few in memory at a time.
pub fn read_period<R: Record>(
    site: &mut Site<'_>,
    hours: Range<u64>,
    mut visit: impl FnMut(u64, R),
) -> Result<Coverage, Failure> {
    let mut coverage = Coverage { from: hours.start * HOUR, to: hours.end * HOUR, ..Coverage::default() };
    for chunk in hours.rev().collect::<Vec<_>>().chunks(HOURS_PER_READ) {
        let mut batch = Batch::new();
        for &hour in chunk {
            ask(&mut batch, &R::key(site, hour), R::MAX_BYTES);
        }
        let mut replies = site.link.run(&batch)?.values.into_iter();
        for &hour in chunk {
            coverage.hours += 1;
            match answer(&mut replies)?.decode() {
                Stored::Missing => coverage.missing += 1,
                Stored::Damaged => coverage.damaged += 1,
                Stored::Found(record) => {
                    coverage.recorded += 1;
                    visit(hour, record);
                }
            }
        }
    }
    Ok(coverage)
}
