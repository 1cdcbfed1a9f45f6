//! Reads: from worker memory if it can vouch for the key, else from Redis.

use std::any::Any;
use std::rc::Rc;

use smallvec::SmallVec;

use super::memory::Memory;
use super::postpone::opt_out;
use super::stamp::Stamp;
use super::stamping::Asked;
use super::{Decoded, Error, KEYS_PER_COMMAND, Record, Space, Store, refusal};
use crate::clock::Micros;
use crate::key::Cover;
use crate::link::{Batch, Replies, Value};
use crate::record::{Header, Identity, Kind, Seal};

/// What a record amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// A value to serve.
    Live,
    /// A value whose time is up, and which only `ocp_remember` may serve as stale.
    Expired,
    /// A tombstone or a bare lease.
    Vacant,
    /// Nothing, something unreadable, or a record that was flushed.
    Dead,
}

/// What a request saw under a key, which decides whether its later writes still apply.
#[derive(Clone, Copy, Debug)]
pub struct Seen {
    pub(super) identity: Identity,
    /// All zero if a stamp was absent.
    pub(super) seal: Seal,
    pub(super) at: Micros,
    /// Whether it was a live value.
    pub live: bool,
    /// How many SQL statements the process had run by then.
    pub statement_count: u32,
}

impl Seen {
    /// That of the record.
    pub fn identity(&self) -> Identity {
        self.identity
    }

    /// The same for a caller that could not read the value.
    pub fn as_miss(self) -> Self {
        Self { live: false, ..self }
    }
}

/// The result of reading one key.
pub struct Reading {
    /// What the key held.
    pub record: Rc<Record>,
    /// Its decoded form, if worker memory has one.
    pub decoded: Option<Decoded>,
    /// Whether it took no round trip.
    pub recalled: bool,
    /// What that amounts to.
    pub state: State,
    /// What to remember of it.
    pub seen: Seen,
}

/// The commands in a batch that read some records.
pub(super) struct Request<'a, N> {
    names: &'a [N],
    first: usize,
    per_command: usize,
    tracked: bool,
}

impl Store {
    #[inline]
    pub(super) fn observe_record(&self, identity: Identity, seal: Seal, at: Micros, live: bool) -> Seen {
        Seen { identity, seal, at, live, statement_count: self.statement_count }
    }

    /// Reads `name` without a round trip, if worker memory or the prefetch can vouch for it.
    #[inline]
    pub fn recall(&mut self, space: &Space, name: &[u8]) -> Result<Option<Reading>, Error> {
        if !self.memory.contains(name) && !self.prefetch.is_staged(name) {
            return Ok(None);
        }
        let now = self.catch_up()?;
        let reading = self.peek(space, name, now);
        if reading.as_ref().is_some_and(|reading| reading.seen.live) {
            let prefetched = self.prefetch.take_staged(name);
            *(if prefetched { &mut self.stats.redis_hits } else { &mut self.stats.worker_hits }) += 1;
        }
        Ok(reading)
    }

    /// [`Self::recall`], for a caller that has caught up and counts no hit.
    #[inline]
    pub(super) fn peek(&self, space: &Space, name: &[u8], now: Micros) -> Option<Reading> {
        let (record, decoded) = match self.memory.get(name) {
            Some(entry) if space.held_seal().is_some() => (&entry.record, entry.decoded.clone()),
            _ if self.link.is_tracking() => return None,
            _ => (self.prefetch.staged(name, now).filter(|_| space.seal().is_some())?, None),
        };
        let mut tags = record.header.iter().flat_map(|header| &header.tags);
        let are_tags_held = tags.all(|tag| self.known_tag(&tag.name).is_some_and(|stamp| stamp.is_held()));
        are_tags_held.then(|| Reading {
            decoded,
            recalled: true,
            ..self.judge(space, Rc::clone(record), now)
        })
    }

