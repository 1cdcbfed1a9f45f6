//! Notices that the primaries which acknowledged this link's last write have been replaced. A replaced primary
//! goes on acknowledging writes for a while, and they are lost.

use super::{Link, ServerIdentity};
use crate::clock::{self, Micros, SECOND};

/// A write this shortly before a failover is noticed may have gone to a primary that was already replaced.
const LATE_WRITE_WINDOW: Micros = 60 * SECOND;

#[derive(Clone, Copy)]
enum Destination {
    Identity(ServerIdentity),
    /// Without INFO: a digest of the primaries' addresses.
    Addresses(u64),
}

/// A pipeline with a write.
#[derive(Clone, Copy)]
pub(super) struct SentWrite {
    destination: Destination,
    /// The link's generation, during which the destination stays the same.
    generation: u64,
    /// On the monotonic clock.
    sent_at: Micros,
}

#[derive(Default)]
pub(super) struct LateWrites {
    pub last_acknowledged: Option<SentWrite>,
    /// When the last write to primaries that have since been replaced was sent.
    late_write_at: Option<Micros>,
}

impl Link {
    /// When the last write that a failover or restart may have lost was sent, on the monotonic clock. Each is
    /// reported once.
    pub fn take_late_write_time(&mut self) -> Option<Micros> {
        self.detect_late_write();
        self.late_writes.late_write_at.take()
    }

    /// Describes a write that is about to be sent.
    pub(super) fn describe_write(&mut self) -> Option<SentWrite> {
        let destination = match self.late_writes.last_acknowledged {
            Some(last) if last.generation == self.generation => last.destination,
            _ => {
                self.detect_late_write();
                self.get_destination()?
            }
        };
        Some(SentWrite { destination, generation: self.generation, sent_at: clock::monotonic() })
    }

    fn detect_late_write(&mut self) {
        let is_recent = |write: &SentWrite| clock::monotonic() - write.sent_at < LATE_WRITE_WINDOW;
        let last = self.late_writes.last_acknowledged.filter(|write| write.generation != self.generation);
        let Some(write) = last.filter(is_recent) else { return };
        let was_replaced = match (write.destination, self.get_destination()) {
            (Destination::Identity(earlier), Some(Destination::Identity(current))) => {
                !current.continues(&earlier)
            }
            (Destination::Addresses(earlier), Some(Destination::Addresses(current))) => current != earlier,
            _ => false,
        };
        if was_replaced {
            self.late_writes = LateWrites { last_acknowledged: None, late_write_at: Some(write.sent_at) };
        }
    }

    fn get_destination(&self) -> Option<Destination> {
        self.identity()
            .map(Destination::Identity)
            .or_else(|| self.get_address_digest().map(Destination::Addresses))
    }
}
