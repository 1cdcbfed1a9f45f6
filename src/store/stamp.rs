//! What a worker knows of the stamps: the random tokens whose replacement flushes a cache, site, group or tag
//! in constant time.

use std::cell::Cell;
use std::rc::Rc;

use super::stamp_expiry::{EXPIRY_SCAN_INTERVAL, MIN_READ_TTL, RENEWED_TTL};
use super::{Map, TOMBSTONE_LIFETIME};
use crate::clock::{self, Micros};
use crate::config::Config;
use crate::key::{Cover, Keyspace};

/// Stands for a token that was replaced before this worker met it.
const OVERTAKEN: u64 = u64::MAX;
const DAY: u64 = 86_400;
/// What one stamp or space is reckoned to take of the eighth of worker memory that they may use.
const ENTRY_BYTES: usize = 256;

/// What this worker knows of one stamp.
pub(super) struct Stamp {
    pub(super) name: Box<[u8]>,
    /// As last read; 0 if it was absent, or has changed since.
    pub(super) token: Cell<u64>,
    /// Whether Redis will say when it changes. If not, the token is only a writer's best guess.
    pub(super) held: Cell<bool>,
    /// When it expires; 0 if that is not known.
    pub(super) expires_at: Cell<Micros>,
    /// The number of the request that last read it.
    pub(super) read_in: Cell<u64>,
    /// Whether it is a group's or a tag's, which is created with a short TTL.
    pub(super) starts_short_lived: bool,
    /// When a pipeline that relies on it should touch it next, on the monotonic clock.
    pub(super) touch_at: Cell<Micros>,
    /// From when a request that uses it renews its TTL; [`Micros::MAX`] unless it is short-lived.
    renew_at: Cell<Micros>,
    former: Cell<Former>,
}

/// A token that was current earlier in a request, before somebody else changed the stamp.
#[derive(Clone, Copy, Default)]
struct Former {
    token: u64,
    request: u64,
    /// When it stops mattering, on the monotonic clock.
    until: Micros,
}

impl Stamp {
    #[inline]
    pub(super) fn token(&self) -> Option<u64> {
        Some(self.token.get()).filter(|&token| token != 0)
    }

    #[inline]
    pub(super) fn is_held(&self) -> bool {
        self.held.get()
    }

    pub(super) fn is_renewal_due(&self, now: Micros) -> bool {
        now >= self.renew_at.get()
    }
}

/// Every stamp that this worker knows of.
pub(super) struct Stamps {
    known: Map<Box<[u8]>, Rc<Stamp>>,
    pub(super) cache: Rc<Stamp>,
    /// The number of stamps and spaces at which the unused ones are dropped.
    pub(super) shed_at: usize,
    allowance: usize,
    /// The TTL of a stamp that has records, in seconds: twice that of any record, so that it seldom needs extending.
    pub(super) lifetime: u64,
    /// The number of this request.
    pub(super) request: u64,
    /// Whether the changes made before this request have all been applied.
    proved: bool,
    /// Until the next maintenance, TTLs are extended unconditionally.
    pub(super) is_conditional_extension_refused: bool,
    /// What the names of the groups' and the tags' stamps start with.
    short_lived_prefixes: [Vec<u8>; 2],
    /// No stamp's `renew_at` is earlier.
    min_renew_at: Micros,
    /// On Redis's clock.
    scanned_at: Micros,
}

