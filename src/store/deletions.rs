//! The deletion table, which stops a stale fill when no tombstone does.
//!
//! A tombstone can be evicted, and one on an absent key takes memory that nothing bounds. So every delete also
//! writes its time to a slot of one fixed-size string, and a fill of an absent key is refused if the key's slot
//! is newer than the miss. Keys share slots, which can only refuse a fill too many.
//!
//! A slot is a time and the high half of the delete's token, by which a request knows its own deletes. Slot 0
//! counts for every key. It starts as the time at which the table was created, with no token, since deletes
//! from before then are unknown.

use core::fmt::NumBuffer;

use super::put::Put;
use super::{Store, refusal};
use crate::clock::{Micros, SECOND};
use crate::link::{Batch, Value};
use crate::record::Kind;

const SLOT_COUNT: u32 = 4096;
const SLOT_BYTES: usize = 12;
/// A call that deletes more keys than this writes slot 0 alone, and leaves no tombstone on an absent key.
const MAX_KEYS_PER_CALL: usize = 256;
/// How many tombstones all hosts together may write in a minute before absent keys get none.
const TOMBSTONES_PER_WINDOW: i64 = 1024;
const WINDOW: Micros = 60 * SECOND;
/// A process reports its tombstones to the shared count in batches of this size.
const REPORT_SIZE: usize = 16;
/// The TTL of a tombstone beyond the budget, in milliseconds, where the table is on another server.
const SHORT_TOMBSTONE_TTL: u64 = 1000;

/// What a fill must find in the table.
#[derive(Clone, Copy, Debug)]
pub(super) struct DeletionCheck {
    /// No other request may have deleted the key from this time on.
    pub(super) since: Micros,
    /// Whether `since` is the time of a miss, which created the table. If not, the table may be younger.
    pub(super) follows_miss: bool,
}

impl DeletionCheck {
    /// The part of a guard that `guard.lua` reads: the time, the slot's offset and the flag.
    pub(super) fn encode(put: &Put<'_>) -> [u8; 13] {
        let mut bytes = [0; 13];
        if let Some(Self { since, follows_miss }) = put.deletion_check {
            bytes[..8].copy_from_slice(&since.to_be_bytes());
            bytes[8..12].copy_from_slice(&(get_offset(put.name) as u32).to_be_bytes());
            bytes[12] = follows_miss.into();
        }
        bytes
    }
}

/// What this process knows of the table and of the budget for tombstones.
#[derive(Default)]
pub(super) struct Deletions {
    /// The value of `Store::resets` when it last created the table, unless that existed.
    created_in: Option<u64>,
    unreported_count: usize,
    /// The window whose budget is spent.
    exhausted_window: u64,
    /// Whether the server's ACL refuses writes to a slot. Tombstones are then not limited.
    is_denied: bool,
}

/// The indexes of the replies to [`Store::push_deletion_marks`].
#[derive(Default)]
pub(super) struct MarkReplies {
    /// The first slot's, and the token that was written to it.
    slot: Option<(usize, u64)>,
    count: Option<usize>,
}

fn get_offset(name: &[u8]) -> usize {
    SLOT_BYTES * (1 + crc32fast::hash(name) % SLOT_COUNT) as usize
}

fn encode_slot(time: Micros, token: u64) -> [u8; SLOT_BYTES] {
    let mut slot = [0; SLOT_BYTES];
    slot[..8].copy_from_slice(&time.to_be_bytes());
    slot[8..].copy_from_slice(&token.to_be_bytes()[..4]);
    slot
}

impl Store {
    pub(super) fn get_deletion_table_name(&self) -> Vec<u8> {
        self.keyspace.book("deletions", b"slots")
    }

    /// Creates the table unless it exists, once per connection and whenever the cache's stamp is new.
    pub(super) fn push_deletion_table(&mut self, batch: &mut Batch) {
        if self.deletions.created_in.replace(self.resets) != Some(self.resets)
            || self.stamps.cache.token().is_none()
        {
            self.push_new_table(batch, &[b"NX"]);
        }
    }

    fn push_new_table(&self, batch: &mut Batch, flags: &[&[u8]]) {
        let (name, seconds) = (self.get_deletion_table_name(), self.stamps.lifetime.to_string());
        batch.begin(
            &name,
            &[b"SET", &name, &encode_slot(self.now(), 0), b"EX", seconds.as_bytes()],
            flags.len(),
        );
        flags.iter().for_each(|flag| batch.argument(flag));
    }

    /// Replaces a table that was evicted, or that a write to a slot created without slot 0.
    pub(super) fn replace_deletion_table(&mut self) {
        let mut batch = Batch::new();
        self.push_new_table(&mut batch, &[]);
        // A failure is recorded, and the next refused fill tries again.
        let _ = self.run(&batch);
    }