    /// [`Self::recall`] for the usual cases: a miss, or a plain value that has been decoded and that `thaw`
    /// can use. `None` leaves the read to the general path.
    #[inline]
    pub fn recall_quickly<T>(
        &mut self,
        space: &Space,
        key: &[u8],
        thaw: impl FnOnce(&dyn Any) -> Option<T>,
    ) -> Option<(Seen, Option<T>)> {
        space.held_seal()?;
        space.write_name(&mut self.memory.scratch, key);
        let now = match self.time_if_caught_up() {
            Some(now) => now,
            None if self.memory.contains(&self.memory.scratch) => self.catch_up().ok()?,
            None => return None,
        };
        let (seal, entry) =
            (space.held_seal()?, self.memory.get(&self.memory.scratch).filter(|entry| entry.plain)?);
        let live = entry.seal == seal && now < entry.expires_at;
        let value = if live { Some(thaw(entry.decoded.as_deref()?)?) } else { None };
        self.stats.worker_hits += u64::from(live);
        Some((self.observe_record(entry.identity, seal, now, live), value))
    }

    /// Reads `names` from Redis in one round trip, and whatever the prefetch expects to be asked next
    /// unless the read is `forced`. `tags` are those that the records are likely to carry.
    pub fn fetch(
        &mut self,
        space: &Space,
        names: &[Vec<u8>],
        tags: &[Vec<u8>],
        forced: bool,
    ) -> Result<Vec<Reading>, Error> {
        let tags = tags.iter().map(|tag| self.tag_stamp(tag));
        let stamps: SmallVec<_, 3> = space.stamps.iter().cloned().chain(tags).collect();
        let mut records = Vec::new();
        // A second attempt is for a reconnect, after which invalidations may be due, or a flush that came between.
        for attempt in 0..2 {
            self.connect()?;
            if self.link.is_cluster() {
                // The stamps lie on other nodes, whose news does not come with the reply.
                self.catch_up()?;
            }
            let resets = self.resets;
            let unminted = stamps.iter().all(|stamp| stamp.token().is_some());
            records = self.fetch_records(space, names, &stamps, forced, !forced && attempt == 0)?;
            if self.resets == resets && (!unminted || stamps.iter().all(|stamp| stamp.token().is_some())) {
                break;
            }
        }
        let _tags = self.load_tags(records.iter().filter_map(|record| record.header.as_ref()), &stamps)?;
        let now = self.now();
        let readings: Vec<_> = records.into_iter().map(|record| self.judge(space, record, now)).collect();
        self.stats.redis_hits += readings.iter().filter(|reading| reading.seen.live).count() as u64;
        Ok(readings)
    }

    fn fetch_records(
        &mut self,
        space: &Space,
        names: &[Vec<u8>],
        stamps: &[Rc<Stamp>],
        forced: bool,
        prefetch: bool,
    ) -> Result<Vec<Rc<Record>>, Error> {
        let (mut batch, mut asked) = (Batch::new(), Asked::default());
        // Minting now, not at the fill, lets a flush between the two be noticed.
        self.push_deletion_table(&mut batch);
        self.mint(&mut batch, stamps);
        for stamp in stamps.iter().filter(|stamp| !stamp.is_held() || forced && self.link.is_cluster()) {
            asked.read(&mut batch, stamp);
        }
        let plan =
            if prefetch { self.plan_prefetch(space, names, &mut batch, &mut asked) } else { <_>::default() };
        let tracked = !self.postpones(names.len());
        let wanted = self.ask_for_records(&mut batch, names, tracked);

        let mut replies = self.run(&batch)?;
        let records = self.take_records(&wanted, &mut replies, Memory::insert_later)?;
        if !tracked {
            self.postpone(names, &records);
        }
        names.iter().for_each(|name| _ = self.prefetch.take_staged(name));
        self.finish_prefetch(plan, &replies);
        self.learn_stamps(asked, &replies)?;
        Ok(records)
    }

