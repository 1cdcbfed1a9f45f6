//! Sends records, each by the cheapest commands that honour its guard.

use std::rc::Rc;

use super::deletions::{DeletionStatus, classify_slots};
use super::guard::{Guard, Head};
use super::put::{Landing, Put};
use super::stamp::Stamp;
use super::watch::{RECORDS_PER_TRANSACTION, land_deletes, push_deletes};
use super::{Error, Space, Store, Witness, refusal};
use crate::link::{Batch, Replies, Value};
use crate::record::{HEADER_BYTES, Identity, Kind, Role};

/// Up to this many records are a page's. More are an import's, and not worth a command each to keep in worker
/// memory.
const FEW_RECORDS: usize = 32;
/// For more, a round trip to read the stamps first takes less time than the script.
const MOST_SEALED_BY_SCRIPT: usize = 256;
/// Each attempt after the first follows a discovery: that a key is occupied, or of something that the server
/// refuses.
const ATTEMPTS: usize = 7;

/// How a record is sent.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    /// SET.
    Plain,
    /// SET NX, and a look at what is there.
    IfAbsent,
    /// A transaction that says what it replaced.
    Delete,
    /// The script, or WATCH.
    Guarded,
}

impl Store {
    /// Sends the pending `puts` and checks `stamps` again: in one round trip, where scripts are allowed.
    /// `stamps` start with the space's three.
    pub(super) fn transmit(
        &mut self,
        space: &Space,
        stamps: &[Rc<Stamp>],
        puts: &mut [&mut Put<'_>],
        witnesses: &mut [Witness],
    ) -> Result<(), Error> {
        self.connect()?;
        self.send_puts(Some(space), stamps, puts, witnesses)?;
        let values = puts.iter().filter(|put| put.is_written() && put.header.kind == Kind::Value);
        match values.map(|put| put.ttl).max_by_key(|&ttl| ttl.wrapping_sub(1)) {
            Some(longest) => self.extend_stamps(stamps, longest),
            None => Ok(()),
        }
    }

    /// Sends `puts` until none is pending. Only tombstones can do without a `space`.
    pub(super) fn send_puts(
        &mut self,
        space: Option<&Space>,
        stamps: &[Rc<Stamp>],
        puts: &mut [&mut Put<'_>],
        witnesses: &mut [Witness],
    ) -> Result<(), Error> {
        self.note_writes(puts.len());
        for put in puts.iter() {
            self.forget(put.name);
        }
        for _ in 0..ATTEMPTS {
            let pending = puts.iter_mut().map(|put| &mut **put).filter(|put| put.is_pending());
            let pending: Vec<_> = pending.collect();
            if pending.is_empty() {
                break;
            }
            self.transmit_once(space, stamps, pending, witnesses)?;
        }
        Ok(())
    }

    fn transmit_once(
        &mut self,
        space: Option<&Space>,
        stamps: &[Rc<Stamp>],
        mut puts: Vec<&mut Put<'_>>,
        witnesses: &mut [Witness],
    ) -> Result<(), Error> {
        let mut batch = Batch::new();
        let mut marks = self.push_deletion_marks(&mut batch, &mut puts);
        if self.denied.scripts
            && puts.iter().any(|put| put.invalidates && self.way(put, true) == Way::Guarded)
        {
            // WATCH takes round trips of its own, and the marks must not come after its writes.
            let replies = self.run(&std::mem::take(&mut batch))?;
            self.accept_deletion_marks(&std::mem::take(&mut marks), &replies.values);
        }
        let sealing = space.map_or(Ok(false), |space| self.seal(space, &mut puts, &mut batch))?;
        let checks_in_script = self.scripts_can_seal();
        let has_values = puts.iter().any(|put| put.header.kind == Kind::Value);
        let (alone, few) = (puts.len() == 1, puts.len() <= FEW_RECORDS);
        let mut ways = [const { Vec::new() }; 4];
        for put in puts.into_iter().filter(|put| put.is_pending()) {
            ways[if sealing { Way::Guarded } else { self.way(put, alone) } as usize].push(put);
        }
        let [mut plain, mut if_absent, mut deletes, mut guarded] = ways;

        let mut watched = Vec::new();
        if self.denied.scripts {
            for chunk in guarded.chunks_mut(self.keys_per_command(RECORDS_PER_TRANSACTION)) {
                self.watch_and_write(chunk)?;
            }
            watched = std::mem::take(&mut guarded);
        }
        // Tracking a key only to announce its deletion would be most of a delete's cost.
        let (first_delete, untracked) = (batch.len(), !deletes.is_empty() && self.can_opt_out());
        push_deletes(&mut batch, &deletes, untracked);
        let first_set = batch.len();
        plain.iter().for_each(|put| _ = put.push_set(&mut batch, false));
        let first_if_absent = batch.len();
        // A fill of a key that was just seen to be absent seldom fails, so it can ask why afterwards.
        let looking = few || if_absent.iter().any(|put| matches!(put.guard, Guard::Vacant { .. }));
        for put in &if_absent {
            put.push_set(&mut batch, true);
            if looking {
                Head::ask_start(&mut batch, put.name, HEADER_BYTES);
            }
        }
        let calls = self.push_calls(&mut batch, if sealing { &stamps[..3] } else { &[] }, &guarded);
        let is_unchecked = |put: &Put<'_>| !checks_in_script && put.deletion_check.is_some();
        let unchecked = if_absent.iter().chain(&guarded).chain(&watched).filter(|put| is_unchecked(put));
        let first_check = self.push_deletion_checks(&mut batch, unchecked.map(|put| put.name));
        let asked = self.recheck(&mut batch, stamps, has_values);
        // On a cluster, nothing orders a read on one node after a write on another.
        let witnessed = (!self.link.is_cluster()).then(|| Witness::ask(&mut batch, witnesses));
        // Reading a key again makes Redis track it, and shows that it still holds our record.
        let keeping = few && self.link.is_tracking();
        let kept = |put: &&&mut Put<'_>| keeping && put.is_worth_keeping();
        let first_echo = batch.len();
        for put in guarded.iter().chain(&plain).filter(kept) {
            Head::ask_start(&mut batch, put.name, size_of::<Identity>());
        }

        batch.mark_as_change();
        let replies = self.run(&batch)?;
        if untracked {
            self.learn_opt_out(&replies.values[first_delete]);
        }
        land_deletes(&replies.values[first_delete..], &mut deletes, untracked);
        for (put, reply) in plain.iter_mut().zip(&replies.values[first_set..]) {
            put.landing = refusal(reply).map_or(Landing::Written(None), Landing::Rejected);
        }
        let answers = replies.values[first_if_absent..].chunks(1 + usize::from(looking));
        for (put, answers) in if_absent.iter_mut().zip(answers) {
            land_if_absent(put, &answers[0], answers.get(1));
        }
        let mut is_table_lost = self.land_calls(calls, &replies.values, &mut guarded);
        let unchecked =
            if_absent.iter_mut().chain(&mut guarded).chain(&mut watched).filter(|put| is_unchecked(put));
        for (put, index) in unchecked.zip(first_check + 1..).filter(|(put, _)| put.is_written()) {
            let status = classify_slots(put, [&replies.values[first_check], &replies.values[index]]);
            is_table_lost |= status == DeletionStatus::Unknown;
            if status != DeletionStatus::NotDeleted {
                put.landing = Landing::Stale { is_written: true };
            }
        }
        let looks = if_absent.iter().zip((first_if_absent + 1..).step_by(2)).filter(|(put, _)| kept(put));
        for (put, index) in guarded.iter().chain(&plain).filter(kept).zip(first_echo..).chain(looks) {
            if put.is_written() && echoes(&replies, index, put.name, put.identity()) {
                self.memory.insert_later(put.name, Rc::new(put.to_record()));
            }
        }
        self.learn_stamps(asked, &replies)?;
        self.accept_deletion_marks(&marks, &replies.values);
        if is_table_lost {
            self.replace_deletion_table();
        }
        match witnessed {
            Some(first) => Witness::learn(witnesses, &replies.values[first..]),
            None if witnesses.is_empty() => {}
            None => {
                let mut batch = Batch::new();
                Witness::ask(&mut batch, witnesses);
                Witness::learn(witnesses, &self.run(&batch)?.values);
            }
        }
        Ok(())
    }

    fn way(&self, put: &Put<'_>, alone: bool) -> Way {
        let needs_script = put.deletion_check.is_some() && self.scripts_can_seal();
        let may_be_absent = !put.occupied && put.header.kind == Kind::Value && !needs_script;
        match put.guard {
            Guard::None => Way::Plain,
            Guard::Report if self.keys_per_command(2) > 1 => Way::Delete,
            Guard::Fill { seen: Identity::ABSENT, .. } if may_be_absent => Way::IfAbsent,
            // A lone add may be a lock, which often meets its last holder's tombstone.
            Guard::Vacant { .. } if may_be_absent && (!alone || self.denied.scripts) => Way::IfAbsent,
            _ => Way::Guarded,
        }
    }

    /// Seals the records that need it, or returns true if the script is to do that.
    fn seal(&mut self, space: &Space, puts: &mut [&mut Put<'_>], batch: &mut Batch) -> Result<bool, Error> {
        if !puts.iter().any(|put| put.needs_seal()) {
            if space.is_database_backed {
                // A fill may follow a delete, and needs the stamps as they were then.
                self.mint(batch, &space.stamps);
            }
            return Ok(false);
        }
        let suits_script = |put: &&mut Put<'_>| {
            put.header.seal == puts[0].header.seal && (!put.is_large() || self.takes_parcels())
        };
        let by_script = self.scripts_can_seal() && puts.len() <= MOST_SEALED_BY_SCRIPT;
        if space.seal().is_none() && by_script && puts.iter().all(suits_script) {
            return Ok(true);
        }
        let loaded = if space.seal().is_none() { self.load_stamps(&space.stamps, true) } else { Ok(()) };
        if let Err(error @ Error::Link(_)) = loaded {
            return Err(error);
        }
        for put in puts.iter_mut().filter(|put| put.needs_seal()) {
            if space.is_database_backed
                && put.header.role != Role::Lock
                && matches!(put.guard, Guard::Vacant { .. })
            {
                put.complete_seal(self.seal_relied_on(space));
            }
            match (space.seal(), &loaded) {
                (Some(seal), _) => put.complete_seal(seal),
                (None, Err(error)) => put.landing = Landing::Rejected(error.clone()),
                (None, Ok(())) => {}
            }
        }
        Ok(false)
    }
}

/// A key that holds anything but a readable value is left to the guard.
fn land_if_absent(put: &mut Put<'_>, set: &Value, look: Option<&Value>) {
    if *set != Value::Nil {
        put.landing = refusal(set).map_or(Landing::Written(None), Landing::Rejected);
        return;
    }
    put.occupied = true;
    let Some(Value::BulkString(bytes)) = look else { return };
    let old = Head::of(bytes);
    if old.header.as_ref().is_some_and(|header| header.kind == Kind::Value) {
        put.landing = Landing::Refused(old);
    }
}

/// Whether reply `index` shows that `name` holds the record `identity`, and is tracked.
pub(super) fn echoes(replies: &Replies, index: usize, name: &[u8], identity: Identity) -> bool {
    matches!(&replies.values[index], Value::BulkString(bytes) if bytes.starts_with(&identity.0))
        && !replies.invalidated_after(index, name)
}
