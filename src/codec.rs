//! Payloads: their formats, limits and compression.

use std::borrow::Cow;

use crate::config::Compression;
use crate::record::Encoding;

/// The largest value that is stored in Redis, before compression.
pub const MAX_VALUE_BYTES: usize = 64 << 20;
/// The deepest nesting of arrays and objects that is stored in Redis.
pub const MAX_DEPTH: usize = 512;
/// Below this, compression saves less than it costs.
const COMPRESS_FROM: usize = 1024;

const ZSTD: u8 = 1;
const LZ4: u8 = 2;

/// How a value becomes bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A string, as it is.
    String = 1,
    /// An integer, as eight bytes with the most significant first.
    Integer = 2,
    /// PHP's `serialize()`.
    Php = 3,
    /// The igbinary extension's.
    Igbinary = 4,
    /// A float, as the eight bytes of its bits, which `serialize_precision` cannot round.
    Float = 5,
}

/// A value as it goes into a record.
#[derive(Clone, Debug, Default)]
pub struct Payload<'a> {
    /// How to read the bytes.
    pub encoding: Encoding,
    /// The bytes.
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> Payload<'a> {
    /// Wraps `bytes`, compressed if that is asked for and makes them smaller.
    pub fn new(format: Format, bytes: Cow<'a, [u8]>, compression: Compression) -> Self {
        let packed = match compression {
            _ if bytes.len() < COMPRESS_FROM => None,
            Compression::None => None,
            Compression::Zstd => zstd::bulk::compress(&bytes, 1).ok().map(|packed| (ZSTD, packed)),
            Compression::Lz4 => Some((LZ4, lz4_flex::block::compress_prepend_size(&bytes))),
        };
        let (compression, bytes) = match packed {
            Some((code, packed)) if packed.len() < bytes.len() => (code, Cow::Owned(packed)),
            _ => (0, bytes),
        };
        Self { encoding: Encoding { format: format as u8, compression }, bytes }
    }
}

/// The format and plain bytes of a payload. `None` if this version cannot read it.
pub fn unpack(encoding: Encoding, bytes: &[u8]) -> Option<(Format, Cow<'_, [u8]>)> {
    let formats = [Format::String, Format::Integer, Format::Php, Format::Igbinary, Format::Float];
    let format = formats.into_iter().find(|&known| known as u8 == encoding.format)?;
    let within_limit = |size: usize| (size <= MAX_VALUE_BYTES).then_some(size);
    let plain = match encoding.compression {
        0 => Cow::Borrowed(bytes),
        ZSTD => {
            let size = zstd::zstd_safe::get_frame_content_size(bytes).ok()??;
            zstd::bulk::decompress(bytes, within_limit(size.try_into().ok()?)?).ok()?.into()
        }
        LZ4 => {
            let (size, packed) = lz4_flex::block::uncompressed_size(bytes).ok()?;
            lz4_flex::block::decompress(packed, within_limit(size)?).ok()?.into()
        }
        _ => return None,
    };
    Some((format, plain))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn unknown_codes_and_inflated_sizes_are_refused() {
        assert_eq!(unpack(Encoding { format: 99, compression: 0 }, b"x"), None);
        assert_eq!(unpack(Encoding { format: 1, compression: 99 }, b"x"), None);
        assert_eq!(unpack(Encoding { format: 1, compression: LZ4 }, b"\xff\xff\xff\x7f\x00"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn payloads_come_back_and_never_grow(piece: Vec<u8>, times in 0..100usize) {
            let plain = piece.repeat(times);
            for compression in [Compression::None, Compression::Zstd, Compression::Lz4] {
                let payload = Payload::new(Format::Php, Cow::Borrowed(&plain), compression);
                prop_assert!(payload.bytes.len() <= plain.len());
                prop_assert_eq!(unpack(payload.encoding, &payload.bytes), Some((Format::Php, plain.as_slice().into())));
            }
        }
    }
}
