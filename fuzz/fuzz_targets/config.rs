//! Any settings give a configuration or an error, and neither repeats a secret.
//!
//! The input is `OBJECTCACHE_CONFIG`. If it is JSON, it is tried as each of the other sources too.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ocp::config::{Config, Sources};
use serde_json::{Map, Value};

const SECRET: &str = "s3cr3t-never-shown";

fn check(mut sources: Sources, input: &str) {
    sources.constants.insert("AUTH_KEY".into(), SECRET.into());
    let shown = match Config::load(&sources) {
        Ok(config) => {
            assert!(!config.prefix.is_empty() && config.ttl_jitter.is_none_or(|percent| percent <= 50));
            format!("{config:?}")
        }
        Err(error) => error.to_string(),
    };
    assert!(!shown.is_empty() && (input.contains(SECRET) || !shown.contains(SECRET)), "{shown}");
}

fuzz_target!(|input: &str| {
    let one = |name: &str, value: Value| Map::from_iter([(name.to_owned(), value)]);
    let none = Sources::default;
    check(Sources { environment: one("OBJECTCACHE_CONFIG", input.into()), ..none() }, input);

    let Ok(Value::Object(mut settings)) = serde_json::from_str(input) else { return };
    let upper = |start: &str| -> Map<_, _> {
        settings
            .iter()
            .map(|(name, value)| (format!("{start}{}", name.to_uppercase()), value.clone()))
            .collect()
    };
    check(Sources { constants: upper("WP_REDIS_"), ..none() }, input);
    check(Sources { server: upper("CACHE_"), ..none() }, input);
    check(Sources { redis_server: Some(settings.clone().into()), ..none() }, input);
    settings.entry("password").or_insert(SECRET.into());
    check(Sources { constants: one("WP_REDIS_CONFIG", settings.into()), ..none() }, input);
});
