//! The TTLs of stamps.
//!
//! A stamp must outlive its records. That of a group or tag is created with a short TTL, since a miss may be all
//! that ever happens there. The first write extends it in its own pipeline, and a worker that keeps serving
//! misses under it renews it after a response. Changing a stamp's TTL makes every worker read it again, so
//! each extension is generous.

use std::rc::Rc;

use super::stamp::Stamp;
use super::stamping::Asked;
use super::{Error, Store, TOMBSTONE_LIFETIME};
use crate::clock::{MILLISECOND, Micros, SECOND};
use crate::link::{Batch, Value};

/// The TTL of a new stamp of a group or tag.
pub(super) const INITIAL_TTL: Micros = 300 * SECOND;
/// The TTL of one that is in use but has no values. A stamp with no more than this left is short-lived.
pub(super) const RENEWED_TTL: Micros = 3600 * SECOND;
/// How often a worker looks for short-lived stamps that are about to expire.
pub(super) const EXPIRY_SCAN_INTERVAL: Micros = 10 * SECOND;
/// With less than this left, a stamp could expire between a miss and its fill.
pub(super) const MIN_READ_TTL: Micros = TOMBSTONE_LIFETIME + EXPIRY_SCAN_INTERVAL;
/// Covers the longest lease.
const MIN_LEASE_TTL: Micros = 660 * SECOND;
const MAX_RENEWALS_PER_REQUEST: usize = 256;
/// The most stamps that are exempt from `volatile-random`, and so take memory that Redis cannot evict.
const MAX_PERSISTENT_STAMPS: usize = 1024;

/// Sets a TTL of `ARGV[2]` seconds if less than `ARGV[1]` milliseconds are left, so it never shortens one.
const EXTEND_SCRIPT: &[u8] = b"local ttl = redis.call('PTTL', KEYS[1]) \
    if ttl >= 0 and ttl < ARGV[1] + 0 then redis.call('EXPIRE', KEYS[1], ARGV[2]) end";

/// How a TTL is extended without undoing a longer extension by another process.
#[derive(PartialEq, Eq)]
enum ExtensionMethod {
    /// `EXPIREAT` with `GT`, from Redis 7.
    GreaterThan,
    /// [`EXTEND_SCRIPT`].
    Script,
    /// `EXPIRE` with the full lifetime, and only of a stamp that is known to be short-lived.
    Unconditional,
}

impl Store {
    /// Makes `batch` extend `stamp` if it may be too short-lived for a write: of values if `has_values`, else of
    /// tombstones or a lease. Returns whether it does, and then reads the stamp too.
    pub(super) fn extend_for_write(
        &self,
        batch: &mut Batch,
        asked: &mut Asked,
        stamp: &Rc<Stamp>,
        has_values: bool,
    ) -> bool {
        let (min_ttl, new_ttl) = if has_values {
            (2 * RENEWED_TTL, self.stamps.lifetime * SECOND)
        } else {
            (MIN_LEASE_TTL, RENEWED_TTL)
        };
        let is_due = stamp.starts_short_lived
            && match stamp.expires_at.get() {
                0 => has_values && self.get_extension_method() != ExtensionMethod::Unconditional,
                expires_at => expires_at < self.now() + min_ttl,
            };
        if is_due {
            self.push_extension(batch, asked, stamp, min_ttl, new_ttl);
        }
        is_due
    }

    /// Extends those of `stamps` that could expire before a fill, in a round trip of their own.
    pub(super) fn extend_for_fill(&mut self, stamps: &[Rc<Stamp>]) -> Result<(), Error> {
        let deadline = self.now() + MIN_READ_TTL;
        let expiring = stamps
            .iter()
            .filter(|stamp| stamp.starts_short_lived && (1..deadline).contains(&stamp.expires_at.get()));
        self.run_extensions(expiring, MIN_READ_TTL, INITIAL_TTL)
    }

