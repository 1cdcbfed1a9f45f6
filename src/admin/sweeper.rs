//! Deletes dead records in the background, one small step after a response.
//!
//! Workers share three keys: `turn` lets one of them take a step per second, `position` says where
//! the pass stands, and `rest` ends passes for an hour or until the next flush.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use super::scan::{self, Budget, Plan, Position};
use super::{Error, Namespace, has_code, refused};
use crate::clock::{Micros, SECOND};
use crate::link::{Batch, Value, resp};

const STEP: Budget = Budget { scans: 10, keys: 4_000, time: Duration::from_millis(50) };
const STEP_INTERVAL: Micros = SECOND;
/// How often a worker asks whether a pass is due.
const LOOK_INTERVAL: Micros = 60 * SECOND;
/// How long a worker leaves alone a server that refuses what sweeping needs.
const REFUSAL_PAUSE: Micros = 3_600 * SECOND;
const REST_SECONDS: &[u8] = b"3600";

/// One worker's part in sweeping. Times are on the monotonic clock.
#[derive(Clone, Copy, Debug)]
pub struct Sweeper {
    look_at: Micros,
    /// The earliest look even when Redis is full.
    urgent_at: Micros,
    /// Whether this worker has flushed since its last look.
    flushed: bool,
    /// Where this worker's pass stands while Redis is too full to record that.
    own_position: Option<Position>,
}

impl Sweeper {
    /// A worker that has just started has enough to do, so its first look waits.
    pub fn new(now: Micros) -> Self {
        Sweeper { look_at: now + LOOK_INTERVAL, urgent_at: now, flushed: false, own_position: None }
    }

    /// Starts a new pass at the next opportunity.
    pub fn note_flush(&mut self) {
        (self.flushed, self.look_at, self.urgent_at) = (true, 0, 0);
    }

    /// Whether [`Self::run`] is worth calling. It is `urgent` when Redis refuses writes for lack of memory.
    pub fn is_due(&self, now: Micros, urgent: bool) -> bool {
        now >= self.urgent_at && (urgent || now >= self.look_at)
    }

    /// Takes one step if it is this worker's turn. When Redis is too full to hold the turn, an
    /// advisory lock on `lock_path`, which all workers of a host share, stands in for it.
    pub fn run(&mut self, namespace: &mut Namespace<'_>, lock_path: &Path, now: Micros) {
        let (soonest, usual) = match self.take_turn(namespace, lock_path) {
            Ok(true) | Err(Error::Cursor(_)) => (STEP_INTERVAL, STEP_INTERVAL),
            Ok(false) => (STEP_INTERVAL, LOOK_INTERVAL),
            Err(Error::Refused(_)) => (REFUSAL_PAUSE, REFUSAL_PAUSE),
            Err(_) => (LOOK_INTERVAL, LOOK_INTERVAL),
        };
        (self.urgent_at, self.look_at) = (now + soonest, now + usual);
    }

    /// Returns whether a pass is under way.
    fn take_turn(&mut self, namespace: &mut Namespace<'_>, lock_path: &Path) -> Result<bool, Error> {
        let [turn, position, rest] = keys(namespace);
        let mut batch = Batch::new();
        if std::mem::take(&mut self.flushed) {
            self.own_position = None;
            push_restart(namespace, &mut batch);
        }
        let first = batch.push(&turn, &[b"SET", &turn, b"1", b"NX", b"PX", b"1000"]);
        batch.push(&position, &[b"GET", &position]);
        batch.push(&rest, &[b"GET", &rest]);
        let replies = namespace.run(&batch)?;
        let [claim, shared, resting] = &replies[first..] else { return Ok(false) };
        let shared = resp::text(shared).and_then(|text| serde_json::from_str(text).ok());
        if has_code(claim, "OOM") {
            return self.step_while_full(namespace, lock_path, shared);
        }
        if resp::is_error(claim) {
            return Err(refused("SET", claim));
        }
        if *resting != Value::Nil || *claim == Value::Nil {
            return Ok(*resting == Value::Nil);
        }
        let from = self.own_position.take().or(shared);
        let next = step(namespace, from)?;
        let mut batch = Batch::new();
        if let Some(next) = next {
            let text = serde_json::json!(next).to_string();
            batch.push(&position, &[b"SET", &position, text.as_bytes(), b"EX", b"86400"]);
        } else {
            batch.push(&position, &[b"DEL", &position]);
            batch.push(&rest, &[b"SET", &rest, b"1", b"EX", REST_SECONDS]);
        }
        namespace.run(&batch)?;
        Ok(next.is_some())
    }

    fn step_while_full(
        &mut self,
        namespace: &mut Namespace<'_>,
        lock_path: &Path,
        shared: Option<Position>,
    ) -> Result<bool, Error> {
        let lock = File::open(lock_path).ok();
        let is_taken = |file: &File| matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock));
        if lock.as_ref().is_some_and(is_taken) {
            return Ok(true);
        }
        self.own_position = step(namespace, self.own_position.take().or(shared))?;
        // Once there is room again, the pass goes on without waiting for the rest to end.
        let mut batch = Batch::new();
        push_restart(namespace, &mut batch);
        namespace.run(&batch)?;
        Ok(self.own_position.is_some())
    }
}

/// Makes the next worker that looks start a pass. A full server accepts this too.
pub fn push_restart(namespace: &Namespace<'_>, batch: &mut Batch) {
    let [_, position, rest] = keys(namespace);
    batch.push(&position, &[b"DEL", &position]);
    batch.push(&rest, &[b"DEL", &rest]);
}

fn keys(namespace: &Namespace<'_>) -> [Vec<u8>; 3] {
    [b"turn".as_slice(), b"position", b"rest"].map(|name| namespace.keyspace.book("sweep", name))
}

fn step(namespace: &mut Namespace<'_>, from: Option<Position>) -> Result<Option<Position>, Error> {
    let from = from.filter(|from| {
        from.topology == namespace.link.topology_id() && from.primary < namespace.link.primaries()
    });
    Ok(scan::step(namespace, &Plan { delete: true, ..Plan::default() }, from, STEP)?.next)
}
