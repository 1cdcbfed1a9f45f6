//! What the servers say of themselves, and how long they take to answer.

use std::time::{Duration, Instant};

use super::{Error, Namespace, refused};
use crate::link::{Batch, LinkStatus, Value, resp};

const READS: usize = 5;

/// What one primary says of itself. A figure is `None` where INFO is denied.
#[derive(Clone, Debug, Default)]
pub struct Primary {
    /// Bytes in use.
    pub used_memory: Option<u64>,
    /// The limit; 0 is none.
    pub max_memory: Option<u64>,
    /// What it does at the limit.
    pub eviction_policy: Option<String>,
    /// Keys evicted since it started.
    pub evicted_keys: Option<u64>,
    /// Keys in the database, of all its users.
    pub keys: Option<u64>,
    /// Open connections.
    pub clients: Option<u64>,
    /// The limit on those.
    pub max_clients: Option<u64>,
    /// Keys in its tracking table.
    pub tracked_keys: Option<u64>,
    /// Seconds since it started.
    pub uptime: Option<u64>,
}

/// The servers as seen from this process.
#[derive(Clone, Debug)]
pub struct Servers {
    /// What the link knows.
    pub link: LinkStatus,
    /// The median of a few round trips.
    pub latency_ms: f64,
    /// One per primary.
    pub primaries: Vec<Primary>,
}

/// Asks every primary about itself, and times a read.
pub fn survey(namespace: &mut Namespace<'_>) -> Result<Servers, Error> {
    namespace.link.ready()?;
    let latency_ms = latency_ms(namespace)?;
    let mut batch = Batch::new();
    for primary in 0..namespace.link.primaries() {
        batch.push_to(primary, &[b"INFO"]);
        batch.push_to(primary, &[b"DBSIZE"]);
    }
    let replies = namespace.attempt(&batch)?.unwrap_or_else(|| vec![Value::Nil; batch.len()]);
    let primaries =
        replies.as_chunks().0.iter().map(|[first, second]| Primary::read(first, second)).collect();
    Ok(Servers { link: namespace.link.status(), latency_ms, primaries })
}

/// The median time of a few reads inside the prefix.
pub fn latency_ms(namespace: &mut Namespace<'_>) -> Result<f64, Error> {
    let key = namespace.keyspace.book("probe", b"latency");
    let mut read = Batch::new();
    read.push(&key, &[b"GET", &key]);
    let mut times = [Duration::ZERO; READS];
    for time in &mut times {
        let started = Instant::now();
        if let Some(reply) = namespace.run(&read)?.iter().find(|reply| resp::is_error(reply)) {
            return Err(refused("GET on the keys under the prefix", reply));
        }
        *time = started.elapsed();
    }
    times.sort();
    Ok(times[READS / 2].as_micros() as f64 / 1e3)
}

impl Primary {
    fn read(info: &Value, size: &Value) -> Primary {
        let info = resp::text(info).unwrap_or_default();
        let text = |name: &str| info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        let number = |name| text(name)?.parse().ok();
        Primary {
            used_memory: number("used_memory"),
            max_memory: number("maxmemory"),
            eviction_policy: text("maxmemory_policy").map(str::to_owned),
            evicted_keys: number("evicted_keys"),
            keys: resp::number(size).map(i64::unsigned_abs),
            clients: number("connected_clients"),
            max_clients: number("maxclients"),
            tracked_keys: number("tracking_total_keys"),
            uptime: number("uptime_in_seconds"),
        }
    }
}
