//! Leases for `ocp_remember`: one process computes a value while the others wait or serve the old one.
//!
//! A lease is a record in the value's own key, so any write revokes it, and its token is the owner's proof.

use std::rc::Rc;
use std::time::Duration;

use rand::RngExt;

use super::deletions::DeletionCheck;
use super::guard::Guard;
use super::put::Put;
use super::{Error, Reading, Record, Seen, Space, State, Store};
use crate::clock::{self, MILLISECOND, Micros, SECOND};
use crate::codec::Payload;
use crate::random;
use crate::record::{Header, Identity, Kind, Role, Seal, Tag};

/// The most reads of one key in one call.
const MOST_ATTEMPTS: u32 = 200;

/// The options of `ocp_remember`.
#[derive(Clone, Debug, PartialEq)]
pub struct RememberOptions {
    /// How long a computation may take and still be published.
    pub lease_ms: u32,
    /// How long to wait for another process's.
    pub wait_ms: u32,
    /// How often to look meanwhile.
    pub poll_ms: u32,
    /// For how many seconds after expiry the old value is served during a refresh.
    pub stale: u32,
    /// How eagerly a value is refreshed before it expires; 0 for never.
    pub beta: f64,
    /// The tags.
    pub tags: Vec<Vec<u8>>,
}

impl Default for RememberOptions {
    fn default() -> Self {
        Self { lease_ms: 10_000, wait_ms: 100, poll_ms: 5, stale: 0, beta: 0.0, tags: Vec::new() }
    }
}

impl RememberOptions {
    /// XFetch: true with a probability that rises towards `expires_at`, the sooner the higher the `cost`.
    pub fn refreshes_early(&self, expires_at: Micros, cost: u32, now: Micros) -> bool {
        // A draw is below e^-40 about never, which spares nearly every hit the generator.
        let (left, scale) = (expires_at.saturating_sub(now) as f64, f64::from(cost) * self.beta);
        expires_at != 0 && left < 40.0 * scale && left <= -scale * random::generator().random::<f64>().ln()
    }
}

/// The right to publish one key's value.
#[derive(Clone)]
pub struct Lease {
    space: Rc<Space>,
    name: Vec<u8>,
    identity: Identity,
    until: Micros,
    /// The stamps as they were before the computation.
    seal: Seal,
    tags: Vec<Tag>,
    /// The value that is served meanwhile.
    retained: Option<Rc<Record>>,
    stale: u32,
    /// A fork must leave its parent's leases alone.
    pid: u32,
}

/// What a caller of `ocp_remember` is to do.
pub enum Acquired {
    /// Serve this value. If it is expired, another process is refreshing it.
    Value(Reading),
    /// Serve this value or a new one, and refresh it.
    Refresh(Reading, Lease),
    /// Compute the value and publish it.
    Compute(Lease),
    /// Compute the value and store nothing.
    Alone,
}

