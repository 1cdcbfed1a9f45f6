//! Turns names that users chose into short, printable text.

use sha2::{Digest, Sha256};

/// The most bytes in a label.
const MAX_LABEL: usize = 80;
const FINGERPRINT_BYTES: usize = 6;
/// What is left for the name beside `~` and the fingerprint.
const STEM: usize = MAX_LABEL - 1 - 2 * FINGERPRINT_BYTES;

/// The name itself when it is short and printable. Otherwise its printable beginning and a
/// fingerprint of the whole, so that distinct names keep distinct labels.
pub fn label(name: &[u8]) -> String {
    if let Ok(text) = std::str::from_utf8(name)
        && is_label(text)
    {
        return text.to_owned();
    }
    let mut stem = String::with_capacity(MAX_LABEL);
    for letter in String::from_utf8_lossy(&name[..name.len().min(MAX_LABEL)]).chars() {
        let letter = if is_printable(letter) { letter } else { '?' };
        if stem.len() + letter.len_utf8() > STEM {
            break;
        }
        stem.push(letter);
    }
    format!("{stem}~{}", hex::encode(&Sha256::digest(name)[..FINGERPRINT_BYTES]))
}

/// Whether `label` could have returned this. Text read back from Redis is held to it.
pub fn is_label(text: &str) -> bool {
    text.len() <= MAX_LABEL && text.chars().all(is_printable)
}

/// Control characters drive a terminal, and direction overrides disguise the text around them.
fn is_printable(letter: char) -> bool {
    !letter.is_control() && !matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn shortens_only_past_the_limit() {
        let longest = "g".repeat(MAX_LABEL);
        assert_eq!(label(longest.as_bytes()), longest);
        let shortened = label(format!("{longest}x").as_bytes());
        assert_eq!(shortened.len(), MAX_LABEL);
        assert_ne!(shortened, label(format!("{longest}y").as_bytes()));
    }

    #[test]
    fn replaces_what_a_terminal_would_obey() {
        assert!(label(b"a\x1b[2Jb\n").starts_with("a?[2Jb?~"));
        assert_eq!(label("<b>café</b>".as_bytes()), "<b>café</b>");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_two_names_get_valid_and_distinct_labels(name: Vec<u8>, tail: u8) {
            let longer = [name.as_slice(), &[tail]].concat();
            prop_assert!(is_label(&label(&name)));
            prop_assert_ne!(label(&name), label(&longer));
        }
    }
}
