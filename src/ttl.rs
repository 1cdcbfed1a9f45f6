//! The TTL policy: which limit binds a group, and what a write is sent with.

use rand::{Rng, RngExt};

use crate::config::Config;

/// The tightest limit on a group's TTLs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// The setting that it comes from: `maxttl`, `queryttl` or `group_ttl`.
    pub setting: &'static str,
    /// Its value, above 0.
    pub seconds: u32,
}

/// One write's TTL at each step, in seconds; 0 is no expiry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ttl {
    /// As the caller gave it.
    pub requested: i64,
    /// After the limits.
    pub limited: u32,
    /// After the jitter.
    pub sent: u32,
}

/// Whether `queryttl` applies: WordPress names these groups `post-queries`, `term-queries` and so on.
pub fn is_query_group(group: &[u8]) -> bool {
    group.ends_with(b"-queries")
}

/// The policy for one group.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// The limit, if there is any.
    pub limit: Option<Limit>,
    jitter: Option<u8>,
    default_jitter: u8,
}

impl Policy {
    /// The policy that `config` gives `group`.
    pub fn new(config: &Config, group: &[u8]) -> Self {
        let own = str::from_utf8(group).ok().and_then(|name| config.group_ttl.get(name));
        let limits = [
            Limit { setting: "group_ttl", seconds: own.copied().unwrap_or(0) },
            Limit { setting: "queryttl", seconds: if is_query_group(group) { config.queryttl } else { 0 } },
            Limit { setting: "maxttl", seconds: config.maxttl },
        ];
        let limit = limits.into_iter().filter(|limit| limit.seconds > 0).min_by_key(|limit| limit.seconds);
        Self { limit, jitter: config.ttl_jitter, default_jitter: config.default_jitter }
    }

    /// The TTL for a write. A `wp_cache_*` caller's own TTL may be a lock's or a rate window's, so it is
    /// jittered only if that is configured; `remembered` marks a write by `ocp_remember`.
    pub fn apply(&self, requested: i64, remembered: bool, generator: &mut impl Rng) -> Ttl {
        let asked = requested.clamp(0, u32::MAX.into()) as u32;
        let limited = match self.limit {
            Some(Limit { seconds, .. }) if asked == 0 || asked > seconds => seconds,
            _ => asked,
        };
        let percent =
            self.jitter.unwrap_or(if remembered || limited != asked { self.default_jitter } else { 0 });
        let most = (u64::from(limited) * u64::from(percent) / 100) as u32;
        let sent = if most == 0 { limited } else { (limited - generator.random_range(0..=most)).max(1) };
        Ttl { requested, limited, sent }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::SeedableRng;
    use rand::rngs::StdRng;

    use super::*;

    fn limit(config: &Config, group: &str) -> Option<(&'static str, u32)> {
        Policy::new(config, group.as_bytes()).limit.map(|limit| (limit.setting, limit.seconds))
    }

    #[test]
    fn the_tightest_limit_binds() {
        let group_ttl = [("posts".into(), 60), ("term-queries".into(), 0)].into();
        let config = Config { group_ttl, ..Config::default() };
        assert_eq!(limit(&config, "posts"), Some(("group_ttl", 60)));
        assert_eq!(limit(&config, "Posts"), Some(("maxttl", 2_592_000)));
        assert_eq!(limit(&config, "term-queries"), Some(("queryttl", 86_400)));
        assert_eq!(limit(&Config { maxttl: 0, ..config }, "users"), None);
    }

    #[test]
    fn a_callers_ttl_is_jittered_only_on_request() {
        let shortened = |ttl_jitter, requested, remembered| {
            let policy = Policy::new(&Config { ttl_jitter, ..Config::default() }, b"g");
            let mut generator = StdRng::seed_from_u64(1);
            (0..20)
                .map(|_| policy.apply(requested, remembered, &mut generator))
                .any(|ttl| ttl.sent < ttl.limited)
        };
        assert!(!shortened(None, 1000, false));
        assert!(shortened(None, 1000, true));
        assert!(shortened(None, 0, false));
        assert!(shortened(Some(10), 1000, false));
        assert!(!shortened(Some(0), 0, true));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn ttls_only_shorten(requested in -5..200i64, maxttl in 0..100u32, jitter in 0..=50u8, seed: u64) {
            let policy = Policy::new(&Config { maxttl, ttl_jitter: Some(jitter), ..Config::default() }, b"g");
            let ttl = policy.apply(requested, false, &mut StdRng::seed_from_u64(seed));
            let finite = [requested, maxttl.into()].into_iter().filter(|&seconds| seconds > 0).min();
            prop_assert_eq!(i64::from(ttl.limited), finite.unwrap_or(0));
            prop_assert_eq!(ttl.sent == 0, ttl.limited == 0);
            prop_assert!(ttl.sent <= ttl.limited && (ttl.limited - ttl.sent) * 100 <= ttl.limited * u32::from(jitter));
        }
    }
}
