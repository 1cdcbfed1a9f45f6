//! Creates and reads the stamps in Redis.
//!
//! A stamp's value is its token and then, for the cache's own, a digest of the primaries that it is valid on;
//! see `failover.rs`. Another stamp has the time of the flush that made it there, or 0.

use core::fmt::NumBuffer;
use std::rc::Rc;

use smallvec::SmallVec;

use super::stamp::Stamp;
use super::stamp_expiry::INITIAL_TTL;
use super::{Error, Map, Store, TOMBSTONE_LIFETIME, refusal};
use crate::clock::{MILLISECOND, Micros, SECOND};
use crate::link::{Batch, Replies, Value, resp};
use crate::random;

/// The stamps that one batch reads, each once, with the indexes of their replies.
#[derive(Default)]
pub(super) struct Asked {
    values: Map<*const Stamp, (Rc<Stamp>, usize)>,
    lifetimes: Vec<(Rc<Stamp>, usize)>,
    /// Those left out because Redis would say, before it replied, that they had changed.
    held_stamps: Vec<Rc<Stamp>>,
    /// The replies of the commands that extend TTLs.
    pub(super) extension_indexes: Vec<usize>,
}

impl Asked {
    /// Reads `stamp`, and its TTL if that may be short and is not known.
    pub(super) fn read(&mut self, batch: &mut Batch, stamp: &Rc<Stamp>) {
        if self.read_value(batch, stamp) && stamp.starts_short_lived && stamp.expires_at.get() == 0 {
            self.read_with_lifetime(batch, stamp);
        }
    }

    /// Also learns when the stamp expires.
    pub(super) fn read_with_lifetime(&mut self, batch: &mut Batch, stamp: &Rc<Stamp>) {
        self.read_value(batch, stamp);
        self.lifetimes.push((Rc::clone(stamp), batch.push(&stamp.name, &[b"PTTL", &stamp.name])));
    }

    /// Returns false if the batch already reads `stamp`.
    fn read_value(&mut self, batch: &mut Batch, stamp: &Rc<Stamp>) -> bool {
        let (previous_count, entry) = (self.values.len(), self.values.entry(Rc::as_ptr(stamp)));
        entry.or_insert_with(|| (Rc::clone(stamp), batch.push(&stamp.name, &[b"GET", &stamp.name])));
        self.values.len() > previous_count
    }
}

