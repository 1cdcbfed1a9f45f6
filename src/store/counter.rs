//! Counters. A stored integer changes in one script; anything else is read, computed and written back
//! only if nothing came between.

use std::rc::Rc;
use std::sync::LazyLock;

use super::guard::{Guard, Head};
use super::put::Put;
use super::script::minified;
use super::transmit::echoes;
use super::{Error, Reading, Record, Seen, Space, State, Store, refusal};
use crate::clock::MILLISECOND;
use crate::codec::Payload;
use crate::link::{Batch, Value};
use crate::record::{Header, Identity, Kind};

static SCRIPT: LazyLock<String> = LazyLock::new(|| minified(include_str!("counter.lua")));

/// What came of an attempt to count.
pub enum Count {
    /// Redis confirmed this number.
    Counted(i64, Seen),
    /// The key holds something that PHP must add to; pass the sum to [`Store::finish_count`].
    Compute(Reading),
    /// The key holds no value.
    Missing,
    /// Redis gave no reliable answer. The counter may or may not have changed.
    Failed,
}

impl Store {
    /// Adds `amount` to the counter `name`. `None` stands for an amount that does not fit an integer.
    pub fn count(&mut self, space: &Space, name: &[u8], amount: Option<i64>) -> Count {
        self.try_count(space, name, amount).unwrap_or_else(|error| {
            self.abandon_count(space, name, &error);
            Count::Failed
        })
    }

    /// Stores the sum for a [`Count::Compute`], keeping the expiry. It is never sent twice.
    pub fn finish_count(
        &mut self,
        space: &Space,
        name: &[u8],
        old: &Reading,
        sum: &Payload<'_>,
    ) -> Option<Seen> {
        let now = self.now();
        let header = old.record.header.clone().filter(|header| !header.has_expired(now))?;
        let ttl = if header.expires_at == 0 { 0 } else { (header.expires_at - now).div_ceil(MILLISECOND) };
        let token = self.tokens.take(1);
        let header = Header { encoding: sum.encoding, token, leased_until: 0, ..header };
        let mut put = Put::new(name, header, &sum.bytes, ttl, Guard::Same(old.record.identity));
        let stored =
            self.put_one(space, &mut put).inspect_err(|error| self.abandon_count(space, name, error));
        stored.ok()?.then(|| Seen { identity: put.identity(), ..old.seen })
    }

    /// A number that copies the database must not outlive a change that it missed. Any other may be the only
    /// copy of its count, and stays.
    fn abandon_count(&mut self, space: &Space, name: &[u8], error: &Error) {
        match error {
            _ if !space.get_entry_kind(&name[space.start.len()..]).holds_copies() => {}
            Error::Link(_) => self.record_pending_keys([name].into_iter(), error.uncertain()),
            Error::Refused(_) => _ = self.write_tombstones(&[name]),
        }
    }

    fn try_count(&mut self, space: &Space, name: &[u8], amount: Option<i64>) -> Result<Count, Error> {
        self.connect()?;
        // The script is sent again only after it has said that it did not count.
        for _ in 0..3 {
            let Some(amount) = amount.filter(|_| !self.denied.scripts) else { break };
            let before = space.seal();
            let Some((counted, record)) = self.run_counter(space, name, amount)? else { continue };
            let now = self.now();
            let state = self.state(space, record.header.as_ref(), now);
            let number = record.payload().and_then(|bytes| bytes.try_into().ok()).map(i64::from_be_bytes);
            match (state, number) {
                (State::Live, Some(number)) if counted => {
                    let seal = space.seal().unwrap_or_default();
                    return Ok(Count::Counted(number, self.observe_record(record.identity, seal, now, true)));
                }
                (State::Live, _) if space.seal() != before => {}
                (State::Live, _) => break,
                // Only the start of the record came back, so a longer value looks unreadable.
                (State::Dead, _) if record.header.is_none() && record.identity.0[2] == Kind::Value as u8 => {
                    break;
                }
                _ => return Ok(Count::Missing),
            }
        }
        let reading = self.fetch(space, &[name.to_vec()], &[], true)?.pop();
        Ok(reading.filter(|reading| reading.seen.live).map_or(Count::Missing, Count::Compute))
    }

    /// Whether the script counted, and the record. `None` if the server does not allow the call.
    fn run_counter(
        &mut self,
        space: &Space,
        name: &[u8],
        amount: i64,
    ) -> Result<Option<(bool, Rc<Record>)>, Error> {
        if space.seal().is_none() && !self.scripts_can_seal() {
            self.load_stamps(&space.stamps, false)?;
        }
        let seal = space.seal().map(|seal| seal.map(u64::to_be_bytes));
        let stamps = if seal.is_none() && self.scripts_can_seal() { &space.stamps[..] } else { &[] };
        let (keys, now) = ((1 + stamps.len()).to_string(), self.now().to_string());
        let (amount, token) = (amount.to_be_bytes(), self.tokens.take(1).to_be_bytes());
        let mut command: Vec<&[u8]> = vec![b"EVAL", SCRIPT.as_bytes(), keys.as_bytes(), name];
        command.extend(stamps.iter().map(|stamp| &*stamp.name));
        command.extend([
            seal.as_ref().map_or(&[][..], |seal| seal.as_flattened()),
            now.as_bytes(),
            &amount,
            &token,
        ]);

        let mut batch = Batch::new();
        batch.push(name, &command);
        let asked = self.recheck(&mut batch, &space.stamps, false);
        let echo = self.link.is_tracking().then(|| Head::ask_start(&mut batch, name, size_of::<Identity>()));
        self.forget(name);
        self.note_writes(1);
        batch.mark_as_change();
        let replies = self.run(&batch)?;
        let (counted, record) = match &replies.values[0] {
            Value::Array(parts) => match parts.as_slice() {
                [Value::Int(counted), Value::BulkString(bytes)] => {
                    (*counted == 1, Rc::new(Record::read(bytes.clone())))
                }
                _ => return Err(self.fail(Error::Refused("the script gave no record".into()))),
            },
            reply if self.learn_denial(reply) => return Ok(None),
            reply => {
                return Err(
                    self.fail(refusal(reply).unwrap_or(Error::Refused("the script gave no list".into())))
                );
            }
        };
        if counted && echo.is_some_and(|index| echoes(&replies, index, name, record.identity)) {
            self.memory.insert_later(name, Rc::clone(&record));
        }
        self.learn_stamps(asked, &replies)?;
        Ok(Some((counted, record)))
    }
}
