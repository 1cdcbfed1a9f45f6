//! The places where a site may keep its settings, each translated into the same table.

use std::fmt;

use serde_json::{Map, Value};

use super::reader::{self, Reader};
use super::{ConfigError, connection, json, secret};

/// Every PHP constant that is read.
pub const CONSTANTS: &[&str] = &[
    "WP_REDIS_CONFIG",
    "WP_REDIS_HOST",
    "WP_REDIS_PORT",
    "WP_REDIS_SCHEME",
    "WP_REDIS_PATH",
    "WP_REDIS_DATABASE",
    "WP_REDIS_USERNAME",
    "WP_REDIS_PASSWORD",
    "WP_REDIS_PREFIX",
    "WP_REDIS_MAXTTL",
    "WP_REDIS_TIMEOUT",
    "WP_REDIS_READ_TIMEOUT",
    "WP_REDIS_RETRY_INTERVAL",
    "WP_REDIS_SSL_CONTEXT",
    "WP_REDIS_IGBINARY",
    "WP_REDIS_IGNORED_GROUPS",
    "WP_REDIS_GLOBAL_GROUPS",
    "WP_REDIS_UNFLUSHABLE_GROUPS",
    "WP_REDIS_CLUSTER",
    "WP_REDIS_SERVERS",
    "WP_REDIS_SHARDS",
    "WP_REDIS_SENTINEL",
    "WP_REDIS_SENTINEL_USERNAME",
    "WP_REDIS_SENTINEL_PASSWORD",
    "WP_REDIS_DISABLED",
    "WP_CACHE_KEY_SALT",
    "DB_HOST",
    "DB_NAME",
    "AUTH_KEY",
    "AUTH_SALT",
];

/// Every environment variable that is read.
pub const ENVIRONMENT: &[&str] = &["OBJECTCACHE_CONFIG", "WP_REDIS_PREFIX", "WP_REDIS_DISABLED"];

/// Every key of `$_SERVER` that is read.
pub const SERVER_VARS: &[&str] = &["CACHE_HOST", "CACHE_PORT", "CACHE_PASSWORD", "CACHE_DB"];

/// Constants that are one setting under another name.
const RENAMED_CONSTANTS: &[(&str, &str)] = &[
    ("WP_REDIS_HOST", "host"),
    ("WP_REDIS_PORT", "port"),
    ("WP_REDIS_SCHEME", "scheme"),
    ("WP_REDIS_PATH", "path"),
    ("WP_REDIS_DATABASE", "database"),
    ("WP_REDIS_USERNAME", "username"),
    ("WP_REDIS_PASSWORD", "password"),
    ("WP_REDIS_PREFIX", "prefix"),
    ("WP_REDIS_MAXTTL", "maxttl"),
    ("WP_REDIS_TIMEOUT", "timeout"),
    ("WP_REDIS_READ_TIMEOUT", "read_timeout"),
    ("WP_REDIS_RETRY_INTERVAL", "retry_interval"),
    ("WP_REDIS_SSL_CONTEXT", "tls_options"),
    ("WP_REDIS_IGNORED_GROUPS", "non_persistent_groups"),
    ("WP_REDIS_GLOBAL_GROUPS", "global_groups"),
    ("WP_REDIS_CLUSTER", "cluster"),
    ("WP_REDIS_SHARDS", "shards"),
    ("WP_REDIS_SENTINEL", "service"),
    ("WP_REDIS_SENTINEL_USERNAME", "sentinel_username"),
    ("WP_REDIS_SENTINEL_PASSWORD", "sentinel_password"),
];

/// What PHP holds under the names above; only those that are set.
#[derive(Clone, Default, PartialEq)]
pub struct Sources {
    /// Values of [`CONSTANTS`].
    pub constants: Map<String, Value>,
    /// Values of [`ENVIRONMENT`].
    pub environment: Map<String, Value>,
    /// Values of [`SERVER_VARS`].
    pub server: Map<String, Value>,
    /// The global `$redis_server`.
    pub redis_server: Option<Value>,
    /// The base table prefix.
    pub table_prefix: String,
}

