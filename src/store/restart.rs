//! Detects a restart or failover where INFO is denied, from state that a snapshot does not hold.
//!
//! A bookkeeping key, which a snapshot does hold, records what the primaries looked like. Each new connection
//! compares it with three kinds of evidence:
//!
//! - A marker script. The script cache is lost at a restart, but also to SCRIPT FLUSH and to eviction. Before
//!   Redis 7 a replica gets a copy of it, so the marker returns an address in the server's Lua state.
//! - The order of `ACL CAT`, which follows a hash seed that each server process draws at random. It tells a
//!   restart from those other losses, and replaces the marker where scripts are denied.
//! - The connection id, which only grows while a server process lasts.

use std::rc::Rc;

use sha1::{Digest, Sha1};

use super::{Error, Store, refusal};
use crate::clock::{MILLISECOND, Micros};
use crate::link::{self, Batch, Value, resp};

/// Each restart moves to the next of this many markers, so that a primary that returns after a failover does
/// not have the current one.
const MARKER_COUNT: u64 = 16;
/// From this version on, scripts are neither replicated nor written to snapshots.
const LOCAL_SCRIPTS_VERSION: u32 = 7;
/// Covers the error of two hosts' estimates of Redis's clock.
const CLOCK_TOLERANCE: Micros = 20 * MILLISECOND;

/// What the contentskeeping key holds. A field that could not be read is 0.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct InstanceRecord {
    marker_index: u64,
    /// Of the marker's results.
    marker_digest: u64,
    command_order_digest: u64,
    connection_id: u64,
    /// A time at which that connection was open.
    connected_at: Micros,
}

impl InstanceRecord {
    fn encode(self) -> Vec<u8> {
        let fields = [
            self.marker_index,
            self.marker_digest,
            self.command_order_digest,
            self.connection_id,
            self.connected_at,
        ];
        fields.map(u64::to_be_bytes).concat()
    }

    fn decode(reply: &Value) -> Option<Self> {
        let Value::BulkString(bytes) = reply else { return None };
        let (fields, []) = bytes.as_chunks() else { return None };
        let [marker_index, marker_digest, command_order_digest, connection_id, connected_at] =
            <[[u8; 8]; 5]>::try_from(fields).ok()?.map(u64::from_be_bytes);
        let marker_index = marker_index % MARKER_COUNT;
        Some(Self { marker_index, marker_digest, command_order_digest, connection_id, connected_at })
    }
}

/// What the primaries show now. A field is `None` where its command is denied.
#[derive(Clone, Copy, Default)]
struct Evidence {
    has_marker: Option<bool>,
    marker_digest: Option<u64>,
    /// Whether a marker that is present rules out a restart.
    has_local_scripts: bool,
    command_order_digest: Option<u64>,
    /// This connection's id, and a time before it was opened.
    connection: Option<(u64, Micros)>,
}

impl Evidence {
    fn shows_restart_since(&self, record: &InstanceRecord) -> bool {
        let has_marker = self.has_marker.filter(|_| record.marker_digest != 0);
        if has_marker == Some(true) && self.has_local_scripts {
            return false;
        }
        let has_reused_id = self.connection.is_some_and(|(id, dialled_at)| {
            id <= record.connection_id && dialled_at > record.connected_at.saturating_add(CLOCK_TOLERANCE)
        });
        let has_copied_marker = has_marker == Some(true) && self.marker_digest != Some(record.marker_digest);
        has_reused_id
            || has_copied_marker
            || match self.command_order_digest.filter(|_| record.command_order_digest != 0) {
                Some(digest) => digest != record.command_order_digest,
                None => has_marker == Some(false),
            }
    }
}

#[derive(Default)]
pub(super) struct RestartCheck {
    /// The store's count of resets when the check last passed.
    passed_at_resets: Option<u64>,
    /// Stands in for a key that was evicted, or that a snapshot predates.
    last_record: Option<InstanceRecord>,
}

impl Store {
    /// Whether restarts are detected by [`Self::check_for_restart`] instead of INFO.
    pub(super) fn uses_restart_check(&self) -> bool {
        self.link.lacks_identity() && !self.config.trust_restarts && !self.link.closes_on_unknown_commands()
    }

