//! Reduces a key to its pattern, so that `cart_17` and `cart_942` count as one kind of key.

/// Thirteen digits is what PHP's `uniqid()` gives.
const LONG_HEX: usize = 12;
const UUID_LENGTH: usize = 36;

/// The kinds of variable part that a key holds, as a set of bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Shapes(u8);

impl Shapes {
    const UUID: u8 = 1;
    const NUMERIC: u8 = 2;
    const LONG_HEX: u8 = 4;

    /// The labels that reports show.
    pub fn labels(self) -> Vec<&'static str> {
        [(Self::UUID, "uuid"), (Self::NUMERIC, "numeric"), (Self::LONG_HEX, "long_hex")]
            .into_iter()
            .filter_map(|(bit, label)| (self.0 & bit != 0).then_some(label))
            .collect()
    }
}

/// The key with each variable part replaced by a marker. It still holds the key's literal text,
/// so only its fingerprint may leave the process.
pub fn normalize(key: &[u8]) -> (Vec<u8>, Shapes) {
    let (mut pattern, mut shapes, mut rest) = (Vec::new(), 0, key);
    while let Some(&first) = rest.first() {
        let (shape, length) = variable_part(rest).unwrap_or((0, 1));
        // Two bytes per part, so that no literal text can pass for a marker.
        pattern.extend([shape, if shape == 0 { first } else { 0 }]);
        shapes |= shape;
        rest = &rest[length..];
    }
    (pattern, Shapes(shapes))
}

fn variable_part(text: &[u8]) -> Option<(u8, usize)> {
    if text.get(..UUID_LENGTH).is_some_and(is_uuid) {
        return Some((Shapes::UUID, UUID_LENGTH));
    }
    let hex = text.iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if hex >= LONG_HEX && digits < hex {
        return Some((Shapes::LONG_HEX, hex));
    }
    (digits > 0).then_some((Shapes::NUMERIC, digits))
}

fn is_uuid(text: &[u8]) -> bool {
    text.iter().enumerate().all(|(at, byte)| match at {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn labels_each_shape() {
        for (key, labels) in [
            ("alloptions", vec![]),
            ("cart_17", vec!["numeric"]),
            ("at_1798897443123456", vec!["numeric"]),
            ("id550E8400-e29b-41d4-a716-446655440000", vec!["uuid"]),
            ("q:abcdefabcde1", vec!["long_hex"]),
            ("q:abcdefabcd1", vec!["numeric"]),
            ("7:9e107d9d372bb6826bd81d3542a419d6", vec!["numeric", "long_hex"]),
        ] {
            assert_eq!(normalize(key.as_bytes()).1.labels(), labels, "{key}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_literal_text_tells_patterns_apart(
            stem in "[g-z_]{1,20}", id: u64, hash in "[0-9a-f]{20}[a-f][0-9a-f]{11}",
        ) {
            let pattern = |stem: &str, id: u64, hash: &str| normalize(format!("{stem}:{id}:{hash}").as_bytes());
            prop_assert_eq!(pattern(&stem, id, &hash), pattern(&stem, 1, "deadbeefdeadbeef"));
            prop_assert_ne!(pattern(&stem, id, &hash), pattern(&format!("{stem}x"), id, &hash));
        }
    }
}
