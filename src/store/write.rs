//! `set`, `add` and `replace`: which guard each needs, and what its failure leaves behind.

use super::deletions::DeletionCheck;
use super::guard::{Guard, Head};
use super::put::{Landing, Put};
use super::{Error, Seen, Space, State, Store, Witness};
use crate::clock::{self, Micros, SECOND};
use crate::codec::Payload;
use crate::database::FailurePolicy;
use crate::invalidation_log::{Invalidation, KeyCondition};
use crate::record::{Header, Identity, Kind, Role, Seal};

/// How long a delete keeps late fills out, and so how long after a miss its fill may come.
pub const TOMBSTONE_LIFETIME: Micros = 60 * SECOND;
/// How often a write is sent when each attempt shows that the stamps, or a dead record, have changed.
const ATTEMPTS: usize = 4;
/// For how long a pending invalidation also stands for the same failed write by later page views.
const RECORD_INTERVAL: Micros = 60 * SECOND;

/// What the request knows of a key that it is about to write.
#[derive(Clone, Copy, Debug, Default)]
pub enum Known {
    /// It has not read the key.
    #[default]
    Nothing,
    /// It read or wrote this.
    Seen(Seen),
    /// It took the key for a miss without an answer from Redis.
    Unanswered {
        /// How many SQL statements the process had run by then.
        statement_count: u32,
    },
    /// It lost a race for the key, or did not store its value, so what it has to write may be outdated.
    Outdated,
}

/// One value to write.
pub struct Item<'a> {
    /// The key's name in Redis.
    pub name: Vec<u8>,
    /// The value.
    pub payload: Payload<'a>,
    /// In seconds; 0 for none.
    pub ttl: u32,
    /// What the request knows of the key.
    pub known: Known,
    /// Whether it tells of no change, so that after losing a race it can be dropped. Deleting the key
    /// instead would void the fills under way, each of which would do the same, for as long as they overlap.
    pub dispensable: bool,
    /// The role of its record.
    pub role: Role,
    /// What to record if it cannot be sent.
    pub on_failure: FailurePolicy,
}

/// What a write came to.
#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    /// The value is in Redis.
    Stored(Seen),
    /// The key changed since the request read it, so it was deleted, or left as it is, instead of set.
    Superseded,
    /// The key was deleted.
    Deleted {
        /// Whether it held a value.
        was_live: bool,
        /// Whether it held a lock.
        was_lock: bool,
        /// What it holds now.
        seen: Seen,
    },
    /// The key did not meet the condition of an `add` or `replace`.
    Refused {
        /// Whether that is because the key changed after the caller may have read the database.
        raced: bool,
    },
    /// Redis did not confirm the write. No older value will be served.
    Failed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Set,
    Add,
    Replace,
}