/// Where settings came from, in order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The `WP_REDIS_CONFIG` constant.
    ConfigConstant,
    /// JSON in the `OBJECTCACHE_CONFIG` environment variable.
    Environment,
    /// The `WP_REDIS_*` constants.
    Constants,
    /// The global `$redis_server`.
    RedisServer,
    /// `$_SERVER['CACHE_HOST']` and its companions.
    ServerVariables,
    /// Nothing is set.
    Defaults,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Source::ConfigConstant => "WP_REDIS_CONFIG",
            Source::Environment => "OBJECTCACHE_CONFIG",
            Source::Constants => "WP_REDIS_* constants",
            Source::RedisServer => "$redis_server",
            Source::ServerVariables => "$_SERVER['CACHE_*']",
            Source::Defaults => "defaults",
        })
    }
}

pub(super) struct Chosen {
    pub source: Source,
    pub server_source: Option<Source>,
    pub settings: Reader,
}

type Translate = fn(&Sources) -> Option<Result<Reader, ConfigError>>;

const PRECEDENCE: [(Source, Translate); 5] = [
    (Source::ConfigConstant, Sources::config_constant),
    (Source::Environment, Sources::config_variable),
    (Source::Constants, Sources::single_constants),
    (Source::RedisServer, Sources::redis_server_global),
    (Source::ServerVariables, Sources::server_variables),
];

impl Sources {
    /// The first source present wins. Until a server is named, the next ones fill its gaps: adding
    /// only a preset must not move the cache to localhost, or drop its password or prefix.
    pub(super) fn choose(&self) -> Result<Chosen, ConfigError> {
        let mut present = PRECEDENCE.iter().filter_map(|(source, read)| Some((*source, read(self)?)));
        let (source, settings) = present.next().unwrap_or((Source::Defaults, Ok(Reader::default())));
        let mut chosen = Chosen { source, server_source: None, settings: settings? };
        for (later, settings) in present {
            if connection::names_server(&chosen.settings) {
                chosen
                    .settings
                    .warn(format!("The settings in {later} are ignored, because {source} comes first."));
            } else {
                chosen.settings.fill_from(settings?);
                chosen.server_source = Some(later);
            }
        }
        if !matches!(chosen.server_source.unwrap_or(source), Source::ConfigConstant | Source::Environment) {
            self.add_prefix(&mut chosen);
        }
        Ok(chosen)
    }

    /// WP-CLI writes a `WP_CACHE_KEY_SALT` into every new `wp-config.php`, and staging copies
    /// inherit it, so alone it only keys the default prefix.
    fn add_prefix(&self, chosen: &mut Chosen) {
        let salt = self.constant_text("WP_CACHE_KEY_SALT");
        if chosen.settings.take("prefix").is_some() {
            return;
        }
        if let Some(prefix) = self.environment.get("WP_REDIS_PREFIX").filter(|value| !reader::is_blank(value))
        {
            chosen.settings.set("prefix", "WP_REDIS_PREFIX".into(), prefix.clone());
        } else if chosen.source != Source::Defaults && salt != secret::PLACEHOLDER {
            chosen.settings.set("prefix", "WP_CACHE_KEY_SALT".into(), salt.into());
        }
    }

    /// Whether `WP_REDIS_DISABLED` is set, as a constant or else in the environment.
    pub fn is_disabled(&self) -> bool {
        let value =
            self.constants.get("WP_REDIS_DISABLED").or_else(|| self.environment.get("WP_REDIS_DISABLED"));
        value.is_some_and(|value| reader::flag(value).unwrap_or(!value.is_null()))
    }

