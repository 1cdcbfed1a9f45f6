//! The contents of one log file, and the rules that keep it small.
//!
//! ```text
//! <crc32> <id> <prefix id> now|twice|<unix time> <invalidation>
//! <crc32> <id> <replayer id> paid
//! ```
//!
//! The prefix and replayer ids are digests of a key prefix. A process without the extension cannot know the
//! prefix and writes `*`: every prefix applies such an entry, so replay leaves a receipt beside it
//! instead of removing it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

use sha2::{Digest, Sha256};

use super::{Invalidation, overflow, parse};
use crate::random;

/// Makes a web server that runs the file print nothing.
pub(super) const HEADER: &str = "<?php exit; __halt_compiler();";

/// No file grows past this. Half of it may be distinct invalidations, about 3,000 keys.
pub(super) const MAX_BYTES: usize = 512 * 1024;

/// How many applied `*` entries stay itemised for the sake of other prefixes.
const KEPT_AFTER_REPLAY: usize = 100;

/// A short, stable name for some bytes.
pub(super) fn digest(bytes: &[u8]) -> u64 {
    Sha256::digest(bytes).iter().take(8).fold(0, |sum, byte| (sum << 8) | u64::from(*byte))
}

/// An id for a new entry.
pub(super) fn fresh_id() -> u64 {
    random::token(&mut random::generator())
}

/// When an entry is to be applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum When {
    Now,
    /// Now and once more later, since the write behind it may still land.
    Twice,
    /// From this Unix time on.
    From(u64),
}

/// One recorded invalidation. Recording the same thing again makes a new entry, because a replay that is
/// already under way does not cover it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub id: u64,
    /// `None` for every prefix.
    pub prefix_id: Option<u64>,
    pub when: When,
    pub invalidation: Invalidation,
}

impl Entry {
    /// Stands for invalidations that exist but cannot be read. The same evidence gives the same id.
    pub fn unreadable(evidence: &[u8]) -> Entry {
        Entry {
            id: digest(evidence),
            prefix_id: None,
            when: When::Now,
            invalidation: Invalidation::Everything,
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix_id =
            self.prefix_id.map_or_else(|| "*".to_owned(), |prefix_id| format!("{prefix_id:016x}"));
        let when = match self.when {
            When::Now => "now".to_owned(),
            When::Twice => "twice".to_owned(),
            When::From(time) => time.to_string(),
        };
        write_line(out, &format!("{:016x} {prefix_id} {when} {}", self.id, self.invalidation))
    }
}

/// The newline comes first, so that a line torn by a killed writer does not spoil the next.
fn write_line(out: &mut fmt::Formatter<'_>, body: &str) -> fmt::Result {
    write!(out, "\n{:08x} {body}", crc32fast::hash(body.as_bytes()))
}

/// Entries, oldest first, and receipts.
#[derive(Clone, Debug, Default)]
pub(super) struct LogContents {
    pub entries: Vec<Entry>,
    /// Replayer id and entry id. The entry may be in another file, one that the replayer cannot write.
    pub receipts: BTreeSet<(u64, u64)>,
}

impl LogContents {
    /// Reads a file. A damaged line could have been any invalidation, so it counts as everything.
    pub fn read(text: &[u8]) -> LogContents {
        let mut contents = LogContents::default();
        for line in text.split(|byte| *byte == b'\n') {
            if !line.is_empty() && line != HEADER.as_bytes() && contents.read_line(line).is_none() {
                contents.entries.push(Entry::unreadable(line));
            }
        }
        contents
    }

    fn read_line(&mut self, line: &[u8]) -> Option<()> {
        let hex = |field| u64::from_str_radix(field, 16).ok();
        let (check, body) = std::str::from_utf8(line).ok()?.split_once(' ')?;
        if hex(check)? != u64::from(crc32fast::hash(body.as_bytes())) {
            return None;
        }
        match body.splitn(4, ' ').collect::<Vec<_>>()[..] {
            [id, replayer_id, "paid"] => {
                self.receipts.insert((hex(replayer_id)?, hex(id)?));
            }
            [id, prefix_id, when, invalidation] => self.entries.push(Entry {
                id: hex(id)?,
                prefix_id: if prefix_id == "*" { None } else { Some(hex(prefix_id)?) },
                when: match when {
                    "now" => When::Now,
                    "twice" => When::Twice,
                    time => When::From(time.parse().ok()?),
                },
                invalidation: parse(invalidation)?,
            }),
            _ => return None,
        }
        Some(())
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.receipts.is_empty()
    }

