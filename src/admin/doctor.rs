//! Checks of the settings and of Redis, each with what to do about it.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::acl::{NEEDS, VITAL};
use super::probe::{self, Denial};
use super::servers::{self, Primary, Servers};
use super::{Error, Namespace, has_code, refusal};
use crate::config::Config;
use crate::link::Value;

/// A warm page pays one round trip and a cold one dozens, so this is where visitors notice.
const SLOW_MS: f64 = 5.0;
/// How long a slow server is measured before that result stands, and the pause between measurements.
const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(50);
/// Redis's default `tracking-table-max-keys`.
const TRACKING_TABLE: u64 = 1_000_000;

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Nothing to do.
    Good,
    /// The cache works, but worse than it could.
    Warning,
    /// The cache does not work.
    Failure,
}

/// The result of one check.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// For scripts.
    pub id: String,
    /// How it came out.
    pub status: Status,
    /// What was checked.
    pub label: &'static str,
    /// What was found.
    pub message: String,
    /// What to do, unless all is well.
    pub remedy: Option<String>,
}

impl Finding {
    /// It is good until it is given a remedy.
    fn new(id: &str, label: &'static str, message: impl Into<String>) -> Finding {
        Finding { id: id.into(), status: Status::Good, label, message: message.into(), remedy: None }
    }

    fn warning(self, remedy: impl Into<String>) -> Finding {
        Finding { status: Status::Warning, remedy: Some(remedy.into()), ..self }
    }

    fn failure(self, remedy: impl Into<String>) -> Finding {
        Finding { status: Status::Failure, ..self.warning(remedy) }
    }
}

/// Runs every check. The link should be new and ask for tracking, and is not to be used afterwards.
pub fn findings(namespace: &mut Namespace<'_>, debts: usize) -> Vec<Finding> {
    let config = namespace.config;
    let mut findings = settings(config);
    match examine(namespace) {
        Ok(found) => findings.extend(found),
        Err(Error::Refused(message)) => findings.push(Finding::new("connection", "Connection", message).failure(
            "Give the Redis user the keys and commands that `wp redis doctor --acl` prints.",
        )),
        Err(error) => findings.push(Finding::new("connection", "Connection", error.message()).failure(format!(
            "Start Redis, or correct the address, login and TLS settings in {}. Until then pages are served without it.",
            config.server_source.unwrap_or(config.source),
        ))),
    }
    let found = |message: &str| Finding::new("debts", "Debts", message);
    findings.push(match debts {
        0 => found("No invalidation is outstanding."),
        _ => found(&format!("Invalidations that Redis has not confirmed: {debts}.")).warning(
            "Let this host reach Redis: it pays them before its next read. Leave the .ht-oxide-cache files in place.",
        ),
    });
    findings
}

/// The checks that need an answer from Redis.
fn examine(namespace: &mut Namespace<'_>) -> Result<Vec<Finding>, Error> {
    let servers = servers::survey(namespace)?;
    let mut findings = vec![topology(&servers), latency(best_latency_ms(namespace, servers.latency_ms)?)];
    findings.extend(probe::failed_write(namespace)?.as_ref().and_then(writes));
    let memories = servers.primaries.iter().map(|primary| memory(primary, namespace.config));
    findings.extend(memories.max_by_key(|finding| finding.status as u8));
    findings.extend(servers.primaries.iter().find_map(connections));
    findings.extend(servers.primaries.iter().find_map(tracking_table));
    findings.extend(commands(&servers, &probe::denials(namespace, NEEDS.iter())?));
    Ok(findings)
}

/// A hiccup of the host or the network slows all the reads of one measurement, so a slow one is repeated.
fn best_latency_ms(namespace: &mut Namespace<'_>, mut best: f64) -> Result<f64, Error> {
    let started = Instant::now();
    while best >= SLOW_MS && started.elapsed() < PATIENCE {
        std::thread::sleep(PAUSE);
        best = best.min(servers::latency_ms(namespace)?);
    }
    Ok(best)
}

