//! The site's settings, read from every supported source and validated once.
//!
//! `sources` translates each spelling into one table of settings, `reader` types its values, and
//! `connection` works out where Redis is. No message built here repeats a setting's value.

mod catalogue;
mod connection;
pub mod endpoint;
mod json;
mod node;
mod portable;
pub mod preset;
mod reader;
mod secret;
mod sources;
#[cfg(test)]
mod tests;
mod tls;

use std::collections::BTreeMap;

pub use endpoint::{Address, Credentials, Endpoint, Tls, Topology};
pub use portable::Portable;
pub use preset::Preset;
use reader::Reader;
pub use secret::Secret;
pub use sources::{CONSTANTS, ENVIRONMENT, SERVER_VARS, Source, Sources};

/// Settings of other object caches that are accepted and change nothing here.
const WITHOUT_EFFECT: &[&str] = &[
    "token",
    "client",
    "relay",
    "shared",
    "persistent",
    "async_flush",
    "group_flush",
    "split_alloptions",
    "logger",
    "log_levels",
    "analytics",
    "save_commands",
    "updates",
    "tracer",
];

const MAX_PREFIX_BYTES: usize = 256;

/// A setting that cannot be honoured. The text names the setting and never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

/// How values are turned into bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Serializer {
    /// PHP's `serialize()`.
    #[default]
    Php,
    /// The igbinary extension.
    Igbinary,
}

/// How large values are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    /// Not at all.
    #[default]
    None,
    /// Zstandard.
    Zstd,
    /// LZ4.
    Lz4,
}

/// What `wp_cache_flush()` covers on a network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NetworkFlush {
    /// Every site and the global groups.
    #[default]
    All,
    /// The current site only.
    Site,
    /// The current site and the global groups.
    Global,
}

/// Validated settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// Where the settings came from.
    pub source: Source,
    /// The last source that filled gaps, because `source` names no server.
    pub server_source: Option<Source>,
    /// Unknown or ignored settings, one sentence each.
    pub warnings: Vec<String>,
    /// Whether `WP_REDIS_DISABLED` is set.
    pub disabled: bool,
    /// Where Redis is.
    pub endpoint: Endpoint,
    /// The start of every Redis key, without the colon that follows it. It starts as `configured_prefix`, and
    /// becomes the installation's namespace.
    pub prefix: String,
    /// The prefix that the settings give.
    pub configured_prefix: String,
    /// Present when `AUTH_KEY` and `AUTH_SALT` are both valid.
    pub secret: Option<Secret>,
    /// How values are turned into bytes.
    pub serializer: Serializer,
    /// How large values are compressed.
    pub compression: Compression,
    /// The longest TTL of any key; 0 lifts the limit.
    pub maxttl: u32,
    /// The longest TTL in query groups; 0 lifts the limit.
    pub queryttl: u32,
    /// The longest TTL per group; 0 lifts only this limit.
    pub group_ttl: BTreeMap<String, u32>,
    /// The site's own `ttl_jitter`, which also shortens TTLs given to `wp_cache_*`.
    pub ttl_jitter: Option<u8>,
    /// The jitter for `ocp_remember` and for limits while `ttl_jitter` is `None`: the preset's, or 10.
    pub default_jitter: u8,
    /// Whether the keys of a kind of request are fetched ahead.
    pub prefetch: bool,
    /// Seconds for which a learned list of keys is kept.
    pub prefetch_ttl: u32,
    /// The most keys learned per kind of request.
    pub prefetch_max_keys: usize,
    /// The most kinds of request remembered.
    pub prefetch_max_requests: usize,
    /// Groups shared by all sites, besides those that WordPress and plugins register.
    pub global_groups: Vec<String>,
    /// Groups kept in request memory only, besides the registered ones.
    pub non_persistent_groups: Vec<String>,
    /// Groups that are never prefetched.
    pub non_prefetchable_groups: Vec<String>,
    /// The only groups in which `ocp_remember` takes a lease; `None` means all.
    pub stampede_groups: Option<Vec<String>>,
    /// What `wp_cache_flush()` covers on a network.
    pub network_flush: NetworkFlush,
    /// The budget of worker memory in bytes; 0 turns that tier off.
    pub worker_memory: usize,
    /// Whether data that survived a restart or failover is kept.
    pub trust_restarts: bool,
    /// Whether Redis errors throw.
    pub strict: bool,
    /// Whether every Redis error is logged.
    pub debug: bool,
    /// The share of requests that Insights samples.
    pub insights_sample_rate: f64,
    /// Whether sampled requests count distinct keys.
    pub insights_key_tracking: bool,
    /// The groups whose keys are counted first; empty means all.
    pub insights_key_groups: Vec<String>,
    /// Whether sampled requests record TTLs.
    pub insights_ttl_tracking: bool,
    /// The preset in force.
    pub preset: Option<Preset>,
    /// The portable settings that the site states itself, which replace any preset's.
    pub explicit: Portable,
}

