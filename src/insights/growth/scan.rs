//! The live scan: counts one group's live keys within a budget. It changes no cache entry.

use std::time::{Duration, Instant};

use rand::RngExt;
use serde_json::{Value, json};

use super::archive::{Archive, Ended, KEPT_SECONDS, Scan};
use crate::admin::inspect::{State, inspect};
use crate::admin::{self, Namespace};
use crate::config::Secret;
use crate::insights::hourly::{Record, Stored};
use crate::insights::label::label;
use crate::insights::report::joined;
use crate::insights::site::{accepted, count};
use crate::insights::transaction::{Outcome, Watched, transact};
use crate::insights::{Failure, Site, within};
use crate::key::{Cover, Keyspace};
use crate::link::{self, Batch};

/// How long a scan holds its site's lease, in seconds.
const LEASE_SECONDS: u64 = 300;
/// The longest Redis key that is counted.
pub const MAX_IDENTITY_BYTES: usize = 16 * 1024;

const SCAN_COUNT: &[u8] = b"500";

/// How much one scan may do, over all primaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// SCAN commands.
    pub scans: u64,
    /// Keys examined.
    pub keys: u64,
    /// Time; the step under way is finished.
    pub time: Duration,
}

impl Budget {
    /// The defaults, with the given limits changed.
    pub fn new(scans: Option<i64>, keys: Option<i64>, seconds: Option<i64>) -> Result<Self, Failure> {
        Ok(Self {
            scans: within("scans", scans.unwrap_or(200), 2000)?,
            keys: within("keys", keys.unwrap_or(100_000), 1_000_000)?,
            time: Duration::from_secs(within("seconds", seconds.unwrap_or(5), 30)?),
        })
    }
}

/// A scan that holds its site's lease.
pub struct Scanner<'a> {
    group: &'a [u8],
    global: bool,
    secret: Secret,
    token: String,
}

/// Scans `group` on the site, or among the global groups, and archives the result.
pub fn scan(site: &mut Site<'_>, group: &[u8], global: bool, budget: Budget) -> Result<Value, Failure> {
    let scanner = Scanner::begin(site, group, global)?;
    let counted = scanner.count(site, budget);
    scanner.finish(site, counted)
}

impl<'a> Scanner<'a> {
    /// Takes the lease.
    pub fn begin(site: &mut Site<'_>, group: &'a [u8], global: bool) -> Result<Self, Failure> {
        if !(1..=MAX_IDENTITY_BYTES).contains(&group.len()) {
            return Err(Failure::Invalid(format!(
                "A scan needs a group name of 1 to {MAX_IDENTITY_BYTES} bytes."
            )));
        }
        let secret = site.config.secret.clone().ok_or(Failure::Secrets)?;
        site.probe(&[
            ("PFADD", &[b""]),
            ("PFCOUNT", &[]),
            ("EXPIREAT", &[b"1"]),
            ("UNLINK", &[]),
            ("GET", &[]),
        ])?;
        let token = hex::encode(crate::random::generator().random::<[u8; 16]>());
        let seconds = LEASE_SECONDS.to_string();
        match site.run("SET", &site.key("lease"), &[token.as_bytes(), b"NX", b"EX", seconds.as_bytes()])? {
            link::Value::Nil => {
                Err(Failure::Busy("Another scan of this site is running. Try again when it ends."))
            }
            _ => Ok(Self { group, global, secret, token }),
        }
    }

    /// The HyperLogLog that keeps SCAN's repeats from counting twice.
    fn counter(&self, site: &Site<'_>) -> Vec<u8> {
        site.key(&format!("scan.{}", self.token))
    }