impl Store {
    /// Creates those of `stamps` that this worker has not seen, unless they exist, and keeps the others from
    /// looking idle.
    pub(super) fn mint<'a>(&self, batch: &mut Batch, stamps: impl IntoIterator<Item = &'a Rc<Stamp>>) {
        let stamps: SmallVec<_, 3> = stamps.into_iter().collect();
        self.touch_held_stamps(batch, stamps.iter().copied());
        for stamp in stamps.into_iter().filter(|stamp| stamp.token().is_none()) {
            if Rc::ptr_eq(stamp, &self.stamps.cache) {
                self.push_stamp(batch, &stamp.name, self.create_cache_stamp_value(), &[b"NX"]);
            } else {
                self.push_stamp(batch, &stamp.name, [random::token(&mut random::generator()), 0], &[b"NX"]);
            }
        }
    }

    /// Replaces a stamp by one that tells when it was flushed, for requests that had not met the old one.
    pub(super) fn push_flushed_stamp(&self, batch: &mut Batch, name: &[u8], token: u64) {
        self.push_stamp(batch, name, [token, self.now()], &[]);
    }

    fn push_stamp(&self, batch: &mut Batch, name: &[u8], value: [u64; 2], flags: &[&[u8]]) {
        let (value, mut seconds) = (value.map(u64::to_be_bytes), NumBuffer::new());
        let ttl =
            if self.stamps.starts_short_lived(name) { INITIAL_TTL / SECOND } else { self.stamps.lifetime };
        let seconds = ttl.format_into(&mut seconds).as_bytes();
        batch.begin(name, &[b"SET", name, value.as_flattened(), b"EX", seconds], flags.len());
        flags.iter().for_each(|flag| batch.argument(flag));
    }

    /// Makes `batch` show whether `stamps` are still those that its writes are sealed with, and how long
    /// they live if the records' `ttl_matters`.
    pub(super) fn recheck(&self, batch: &mut Batch, stamps: &[Rc<Stamp>], ttl_matters: bool) -> Asked {
        let mut asked = Asked::default();
        for stamp in stamps {
            if self.extend_for_write(batch, &mut asked, stamp, ttl_matters) {
                continue;
            }
            if ttl_matters && stamp.expires_at.get() == 0 {
                asked.read_with_lifetime(batch, stamp);
            } else if stamp.is_held() && !self.link.is_cluster() {
                asked.held_stamps.push(Rc::clone(stamp));
            } else {
                asked.read(batch, stamp);
            }
        }
        self.touch_held_stamps(batch, asked.held_stamps.iter());
        asked
    }

    /// Reads `stamps` in a round trip of their own, creating the absent ones if `mint` is set.
    pub(super) fn load_stamps(&mut self, stamps: &[Rc<Stamp>], mint: bool) -> Result<(), Error> {
        let (mut batch, mut asked) = (Batch::new(), Asked::default());
        if mint {
            self.mint(&mut batch, stamps);
        }
        stamps.iter().for_each(|stamp| asked.read(&mut batch, stamp));
        let replies = self.run(&batch)?;
        self.learn_stamps(asked, &replies)?;
        match replies.values.iter().find_map(refusal) {
            Some(error) if stamps.iter().any(|stamp| stamp.token().is_none()) => Err(error),
            _ => Ok(()),
        }
    }

    /// Takes in the replies about stamps, and replaces the stamps that are broken.
    pub(super) fn learn_stamps(&mut self, mut asked: Asked, replies: &Replies) -> Result<(), Error> {
        let mut announced = std::mem::take(&mut asked.held_stamps);
        if self.needs_restart_check() && asked.values.contains_key(&Rc::as_ptr(&self.stamps.cache)) {
            // This or another process may replace the cache's stamp during the check, so `replies` are void.
            announced.extend(asked.values.into_values().map(|(stamp, _)| stamp));
            announced.iter().for_each(|stamp| self.stamps.drop_token(stamp));
            self.check_for_restart()?;
            return self.reload_stamps(&announced);
        }
        let with_new_ttl: Vec<_> = asked.lifetimes.iter().map(|(stamp, _)| Rc::clone(stamp)).collect();
        let broken = self.accept_stamps(asked, replies)?;
        self.extend_for_fill(&with_new_ttl)?;
        // A new expiry is announced like a flush, and only reading the stamp tells them apart.
        announced.retain(|stamp| stamp.token().is_none());
        if !announced.is_empty() {
            self.load_stamps(&announced, false)?;
        }
        if broken.is_empty() {
            return Ok(());
        }
        let (mut batch, mut asked) = (Batch::new(), Asked::default());
        for stamp in &broken {
            batch.push(&stamp.name, &[b"DEL", &stamp.name]);
            self.mint(&mut batch, [stamp]);
            asked.read(&mut batch, stamp);
        }
        let replies = self.run(&batch)?;
        self.accept_stamps(asked, &replies).map(drop)
    }

    fn reload_stamps(&mut self, stamps: &[Rc<Stamp>]) -> Result<(), Error> {
        let (mut batch, mut asked) = (Batch::new(), Asked::default());
        stamps.iter().for_each(|stamp| asked.read_with_lifetime(&mut batch, stamp));
        let replies = self.run(&batch)?;
        self.learn_stamps(asked, &replies)
    }

    /// Updates the tokens and TTLs from `replies`. Returns the stamps that are malformed or no longer valid.
    pub(super) fn accept_stamps(&mut self, asked: Asked, replies: &Replies) -> Result<Vec<Rc<Stamp>>, Error> {
        let (mut broken, round_trips) = (Vec::new(), self.link.round_trips());
        self.stamps.is_conditional_extension_refused |=
            asked.extension_indexes.iter().any(|&index| resp::is_error(&replies.values[index]));
        for (stamp, index) in asked.values.values() {
            let token = match &replies.values[*index] {
                Value::Nil => Some(0),
                Value::BulkString(bytes) => self.sound_token(stamp, bytes)?,
                Value::ServerError(error) if error.code() == "WRONGTYPE" => None,
                other => {
                    self.stamps.drop_token(stamp);
                    let error = refusal(other).unwrap_or_else(|| Error::Refused("GET gave no string".into()));
                    return Err(self.fail(error));
                }
            };
            if token != Some(stamp.token.get()) {
                self.stamps.drop_token(stamp);
            }
            match token {
                None => broken.push(Rc::clone(stamp)),
                Some(0) => {}
                Some(token) => {
                    stamp.token.set(token);
                    stamp.read_in.set(self.stamps.request);
                    stamp
                        .held
                        .set(self.link.is_tracking() && !replies.invalidated_after(*index, &stamp.name));
                }
            }
        }
        if self.link.round_trips() != round_trips {
            // Invalidations that came with that round trip were applied before these older replies.
            asked.values.values().for_each(|(stamp, _)| stamp.held.set(false));
        }
        for (stamp, index) in asked.lifetimes {
            let ttl = match replies.values[index] {
                Value::Int(-1) => Micros::MAX,
                Value::Int(milliseconds @ 0..) => (milliseconds as Micros).saturating_mul(MILLISECOND),
                _ => {
                    stamp.expires_at.set(0);
                    continue;
                }
            };
            self.stamps.set_ttl(&stamp, ttl, self.now());
        }
        Ok(broken)
    }

    /// The token in a stamp's value, unless that is malformed or was minted on other primaries.
    fn sound_token(&mut self, stamp: &Rc<Stamp>, bytes: &[u8]) -> Result<Option<u64>, Error> {
        let ([token, origin], []) = bytes.as_chunks() else { return Ok(None) };
        let (token, origin) = (u64::from_be_bytes(*token), u64::from_be_bytes(*origin));
        let is_cache = Rc::ptr_eq(stamp, &self.stamps.cache);
        let is_recent = origin >= self.request_start() && origin.abs_diff(self.now()) < TOMBSTONE_LIFETIME;
        if !is_cache && is_recent && !self.tokens.contains(token) {
            self.stamps.overtake(stamp);
        }
        let is_valid = token != 0 && (!is_cache || self.validate_cache_stamp([token, origin])?);
        Ok(is_valid.then_some(token))
    }
}
