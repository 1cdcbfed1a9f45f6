use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;

use super::*;
use crate::config::Preset;

const NAMES: &[&str] = &[
    "url",
    "host",
    "port",
    "scheme",
    "path",
    "password",
    "prefix",
    "timeout",
    "tls_options",
    "cluster",
    "servers",
    "sentinels",
    "service",
    "group_ttl",
    "preset",
    "worker_memory",
    "maxttl",
    "global_groups",
    "other",
];

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "\\PC{0,12}".prop_map(Value::from),
        "(redis|tls|unix)?[:/@?=&%\\[\\]a0-9.]{0,16}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from), table(inner)]
    })
}

fn table(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::vec((prop::sample::select(NAMES), values), 0..4).prop_map(Value::from_iter)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_settings_make_a_message_repeat_the_password(mut settings in table(any_value())) {
        settings["password"] = "hunter2".into();
        let outcome = format!("{:?}", try_array(settings));
        prop_assert!(!outcome.contains("hunter2"), "{outcome}");
    }

    #[test]
    fn a_url_says_the_same_as_its_parts(
        user in "[a-z]{1,8}", password in "\\PC{1,20}", host in "[a-z][a-z0-9.-]{0,20}", port in 1u16.., database in 0..16,
    ) {
        let url = format!("rediss://{user}:{}@{host}:{port}/{database}", utf8_percent_encode(&password, NON_ALPHANUMERIC));
        let parts = json!({ "scheme": "tls", "host": host, "port": port, "database": database, "password": [user, password] });
        prop_assert_eq!(array(json!({ "url": url })).endpoint, array(parts).endpoint);
    }

    #[test]
    fn export_then_import_gives_the_same_settings(
        group_ttl in prop::collection::btree_map("[^\\x00]{1,20}", 0..=2_592_000u32, 0..8),
        groups in prop::collection::vec("[^\\x00]{1,20}", 0..8),
        (queryttl, jitter, prefetch, keys) in (0..=i32::MAX, 0..=50, any::<bool>(), 1..=100_000),
    ) {
        let config = array(json!({
            "preset": "membership", "group_ttl": group_ttl, "non_prefetchable_groups": groups, "queryttl": queryttl,
            "ttl_jitter": jitter, "prefetch": prefetch, "prefetch_max_keys": keys,
        }));
        let file = Preset::export(&config, "a", "A").unwrap().to_json();
        let imported = array(json!({ "preset": Preset::parse(file.as_bytes()).unwrap().manifest() }));
        prop_assert_eq!(imported.portable(), config.portable());
    }
}
