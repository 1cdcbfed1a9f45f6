//! Explains one key: where it lives, what Redis holds for it, and what bounds its TTL.

use serde::Serialize;

use super::inspect::{Inspected, State, inspect};
use super::{Error, Namespace};
use crate::clock::SECOND;
use crate::config::Config;
use crate::key::DataKey;
use crate::link::{Batch, resp};
use crate::ttl::Policy;

/// The facts about a key, and the same in sentences.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// `global` or `site`.
    pub scope: &'static str,
    /// The site, unless the group is global.
    pub site: Option<u64>,
    /// Whether the group is stored in Redis.
    pub persistent: bool,
    /// The key's name there.
    pub redis_key: Option<String>,
    /// `live`, `absent`, `flushed`, `expired`, `deleted`, `computing` or `unreadable`.
    pub state: Option<&'static str>,
    /// The record's size.
    pub bytes: Option<usize>,
    /// Seconds since it was written.
    pub age: Option<u64>,
    /// Seconds until it expires.
    pub remaining_ttl: Option<u64>,
    /// What a write would get now.
    pub ttl: Option<TtlReport>,
    /// Whether the key may be prefetched.
    pub prefetched: bool,
    /// For people.
    pub explanation: Vec<String>,
}

/// The TTL of a write by `wp_cache_*`, in seconds; 0 is no expiry.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct TtlReport {
    /// What the caller asks for.
    pub requested: i64,
    /// `caller`, the setting that bounds it, or `None` if it is endless.
    pub set_by: Option<&'static str>,
    /// After the limits.
    pub limited: u32,
    /// The least that jitter leaves.
    pub shortest: u32,
}

/// Explains `parts`, for a caller who asks for a TTL of `requested`.
pub fn explain(
    namespace: &mut Namespace<'_>,
    parts: DataKey,
    persistent: bool,
    requested: i64,
) -> Result<Report, Error> {
    let mut report = Report {
        scope: parts.scope.map_or("global", |_| "site"),
        site: parts.scope,
        persistent,
        ..Report::default()
    };
    report.explanation.push(match parts.scope {
        Some(site) => format!("Scope: site {site} only."),
        None => "Scope: global. Every site of a network shares this group.".into(),
    });
    if !persistent {
        report
            .explanation
            .push("Persistence: none. The group is non-persistent, so a value lasts one request.".into());
        return Ok(report);
    }
    let name = namespace.keyspace.data(parts.scope, &parts.group, &parts.key);
    let shown = String::from_utf8_lossy(&name).into_owned();
    report.explanation.push(format!("Persistence: in Redis, as {shown}"));
    report.redis_key = Some(shown);
    let config = namespace.config;
    let is_excluded = config.non_prefetchable_groups.iter().any(|group| group.as_bytes() == parts.group);
    let ttl = ttl_report(config, &parts.group, requested);

    if let Some(record) = inspect(namespace, vec![(name, parts)])?.pop() {
        describe(namespace, &record, &mut report)?;
    }
    report.explanation.push(ttl.sentence());
    report.ttl = Some(ttl);
    report.prefetched = config.prefetch && !is_excluded;
    report.explanation.push(String::from(match (config.prefetch, is_excluded) {
        (false, _) => "Prefetch: off.",
        (true, true) => "Prefetch: never, because the group is in non_prefetchable_groups.",
        (true, false) => "Prefetch: with the requests that usually read it.",
    }));
    Ok(report)
}