impl Store {
    /// Finds a value for `name` or the right to compute one, waiting as `options` allow. `unreadable` is a
    /// record that the caller cannot decode; `aging` one that it has chosen to refresh early.
    pub fn acquire(
        &mut self,
        space: &Rc<Space>,
        name: &[u8],
        options: &RememberOptions,
        unreadable: Option<Identity>,
        aging: Option<Identity>,
    ) -> Acquired {
        let give_up_at = clock::monotonic() + Micros::from(options.wait_ms) * MILLISECOND;
        let pause =
            Micros::from(options.poll_ms.max(options.wait_ms.div_ceil(MOST_ATTEMPTS - 10))) * MILLISECOND;
        let _tags: Vec<_> = options.tags.iter().map(|tag| self.tag_stamp(tag)).collect();
        for attempt in 0..MOST_ATTEMPTS {
            let read = self.fetch(space, &[name.to_vec()], &options.tags, attempt > 0 || aging.is_some());
            let Some(reading) = read.ok().and_then(|mut readings| readings.pop()) else { break };
            let (now, identity) = (self.now(), reading.record.identity);
            let header = reading.record.header.as_ref();
            let leased =
                reading.state != State::Dead && header.is_some_and(|header| header.leased_until > now);
            let (expires_at, cost) = header.map_or((0, 0), |header| (header.expires_at, header.cost));
            let (usable, due) = match reading.state {
                _ if unreadable == Some(identity) => (false, true),
                State::Live if attempt > 0 => (true, false),
                State::Live => (
                    true,
                    aging.map_or_else(
                        || options.refreshes_early(expires_at, cost, now),
                        |old| old == identity,
                    ),
                ),
                State::Expired => (now < expires_at + Micros::from(options.stale) * SECOND, true),
                State::Vacant | State::Dead => (false, true),
            };
            if usable && (leased || !due) {
                return Acquired::Value(reading);
            }
            if leased && space.protected {
                let left = give_up_at.saturating_sub(clock::monotonic());
                // Waiting for a lease of this very process could only time out.
                if left == 0
                    || self.leases.iter().any(|own| own.identity == identity && own.pid == std::process::id())
                {
                    break;
                }
                std::thread::sleep(Duration::from_micros(pause.min(left)));
                continue;
            }
            match (self.take_lease(space, name, &reading, usable, options), usable) {
                (Ok(Some(lease)), true) => return Acquired::Refresh(reading, lease),
                (Ok(Some(lease)), false) => return Acquired::Compute(lease),
                (Err(_), true) => return Acquired::Value(reading),
                (Err(_), false) => break,
                (Ok(None), _) => {}
            }
        }
        Acquired::Alone
    }

    /// `Ok(None)` if the key has changed since `reading`. An error is `None` if a COMMIT has fenced the key.
    fn take_lease(
        &mut self,
        space: &Rc<Space>,
        name: &[u8],
        reading: &Reading,
        retain: bool,
        options: &RememberOptions,
    ) -> Result<Option<Lease>, Option<Error>> {
        let tag = |store: &mut Self, name: &Vec<u8>| {
            Some(Tag { token: store.tag_stamp(name).token()?, name: name.clone() })
        };
        let tags: Option<Vec<_>> = options.tags.iter().map(|name| tag(self, name)).collect();
        let (Some(tags), Some(seal)) = (tags, space.seal()) else {
            return Err(Some(self.fail(Error::Refused("a stamp could not be created".into()))));
        };
        if reading.record.identity.get_role() == Role::Fence {
            return Err(None);
        }
        let now = self.now();
        let until = now + Micros::from(options.lease_ms) * MILLISECOND;
        let retained = retain.then(|| Rc::clone(&reading.record));
        let (identity, pid) = (reading.record.identity, std::process::id());
        let space = Rc::clone(space);
        let mut lease = Lease {
            space,
            name: name.to_vec(),
            identity,
            until,
            seal,
            tags,
            retained,
            stale: options.stale,
            pid,
        };
        if !lease.space.protected {
            // Everyone computes, and the first to finish publishes.
            return Ok(Some(Lease { until: now + super::TOMBSTONE_LIFETIME, ..lease }));
        }
        let mut put = lease.keep_value(until, now).unwrap_or_else(|| {
            let header = Header {
                kind: Kind::Lease,
                token: random::token(&mut random::generator()),
                seal,
                written_at: reading.record.header.as_ref().map_or(0, |old| old.written_at),
                leased_until: until,
                tags: lease.tags.clone(),
                ..Header::default()
            };
            // It may stand in for a tombstone, so it lasts at least as long as one.
            let ttl = u64::from(options.lease_ms).max(super::TOMBSTONE_LIFETIME / MILLISECOND);
            Put::new(&lease.name, header, &[], ttl, Guard::Same(identity))
        });
        if !self.put_one(&lease.space, &mut put)? {
            return Ok(None);
        }
        lease.identity = put.identity();
        self.leases.push(lease.clone());
        Ok(Some(lease))
    }