impl Default for Config {
    /// A local Redis, as for a site that defines nothing.
    fn default() -> Self {
        let prefix = secret::default_prefix(&Sources::default());
        Config {
            source: Source::Defaults,
            server_source: None,
            warnings: Vec::new(),
            disabled: false,
            endpoint: Endpoint::default(),
            configured_prefix: prefix.clone(),
            prefix,
            secret: None,
            serializer: Serializer::default(),
            compression: Compression::default(),
            maxttl: 30 * 86_400,
            queryttl: 86_400,
            group_ttl: BTreeMap::new(),
            ttl_jitter: None,
            default_jitter: 10,
            prefetch: true,
            prefetch_ttl: 86_400,
            prefetch_max_keys: 2_000,
            prefetch_max_requests: 1_000,
            global_groups: Vec::new(),
            non_persistent_groups: Vec::new(),
            non_prefetchable_groups: Vec::new(),
            stampede_groups: None,
            network_flush: NetworkFlush::default(),
            worker_memory: 32 << 20,
            trust_restarts: false,
            strict: false,
            debug: false,
            insights_sample_rate: 0.01,
            insights_key_tracking: false,
            insights_key_groups: Vec::new(),
            insights_ttl_tracking: false,
            preset: None,
            explicit: Portable::default(),
        }
    }
}

impl Config {
    /// Reads and validates the first source that is present.
    pub fn load(sources: &Sources) -> Result<Config, ConfigError> {
        use {Compression as C, NetworkFlush as N, Serializer as S};

        let sources::Chosen { source, server_source, mut settings } = sources.choose()?;
        let s = &mut settings;
        let base = Config::default();
        let flush_modes = [("all", N::All), ("site", N::Site), ("global", N::Global)];
        let mut config = Config {
            source,
            server_source,
            disabled: sources.is_disabled(),
            endpoint: connection::read(s)?,
            prefix: prefix(s, sources)?,
            secret: Secret::from_sources(sources),
            serializer: s
                .choice("serializer", &[("php", S::Php), ("igbinary", S::Igbinary)])?
                .unwrap_or_default(),
            compression: s
                .choice("compression", &[("none", C::None), ("zstd", C::Zstd), ("lz4", C::Lz4)])?
                .unwrap_or_default(),
            maxttl: s.integer("maxttl", 0..=portable::MAX_TTL)?.unwrap_or(base.maxttl),
            global_groups: s.names("global_groups")?.unwrap_or_default(),
            non_persistent_groups: s.names("non_persistent_groups")?.unwrap_or_default(),
            stampede_groups: s.names("stampede_groups")?,
            network_flush: s
                .choice("network_flush", &flush_modes)?
                .or(s.choice("flush_network", &flush_modes)?)
                .unwrap_or_default(),
            worker_memory: s.bytes("worker_memory")?.unwrap_or(base.worker_memory),
            trust_restarts: s.flag("trust_restarts")?.unwrap_or_default(),
            strict: s.flag("strict")?.unwrap_or_default(),
            debug: s.flag("debug")?.unwrap_or_default(),
            insights_sample_rate: s
                .number("insights_sample_rate", 0.0..=1.0)?
                .unwrap_or(base.insights_sample_rate),
            insights_key_tracking: s.flag("insights_key_tracking")?.unwrap_or_default(),
            insights_key_groups: s.names("insights_key_groups")?.unwrap_or_default(),
            insights_ttl_tracking: s.flag("insights_ttl_tracking")?.unwrap_or_default(),
            explicit: Portable::read(s)?,
            ..base
        };
        config.configured_prefix = config.prefix.clone();
        config.use_preset(s.take("preset").map(|value| Preset::from_setting(&value)).transpose()?);
        for name in WITHOUT_EFFECT {
            s.take(name);
        }
        config.warnings = settings.finish();
        Ok(config)
    }