    /// Whether the cache's stamp must not be trusted before [`Self::check_for_restart`].
    pub(super) fn needs_restart_check(&self) -> bool {
        self.restart.passed_at_resets != Some(self.resets) && self.uses_restart_check()
    }

    pub(super) fn get_instance_key(&self) -> Vec<u8> {
        self.keyspace.book("server", b"instance")
    }

    /// Replaces the cache's stamp if the primaries have restarted, and records the current ones.
    pub(super) fn check_for_restart(&mut self) -> Result<(), Error> {
        let (resets, key, mut batch) = (self.resets, self.get_instance_key(), Batch::new());
        batch.push(&key, &[b"GET", &key]);
        let stored = InstanceRecord::decode(&self.run(&batch)?.values[0]);
        let mut record = stored.or(self.restart.last_record).unwrap_or_default();
        let evidence = self.collect_evidence(record.marker_index)?;

        let has_restarted = self.needs_restart_check() && evidence.shows_restart_since(&record);
        if has_restarted {
            self.replace_cache_stamp()?;
            record =
                InstanceRecord { marker_index: (record.marker_index + 1) % MARKER_COUNT, ..<_>::default() };
        }
        match evidence.marker_digest {
            Some(digest) if !has_restarted => record.marker_digest = digest,
            _ if evidence.has_marker.is_none() => {}
            _ => {
                record.marker_digest =
                    self.load_marker(record.marker_index, evidence.has_local_scripts)?.unwrap_or(0)
            }
        }
        record.command_order_digest = evidence.command_order_digest.unwrap_or(record.command_order_digest);
        if let Some((id, _)) = evidence.connection.filter(|&(id, _)| id > record.connection_id) {
            (record.connection_id, record.connected_at) = (id, self.get_link_time());
        }
        if self.resets != resets {
            return Err(self.fail(Error::Refused("the connection changed during the restart check".into())));
        }
        if stored != Some(record) {
            self.write_instance_record(&key, record, has_restarted)?;
        }
        self.restart = RestartCheck { passed_at_resets: Some(resets), last_record: Some(record) };
        Ok(())
    }

    fn collect_evidence(&mut self, marker_index: u64) -> Result<Evidence, Error> {
        let has_local_scripts = self.link.get_major_version() >= Some(LOCAL_SCRIPTS_VERSION);
        let (primary_count, mut batch) = (self.link.primaries(), Batch::new());
        let marker_sha = hex::encode(Sha1::digest(self.get_marker(marker_index)));
        self.push_script_calls(&mut batch, b"EVALSHA", marker_sha.as_bytes());
        for primary in (0..primary_count).filter(|_| has_local_scripts) {
            batch.push_to(primary, &[b"ACL", b"CAT", b"string"]);
        }
        let replies = self.run(&batch)?.values;
        let (markers, categories) = replies.split_at(primary_count);

        let read_marker = |reply: &Value| match reply {
            Value::ServerError(error) => (error.code() == "NOSCRIPT").then_some(false),
            _ => Some(true),
        };
        let marker_digest = digest_marker_results(markers);
        let markers: Option<Vec<_>> = markers.iter().map(read_marker).collect();
        let digest_order = |reply: &Value| {
            Some(link::digest(
                reply.as_sequence().filter(|names| !names.is_empty())?.iter().filter_map(resp::text),
            ))
        };
        let orders: Option<Vec<_>> = categories.iter().map(digest_order).collect();
        let now = self.get_link_time();
        let connection = self.link.get_connection_id().filter(|_| self.has_redis_time());
        Ok(Evidence {
            has_marker: markers.map(|markers| !markers.contains(&false)),
            marker_digest,
            has_local_scripts,
            command_order_digest: orders.and_then(|orders| orders.into_iter().reduce(u64::wrapping_add)),
            connection: connection.map(|(id, age)| (id, now.saturating_sub(age.as_micros() as Micros))),
        })
    }

    /// The marker's source. Sites and databases each have their own, so that one's check does not restore
    /// another's.
    fn get_marker(&self, index: u64) -> String {
        let prefix_digest = link::digest([&self.config.prefix]);
        format!(
            "return tostring(redis) -- oxide-cache {prefix_digest:x} {} {index}",
            self.config.endpoint.database
        )
    }

