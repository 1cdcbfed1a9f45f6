use super::settings::groups;
use super::*;
use crate::config::Preset;
use crate::config::preset::{CATALOGUE, MAX_MANIFEST_BYTES};

fn manifest(settings: Value) -> Value {
    json!({ "schema": 1, "id": "shop", "name": "Café", "settings": settings })
}

fn parse(manifest: &Value) -> Result<Preset, ConfigError> {
    Preset::parse(manifest.to_string().as_bytes())
}

#[test]
fn every_builtin_keeps_the_common_promises() {
    assert_eq!(
        CATALOGUE.iter().map(|(id, _)| *id).collect::<Vec<_>>(),
        ["woocommerce", "membership", "publishing", "multisite"]
    );
    for (id, _) in CATALOGUE {
        let (config, plain) = (array(json!({ "preset": id.to_uppercase() })), Config::default());
        assert_eq!((config.default_jitter, config.ttl_jitter), (10, None));
        assert_eq!(config.non_prefetchable_groups[..2], ["users", "user_meta"]);
        assert_eq!((config.maxttl, config.network_flush), (plain.maxttl, plain.network_flush));
        let preset = config.preset.unwrap();
        assert_eq!(Preset::parse(preset.to_json().as_bytes()), Ok(preset));
    }
    assert_refused(try_array(json!({ "preset": "shop" })), "woocommerce");
}

#[test]
fn an_explicit_setting_replaces_the_presets_whole() {
    let config = array(
        json!({ "preset": "woocommerce", "group_ttl": { "a": 1 }, "non_prefetchable_groups": [], "ttl_jitter": 0 }),
    );
    assert_eq!(config.group_ttl, [("a".to_owned(), 1)].into());
    assert_eq!(
        (config.non_prefetchable_groups.len(), config.ttl_jitter, config.queryttl),
        (0, Some(0), 43_200)
    );
}

#[test]
fn a_diff_replaces_the_current_preset_and_keeps_explicit_settings() {
    let config = array(json!({ "preset": "multisite", "queryttl": 5 }));
    let diff = parse(&manifest(json!({ "queryttl": 9, "prefetch": false }))).unwrap().diff(&config);
    let row = |name: &str| {
        let change = diff.iter().find(|change| change.setting == name).unwrap();
        json!([change.current, change.preset, change.resulting, change.changed, change.explicit])
    };
    assert_eq!(diff.len(), 8);
    assert_eq!(row("queryttl"), json!([5, 9, 5, false, true]));
    assert_eq!(row("prefetch"), json!([true, false, false, true, false]));
    assert_eq!(row("prefetch_max_requests"), json!([4000, null, 1000, true, false]));
}

#[test]
fn nothing_but_portable_settings_travels() {
    let local = json!({
        "host": "cache.test", "password": "hunter2", "prefix": "secret-site", "database": 9, "serializer": "igbinary",
        "tls_options": { "cafile": "/ca" }, "global_groups": ["shared"], "non_persistent_groups": ["local"], "maxttl": 77,
        "network_flush": "site",
    });
    let export = |config| Preset::export(&config, "a", "A").unwrap().to_json();
    assert_eq!(export(array(local.clone())), export(Config::default()));
    for (name, value) in local.as_object().unwrap() {
        assert_refused(parse(&manifest(json!({ name: value }))), &format!("`{name}`"));
        assert_refused(
            try_array(json!({ "preset": manifest(json!({ name: value })) })),
            &format!("`{name}`"),
        );
    }
}

#[test]
fn a_manifest_has_exactly_its_four_fields() {
    let with = |name: &str, value: Value| {
        let mut changed = manifest(json!({}));
        changed[name] = value;
        parse(&changed)
    };
    for name in ["schema", "id", "name", "settings"] {
        assert_refused(with(name, Value::Null), &format!("no `{name}`"));
    }
    assert_refused(with("class", json!("Evil")), "`class`");
    assert_refused(with("schema", json!(2)), "`schema`");
    assert_refused(with("id", json!("../a")), "`id`");
    assert_refused(with("name", json!("a\u{1b}[2J")), "`name`");
    assert_refused(
        Preset::parse(br#"{"settings": {"queryttl": 1, "queryttl": 2}}"#),
        "`queryttl` two values",
    );
}

#[test]
fn a_manifest_is_limited_in_size_depth_and_groups() {
    let text = manifest(json!({})).to_string();
    let padded = |size: usize| Preset::parse((text.clone() + &" ".repeat(size - text.len())).as_bytes());
    assert!(padded(MAX_MANIFEST_BYTES).is_ok());
    assert_refused(padded(MAX_MANIFEST_BYTES + 1), "64 KiB");

    let nested = |levels: usize| Preset::parse(("[".repeat(levels) + &"]".repeat(levels)).as_bytes());
    assert_refused(nested(8), "one object");
    assert_refused(nested(9), "8 levels");

    let names = |count| groups(count).as_object().unwrap().keys().cloned().collect::<Value>();
    assert!(
        parse(&manifest(json!({ "group_ttl": groups(128), "non_prefetchable_groups": names(128) }))).is_ok()
    );
    assert_refused(parse(&manifest(json!({ "group_ttl": groups(129) }))), "`group_ttl`");
    assert_refused(
        parse(&manifest(json!({ "non_prefetchable_groups": names(129) }))),
        "`non_prefetchable_groups`",
    );
}

#[test]
fn a_manifest_reads_the_same_however_it_was_saved() {
    let clean = manifest(json!({ "queryttl": 60, "group_ttl": { "Größe": 5 } }));
    let text = format!("\u{feff}{clean:#}\n").replace('\n', "\r\n");
    let typed = r#"{"Schema": "1", "ID": "shop", "name": " Café", "settings": {"QueryTTL": "60", "group_ttl": {"Größe": 5.0}}}"#;
    for bytes in
        [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect(), typed.into()]
    {
        assert_eq!(Preset::parse(&bytes).unwrap(), parse(&clean).unwrap());
    }
    assert_refused(Preset::parse(b"{\"name\": \"Caf\xe9\"}"), "UTF-8");
}
