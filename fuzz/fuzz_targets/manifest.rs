//! A manifest that is accepted means the same once it has been applied, exported and read again.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ocp::config::{Config, Preset};

fuzz_target!(|bytes: &[u8]| {
    let Ok(preset) = Preset::parse(bytes) else { return };
    assert_eq!(Preset::parse(preset.to_json().as_bytes()).expect("its own file"), preset);

    let mut config = Config::default();
    config.use_preset(Some(preset.clone()));
    assert!(preset.diff(&config).iter().all(|change| !change.changed));
    let exported = Preset::export(&config, &preset.id, &preset.name).expect("portable settings");
    assert_eq!(exported.settings, config.portable());
});
