//! The decoder, with the `redis` crate's parser as the oracle.

use proptest::prelude::*;

use super::{Value, bulk};
use crate::link::resp::{Decoder, Frame, MAX_LINE};

/// Feeds `bytes` in pieces of `size`, as a connection would.
fn decode(bytes: &[u8], size: usize) -> std::io::Result<Vec<Frame>> {
    let (mut decoder, mut frames, mut pending) = (Decoder::default(), Vec::new(), Vec::new());
    for piece in bytes.chunks(size) {
        pending.extend_from_slice(piece);
        let used = decoder.feed(&pending, &mut |frame| frames.push(frame))?;
        pending.drain(..used);
        assert!(pending.len() < MAX_LINE);
    }
    Ok(frames)
}

fn reply() -> impl Strategy<Value = Vec<u8>> {
    let leaf = prop_oneof![
        any::<i64>().prop_map(|number| format!(":{number}\r\n").into_bytes()),
        "[+-](OK|ERR [a-z ]{0,9}|MOVED 1 a:2|[A-Z]{1,6})\r\n|_\r\n|[$*]-1\r\n|#[tf]\r\n|,-?[0-9]\\.5\r\n"
            .prop_map(String::into_bytes),
        prop::collection::vec(prop::sample::select(&b"\r\n$*1a\xff"[..]), 0..40).prop_map(|bytes| [
            format!("${}\r\n", bytes.len()).as_bytes(),
            &bytes,
            b"\r\n"
        ]
        .concat()),
    ];
    leaf.prop_recursive(4, 40, 6, |inner| {
        ("[*~%]", prop::collection::vec(inner, 0..6)).prop_map(|(marker, items)| {
            let copies = if marker == "%" { 2 } else { 1 };
            [format!("{marker}{}\r\n", items.len()).into_bytes(), items.concat().repeat(copies)].concat()
        })
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn replies_decode_the_same_however_they_are_cut(replies in prop::collection::vec(reply(), 1..4), size in 1..64_usize) {
        let expected: Vec<_> = replies.iter().map(|bytes| Frame::Reply(redis::parse_redis_value(bytes).unwrap())).collect();
        prop_assert_eq!(decode(&replies.concat(), size).unwrap(), expected);
    }

    #[test]
    fn damaged_replies_decode_the_same_however_they_are_cut(
        mut bytes in reply(),
        position: prop::sample::Index,
        byte in prop::sample::select(&b"\r\n$*%>|=!-09\xff"[..]),
    ) {
        *position.get_mut(&mut bytes) = byte;
        prop_assert_eq!(decode(&bytes, 1).ok(), decode(&bytes, 1000).ok());
    }
}

#[test]
fn a_push_inside_a_reply_is_lifted_out() {
    let frames = decode(b"*2\r\n:1\r\n>2\r\n$10\r\ninvalidate\r\n_\r\n:2\r\n", 3).unwrap();
    let push = Frame::Push { items: vec![bulk("invalidate"), Value::Nil], inside_reply: true };
    assert_eq!(frames, [push, Frame::Reply(Value::Array(vec![Value::Int(1), Value::Int(2)]))]);
}

#[test]
fn verbatim_strings_and_attributes_look_as_in_resp2() {
    let frames = decode(b"|1\r\n+a\r\n:1\r\n=6\r\ntxt:hi\r\n", 1).unwrap();
    assert_eq!(frames, [Frame::Reply(bulk("hi"))]);
}

#[test]
fn oversized_and_foreign_replies_are_refused_from_their_headers() {
    let (deep, long) = ("*1\r\n".repeat(33), "+".repeat(MAX_LINE));
    for bytes in
        ["$1073741825\r\n", "*99999999999\r\n", "$-2\r\n", "$1\r\nabc", "HTTP/1.1 400\r\n", &deep, &long]
    {
        assert!(decode(bytes.as_bytes(), 100).is_err(), "{bytes:.20}");
    }
    assert!(decode("*1\r\n".repeat(32).as_bytes(), 100).is_ok());
}
