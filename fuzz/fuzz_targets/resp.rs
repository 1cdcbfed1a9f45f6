//! A stream from Redis decodes to the same frames wherever the network cuts it.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ocp::link::resp::{Decoder, MAX_LINE};

/// The frames, as text because NaN does not equal itself, and whether the stream was refused.
fn decode(stream: &[u8], piece: usize) -> (Vec<String>, bool) {
    let (mut decoder, mut buffer, mut frames) = (Decoder::default(), Vec::new(), Vec::new());
    for piece in stream.chunks(piece) {
        buffer.extend_from_slice(piece);
        let Ok(used) = decoder.feed(&buffer, &mut |frame| frames.push(format!("{frame:?}"))) else {
            return (frames, true);
        };
        buffer.drain(..used);
        assert!(buffer.len() <= MAX_LINE);
    }
    (frames, false)
}

fuzz_target!(|stream: &[u8]| {
    let whole = decode(stream, usize::MAX);
    assert_eq!(decode(stream, 1), whole);
    assert_eq!(decode(stream, 7), whole);
});