    pub(super) fn ask_for_records<'a, N: AsRef<[u8]>>(
        &self,
        batch: &mut Batch,
        names: &'a [N],
        tracked: bool,
    ) -> Request<'a, N> {
        let (first, per_command) = (batch.len(), self.keys_per_command(KEYS_PER_COMMAND));
        for chunk in names.chunks(per_command) {
            if !tracked {
                opt_out(batch, chunk[0].as_ref());
            }
            batch.begin(chunk[0].as_ref(), &[if chunk.len() == 1 { b"GET" } else { b"MGET" }], chunk.len());
            chunk.iter().for_each(|name| batch.argument(name.as_ref()));
        }
        Request { names, first, per_command, tracked }
    }

    /// The records in the replies to `request`. Those whose changes Redis will announce are passed to `keep`.
    pub(super) fn take_records<N: AsRef<[u8]>>(
        &mut self,
        request: &Request<'_, N>,
        replies: &mut Replies,
        keep: fn(&mut Memory, &[u8], Rc<Record>),
    ) -> Result<Vec<Rc<Record>>, Error> {
        let mut records = Vec::with_capacity(request.names.len());
        let (keeping, mut index) = (request.tracked && self.link.is_tracking(), request.first);
        for chunk in request.names.chunks(request.per_command) {
            if !request.tracked {
                self.learn_opt_out(&replies.values[index]);
                index += 1;
            }
            let (one, several) = match std::mem::take(&mut replies.values[index]) {
                Value::Array(values) if values.len() == chunk.len() => (None, values),
                Value::ServerError(error) if error.code() == "WRONGTYPE" && chunk.len() == 1 => {
                    (Some(Value::Nil), Vec::new())
                }
                value @ (Value::Nil | Value::BulkString(_)) if chunk.len() == 1 => (Some(value), Vec::new()),
                other => {
                    self.denied.several_keys |= chunk.len() > 1;
                    let error = refusal(&other).unwrap_or(Error::Refused("GET gave no string".into()));
                    return Err(self.fail(error));
                }
            };
            for (name, value) in chunk.iter().zip(one.into_iter().chain(several)) {
                let record = match value {
                    Value::BulkString(bytes) => Rc::new(Record::read(bytes)),
                    _ => Rc::clone(&self.memory.nothing),
                };
                if keeping && !replies.invalidated_after(index, name.as_ref()) {
                    keep(&mut self.memory, name.as_ref(), Rc::clone(&record));
                }
                records.push(record);
            }
            index += 1;
        }
        Ok(records)
    }

    /// Reads the stamps of the tags in `headers`, other than those held or among the `fresh`. They stay
    /// known for as long as the result is kept.
    pub(super) fn load_tags<'a>(
        &mut self,
        headers: impl Iterator<Item = &'a Header>,
        fresh: &[Rc<Stamp>],
    ) -> Result<Vec<Rc<Stamp>>, Error> {
        let stamps: Vec<_> =
            headers.flat_map(|header| &header.tags).map(|tag| self.tag_stamp(&tag.name)).collect();
        let due =
            |stamp: &&Rc<Stamp>| !stamp.is_held() && !fresh.iter().any(|other| Rc::ptr_eq(stamp, other));
        let missing: Vec<_> = stamps.iter().filter(due).cloned().collect();
        if !missing.is_empty() {
            self.load_stamps(&missing, false)?;
        }
        Ok(stamps)
    }

    fn known_tag(&self, tag: &[u8]) -> Option<&Rc<Stamp>> {
        self.stamps.get(&self.keyspace.stamp(Cover::Tag(tag)))
    }

    /// Whether `header` was written under the stamps as last read.
    #[inline]
    pub(super) fn is_sealed(&self, space: &Space, header: &Header) -> bool {
        space.seal() == Some(header.seal)
            && header
                .tags
                .iter()
                .all(|tag| self.known_tag(&tag.name).and_then(|stamp| stamp.token()) == Some(tag.token))
    }

    #[inline]
    pub(super) fn state(&self, space: &Space, header: Option<&Header>, now: Micros) -> State {
        match header {
            Some(header) if header.kind == Kind::Tombstone => State::Vacant,
            Some(header) if self.is_sealed(space, header) => match header.kind {
                Kind::Value if header.has_expired(now) => State::Expired,
                Kind::Value => State::Live,
                _ => State::Vacant,
            },
            _ => State::Dead,
        }
    }

    #[inline]
    fn judge(&self, space: &Space, record: Rc<Record>, now: Micros) -> Reading {
        let state = self.state(space, record.header.as_ref(), now);
        let seal = space.seal().unwrap_or_default();
        Reading {
            seen: self.observe_record(record.identity, seal, now, state == State::Live),
            record,
            decoded: None,
            recalled: false,
            state,
        }
    }
}
