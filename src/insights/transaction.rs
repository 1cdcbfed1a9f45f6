//! The one way in which diagnostic records change: WATCH, read, merge here, MULTI/EXEC.
//!
//! It needs no script, writes each record together with its expiry, and is never tried twice.

use super::hourly::{self, Record, Stored};
use super::site::accepted;
use super::{Failure, Site};
use crate::link::{Batch, Value};

/// A key to watch, and how much of it to read.
pub struct Watched {
    pub key: Vec<u8>,
    pub limit: usize,
}

impl Watched {
    pub fn record<R: Record>(site: &Site<'_>, hour: u64) -> Self {
        Self { key: R::key(site, hour), limit: R::MAX_BYTES }
    }
}

/// How a transaction ended, when Redis answered and refused nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every change was applied.
    Written,
    /// Someone changed a watched key first; nothing was applied.
    Conflict,
    /// No record would take the change.
    Skipped,
}

/// The watched keys as they were read, and the changes queued so far.
pub struct Transaction {
    route: Vec<u8>,
    read: Vec<(Vec<u8>, Stored<Vec<u8>>)>,
    changes: Batch<'static>,
    commands: Vec<&'static str>,
}

/// Reads `watched`, lets `change` queue writes, and applies them unless a watched key has changed.
/// Two round trips. All keys must come from [`Site::key`].
pub fn transact(
    site: &mut Site<'_>,
    watched: Vec<Watched>,
    change: impl FnOnce(&Site<'_>, &mut Transaction),
) -> Result<Outcome, Failure> {
    let route = site.key("");
    let mut batch = Batch::new();
    // Were MULTI refused later, the writes behind it would run one by one. An empty transaction shows
    // that it is not.
    batch.push(&route, &[b"MULTI"]);
    batch.push(&route, &[b"EXEC"]);
    let keys = watched.iter().map(|watched| watched.key.as_slice());
    batch.push(&route, &[b"WATCH".as_slice()].into_iter().chain(keys).collect::<Vec<_>>());
    for Watched { key, limit } in &watched {
        hourly::ask(&mut batch, key, *limit);
    }
    let mut replies = site.link.run(&batch)?.values.into_iter();

    let mut transaction =
        Transaction { route, read: Vec::new(), changes: Batch::continuing(), commands: vec!["MULTI"] };
    transaction.changes.push(&transaction.route, &[b"MULTI"]);
    let read = transaction.take(watched, &mut replies);
    if read.is_ok() {
        change(site, &mut transaction);
    }
    // Also when there is nothing to write: EXEC ends the WATCH, which would fail the link's next user.
    let outcome = transaction.commit(site);
    read.and(outcome)
}

impl Transaction {
    fn take(
        &mut self,
        watched: Vec<Watched>,
        replies: &mut impl Iterator<Item = Value>,
    ) -> Result<(), Failure> {
        for (command, reply) in ["MULTI", "EXEC", "WATCH"].into_iter().zip(&mut *replies) {
            accepted(command, reply)?;
        }
        for Watched { key, .. } in watched {
            self.read.push((key, hourly::answer(replies)?));
        }
        Ok(())
    }

    /// What a watched key held.
    pub fn bytes(&self, key: &[u8]) -> &Stored<Vec<u8>> {
        self.read.iter().find(|(watched, _)| watched == key).map_or(&Stored::Damaged, |(_, stored)| stored)
    }

    /// Applies `merge` to the watched record for `hour`, and queues the result. False if the record is
    /// damaged, or would pass one of its limits.
    pub fn update<R: Record>(&mut self, site: &Site<'_>, hour: u64, merge: impl FnOnce(&mut R)) -> bool {
        self.bytes(&R::key(site, hour)).decode().writable().is_some_and(|mut record| {
            merge(&mut record);
            self.put(site, hour, &record)
        })
    }

    /// Queues a record. False if it is past one of its limits.
    pub fn put<R: Record>(&mut self, site: &Site<'_>, hour: u64, record: &R) -> bool {
        self.put_until(&R::key(site, hour), record, R::expiry(hour))
    }

    /// Queues a record that belongs to no hour.
    pub fn put_until<R: Record>(&mut self, key: &[u8], record: &R, expiry: u64) -> bool {
        let Some(bytes) = hourly::encode(record) else { return false };
        self.queue("SET", key, &[&bytes]);
        self.expire(key, expiry);
        true
    }

    /// Queues a key's absolute expiry.
    pub fn expire(&mut self, key: &[u8], at: u64) {
        self.queue("EXPIREAT", key, &[at.to_string().as_bytes()]);
    }

    /// Queues any command.
    pub fn queue(&mut self, command: &'static str, key: &[u8], rest: &[&[u8]]) {
        self.changes.push(&self.route, &[&[command.as_bytes(), key], rest].concat());
        self.commands.push(command);
    }

    fn commit(mut self, site: &mut Site<'_>) -> Result<Outcome, Failure> {
        self.changes.push(&self.route, &[b"EXEC"]);
        let mut replies = site.link.run(&self.changes)?.values;
        let executed = replies.pop().unwrap_or(Value::Nil);
        for (command, reply) in self.commands.iter().zip(replies) {
            accepted(command, reply)?;
        }
        if self.commands.len() == 1 {
            return Ok(Outcome::Skipped);
        }
        let Value::Array(results) = accepted("EXEC", executed)? else { return Ok(Outcome::Conflict) };
        // EXEC carries on after an error, and a part is no success.
        for (command, result) in self.commands[1..].iter().zip(results) {
            accepted(command, result)?;
        }
        Ok(Outcome::Written)
    }
}