fn settings(config: &Config) -> Vec<Finding> {
    let found = |message: &str| Finding::new("settings", "Settings", message);
    let mut findings: Vec<_> = config
        .warnings
        .iter()
        .map(|warning| found(warning).warning("Correct or remove that setting."))
        .collect();
    if findings.is_empty() {
        findings.push(found(&format!("Valid, from {}.", config.source)));
    }
    if config.disabled {
        let finding = Finding::new(
            "disabled",
            "Settings",
            "WP_REDIS_DISABLED is set, so nothing is cached between requests.",
        );
        findings.push(finding.failure("Remove it from wp-config.php and the environment."));
    }
    if config.endpoint.tls.as_ref().is_some_and(|tls| !tls.verify_peer || !tls.verify_peer_name) {
        let finding = Finding::new(
            "tls",
            "TLS",
            "Redis's certificate is not fully checked, so another server could pose as it.",
        );
        findings.push(finding.warning(
            "Remove verify_peer and verify_peer_name from tls_options, and set cafile and peer_name.",
        ));
    }
    let secrets = |message| Finding::new("secrets", "Secrets", message);
    findings.push(match config.secret {
        Some(_) => secrets("AUTH_KEY and AUTH_SALT are set."),
        None => {
            secrets("AUTH_KEY or AUTH_SALT is missing or a placeholder, so profiles and key growth are off.")
                .warning(
                    "Run `wp config shuffle-salts`. That logs everyone out, and changes a default prefix.",
                )
        }
    });
    findings
}

fn topology(servers: &Servers) -> Finding {
    let link = &servers.link;
    let software = [&link.server, &link.version].into_iter().flatten().cloned().collect::<Vec<_>>().join(" ");
    let software = if software.is_empty() { "a server" } else { &software };
    let tls = if link.tls { ", TLS" } else { "" };
    let message =
        format!("Connected to {software} at {} ({}{tls}).", link.addresses.join(", "), link.topology);
    if link.silent.is_empty() {
        return Finding::new("topology", "Topology", message);
    }
    Finding::new("topology", "Topology", format!("{message} No answer from {}.", link.silent.join(", ")))
        .warning("Start those servers or remove them from the settings; a failover may need them.")
}

fn latency(milliseconds: f64) -> Finding {
    let finding = Finding::new("latency", "Latency", format!("A round trip takes {milliseconds:.2} ms."));
    if milliseconds < SLOW_MS {
        return finding;
    }
    finding.warning("Run Redis in the same zone as PHP, or on a unix socket, and look at its SLOWLOG.")
}

fn writes(reply: &Value) -> Option<Finding> {
    let finding = Finding::new("writes", "Writes", format!("Redis refuses writes: {}", refusal(reply)?));
    Some(finding.failure(if has_code(reply, "OOM") {
        "Run `wp redis cleanup`, then raise maxmemory or set maxmemory-policy to allkeys-lru."
    } else {
        "Redis's log names the cause; a cache needs neither snapshots nor a minimum of replicas."
    }))
}

fn memory(primary: &Primary, config: &Config) -> Finding {
    let found = |message: &str| Finding::new("memory", "Memory", message);
    let (Some(used), Some(limit), Some(policy)) =
        (primary.used_memory, primary.max_memory, &primary.eviction_policy)
    else {
        return found("Redis does not report its memory or eviction policy.")
            .warning("Allow INFO, or check with the host that it has a limit and evicts keys.");
    };
    let megabytes = |bytes: u64| format!("{:.1} MB", bytes as f64 / f64::from(1 << 20));
    if limit == 0 {
        return found(&format!(
            "Redis uses {} and has no limit, so it can outgrow its host.",
            megabytes(used)
        ))
        .warning("Set maxmemory, and set maxmemory-policy to allkeys-lru.");
    }
    let evicted = primary.evicted_keys.unwrap_or(0);
    let usage = format!(
        "Redis uses {} of {} under {policy}; keys evicted: {evicted}.",
        megabytes(used),
        megabytes(limit)
    );
    if policy == "noeviction" {
        found(&format!("{usage} Once full, it refuses writes."))
            .warning("Set maxmemory-policy to allkeys-lru.")
    } else if policy.starts_with("volatile") && config.maxttl == 0 {
        found(&format!("{usage} Keys without a TTL are never evicted."))
            .warning("Set maxmemory-policy to allkeys-lru, or give maxttl a value above 0.")
    } else if policy == "allkeys-random" {
        found(&format!(
            "{usage} It evicts stamps as readily as values, and each takes all its values with it."
        ))
        .warning("Set maxmemory-policy to allkeys-lru.")
    } else if policy == "volatile-random" || policy == "volatile-ttl" {
        found(&format!("{usage} It evicts keys that are in use, held locks included."))
            .warning("Set maxmemory-policy to allkeys-lru.")
    } else {
        found(&usage)
    }
}