fn describe(namespace: &mut Namespace<'_>, record: &Inspected, report: &mut Report) -> Result<(), Error> {
    let now = namespace.now();
    if let Some(header) = record.header.as_ref().filter(|_| record.state == State::Live) {
        let mut batch = Batch::new();
        batch.push(&record.name, &[b"PTTL", &record.name]);
        let in_redis =
            namespace.run(&batch)?.first().and_then(resp::number).and_then(|left| u64::try_from(left).ok());
        let in_header = (header.expires_at != 0).then(|| header.expires_at.saturating_sub(now) / SECOND);
        report.remaining_ttl = in_header.into_iter().chain(in_redis.map(|left| left / 1_000)).min();
    }
    report.bytes = record.header.as_ref().map(|header| header.record_size());
    report.age = record.header.as_ref().map(|header| now.saturating_sub(header.written_at) / SECOND);
    let (bytes, age) = (report.bytes.unwrap_or(0), duration(report.age.unwrap_or(0)));
    let (state, sentence) = match record.state {
        State::Live => {
            let end = report
                .remaining_ttl
                .map_or("never expires".into(), |left| format!("expires in {}", duration(left)));
            ("live", format!("cached. It takes {bytes} bytes, was written {age} ago, and {end}"))
        }
        State::Absent => (
            "absent",
            "not cached. It was never written, or has expired, been deleted or been evicted".into(),
        ),
        State::Dead(stamp) => {
            let cover = ["the whole cache", "its site", "its group"].get(stamp).unwrap_or(&"one of its tags");
            (
                "flushed",
                format!("not cached. It was written {age} ago, and {cover} has been invalidated since"),
            )
        }
        State::Expired => ("expired", "expired. Only ocp_remember's `stale` option still serves it".into()),
        State::Tombstone => ("deleted", format!("not cached. It was deleted {age} ago")),
        State::Lease => ("computing", "not cached. A process is computing it under a lease".into()),
        State::Unreadable => {
            ("unreadable", "not cached. The key holds something else, which the next write replaces".into())
        }
    };
    report.state = Some(state);
    report.explanation.push(format!("Now: {sentence}."));
    Ok(())
}

fn ttl_report(config: &Config, group: &[u8], requested: i64) -> TtlReport {
    let policy = Policy::new(config, group);
    let limited = policy.apply(requested, false, &mut crate::random::generator()).limited;
    let is_callers = i64::from(limited) == requested.clamp(0, u32::MAX.into());
    let set_by =
        if is_callers { (limited > 0).then_some("caller") } else { policy.limit.map(|limit| limit.setting) };
    let percent = config.ttl_jitter.unwrap_or(if is_callers { 0 } else { config.default_jitter });
    let shortest = limited - (u64::from(limited) * u64::from(percent) / 100) as u32;
    TtlReport { requested, set_by, limited, shortest }
}

impl TtlReport {
    fn sentence(&self) -> String {
        let asked =
            if self.requested > 0 { format!("a TTL of {} s", self.requested) } else { "no TTL".into() };
        let limited = format!("{} s ({})", self.limited, duration(self.limited.into()));
        let outcome = match self.set_by {
            None => "never expires, because no limit applies".into(),
            Some("caller") => format!("keeps its {limited}, because no limit is shorter"),
            Some(setting) => format!("gets {limited} from {setting}"),
        };
        let jitter = (self.shortest < self.limited)
            .then(|| format!(" Jitter may shorten that to {} s.", self.shortest));
        format!("TTL: a write with {asked} {outcome}.{}", jitter.unwrap_or_default())
    }
}

fn duration(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s"),
        120..7_200 => format!("{} minutes", seconds / 60),
        7_200..172_800 => format!("{} hours", seconds / 3_600),
        _ => format!("{} days", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn the_explained_range_is_the_one_that_writes_get() {
        let mut generator = rand::rngs::StdRng::seed_from_u64(1);
        for (ttl_jitter, default_jitter) in [(None, 10), (None, 30), (Some(0), 10), (Some(50), 10)] {
            let config = Config { maxttl: 40, queryttl: 20, ttl_jitter, default_jitter, ..Config::default() };
            for (group, requested) in [("posts", 0), ("posts", 30), ("post-queries", 30), ("posts", -1)] {
                let report = ttl_report(&config, group.as_bytes(), requested);
                let policy = Policy::new(&config, group.as_bytes());
                let sent: Vec<_> =
                    (0..500).map(|_| policy.apply(requested, false, &mut generator).sent).collect();
                assert_eq!(
                    (sent.iter().min(), sent.iter().max()),
                    (Some(&report.shortest), Some(&report.limited))
                );
            }
        }
    }

    #[test]
    fn the_tightest_limit_is_named() {
        let config = Config { group_ttl: [("feeds".into(), 60)].into(), ..Config::default() };
        let set_by = |config, group: &str, requested| ttl_report(config, group.as_bytes(), requested).set_by;
        assert_eq!(set_by(&config, "feeds", 61), Some("group_ttl"));
        assert_eq!(set_by(&config, "feeds", 60), Some("caller"));
        assert_eq!(set_by(&config, "term-queries", 0), Some("queryttl"));
        assert_eq!(set_by(&config, "Feeds", 0), Some("maxttl"));
        assert_eq!(set_by(&Config { maxttl: 0, ..Config::default() }, "posts", 0), None);
    }
}