    /// Records that `replayer_id` applied the entries `ids`, as far as they are in this file.
    pub fn strike(&mut self, replayer_id: u64, ids: &HashSet<u64>) {
        self.entries.retain(|entry| entry.prefix_id.is_none() || !ids.contains(&entry.id));
        let mut applied = Vec::new();
        for entry in self.entries.iter().filter(|entry| entry.prefix_id.is_none()) {
            if ids.contains(&entry.id) {
                self.receipts.insert((replayer_id, entry.id));
            }
            if self.receipts.contains(&(replayer_id, entry.id)) {
                applied.push(entry.id);
            }
        }
        if applied.len() > 2 * KEPT_AFTER_REPLAY {
            applied.truncate(applied.len() - KEPT_AFTER_REPLAY);
            self.fold(None, &applied.into_iter().collect());
        }
    }

    /// Brings the contents to half the size limit: drops repeats, then flushes groups in place of their keys, and
    /// as the last resort flushes everything.
    pub fn shrink(&mut self) {
        overflow::remove_repeats(&mut self.entries, |entry| {
            (&entry.invalidation, (entry.prefix_id, entry.when))
        });
        self.widen_to_groups();

        let mut ids_by_prefix: BTreeMap<Option<u64>, HashSet<u64>> = BTreeMap::new();
        // A flush does not reach the other services that read a literal key, so those go last.
        for entry in
            self.entries.iter().filter(|entry| !matches!(entry.invalidation, Invalidation::Literal(_)))
        {
            ids_by_prefix.entry(entry.prefix_id).or_default().insert(entry.id);
        }
        let mut ids_by_prefix: Vec<_> = ids_by_prefix.into_iter().collect();
        ids_by_prefix.sort_by_key(|(_, ids)| ids.len());
        while self.to_string().len() > MAX_BYTES / 2 {
            match ids_by_prefix.pop() {
                Some((prefix_id, ids)) if ids.len() > 1 => self.fold(prefix_id, &ids),
                _ => {
                    self.receipts.clear();
                    self.fold(None, &self.entries.iter().map(|entry| entry.id).collect());
                }
            }
        }
    }

    /// The flushes go first, so that a rewrite which is cut short has stored them before dropping anything.
    fn widen_to_groups(&mut self) {
        let excess_bytes = self.to_string().len().saturating_sub(MAX_BYTES / 2);
        let groups = overflow::choose_groups(&self.entries, excess_bytes);
        let mut flushes = BTreeMap::new();
        self.entries.retain(|entry| {
            let group = overflow::get_covering_group(entry).filter(|group| groups.contains(group));
            let Some(group) = group else { return true };
            let when = flushes.entry(group).or_insert(When::Now);
            if entry.when != When::Now {
                *when = When::Twice;
            }
            false
        });
        let flush = |((prefix_id, group), when)| Entry {
            id: fresh_id(),
            prefix_id,
            when,
            invalidation: Invalidation::Group(group),
        };
        self.entries.splice(..0, flushes.into_iter().map(flush));
    }

    /// Replaces the entries `ids` by one for everything, which is applied for those who applied them all.
    /// It goes first, so that a rewrite which is cut short has stored it before dropping anything.
    fn fold(&mut self, prefix_id: Option<u64>, ids: &HashSet<u64>) {
        let uncertain = self.entries.iter().any(|entry| ids.contains(&entry.id) && entry.when != When::Now);
        let when = if uncertain { When::Twice } else { When::Now };
        let id = fresh_id();
        self.entries.retain(|entry| !ids.contains(&entry.id));
        self.entries.insert(0, Entry { id, prefix_id, when, invalidation: Invalidation::Everything });

        let mut replay_counts: BTreeMap<u64, usize> = BTreeMap::new();
        for (replayer_id, _) in self.receipts.iter().filter(|(_, applied)| ids.contains(applied)) {
            *replay_counts.entry(*replayer_id).or_default() += 1;
        }
        self.receipts.retain(|(_, applied)| !ids.contains(applied));
        let in_full = replay_counts.into_iter().filter(|(_, count)| *count == ids.len());
        self.receipts.extend(in_full.map(|(replayer_id, _)| (replayer_id, id)));
    }
}

impl fmt::Display for LogContents {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(HEADER)?;
        self.entries.iter().try_for_each(|entry| entry.fmt(out))?;
        self.receipts
            .iter()
            .try_for_each(|(replayer_id, id)| write_line(out, &format!("{id:016x} {replayer_id:016x} paid")))
    }
}
