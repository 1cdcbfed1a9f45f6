//! A name in Redis stands for one site, group and key, and for nothing else.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ocp::key::{DataKey, Keyspace, Scope};

fuzz_target!(|input: (&str, Scope, &[u8], &[u8], &[u8])| {
    let (prefix, scope, group, key, rest) = input;
    let keyspace = Keyspace::new(prefix);
    let name = keyspace.data(scope, group, key);
    assert!(!keyspace.is_book(&name));
    assert!(name[prefix.len()..].iter().all(|byte| byte.is_ascii_graphic() && !b"{}*?[]\\".contains(byte)));
    assert_eq!(keyspace.parse(&name), Some(DataKey { scope, group: group.to_vec(), key: key.to_vec() }));

    let foreign = [prefix.as_bytes(), b":", rest].concat();
    if let Some(parsed) = keyspace.parse(&foreign) {
        assert_eq!(keyspace.data(parsed.scope, &parsed.group, &parsed.key), foreign);
    }
});