    /// Walks the primaries.
    pub fn count(&self, site: &mut Site<'_>, budget: Budget) -> Result<Scan, Failure> {
        let started = Instant::now();
        let basis = self.basis(site)?;
        let mut scan = Scan { time: site.now, primaries: site.link.primaries(), basis, ..Scan::default() };
        let stamps = self.stamps(site)?;
        scan.ended = match self.walk(site, &mut scan, budget, started) {
            Err(Failure::Link(_)) => Ended::Error,
            ended => ended?,
        };
        if self.basis(site)? != scan.basis {
            scan.ended = Ended::TopologyChanged;
        } else if stamps
            .iter()
            .zip(self.stamps(site)?)
            .any(|(then, now)| *then != link::Value::Nil && *then != now)
        {
            scan.ended = Ended::Flushed;
        }
        scan.live_keys = match count(&site.run("PFCOUNT", &self.counter(site), &[])?) {
            // The counter itself can be evicted, which would make a full group look empty.
            0 if scan.live_keys > 0 => {
                scan.ended = Ended::Error;
                0
            }
            distinct => distinct,
        };
        scan.duration_ms = started.elapsed().as_millis() as u64;
        Ok(scan)
    }

    fn scope(&self, site: &Site<'_>) -> Option<u64> {
        (!self.global).then_some(site.id)
    }

    /// The stamps that a flush of the group would change.
    fn stamps(&self, site: &mut Site<'_>) -> Result<Vec<link::Value>, Failure> {
        let (keyspace, mut batch) = (Keyspace::new(&site.config.prefix), Batch::new());
        for cover in [Cover::Cache, Cover::Scope(self.scope(site)), Cover::Group(self.group)] {
            let name = keyspace.stamp(cover);
            batch.push(&name, &[b"GET", &name]);
        }
        Ok(site.link.run(&batch)?.values)
    }

    fn basis(&self, site: &mut Site<'_>) -> Result<String, Failure> {
        site.link.refresh_identity()?;
        let config = site.config;
        let basis =
            (site.link.topology_id(), config.serializer, config.compression, &config.prefix, self.global);
        let basis = [format!("{basis:?}").as_bytes(), self.group].concat();
        Ok(hex::encode(&self.secret.mac("scan basis", &basis)[..8]))
    }

    fn walk(
        &self,
        site: &mut Site<'_>,
        scan: &mut Scan,
        budget: Budget,
        started: Instant,
    ) -> Result<Ended, Failure> {
        let (keyspace, scope) = (Keyspace::new(&site.config.prefix), self.scope(site));
        let pattern = keyspace.pattern(Some(scope), Some(self.group));
        let mut ended = Ended::Complete;
        for primary in 0..scan.primaries {
            let mut cursor = b"0".to_vec();
            loop {
                if scan.scans == budget.scans {
                    return Ok(Ended::ScanBudget);
                } else if started.elapsed() >= budget.time {
                    return Ok(Ended::TimeBudget);
                } else if site.link.primaries() != scan.primaries {
                    return Ok(Ended::TopologyChanged);
                }
                let mut names;
                (cursor, names) = page(site, primary, &cursor, &pattern)?;
                let room = (budget.keys - scan.examined) as usize;
                let cut = names.len() > room;
                names.truncate(room);
                scan.scans += 1;
                scan.examined += names.len() as u64;
                if names.iter().any(|name| name.len() > MAX_IDENTITY_BYTES) {
                    ended = Ended::OversizedKey;
                }
                names.retain(|name| name.len() <= MAX_IDENTITY_BYTES);
                let live = live(site, &keyspace, names)?;
                scan.live_keys += live.len() as u64;
                self.add(site, &live)?;
                if cut {
                    return Ok(Ended::KeyBudget);
                } else if cursor == b"0" {
                    break;
                }
            }
            scan.primaries_covered.push(primary + 1);
        }
        Ok(ended)
    }