    /// Writes the slots of those of `puts` that invalidate their keys, and applies the budget to the tombstones
    /// among them. It must come before their own commands in `batch`.
    pub(super) fn push_deletion_marks(
        &mut self,
        batch: &mut Batch,
        puts: &mut [&mut Put<'_>],
    ) -> MarkReplies {
        self.push_deletion_table(batch);
        let mut puts: Vec<_> = puts.iter_mut().filter(|put| put.invalidates).collect();
        if puts.is_empty() || self.deletions.is_denied {
            return MarkReplies::default();
        }
        let (name, is_bulk) = (self.get_deletion_table_name(), puts.len() > MAX_KEYS_PER_CALL);
        let mut replies = MarkReplies { slot: Some((batch.len(), puts[0].header.token)), count: None };
        for put in puts.iter().take(if is_bulk { 1 } else { puts.len() }) {
            let (offset, mut digits) = (if is_bulk { 0 } else { get_offset(put.name) }, NumBuffer::new());
            let slot = encode_slot(put.header.written_at, put.header.token);
            batch.push(&name, &[b"SETRANGE", &name, offset.format_into(&mut digits).as_bytes(), &slot]);
        }

        let window = self.now() / WINDOW;
        let is_over_budget = is_bulk || self.deletions.exhausted_window == window;
        for put in puts.iter_mut().filter(|put| put.header.kind == Kind::Tombstone) {
            match (is_over_budget, self.keys_per_command(2) > 1) {
                (false, _) => self.deletions.unreported_count += 1,
                (true, true) => put.only_if_present = true,
                (true, false) => put.ttl = SHORT_TOMBSTONE_TTL,
            }
        }
        if self.deletions.unreported_count >= REPORT_SIZE {
            let name = self.keyspace.book("deletions", window.to_string().as_bytes());
            let count = std::mem::take(&mut self.deletions.unreported_count).to_string();
            replies.count = Some(batch.push(&name, &[b"HINCRBY", &name, b"tombstones", count.as_bytes()]));
            batch.push(&name, &[b"EXPIRE", &name, b"60"]);
        }
        replies
    }

    /// Takes in the replies to [`Self::push_deletion_marks`].
    pub(super) fn accept_deletion_marks(&mut self, marks: &MarkReplies, replies: &[Value]) {
        let is_denial = |reply: &Value| matches!(reply, Value::ServerError(error) if matches!(error.code(), "NOPERM" | "ERR"));
        match marks.count.map(|index| &replies[index]) {
            None | Some(Value::Int(..TOMBSTONES_PER_WINDOW)) => {}
            Some(reply) if is_denial(reply) => {}
            Some(_) => self.deletions.exhausted_window = self.now() / WINDOW,
        }
        if let Some((index, token)) = marks.slot.filter(|&(index, _)| refusal(&replies[index]).is_some()) {
            self.deletions.is_denied = is_denial(&replies[index]);
            // A failure is recorded. If the server is gone, the delete itself fails as well.
            let _ = self.force_value(&self.get_deletion_table_name(), &encode_slot(self.now(), token));
        }
    }

    /// Reads the slots for `puts`, where a script cannot check them as it writes. Returns the first reply's index.
    pub(super) fn push_deletion_checks<'a>(
        &self,
        batch: &mut Batch,
        names: impl Iterator<Item = &'a [u8]>,
    ) -> usize {
        let (table, first) = (self.get_deletion_table_name(), batch.len());
        let mut offsets = names.map(get_offset).peekable();
        for offset in offsets.peek().map(|_| 0).into_iter().chain(offsets) {
            let (start, end) = (offset.to_string(), (offset + SLOT_BYTES - 1).to_string());
            batch.push(&table, &[b"GETRANGE", &table, start.as_bytes(), end.as_bytes()]);
        }
        first
    }
}

/// What the table says of a fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DeletionStatus {
    NotDeleted,
    Deleted,
    /// The table has been lost, and is to be replaced.
    Unknown,
}

/// Decides from slot 0 and the key's slot whether `put` is stale. `guard.lua` has the same rule.
pub(super) fn classify_slots(put: &Put<'_>, slots: [&Value; 2]) -> DeletionStatus {
    let Some(DeletionCheck { since, follows_miss }) = put.deletion_check else {
        return DeletionStatus::NotDeleted;
    };
    let [all, own] = slots.map(|reply| match reply {
        Value::BulkString(bytes) if bytes.len() == SLOT_BYTES => {
            bytes.iter().fold(0, |number, &byte| number << 8 | u128::from(byte))
        }
        _ => 0,
    });
    let is_newer = |slot: u128| {
        let (time, tag) = ((slot >> 32) as Micros, u64::from(slot as u32));
        time >= since && tag != put.header.token >> 32 && (tag != 0 || follows_miss)
    };
    match all {
        0 if follows_miss => DeletionStatus::Unknown,
        _ if is_newer(all) || is_newer(own) => DeletionStatus::Deleted,
        _ => DeletionStatus::NotDeleted,
    }
}
