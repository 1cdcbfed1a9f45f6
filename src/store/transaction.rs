//! The work in Redis before and after a database transaction ends.

use super::guard::Guard;
use super::put::Put;
use super::{Record, Store};
use crate::clock::{self, MILLISECOND};
use crate::database::Cleanup;
use crate::invalidation_log::{Invalidation, KeyCondition};
use crate::key::DataKey;
use crate::record::{Header, Seal};
use std::rc::Rc;

impl Store {
    /// Deletes `keys` and refuses their fills, until the invalidation after the COMMIT or for a few seconds.
    pub fn write_fences(&mut self, keys: Vec<DataKey>) {
        let condition = KeyCondition::Fence(clock::wall());
        self.apply_or_record(
            &keys.into_iter().map(|key| Invalidation::Key(key, condition)).collect::<Vec<_>>(),
        );
    }

    /// Applies the invalidations of `cleanup`, and carries its survivors over the flushes among them.
    pub fn apply_cleanup(&mut self, cleanup: &Cleanup) {
        if cleanup.invalidations.is_empty() {
            return;
        }
        let survivors: Vec<_> = cleanup
            .survivors
            .iter()
            .filter_map(|(key, token)| Some((key, self.read_own_record(key, *token)?)))
            .collect();
        if self.invalidate(&cleanup.invalidations) {
            survivors.iter().for_each(|(key, record)| _ = self.reseal_record(key, record));
        }
    }

    /// The record under `key`, if it is live and has `token`.
    fn read_own_record(&mut self, key: &DataKey, token: u64) -> Option<Rc<Record>> {
        let space = self.space(key.scope, &key.group);
        let reading = self.fetch(&space, &[space.name(&key.key)], &[], true).ok()?.pop()?;
        (reading.seen.live && reading.record.identity.get_token() == token).then_some(reading.record)
    }

    /// Writes `record` again under the current stamps, unless its key has changed. A failure is recorded.
    fn reseal_record(&mut self, key: &DataKey, record: &Record) -> Option<bool> {
        let (space, now) = (self.space(key.scope, &key.group), self.now());
        let header =
            Header { seal: Seal::default(), ..record.header.clone().filter(|old| !old.has_expired(now))? };
        let (name, ttl) = (space.name(&key.key), header.expires_at.saturating_sub(now).div_ceil(MILLISECOND));
        self.put_one(
            &space,
            &mut Put::new(&name, header, record.payload()?, ttl, Guard::Same(record.identity)),
        )
        .ok()
    }
}
