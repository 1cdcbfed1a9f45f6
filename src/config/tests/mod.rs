//! Settings as people write them.

mod addresses;
mod presets;
mod properties;
mod settings;

use serde_json::{Value, json};

use super::{Config, ConfigError, Sources};

/// Builds sources from `{"constants": …, "environment": …, "server": …, "redis_server": …, "table_prefix": …}`.
fn sources(given: &Value) -> Sources {
    let map = |name: &str| given[name].as_object().cloned().unwrap_or_default();
    Sources {
        constants: map("constants"),
        environment: map("environment"),
        server: map("server"),
        redis_server: given.get("redis_server").cloned(),
        table_prefix: given["table_prefix"].as_str().unwrap_or("wp_").into(),
    }
}

fn load(given: Value) -> Config {
    Config::load(&sources(&given)).unwrap()
}

fn try_array(settings: Value) -> Result<Config, ConfigError> {
    Config::load(&sources(&json!({ "constants": { "WP_REDIS_CONFIG": settings } })))
}

fn array(settings: Value) -> Config {
    try_array(settings).unwrap()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, ConfigError>, naming: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(naming), "{message}");
}
