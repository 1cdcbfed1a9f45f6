//! Restarts and failovers as INFO shows them: whether the cache's stamp is still valid on these primaries, and
//! writes that a replaced primary may have acknowledged and lost.
//!
//! The second half of the cache's stamp is the primaries' replication digest. That digest also changes without
//! loss of data, so the low bits of the token identify the server processes that the stamp was created on. The
//! high bits are the time of its creation.

use super::{Error, Store};
use crate::clock::{self, Micros};
use crate::config::Topology;
use crate::link::{Batch, ServerIdentity};
use crate::random;

/// How many of the cache token's bits come from the process digest. The other 40 count microseconds, and so wrap
/// after 12 days.
const PROCESS_BIT_COUNT: u32 = 24;
const PROCESS_BITS: u64 = (1 << PROCESS_BIT_COUNT) - 1;

#[derive(Default)]
pub(super) struct FailoverState {
    /// The time of a last write to primaries that have been replaced, on the monotonic clock, until a later
    /// flush is known.
    late_write_at: Option<Micros>,
    /// The last value of the cache's stamp that was accepted despite its replication digest, and on which
    /// primaries. It spares further round trips where Redis refuses to update the stamp.
    accepted_stamp: Option<([u64; 2], ServerIdentity)>,
}

impl Store {
    /// Counts writes that are about to be sent.
    pub(super) fn note_writes(&mut self, keys: usize) {
        self.stats.writes += keys as u64;
    }

    /// Other workers may have flushed and refilled a new primary before the old one acknowledged, and lost, a
    /// write of this worker. So this one needs a flush that came later, and reads the cache's stamp again.
    pub(super) fn distrust_late_writes(&mut self) {
        if let Some(written_at) = self.link.take_late_write_time().filter(|_| !self.config.trust_restarts) {
            // A single endpoint is mostly replaced by a restart, after which one flush is enough. Elsewhere no
            // flush counts that came before this worker learned of the failover.
            let is_single =
                !self.link.is_cluster() && matches!(self.config.endpoint.topology, Topology::Single(_));
            self.failover.late_write_at = Some(if is_single { written_at } else { clock::monotonic() });
            self.stamps.drop_token(&self.stamps.cache);
        }
    }

    /// Whether the cache's stamp with `token` may be older than a write that was lost.
    fn predates_late_write(&mut self, token: u64) -> bool {
        self.distrust_late_writes();
        let Some(written_at) = self.failover.late_write_at else { return false };
        let now = self.get_link_time() << PROCESS_BIT_COUNT;
        let token_age = now.wrapping_sub(token & !PROCESS_BITS) >> PROCESS_BIT_COUNT;
        let predates = token_age >= clock::monotonic() - written_at;
        self.failover.late_write_at = predates.then_some(written_at);
        predates
    }

    /// A new value for the cache's stamp: its token and the replication digest, or 0 without INFO.
    pub(super) fn create_cache_stamp_value(&self) -> [u64; 2] {
        let identity = self.link.identity();
        let process_digest = identity.and_then(|identity| identity.process_digest);
        let process_bits =
            process_digest.unwrap_or_else(|| random::token(&mut random::generator())) & PROCESS_BITS;
        let token = (self.get_link_time() << PROCESS_BIT_COUNT | process_bits).max(1);
        [token, identity.map_or(0, |identity| identity.replication_digest)]
    }

    /// Whether the primaries hold every write acknowledged since the cache's stamp got `value`. If only their
    /// replication digest has changed, the stamp is updated in place, for hosts that compare nothing else.
    pub(super) fn validate_cache_stamp(&mut self, value: [u64; 2]) -> Result<bool, Error> {
        let [token, replication_digest] = value;
        if self.predates_late_write(token) {
            return Ok(false);
        }
        let get_mismatch = |store: &Self| {
            let identity =
                store.link.identity().filter(|identity| identity.replication_digest != replication_digest);
            identity.filter(|&identity| store.failover.accepted_stamp != Some((value, identity)))
        };
        if self.config.trust_restarts || get_mismatch(self).is_none() {
            return Ok(true);
        }
        // A replication id can change under an open connection, so ours may be the old one.
        self.resurvey()?;
        let Some(identity) = get_mismatch(self) else { return Ok(true) };
        let has_same_processes =
            identity.process_digest.is_some_and(|digest| (digest ^ token) & PROCESS_BITS == 0);
        if !has_same_processes || identity.may_be_promoted {
            return Ok(false);
        }
        self.failover.accepted_stamp = Some((value, identity));
        // If a flush has just deleted the stamp, this creates one with the token 0, which counts as malformed.
        let (name, mut batch) = (&self.stamps.cache.name, Batch::new());
        batch.push(name, &[b"SETRANGE", name, b"8", &identity.replication_digest.to_be_bytes()]);
        let resets = self.resets;
        self.run(&batch)?;
        Ok(self.resets == resets || self.link.identity().is_some_and(|current| current.continues(&identity)))
    }
}