    /// Sets the portable settings from the explicit ones, then the preset's, then the defaults.
    pub fn use_preset(&mut self, preset: Option<Preset>) {
        let base = Config::default();
        let own = self.explicit.clone();
        let given = preset.as_ref().map(|preset| preset.settings.clone()).unwrap_or_default();
        self.group_ttl = own.group_ttl.or(given.group_ttl).unwrap_or_default();
        self.queryttl = own.queryttl.or(given.queryttl).unwrap_or(base.queryttl);
        // A preset is chosen without knowing the site's locks and rate windows, so it never shortens them.
        self.ttl_jitter = own.ttl_jitter;
        self.default_jitter = given.ttl_jitter.unwrap_or(base.default_jitter);
        self.prefetch = own.prefetch.or(given.prefetch).unwrap_or(base.prefetch);
        self.prefetch_ttl = own.prefetch_ttl.or(given.prefetch_ttl).unwrap_or(base.prefetch_ttl);
        self.prefetch_max_keys =
            own.prefetch_max_keys.or(given.prefetch_max_keys).unwrap_or(base.prefetch_max_keys);
        self.prefetch_max_requests =
            own.prefetch_max_requests.or(given.prefetch_max_requests).unwrap_or(base.prefetch_max_requests);
        self.non_prefetchable_groups =
            own.non_prefetchable_groups.or(given.non_prefetchable_groups).unwrap_or_default();
        self.preset = preset;
    }

    /// The prefixes that an ACL must allow: the configured one, and the namespace if it lies outside that.
    pub fn get_root_prefixes(&self) -> impl Iterator<Item = &str> {
        let rest = self.prefix.strip_prefix(&self.configured_prefix);
        let is_inside = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(':'));
        [self.configured_prefix.as_str()].into_iter().chain((!is_inside).then_some(self.prefix.as_str()))
    }

    /// The value in force of every portable setting.
    pub fn portable(&self) -> Portable {
        Portable {
            group_ttl: Some(self.group_ttl.clone()),
            queryttl: Some(self.queryttl),
            ttl_jitter: Some(self.ttl_jitter.unwrap_or(self.default_jitter)),
            prefetch: Some(self.prefetch),
            prefetch_ttl: Some(self.prefetch_ttl),
            prefetch_max_keys: Some(self.prefetch_max_keys),
            prefetch_max_requests: Some(self.prefetch_max_requests),
            non_prefetchable_groups: Some(self.non_prefetchable_groups.clone()),
        }
    }
}

/// Installs that share one `wp-config.php` and differ only by table prefix must not share keys.
fn prefix(settings: &mut Reader, sources: &Sources) -> Result<String, ConfigError> {
    let given = settings.text("prefix")?.unwrap_or_default();
    let given = given.strip_suffix(':').unwrap_or(&given);
    if given.len() > MAX_PREFIX_BYTES || given.contains(char::is_control) {
        let rule = format!("must be at most {MAX_PREFIX_BYTES} bytes, without control characters");
        return Err(settings.error("prefix", &rule));
    }
    Ok(match (given, sources.table_prefix.as_str()) {
        ("", _) => secret::default_prefix(sources),
        (given, "" | "wp_") => given.to_owned(),
        (given, tables) => format!("{given}:{tables}"),
    })
}
