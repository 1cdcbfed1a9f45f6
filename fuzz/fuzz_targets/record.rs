//! Any bytes are either no record, or one that reads the same once written again.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ocp::codec::{self, MAX_VALUE_BYTES};
use ocp::record::{Header, MAX_HEAD_BYTES};

fuzz_target!(|bytes: &[u8]| {
    let whole = Header::parse(bytes);
    let Some(mut header) = Header::parse_head(bytes) else { return assert_eq!(whole, None) };
    assert!(header.size() <= MAX_HEAD_BYTES);
    let payload = &bytes[header.size()..];
    if let Some((_, plain)) = codec::unpack(header.encoding, payload) {
        assert!(plain.len() <= MAX_VALUE_BYTES);
    }

    let written = header.assemble(payload);
    assert!(whole.is_none_or(|whole| whole == header));
    assert_eq!(Header::parse(&written), Some(header));
    assert_eq!(Header::parse(&written[..written.len() - 1]), None);
});