    /// Adds one call per primary. A sharding proxy needs a key to route by.
    fn push_script_calls(&self, batch: &mut Batch, command: &[u8], script: &[u8]) {
        if self.link.is_cluster() {
            (0..self.link.primaries())
                .for_each(|primary| _ = batch.push_to(primary, &[command, script, b"0"]));
        } else {
            let key = self.get_instance_key();
            batch.push(&key, &[command, script, b"1", &key]);
        }
    }

    /// Returns the digest of its results, if every primary has run it. Redis evicts no script that came by SCRIPT LOAD, but
    /// replicates it unless it `has_local_scripts`.
    fn load_marker(&mut self, index: u64, has_local_scripts: bool) -> Result<Option<u64>, Error> {
        let (marker, mut batch) = (self.get_marker(index), Batch::new());
        for primary in (0..self.link.primaries()).filter(|_| has_local_scripts) {
            batch.push_to(primary, &[b"SCRIPT", b"LOAD", marker.as_bytes()]);
        }
        let first_call = batch.len();
        self.push_script_calls(&mut batch, b"EVAL", marker.as_bytes());
        Ok(digest_marker_results(&self.run(&batch)?.values[first_call..]))
    }

    fn replace_cache_stamp(&mut self) -> Result<(), Error> {
        let (stamp, mut batch) = (Rc::clone(&self.stamps.cache), Batch::new());
        self.stamps.drop_token(&stamp);
        batch.push(&stamp.name, &[b"DEL", &stamp.name]);
        self.mint(&mut batch, [&stamp]);
        let error = refusal(&self.run(&batch)?.values[0]);
        error.map_or(Ok(()), |error| Err(self.fail(error)))
    }

    /// A full server refuses the SET, and must not keep an `is_outdated` record that would flush again.
    fn write_instance_record(
        &mut self,
        key: &[u8],
        record: InstanceRecord,
        is_outdated: bool,
    ) -> Result<(), Error> {
        let mut batch = Batch::new();
        if is_outdated {
            batch.push(key, &[b"DEL", key]);
        }
        batch.push(key, &[b"SET", key, &record.encode(), b"EX", self.stamps.lifetime.to_string().as_bytes()]);
        self.run(&batch).map(drop)
    }
}

/// `None` unless every primary has run the marker.
fn digest_marker_results(replies: &[Value]) -> Option<u64> {
    let mut results = replies.iter().map(resp::text).collect::<Option<Vec<_>>>()?;
    results.sort_unstable();
    Some(link::digest(results))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::SECOND;

    const RECORD: InstanceRecord = InstanceRecord {
        marker_index: 3,
        marker_digest: 9,
        command_order_digest: 7,
        connection_id: 50,
        connected_at: SECOND,
    };

    #[test]
    fn a_record_survives_encoding() {
        assert!(InstanceRecord::decode(&Value::BulkString(RECORD.encode())) == Some(RECORD));
        assert!(InstanceRecord::decode(&Value::BulkString(vec![0; 39])).is_none());
    }

    #[test]
    fn evidence_is_weighed_by_its_strength() {
        let (earlier, later) = (SECOND / 2, 2 * SECOND);
        for (has_marker, has_local_scripts, command_order_digest, connection, expected) in [
            (Some(true), true, Some(8), Some((1, later)), false),
            (Some(true), false, None, Some((1, later)), true),
            (Some(false), true, Some(7), Some((51, later)), false),
            (Some(false), true, Some(8), Some((51, later)), true),
            (Some(false), true, None, Some((51, later)), true),
            (None, true, Some(8), None, true),
            (None, true, None, Some((50, later)), true),
            (None, true, None, Some((49, earlier)), false),
            (None, false, None, None, false),
        ] {
            let marker_digest = (has_marker == Some(true)).then_some(RECORD.marker_digest);
            let evidence =
                Evidence { has_marker, marker_digest, has_local_scripts, command_order_digest, connection };
            assert_eq!(evidence.shows_restart_since(&RECORD), expected);
            assert!(!evidence.shows_restart_since(&InstanceRecord::default()));
        }
    }
}