    /// Stores a computed value, if the lease still holds and nothing has invalidated the key meanwhile.
    /// `ttl` is in seconds and `cost` in microseconds. Returns the header that was stored.
    pub fn publish(
        &mut self,
        lease: &Lease,
        payload: &Payload<'_>,
        ttl: u32,
        cost: Micros,
    ) -> Option<(Header, Seen)> {
        let now = self.now();
        if now >= lease.until {
            self.leases.retain(|own| own.identity != lease.identity);
            return None;
        }
        let header = Header {
            kind: Kind::Value,
            encoding: payload.encoding,
            remembered: true,
            token: random::token(&mut random::generator()),
            seal: lease.seal,
            written_at: now,
            expires_at: if ttl == 0 { 0 } else { now + Micros::from(ttl) * SECOND },
            cost: cost.try_into().unwrap_or(u32::MAX),
            tags: lease.tags.clone(),
            ..Header::default()
        };
        let kept = if ttl == 0 { 0 } else { (u64::from(ttl) + u64::from(lease.stale)) * 1000 };
        let guard = match lease.space.protected {
            true => Guard::Same(lease.identity),
            false => Guard::Fill { seen: lease.identity, before: 0 },
        };
        let mut put = Put::new(&lease.name, header, &payload.bytes, kept, guard);
        if !lease.space.protected {
            let since = lease.until - super::TOMBSTONE_LIFETIME;
            put.deletion_check = Some(DeletionCheck { since, follows_miss: true });
        }
        self.leases.retain(|own| own.identity != lease.identity);
        let seen = self.observe_record(put.identity(), lease.seal, now, true);
        self.put_one(&lease.space, &mut put).ok()?.then_some((put.header, seen))
    }

    /// Gives a lease up, if it still holds.
    pub fn release(&mut self, lease: &Lease) {
        let Some(at) = self.leases.iter().position(|own| own.identity == lease.identity) else { return };
        self.leases.swap_remove(at);
        if lease.pid == std::process::id() {
            let tombstone =
                || Some(self.create_tombstone(&lease.name, self.tokens.take(1), Guard::Same(lease.identity)));
            if let Some(mut put) = lease.keep_value(0, self.now()).or_else(tombstone) {
                // A failure is recorded, and the lease then ends by itself.
                let _ = self.put_one(&lease.space, &mut put);
            }
        }
    }

    /// Gives up the leases of callbacks that never returned.
    pub fn release_all(&mut self) {
        while let Some(lease) = self.leases.last().cloned() {
            self.release(&lease);
        }
    }
}

impl Lease {
    /// The retained value with a new token and lease, to replace the record that the lease now is.
    fn keep_value(&self, leased_until: Micros, now: Micros) -> Option<Put<'_>> {
        let record = self.retained.as_ref()?;
        let header =
            Header { token: random::token(&mut random::generator()), leased_until, ..record.header.clone()? };
        let ends = (header.expires_at + Micros::from(self.stale) * SECOND).max(leased_until);
        let ttl = ends.saturating_sub(now).div_ceil(MILLISECOND).max(1);
        Some(Put::new(&self.name, header, record.payload()?, ttl, Guard::Same(self.identity)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn early_refresh_grows_likelier_towards_expiry() {
        let options = RememberOptions { beta: 1.0, ..RememberOptions::default() };
        let share =
            |left: Micros| (0..4000).filter(|_| options.refreshes_early(SECOND + left, 1000, SECOND)).count();
        assert_eq!(share(0), 4000);
        assert!((1200..1750).contains(&share(1000)), "e^-1 of 4000 is 1472");
        assert_eq!(share(50_000), 0);
        assert!(!options.refreshes_early(0, 1000, SECOND));
        assert!(!RememberOptions::default().refreshes_early(SECOND + 1, 1000, SECOND));
    }
}