fn connections(primary: &Primary) -> Option<Finding> {
    let (open, limit) = (primary.clients?, primary.max_clients?);
    (open >= limit - limit / 5).then(|| {
        Finding::new("connections", "Connections", format!("{open} of {limit} connections are in use."))
            .warning("Raise maxclients: each PHP worker keeps up to two connections to every primary.")
    })
}

fn tracking_table(primary: &Primary) -> Option<Finding> {
    let keys =
        primary.tracked_keys.filter(|keys| (TRACKING_TABLE / 10 * 9..=TRACKING_TABLE).contains(keys))?;
    let message = format!(
        "Redis tracks {keys} keys, close to its default limit, at which workers lose copies that are still good."
    );
    Some(Finding::new("tracking_table", "Tracking table", message).warning("Raise tracking-table-max-keys."))
}

fn commands(servers: &Servers, denials: &[Denial]) -> Vec<Finding> {
    let lost = servers.link.lost_features.iter().map(|loss| {
        let feature = loss.split(':').next().unwrap_or_default();
        let message = match feature {
            "worker memory" => format!("No {loss}. A warm page takes a few round trips instead of one."),
            "restart detection" => format!("Limited {loss}. Each new connection takes up to four more round trips to look for other evidence. If the script cache and ACL CAT are denied too, a restarted primary can serve old data."),
            "clock correction" => format!("Limited {loss}. Its clock is read from INFO or a key's TTL, to a millisecond."),
            _ => format!("No {loss}. A failover is noticed only at the next write."),
        };
        Finding::new(&format!("lost_{}", feature.replace(' ', "_")), "Commands", message)
            .warning("Use Redis 6 or later without a proxy, and allow what `wp redis doctor --acl` prints.")
    });
    let denied = denials.iter().map(|denial| {
        let id = format!("denied_{}", denial.need.feature.replace(' ', "_"));
        let finding =
            Finding::new(&id, "Commands", format!("Redis denies {}. {}", denial.names(), denial.need.cost));
        let remedy = format!(
            "Add +{} to the Redis user's ACL, or ask the host to allow that.",
            denial.commands.join(" +")
        );
        if denial.need.feature == VITAL { finding.failure(remedy) } else { finding.warning(remedy) }
    });
    let mut findings: Vec<_> = denied.chain(lost).collect();
    if findings.is_empty() {
        findings.push(Finding::new(
            "commands",
            "Commands",
            "Redis allows every command that the cache uses.",
        ));
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_good_only_if_redis_can_always_make_room() {
        for (limit, policy, maxttl, expected) in [
            (0, "allkeys-lru", 60, Status::Warning),
            (100, "noeviction", 60, Status::Warning),
            (100, "volatile-lru", 0, Status::Warning),
            (100, "volatile-lru", 60, Status::Good),
            (100, "allkeys-random", 60, Status::Warning),
            (100, "volatile-ttl", 60, Status::Warning),
            (100, "allkeys-lfu", 0, Status::Good),
        ] {
            let (used_memory, max_memory, eviction_policy) = (Some(1), Some(limit), Some(policy.into()));
            let primary = Primary { used_memory, max_memory, eviction_policy, ..Primary::default() };
            assert_eq!(
                memory(&primary, &Config { maxttl, ..Config::default() }).status,
                expected,
                "{policy}"
            );
        }
        assert_eq!(memory(&Primary::default(), &Config::default()).status, Status::Warning);
    }

    #[test]
    fn limits_are_announced_before_they_are_reached() {
        let clients = |open| Primary { clients: Some(open), max_clients: Some(100), ..Primary::default() };
        assert!(connections(&clients(79)).is_none() && connections(&clients(80)).is_some());
        let tracked =
            |keys| tracking_table(&Primary { tracked_keys: Some(keys), ..Primary::default() }).is_some();
        assert_eq!([899_999, 900_000, 2_000_000].map(tracked), [false, true, false]);
        assert_eq!([4.99, 5.0].map(|ms| latency(ms).status), [Status::Good, Status::Warning]);
    }
}
