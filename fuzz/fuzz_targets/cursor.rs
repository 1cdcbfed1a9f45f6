//! A cursor opens only unchanged, and only for its holder.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ocp::admin::cursor::Signer;
use ocp::admin::scan::{Plan, Position};

fuzz_target!(|input: (usize, [u64; 4], &str, (u8, u8), &str)| {
    let (primary, [cursor, visited, total, topology], holder, (kept, dropped), inserted) = input;
    let signer = |holder| Signer::new("secret", holder, "prefix", &Plan::default()).expect("a valid secret");
    let position = Position { primary, cursor, visited, total, topology };
    let sealed = signer("owner").seal(position, 0);
    assert_eq!(signer(holder).open(&sealed, 0).ok(), (holder == "owner").then_some(position));

    let (start, rest) = sealed.split_at(sealed.len().min(kept.into()));
    let edited = [start, inserted, rest.get(dropped.into()..).unwrap_or_default()].concat();
    assert_eq!(signer("owner").open(&edited, 0).ok(), (edited == sealed).then_some(position));
});