    /// Renews those of the request's `stamps` that are short-lived and due.
    pub(super) fn renew_stamps<'a>(
        &mut self,
        stamps: impl Iterator<Item = &'a Rc<Stamp>>,
    ) -> Result<(), Error> {
        let now = self.now();
        let due: Vec<_> =
            stamps.filter(|stamp| stamp.is_renewal_due(now)).take(MAX_RENEWALS_PER_REQUEST).collect();
        if due.is_empty() {
            return Ok(());
        }
        self.connect()?;
        self.run_extensions(due.into_iter(), RENEWED_TTL / 10 * 9, RENEWED_TTL)
    }

    /// Makes `stamps` outlive a record that expires in `milliseconds` (0 for never).
    pub(super) fn extend_stamps(&mut self, stamps: &[Rc<Stamp>], milliseconds: u64) -> Result<(), Error> {
        // This policy evicts any key that has a TTL, and an evicted stamp takes all its records with it.
        let exempts_from_eviction =
            milliseconds != 0 && self.config.maxttl != 0 && self.link.has_eviction_policy("volatile-random");
        let persists = milliseconds == 0 || exempts_from_eviction;
        let min_expiry = if persists { Micros::MAX } else { self.now() + milliseconds * MILLISECOND };
        let short: Vec<_> =
            stamps.iter().filter(|stamp| (1..min_expiry).contains(&stamp.expires_at.get())).collect();
        if short.is_empty() {
            return Ok(());
        }
        let seconds = (2 * milliseconds * MILLISECOND / SECOND).max(self.stamps.lifetime).to_string();
        let (mut batch, mut asked) = (Batch::new(), Asked::default());
        let overflow_index =
            exempts_from_eviction.then(|| self.push_persistent_list_update(&mut batch, &short));
        for stamp in short {
            match persists {
                true => batch.push(&stamp.name, &[b"PERSIST", &stamp.name]),
                false => batch.push(&stamp.name, &[b"EXPIRE", &stamp.name, seconds.as_bytes()]),
            };
            stamp.expires_at.set(0);
            asked.read_with_lifetime(&mut batch, stamp);
        }
        let replies = self.run(&batch)?;
        self.learn_stamps(asked, &replies)?;
        overflow_index.map_or(Ok(()), |index| self.restore_ttls(&replies.values[index]))
    }

    /// Adds `stamps` to the bounded list of those without a TTL. Returns the index of the reply that names
    /// the ones that they displace. The cache's own stamp is never displaced.
    fn push_persistent_list_update(&self, batch: &mut Batch, stamps: &[&Rc<Stamp>]) -> usize {
        let list = self.keyspace.book("stamp", b"persistent");
        for stamp in stamps.iter().filter(|stamp| !Rc::ptr_eq(stamp, &self.stamps.cache)) {
            batch.push(&list, &[b"LPUSH", &list, &stamp.name]);
        }
        let index =
            batch.push(&list, &[b"LRANGE", &list, MAX_PERSISTENT_STAMPS.to_string().as_bytes(), b"-1"]);
        batch.push(&list, &[b"LTRIM", &list, b"0", (MAX_PERSISTENT_STAMPS - 1).to_string().as_bytes()]);
        index
    }

    fn restore_ttls(&mut self, displaced_names: &Value) -> Result<(), Error> {
        let (seconds, mut batch) = (self.stamps.lifetime.to_string(), Batch::new());
        for name in displaced_names.as_sequence().unwrap_or_default() {
            if let Value::BulkString(name) = name
                && self.keyspace.is_book(name)
            {
                self.stamps.get(name).into_iter().for_each(|stamp| stamp.expires_at.set(0));
                batch.push(name, &[b"EXPIRE", name, seconds.as_bytes()]);
            }
        }
        self.run(&batch).map(drop)
    }

    fn run_extensions<'a>(
        &mut self,
        stamps: impl Iterator<Item = &'a Rc<Stamp>>,
        min_ttl: Micros,
        new_ttl: Micros,
    ) -> Result<(), Error> {
        let (mut batch, mut asked) = (Batch::new(), Asked::default());
        stamps.for_each(|stamp| self.push_extension(&mut batch, &mut asked, stamp, min_ttl, new_ttl));
        if batch.is_empty() {
            return Ok(());
        }
        let replies = self.run(&batch)?;
        self.accept_stamps(asked, &replies).map(drop)
    }

    fn get_extension_method(&self) -> ExtensionMethod {
        match self.link.get_major_version() {
            _ if self.stamps.is_conditional_extension_refused => ExtensionMethod::Unconditional,
            Some(7..) => ExtensionMethod::GreaterThan,
            _ if self.denied.scripts => ExtensionMethod::Unconditional,
            _ => ExtensionMethod::Script,
        }
    }

    /// Gives `stamp` about `new_ttl` if it has less than `min_ttl` left, and reads it.
    fn push_extension(
        &self,
        batch: &mut Batch,
        asked: &mut Asked,
        stamp: &Rc<Stamp>,
        min_ttl: Micros,
        new_ttl: Micros,
    ) {
        let name = &*stamp.name;
        let index = match self.get_extension_method() {
            ExtensionMethod::GreaterThan => {
                // Rounded down, so that the processes that follow soon change nothing.
                let expiry = self.now() + new_ttl;
                let seconds = ((expiry - expiry % (new_ttl / 60)) / SECOND).to_string();
                batch.push(name, &[b"EXPIREAT", name, seconds.as_bytes(), b"GT"])
            }
            ExtensionMethod::Script => {
                let [min_ms, seconds] =
                    [min_ttl / MILLISECOND, new_ttl / SECOND].map(|number| number.to_string());
                batch.push(name, &[b"EVAL", EXTEND_SCRIPT, b"1", name, min_ms.as_bytes(), seconds.as_bytes()])
            }
            ExtensionMethod::Unconditional => {
                batch.push(name, &[b"EXPIRE", name, self.stamps.lifetime.to_string().as_bytes()])
            }
        };
        asked.extension_indexes.push(index);
        asked.read_with_lifetime(batch, stamp);
    }
}