    /// The constant `name` if it is a string, or else an empty one.
    pub fn constant_text(&self, name: &str) -> &str {
        self.constants.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    fn config_constant(&self) -> Option<Result<Reader, ConfigError>> {
        self.constants.get("WP_REDIS_CONFIG").map(|value| array_or_json("WP_REDIS_CONFIG", value))
    }

    fn config_variable(&self) -> Option<Result<Reader, ConfigError>> {
        let value = self.environment.get("OBJECTCACHE_CONFIG").filter(|value| !reader::is_blank(value))?;
        Some(array_or_json("OBJECTCACHE_CONFIG", value))
    }

    fn single_constants(&self) -> Option<Result<Reader, ConfigError>> {
        let is_setting = |name: &String| {
            name.starts_with("WP_REDIS_") && !matches!(name.as_str(), "WP_REDIS_CONFIG" | "WP_REDIS_DISABLED")
        };
        self.constants.keys().any(is_setting).then(|| self.translate_constants())
    }

    fn translate_constants(&self) -> Result<Reader, ConfigError> {
        let mut settings = Reader::default();
        let has_service = self.constants.get("WP_REDIS_SENTINEL").is_some_and(|name| !reader::is_blank(name));
        let servers = ("WP_REDIS_SERVERS", if has_service { "sentinels" } else { "servers" });
        for (constant, name) in RENAMED_CONSTANTS.iter().chain([&servers]) {
            if let Some(value) = self.constants.get(*constant) {
                settings.set(name, (*constant).into(), value.clone());
            }
        }
        if let Some(value) = self.constants.get("WP_REDIS_IGBINARY") {
            let enabled = reader::flag(value).or(value.is_null().then_some(false));
            let enabled =
                enabled.ok_or_else(|| ConfigError("WP_REDIS_IGBINARY must be true or false.".into()))?;
            settings.set(
                "serializer",
                "WP_REDIS_IGBINARY".into(),
                if enabled { "igbinary" } else { "php" }.into(),
            );
        }
        if self.constants.contains_key("WP_REDIS_UNFLUSHABLE_GROUPS") {
            settings.warn("WP_REDIS_UNFLUSHABLE_GROUPS is ignored: a flush covers every group.".into());
        }
        Ok(settings)
    }

    fn redis_server_global(&self) -> Option<Result<Reader, ConfigError>> {
        let is_empty = |value: &Value| reader::is_blank(value) || value.as_array().is_some_and(Vec::is_empty);
        let value = self.redis_server.as_ref().filter(|value| !is_empty(value))?;
        Some(translate_redis_server(value))
    }

    fn server_variables(&self) -> Option<Result<Reader, ConfigError>> {
        self.server.get("CACHE_HOST")?;
        let mut settings = Reader::default();
        for (variable, name) in SERVER_VARS.iter().zip(["host", "port", "password", "database"]) {
            if let Some(value) = self.server.get(*variable) {
                settings.set(name, format!("$_SERVER['{variable}']"), value.clone());
            }
        }
        Some(Ok(settings))
    }
}

fn array_or_json(owner: &str, value: &Value) -> Result<Reader, ConfigError> {
    let Value::String(text) = value else { return Reader::from_value(owner, value) };
    let parsed =
        json::parse(text.as_bytes()).map_err(|problem| ConfigError(format!("{owner} {problem}.")))?;
    Reader::from_value(owner, &parsed)
}

fn translate_redis_server(value: &Value) -> Result<Reader, ConfigError> {
    let mut given = Reader::from_value("$redis_server", value)?;
    let mut settings = Reader::default();
    let renamed = [
        ("host", "host"),
        ("port", "port"),
        ("auth", "password"),
        ("database", "database"),
        ("ssl", "tls_options"),
        ("retry_interval", "retry_interval"),
    ];
    for (old, name) in renamed {
        let value = given.take(old);
        if given.has(old) {
            settings.set(name, given.label(old).into(), value.unwrap_or_default());
        }
    }
    if let Some(milliseconds) = given.number("timeout", 0.0..=600_000.0)? {
        settings.set("timeout", given.label("timeout").into(), (milliseconds / 1000.0).into());
    }
    for warning in given.finish() {
        settings.warn(warning);
    }
    Ok(settings)
}