impl Store {
    /// Stores `items`. In a database-backed group, one whose key changed since the request read
    /// it is deleted instead.
    pub fn set(&mut self, space: &Space, items: &[Item<'_>], witnesses: &mut [Witness]) -> Vec<Outcome> {
        self.write(Verb::Set, space, items, witnesses)
    }

    /// Stores those of `items` whose keys hold no value, unless a delete or flush has overtaken them.
    pub fn add(&mut self, space: &Space, items: &[Item<'_>]) -> Vec<Outcome> {
        self.write(Verb::Add, space, items, &mut [])
    }

    /// Stores those of `items` whose keys hold a value.
    pub fn replace(&mut self, space: &Space, items: &[Item<'_>]) -> Vec<Outcome> {
        self.write(Verb::Replace, space, items, &mut [])
    }

    /// Whether this request wrote the record `identity`.
    pub fn has_written(&self, identity: Identity) -> bool {
        self.tokens.contains(identity.get_token())
    }

    /// Whether worker memory can tell that `name` holds a value, so that a fill has nothing to do.
    pub fn is_filled(&mut self, space: &Space, name: &[u8]) -> bool {
        self.connect().is_ok() && self.peek(space, name, self.now()).is_some_and(|reading| reading.seen.live)
    }

    fn write(
        &mut self,
        verb: Verb,
        space: &Space,
        items: &[Item<'_>],
        witnesses: &mut [Witness],
    ) -> Vec<Outcome> {
        if self.connect().is_err() {
            self.record_unsent_writes(items);
            return vec![Outcome::Failed; items.len()];
        }

        let (first_token, now) = (self.tokens.take(items.len()), self.now());
        let mut outcomes = vec![Outcome::Failed; items.len()];
        let mut open = Vec::with_capacity(items.len());
        for (index, item) in items.iter().enumerate() {
            let Some((guard, seal)) = self.guard_for(verb, space, item, now) else {
                // Redis announces the end of a fence late.
                self.forget(&item.name);
                outcomes[index] =
                    if verb == Verb::Set { Outcome::Superseded } else { Outcome::Refused { raced: true } };
                continue;
            };
            let header = Header {
                kind: Kind::Value,
                encoding: item.payload.encoding,
                role: item.role,
                token: first_token + index as u64,
                seal,
                written_at: now,
                expires_at: if item.ttl == 0 { 0 } else { now + Micros::from(item.ttl) * SECOND },
                ..Header::default()
            };
            let mut put =
                Put::new(&item.name, header, &item.payload.bytes, u64::from(item.ttl) * 1000, guard);
            // Were the new value evicted, nothing else would stop a fill with the old one.
            put.invalidates = verb != Verb::Add && space.is_database_backed && !item.dispensable;
            put.deletion_check = match (guard, item.known) {
                (Guard::Fill { .. }, Known::Seen(miss)) => {
                    Some(DeletionCheck { since: miss.at, follows_miss: true })
                }
                (Guard::Vacant { before }, _) if before != Micros::MAX => {
                    Some(DeletionCheck { since: before.max(now - TOMBSTONE_LIFETIME), follows_miss: false })
                }
                _ => None,
            };
            open.push(Attempt { index, pinned: seal, put });
        }

        let mut unsafe_keys: Vec<&[u8]> = Vec::new();
        for _ in 0..ATTEMPTS {
            if open.is_empty() {
                break;
            }
            let mut puts: Vec<_> = open.iter_mut().map(|attempt| &mut attempt.put).collect();
            let sent = self.transmit(space, &space.stamps, &mut puts, witnesses);
            let olds = open.iter().filter_map(|attempt| attempt.put.get_old_header());
            let _tags = match sent.and_then(|()| self.load_tags(olds, &[])) {
                Ok(tags) => tags,
                Err(error) => {
                    let puts = open.drain(..).map(|attempt| attempt.put).collect::<Vec<_>>();
                    self.record_interrupted_writes(verb, &puts, error.uncertain());
                    break;
                }
            };
            open.retain_mut(|attempt| {
                let outcome = self.conclude(verb, space, attempt, &mut unsafe_keys);
                outcomes[attempt.index] = outcome.unwrap_or(Outcome::Failed);
                outcome.is_none()
            });
        }
        if verb != Verb::Add {
            unsafe_keys.extend(open.iter().map(|attempt| attempt.put.name));
        }
        let must_go =
            |item: &Item<'_>, outcome: &Outcome| matches!(outcome, Outcome::Superseded) && !item.dispensable;
        let superseded = items.iter().zip(&outcomes).filter(|(item, outcome)| must_go(item, outcome));
        unsafe_keys.extend(superseded.map(|(item, _)| item.name.as_slice()));
        if !self.write_tombstones(&unsafe_keys) {
            let superseded = items.iter().zip(&mut outcomes).filter(|(item, outcome)| must_go(item, outcome));
            superseded.for_each(|(_, outcome)| *outcome = Outcome::Failed);
        }
        outcomes
    }

    /// Records the pending invalidations for `items`, none of which reached Redis.
    fn record_unsent_writes(&mut self, items: &[Item<'_>]) {
        let is_due = |item: &&Item<'_>| match item.on_failure {
            FailurePolicy::Ignore => false,
            FailurePolicy::RecordOnce => !self.has_recent_invalidation(&item.name),
            FailurePolicy::Record => true,
        };
        let names: Vec<_> = items.iter().filter(is_due).map(|item| item.name.as_slice()).collect();
        self.record_pending_keys(names.into_iter(), false);
    }

    /// Whether this host had a recent pending invalidation of `name` when the request began.
    fn has_recent_invalidation(&self, name: &[u8]) -> bool {
        let (Some(replay_batch), Some(key)) = (&self.replay_batch, self.keyspace.parse(name)) else {
            return false;
        };
        replay_batch.invalidations().iter().any(|invalidation| match invalidation {
            Invalidation::Key(other, _) if *other != key => false,
            Invalidation::Key(_, KeyCondition::Before(time)) => self.now().abs_diff(*time) < RECORD_INTERVAL,
            Invalidation::Key(_, KeyCondition::BeforeWall(time)) => {
                clock::wall().abs_diff(*time) < RECORD_INTERVAL
            }
            _ => false,
        })
    }

    /// Records the pending invalidations for `puts`, whose round trip failed. An `add` replaced no value, so
    /// only its own record is removed: the key may hold another's lock.
    fn record_interrupted_writes(&mut self, verb: Verb, puts: &[Put<'_>], uncertain: bool) {
        if verb != Verb::Add {
            return self.record_pending_keys(puts.iter().map(|put| put.name), uncertain);
        }
        let undo = |put: &Put<'_>| {
            Some(Invalidation::Key(self.keyspace.parse(put.name)?, KeyCondition::Token(put.header.token)))
        };
        let invalidations: Vec<_> =
            puts.iter().filter(|put| uncertain || put.is_written()).filter_map(undo).collect();
        self.record_pending(&invalidations, uncertain);
    }

    /// The time from which another's write stops an `add` that follows no miss. A tombstone must not keep
    /// anyone from taking a lock, so only a copy of a row has one.
    fn overtaken_from(&self, is_row: bool) -> Micros {
        if is_row { self.request_start() } else { Micros::MAX }
    }

    /// The guard for a write, and what of its seal must be as it was earlier. `None` if the write has already
    /// lost its race.
    fn guard_for(&self, verb: Verb, space: &Space, item: &Item<'_>, now: Micros) -> Option<(Guard, Seal)> {
        let is_row = space.is_database_backed && item.role != Role::Lock;
        let before = self.overtaken_from(is_row);
        let fill = |miss: Seen| {
            // A miss without stamps cannot notice a flush, so only its own record can vouch for it.
            let guard = match is_row && miss.seal == Seal::default() {
                true if miss.identity == Identity::ABSENT => return None,
                true => Guard::Same(miss.identity),
                false => Guard::Fill { seen: miss.identity, before: self.request_start() },
            };
            let is_fenced = miss.identity.get_role() == Role::Fence && item.role == Role::Copy;
            (now.saturating_sub(miss.at) < TOMBSTONE_LIFETIME && !is_fenced).then_some((guard, miss.seal))
        };
        match (verb, item.known) {
            // Redis itself ends a plain value on time, and after a flush the old seal voids the new record.
            (Verb::Replace, Known::Seen(seen))
                if seen.live && !seen.identity.is_remembered() && space.seal() == Some(seen.seal) =>
            {
                Some((Guard::Live { seen: seen.identity, now }, seen.seal))
            }
            (Verb::Replace, _) => Some((Guard::Live { seen: Identity::ABSENT, now }, Seal::default())),
            (Verb::Add, Known::Seen(seen)) if !seen.live => fill(seen),
            (Verb::Add | Verb::Set, Known::Outdated | Known::Unanswered { .. }) if is_row => None,
            (Verb::Add, _) if is_row => Some((Guard::Vacant { before }, self.seal_relied_on(space))),
            (Verb::Add, _) => Some((Guard::Vacant { before }, Seal::default())),
            (Verb::Set, Known::Seen(seen)) if is_row && seen.live => {
                Some((Guard::Same(seen.identity), seen.seal))
            }
            (Verb::Set, Known::Seen(seen)) if is_row => fill(seen),
            (Verb::Set, _) => Some((Guard::None, Seal::default())),
        }
    }

    /// The outcome of an attempt, or `None` after preparing it to be sent again. Keys that may be left with
    /// an outdated value go to `unsafe_keys`.
    fn conclude<'a>(
        &mut self,
        verb: Verb,
        space: &Space,
        attempt: &mut Attempt<'a>,
        unsafe_keys: &mut Vec<&'a [u8]>,
    ) -> Option<Outcome> {
        let Attempt { put, pinned, .. } = attempt;
        let now = self.now();
        let lost = if verb == Verb::Set { Outcome::Superseded } else { Outcome::Refused { raced: true } };
        let is_row = space.is_database_backed && put.header.role != Role::Lock;
        if is_row && matches!(put.guard, Guard::Vacant { .. }) {
            *pinned = self.seal_relied_on(space);
        }
        let flushed = || {
            pinned.iter().zip(&space.stamps).any(|(&token, stamp)| token != 0 && stamp.token() != Some(token))
        };
        match std::mem::replace(&mut put.landing, Landing::Pending) {
            Landing::Written(_) if self.is_sealed(space, &put.header) => {
                if put.header.role == Role::Lock && !self.link.is_tracking() {
                    // What the lock protects may have changed since it was prefetched.
                    self.prefetch.unstage_all();
                }
                let seen = self.observe_record(put.identity(), put.header.seal, now, true);
                return Some(Outcome::Stored(seen));
            }
            // It was written under stamps that are gone, so it is dead on arrival.
            Landing::Written(_) if flushed() || verb == Verb::Replace => return Some(lost),
            Landing::Written(_) if verb == Verb::Add => {
                put.guard = Guard::Fill { seen: put.identity(), before: self.request_start() };
            }
            Landing::Written(_) if put.guard != Guard::None => put.guard = Guard::Same(put.identity()),
            Landing::Written(_) | Landing::Pending => {}
            Landing::Refused(old) => {
                let live = self.state(space, old.header.as_ref(), now) == State::Live;
                let before = self.overtaken_from(is_row);
                let foreign = old.header.as_ref().filter(|old| !self.tokens.contains(old.token));
                let recent = foreign.is_some_and(|old| old.written_at >= before);
                match (verb, put.guard) {
                    (Verb::Replace, _) if live => {
                        (put.guard, *pinned) = (Guard::Same(old.identity), Seal::default())
                    }
                    (Verb::Replace, _) => return Some(Outcome::Refused { raced: false }),
                    (Verb::Add, Guard::Vacant { .. }) if !live && !recent => {
                        put.guard = Guard::Fill { seen: old.identity, before };
                    }
                    (Verb::Add, guard) => {
                        if live
                            && super::OptionKey::is_alloptions(space, put.name)
                            && !holds_the_same(&old, put)
                        {
                            unsafe_keys.push(put.name);
                        }
                        return Some(Outcome::Refused {
                            raced: recent && !live || !matches!(guard, Guard::Vacant { .. }),
                        });
                    }
                    (Verb::Set, _) => return Some(lost),
                }
            }
            Landing::Stale { is_written } => {
                unsafe_keys.extend(is_written.then_some(put.name));
                return Some(lost);
            }
            Landing::Rejected(error) => {
                self.fail(error);
                if verb != Verb::Add {
                    unsafe_keys.push(put.name);
                }
                return Some(Outcome::Failed);
            }
        }
        put.header.seal = *pinned;
        None
    }

    /// Sends one record that has its seal. True if it was written and no flush has voided it.
    pub(super) fn put_one(&mut self, space: &Space, put: &mut Put<'_>) -> Result<bool, Error> {
        let mut stamps = space.stamps.to_vec();
        stamps.extend(put.header.tags.iter().map(|tag| self.tag_stamp(&tag.name)));
        self.transmit(space, &stamps, &mut [put], &mut [])?;
        match &put.landing {
            Landing::Rejected(error) => Err(self.fail(error.clone())),
            Landing::Stale { is_written: true } => {
                self.write_tombstones(&[put.name]);
                Ok(false)
            }
            _ => Ok(put.is_written()
                && (put.header.kind == Kind::Tombstone || self.is_sealed(space, &put.header))),
        }
    }
}

struct Attempt<'a> {
    index: usize,
    /// The tokens of its seal that are those of an earlier read, so that a flush since then voids it.
    pinned: Seal,
    put: Put<'a>,
}

/// Whether `old` has the payload of `put`, going by its length and checksum.
fn holds_the_same(old: &Head, put: &Put<'_>) -> bool {
    let summary = |header: &Header| (header.encoding, header.length, header.checksum);
    old.header.as_ref().is_some_and(|old| summary(old) == summary(&put.header))
}
