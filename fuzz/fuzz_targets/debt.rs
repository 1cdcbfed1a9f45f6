//! Whatever the invalidation file holds, a later invalidation is replayed, and a replay empties the file.
//!
//! A line that starts with `+` is given its checksum, which the fuzzer could not find.

#![no_main]

use std::fs;

use libfuzzer_sys::fuzz_target;
use ocp::invalidation_log::{self, Invalidation, InvalidationLog, LogLocation};

fuzz_target!(|bytes: &[u8]| {
    if let Some(invalidation) = str::from_utf8(bytes).ok().and_then(invalidation_log::parse) {
        assert_eq!(invalidation_log::parse(&invalidation.to_string()), Some(invalidation));
    }

    let folder = tempfile::tempdir().expect("a folder");
    let mut invalidation_log = InvalidationLog::new(&LogLocation {
        content_dir: folder.path().into(),
        temp_dir: folder.path().into(),
        db_name: String::new(),
        table_prefix: String::new(),
        prefix: String::new(),
    });
    invalidation_log.record_pending(&[Invalidation::Scope(None)], false);
    let file = folder.path().read_dir().expect("a listing").flatten().next().expect("a ledger").path();
    let lines = bytes.split(|&byte| byte == b'\n').map(|line| match line.strip_prefix(b"+") {
        Some(body) => [format!("{:08x} ", crc32fast::hash(body)).as_bytes(), body].concat(),
        None => line.to_vec(),
    });
    fs::write(file, lines.collect::<Vec<_>>().join(&b'\n')).expect("a writable ledger");

    let pending = Invalidation::Tag(b"owed".to_vec());
    invalidation_log.record_pending(std::slice::from_ref(&pending), false);
    let replay_batch = invalidation_log.pending().expect("a claim");
    assert!(
        replay_batch.invalidations().contains(&pending)
            || replay_batch.invalidations().contains(&Invalidation::Everything)
    );
    invalidation_log.acknowledge_batch(replay_batch);
    assert_eq!(invalidation_log.count_pending(), 0);
});
