//! The estimate of Redis's clock, and the work that follows a response.

use std::rc::Rc;

use super::stamping::Asked;
use super::touch::LfuTouches;
use super::{Error, Space, Store, script};
use crate::clock::{self, Micros, SECOND};
use crate::link::Batch;

/// How often a worker reads the servers' identity and clock again, and touches the keys that it serves.
const MAINTENANCE_INTERVAL: Micros = 60 * SECOND;

pub(super) struct Maintenance {
    pub(super) lfu_touches: LfuTouches,
    /// On the monotonic clock.
    due_at: Micros,
}

impl Default for Maintenance {
    fn default() -> Self {
        Self { lfu_touches: LfuTouches::default(), due_at: clock::monotonic() + MAINTENANCE_INTERVAL }
    }
}

impl Store {
    /// The time on Redis's clock, which all hosts share.
    #[inline]
    pub fn now(&self) -> Micros {
        clock::monotonic().wrapping_add(self.clock_base)
    }

    /// [`Self::now`], also where the link has reconnected since the store last set its clock.
    pub(super) fn get_link_time(&self) -> Micros {
        clock::monotonic().wrapping_add(self.link.get_clock_base().unwrap_or(self.clock_base))
    }

    /// Whether this process has ever read Redis's clock. If not, [`Self::now`] is the host's wall clock.
    pub fn has_redis_time(&self) -> bool {
        self.link.get_clock_base().is_some()
    }

    /// Whether [`Self::finish_request`] has anything to do, and so is worth sending the response first.
    pub fn has_work_left(&self) -> bool {
        let to_read = self.is_maintenance_due()
            || self.is_renewal_due()
            || self.needs_touches()
            || !self.postponed.is_empty();
        !self.is_down() && (to_read || self.prefetch.has_news() || self.has_entity_counts())
    }

    /// Does what can wait until the response is sent. `used` lists the keys that the request used.
    pub fn finish_request(&mut self, used: &[(Rc<Space>, Vec<Vec<u8>>)]) {
        self.save_entity_counts();
        // Before the postponed read, whose keys Redis has just served.
        let is_maintenance_due = self.is_maintenance_due();
        if self.needs_touches() || is_maintenance_due && self.link.is_tracking() {
            self.queue_touches(used);
        }
        self.read_postponed();
        if self.prefetch.has_news() {
            self.save_profile(used);
        }
        // A failure is recorded, and the next attempt is soon enough.
        if self.is_renewal_due() {
            let _ = self.renew_stamps(used.iter().flat_map(|(space, _)| &space.stamps));
        }
        if is_maintenance_due {
            self.maintenance.due_at = clock::monotonic() + MAINTENANCE_INTERVAL;
            (self.denied, self.stamps.is_conditional_extension_refused) = (script::Denied::default(), false);
            let _ = self.run_maintenance();
        }
    }

    /// Takes over the link's estimate of Redis's clock, and drops the stamps that are about to expire by it.
    pub(super) fn set_clock(&mut self) {
        let wall_clock_base = || clock::wall().wrapping_sub(clock::monotonic());
        self.clock_base = self.link.get_clock_base().unwrap_or_else(wall_clock_base);
        self.stamps.drop_expiring_tokens(self.now());
    }

    fn is_renewal_due(&self) -> bool {
        self.stamps.may_need_renewal(self.now()) && self.link.is_tracking()
    }

    fn is_maintenance_due(&self) -> bool {
        self.stats().round_trips > 0 && clock::monotonic() >= self.maintenance.due_at
    }

    /// Reads the primaries' identity and Redis's clock again.
    pub(super) fn resurvey(&mut self) -> Result<(), Error> {
        let refreshed = self.link.refresh_identity();
        self.apply_events();
        refreshed.map_err(|error| self.fail(error.into()))
    }

    fn run_maintenance(&mut self) -> Result<(), Error> {
        self.resurvey()?;
        self.connect()?;
        if self.uses_restart_check() {
            // Restores the evidence after an eviction or SCRIPT FLUSH.
            self.check_for_restart()?;
        }
        if self.link.is_tracking() { self.reread_cache_stamp() } else { Ok(()) }
    }

    /// Notices a SWAPDB, of which tracking says nothing.
    fn reread_cache_stamp(&mut self) -> Result<(), Error> {
        let (mut batch, mut asked) = (Batch::new(), Asked::default());
        let before = self.stamps.cache.token();
        asked.read(&mut batch, &self.stamps.cache);
        let replies = self.run(&batch)?;
        self.learn_stamps(asked, &replies)?;
        if before.is_some() && self.stamps.cache.token() != before {
            self.forget_everything();
        }
        Ok(())
    }
}