impl Stamps {
    pub(super) fn new(keyspace: &Keyspace, config: &Config) -> Self {
        let cache = create_unread_stamp(keyspace.stamp(Cover::Cache).into(), false);
        let allowance = (config.worker_memory / 8 / ENTRY_BYTES).max(2048);
        let longest = if config.maxttl == 0 { 30 * DAY } else { config.maxttl.into() };
        Self {
            known: Map::from_iter([(cache.name.clone(), Rc::clone(&cache))]),
            cache,
            shed_at: allowance,
            allowance,
            lifetime: (2 * longest).max(DAY),
            request: 1,
            proved: false,
            is_conditional_extension_refused: false,
            short_lived_prefixes: [Cover::Group(b""), Cover::Tag(b"")].map(|cover| keyspace.stamp(cover)),
            min_renew_at: Micros::MAX,
            scanned_at: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.known.len()
    }

    pub(super) fn get(&self, name: &[u8]) -> Option<&Rc<Stamp>> {
        self.known.get(name)
    }

    pub(super) fn named(&mut self, name: Vec<u8>) -> Rc<Stamp> {
        let starts_short_lived = self.starts_short_lived(&name);
        let create = |name: &[u8]| create_unread_stamp(name.into(), starts_short_lived);
        Rc::clone(self.known.entry(name.into()).or_insert_with_key(|name| create(name)))
    }

    /// Whether the stamp `name` is created with a short TTL.
    pub(super) fn starts_short_lived(&self, name: &[u8]) -> bool {
        self.short_lived_prefixes.iter().any(|prefix| name.starts_with(prefix))
    }

    /// Records that `stamp` has `ttl` left at `now`. A short-lived one is renewed after a fifth of the time
    /// for which it can still serve misses.
    pub(super) fn set_ttl(&mut self, stamp: &Stamp, ttl: Micros, now: Micros) {
        let is_short_lived = stamp.starts_short_lived && ttl <= RENEWED_TTL;
        stamp.expires_at.set(now.saturating_add(ttl));
        stamp.renew_at.set(if is_short_lived {
            now + ttl.saturating_sub(MIN_READ_TTL) / 5
        } else {
            Micros::MAX
        });
        self.min_renew_at = self.min_renew_at.min(stamp.renew_at.get());
    }

    pub(super) fn may_need_renewal(&self, now: Micros) -> bool {
        now >= self.min_renew_at
    }

    /// Drops the tokens of short-lived stamps that could expire between a miss and its fill, so that the next
    /// read extends them. Redis announces an expiry too late for that.
    pub(super) fn drop_expiring_tokens(&mut self, now: Micros) {
        if self.min_renew_at == Micros::MAX || now.abs_diff(self.scanned_at) < EXPIRY_SCAN_INTERVAL {
            return;
        }
        let mut min_renew_at = Micros::MAX;
        for stamp in self.known.values().filter(|stamp| stamp.renew_at.get() != Micros::MAX) {
            if stamp.expires_at.get() < now + MIN_READ_TTL {
                self.drop_token(stamp);
            }
            min_renew_at = min_renew_at.min(stamp.renew_at.get());
        }
        (self.min_renew_at, self.scanned_at) = (min_renew_at, now);
    }

    pub(super) fn start_request(&mut self) {
        (self.request, self.proved) = (self.request + 1, false);
    }

    /// From here on, a change happened during the request.
    pub(super) fn note_proof(&mut self) {
        self.proved = true;
    }

    /// Notes that the stamp `name` may have changed.
    pub(super) fn lose(&self, name: &[u8]) {
        self.known.get(name).into_iter().for_each(|stamp| self.drop_token(stamp));
    }

    pub(super) fn lose_all(&self) {
        self.known.values().for_each(|stamp| self.drop_token(stamp));
    }

    /// Notes that this request flushed by the stamp `name`, so that what it fills afterwards stands.
    pub(super) fn disown(&self, name: &[u8]) {
        if let Some(stamp) = self.known.get(name) {
            self.drop_token(stamp);
            stamp.former.take();
        }
    }

    /// The token under which this request may have read the database, or 0 if it has met none. Like a
    /// tombstone, a flush keeps such fills out for a while only.
    pub(super) fn relied_on(&self, stamp: &Stamp) -> u64 {
        match stamp.former.get() {
            Former { token, request, until } if request == self.request && clock::monotonic() < until => {
                token
            }
            _ if stamp.read_in.get() == self.request || stamp.is_held() && self.proved => stamp.token.get(),
            _ => 0,
        }
    }

    /// Notes that `stamp` has changed during this request, or may have, from a token that is not known.
    pub(super) fn overtake(&self, stamp: &Stamp) {
        if self.relied_on(stamp) == 0 {
            self.note_former(stamp, OVERTAKEN);
        }
    }

    fn note_former(&self, stamp: &Stamp, token: u64) {
        let until = clock::monotonic() + TOMBSTONE_LIFETIME;
        stamp.former.set(Former { token, request: self.request, until });
    }

    pub(super) fn drop_token(&self, stamp: &Stamp) {
        if let token @ 1.. = self.relied_on(stamp) {
            self.note_former(stamp, token);
        }
        stamp.token.set(0);
        stamp.held.set(false);
        stamp.expires_at.set(0);
        stamp.renew_at.set(Micros::MAX);
    }

    /// Drops the stamps that nothing refers to.
    pub(super) fn shed(&mut self, spaces: usize) {
        self.known.retain(|_, stamp| Rc::strong_count(stamp) > 1);
        self.known.shrink_to_fit();
        self.shed_at = self.allowance.max(2 * (spaces + self.known.len()));
    }
}

fn create_unread_stamp(name: Box<[u8]>, starts_short_lived: bool) -> Rc<Stamp> {
    Rc::new(Stamp {
        name,
        starts_short_lived,
        touch_at: Cell::new(0),
        renew_at: Cell::new(Micros::MAX),
        token: Cell::new(0),
        held: Cell::new(false),
        expires_at: Cell::new(0),
        read_in: Cell::new(0),
        former: Cell::default(),
    })
}
