use std::collections::HashSet;

use super::*;
use crate::config::{Compression, NetworkFlush, Secret, Serializer, WITHOUT_EFFECT};

#[test]
fn text_gives_the_same_as_typed_values() {
    let typed = array(json!({
        "maxttl": 60, "prefetch": false, "strict": true, "serializer": "igbinary", "compression": "zstd",
        "network_flush": "site", "worker_memory": 64 << 20, "insights_sample_rate": 0.5, "global_groups": ["a", "7"],
    }));
    let text = array(json!({
        "MaxTTL ": " 60", "prefetch": "false", "strict": "On", "serializer": "IGBINARY", "compression": "Zstd",
        "flush_network": "site", "worker_memory": "64 MB", "insights_sample_rate": ".5", "global_groups": { "3": "a", "9": 7 },
    }));
    assert_eq!(typed, text);
    assert_eq!(
        (typed.maxttl, typed.prefetch, typed.strict, typed.worker_memory),
        (60, false, true, 64 << 20)
    );
    assert_eq!((typed.serializer, typed.compression), (Serializer::Igbinary, Compression::Zstd));
    assert_eq!((typed.network_flush, typed.insights_sample_rate), (NetworkFlush::Site, 0.5));
}

#[test]
fn the_older_constants_keep_their_meaning() {
    let config = load(json!({ "constants": {
        "WP_REDIS_MAXTTL": "3600", "WP_REDIS_IGBINARY": true, "WP_REDIS_IGNORED_GROUPS": ["a"], "WP_REDIS_GLOBAL_GROUPS": ["b"],
    } }));
    assert_eq!((config.maxttl, config.serializer), (3600, Serializer::Igbinary));
    assert_eq!((config.non_persistent_groups, config.global_groups), (vec!["a".into()], vec!["b".into()]));
    assert_refused(
        Config::load(&sources(&json!({ "constants": { "WP_REDIS_MAXTTL": "1h" } }))),
        "WP_REDIS_MAXTTL",
    );
}

#[test]
fn the_switch_is_a_constant_or_else_a_variable() {
    let disabled = |given| load(given).disabled;
    assert!(disabled(json!({ "environment": { "WP_REDIS_DISABLED": "1" } })));
    assert!(!disabled(json!({ "environment": { "WP_REDIS_DISABLED": "false" } })));
    assert!(!disabled(
        json!({ "constants": { "WP_REDIS_DISABLED": false }, "environment": { "WP_REDIS_DISABLED": "1" } })
    ));
}

#[test]
fn values_are_checked_at_their_edges() {
    for (name, good, bad) in [
        ("ttl_jitter", json!(50), json!(51)),
        ("maxttl", json!(0), json!(-1)),
        ("queryttl", json!("1000.0"), json!("1.000")),
        ("prefetch_max_keys", json!(1), json!(1.5)),
        ("insights_sample_rate", json!(1), json!("NaN")),
        ("worker_memory", json!("16G"), json!("17G")),
        ("prefix", json!("p".repeat(256)), json!("p".repeat(257))),
        ("group_ttl", json!({ "g": 2_592_000 }), json!({ "g": 2_592_001 })),
        ("group_ttl", json!({ "g".repeat(1024): 0 }), json!({ "g".repeat(1025): 0 })),
        ("group_ttl", json!([]), json!({ "": 1 })),
        ("group_ttl", groups(128), groups(129)),
    ] {
        assert!(try_array(json!({ name: good })).is_ok(), "{name}");
        assert_refused(try_array(json!({ name: bad })), name);
    }
}

pub(super) fn groups(count: usize) -> Value {
    (0..count).map(|number| (format!("g{number}"), json!(1))).collect()
}

#[test]
fn unknown_names_are_reported_with_the_nearest_known_one() {
    for (typo, meant) in
        [("max_ttl", "maxttl"), ("pasword", "password"), ("non_persistant_groups", "non_persistent_groups")]
    {
        let warnings = array(json!({ typo: "hunter2" })).warnings;
        assert!(
            warnings.len() == 1
                && warnings[0].contains(typo)
                && warnings[0].ends_with(&format!("`{meant}`.")),
            "{warnings:?}"
        );
        assert!(!warnings[0].contains("hunter2"));
    }
    assert_eq!(
        array(WITHOUT_EFFECT.iter().map(|name| (*name, json!({ "any": 1 }))).collect()),
        array(json!([]))
    );
}

#[test]
fn an_explicit_prefix_is_kept_and_tells_table_prefixes_apart() {
    let prefix = |given| load(given).prefix;
    assert_eq!(array(json!({ "prefix": "{a*}[1]:" })).prefix, "{a*}[1]");
    assert_eq!(prefix(json!({ "constants": { "WP_REDIS_PREFIX": "a" }, "table_prefix": "two_" })), "a:two_");
    let salted = json!({ "WP_REDIS_PORT": 1, "WP_CACHE_KEY_SALT": "salt" });
    assert_eq!(prefix(json!({ "constants": salted })), "salt");
    assert_eq!(prefix(json!({ "constants": salted, "environment": { "WP_REDIS_PREFIX": "env" } })), "env");
    assert_eq!(
        prefix(json!({ "constants": { "WP_CACHE_KEY_SALT": "salt" }, "redis_server": { "port": 1 } })),
        "salt"
    );
}

#[test]
fn the_default_prefix_differs_whenever_the_install_does() {
    let mut installs = vec![json!({}), json!({ "table_prefix": "two_" })];
    for name in ["DB_HOST", "DB_NAME", "AUTH_KEY", "AUTH_SALT", "WP_CACHE_KEY_SALT"] {
        installs.push(json!({ "constants": { name: "x" } }));
    }
    let prefixes: HashSet<_> = installs.iter().map(|install| load(install.clone()).prefix).collect();
    assert_eq!(prefixes.len(), installs.len());
    assert!(prefixes.iter().all(|prefix| prefix.len() == 15 && prefix.starts_with("wp-")));
}

#[test]
fn only_real_secrets_sign() {
    for (key, salt) in [("", "b"), ("a", " "), ("put your unique phrase here", "b"), ("same", "same")] {
        assert_eq!(Secret::new(key, salt), None);
    }
    let secret = load(json!({ "constants": { "AUTH_KEY": "a", "AUTH_SALT": "b" } })).secret.unwrap();
    assert!(secret.verify("ab", b"c", &secret.mac("ab", b"c")));
    assert!(!secret.verify("a", b"bc", &secret.mac("ab", b"c")));
    assert!(!Secret::new("b", "a").unwrap().verify("ab", b"c", &secret.mac("ab", b"c")));
}