    fn add(&self, site: &mut Site<'_>, names: &[Vec<u8>]) -> Result<(), Failure> {
        if names.is_empty() {
            return Ok(());
        }
        let (key, expiry) = (self.counter(site), (site.now + LEASE_SECONDS).to_string());
        let fingerprints: Vec<_> = names.iter().map(|name| self.secret.mac("scanned key", name)).collect();
        let mut batch = Batch::new();
        batch.push(&key, &[b"MULTI"]);
        batch.push(
            &key,
            &[b"PFADD".as_slice(), &key]
                .into_iter()
                .chain(fingerprints.iter().map(|mac| &mac[..16]))
                .collect::<Vec<_>>(),
        );
        batch.push(&key, &[b"EXPIREAT", &key, expiry.as_bytes()]);
        batch.push(&key, &[b"EXEC"]);
        for (command, reply) in
            ["MULTI", "PFADD", "EXPIREAT", "EXEC"].into_iter().zip(site.link.run(&batch)?.values)
        {
            accepted(command, reply)?;
        }
        Ok(())
    }

    /// Archives the result and frees the lease, both only if the lease is still this scan's.
    pub fn finish(self, site: &mut Site<'_>, counted: Result<Scan, Failure>) -> Result<Value, Failure> {
        let (lease, archive_key) = (site.key("lease"), Archive::key(site, 0));
        let watched = vec![
            Watched { key: lease.clone(), limit: self.token.len() },
            Watched::record::<Archive>(site, 0),
        ];
        let mut result = None;
        let outcome = transact(site, watched, |site, transaction| {
            if *transaction.bytes(&lease) != Stored::Found(self.token.clone().into_bytes()) {
                return;
            }
            transaction.queue("UNLINK", &lease, &[]);
            let Ok(scan) = &counted else { return };
            let mut archive: Archive =
                transaction.bytes(&archive_key).decode().writable().unwrap_or_default();
            let evicted = archive.add(label(self.group), self.global, scan.clone());
            if transaction.put_until(&archive_key, &archive, scan.time + KEPT_SECONDS) {
                result = Some(present(site, &archive, evicted));
            }
        });
        // The counter expires with the lease, so a failure here costs nothing.
        site.run("UNLINK", &self.counter(site), &[]).ok();
        counted?;
        let written = outcome? == Outcome::Written;
        result
            .filter(|_| written)
            .ok_or(Failure::Busy("The scan's lease ended before it did, so its result was dropped."))
    }
}

fn present(site: &Site<'_>, archive: &Archive, evicted: Option<String>) -> Value {
    let mut notes =
        vec!["Counts are estimates, usually within 2%, of the keys that were live during the scan.".into()];
    notes.extend(
        evicted
            .iter()
            .map(|group| format!("The archive was full, so the scans of \"{group}\" were dropped.")),
    );
    joined(archive.0[0].present(), json!({ "site": site.id, "evicted": evicted, "notes": notes }))
}

/// Those of `names` that hold a live value.
fn live(site: &mut Site<'_>, keyspace: &Keyspace, names: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Failure> {
    let mut namespace = Namespace { link: site.link, config: site.config, keyspace };
    let keys = namespace.data_keys(names);
    match inspect(&mut namespace, keys) {
        Ok(keys) => Ok(keys.into_iter().filter(|key| key.state == State::Live).map(|key| key.name).collect()),
        Err(admin::Error::Link(error)) => Err(error.into()),
        Err(_) => Err(Failure::Refused { command: "GET or GETRANGE", code: "on the group's keys".into() }),
    }
}

/// One SCAN: the next cursor, and the names found.
fn page(
    site: &mut Site<'_>,
    primary: usize,
    cursor: &[u8],
    pattern: &[u8],
) -> Result<(Vec<u8>, Vec<Vec<u8>>), Failure> {
    let mut batch = Batch::new();
    batch.push_to(primary, &[b"SCAN", cursor, b"MATCH", pattern, b"COUNT", SCAN_COUNT]);
    let reply = accepted("SCAN", site.link.run(&batch)?.values.pop().unwrap_or(link::Value::Nil))?;
    redis::from_redis_value(reply)
        .map_err(|_| Failure::Refused { command: "SCAN", code: "unexpected reply".into() })
}
