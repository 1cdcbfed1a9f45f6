//! WordPress's option arrays, `alloptions` and `notoptions`, which say something about other keys.
//!
//! Being in a database-backed group, an array that lost a race is deleted, not overwritten.
//! What remains is a race across keys: one request notes that an option is absent while another creates it.
//! Each therefore looks at the other's key after writing its own, so at least one of them notices.

use super::{Head, Space, State, Store};
use crate::link::{Batch, Value};
use crate::record::{HEADER_BYTES, Identity};

/// The role of a key in the groups `options` and `site-options`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OptionKey<'a> {
    /// A `notoptions` array. Its names are keys once they have this start.
    Absent(&'a [u8]),
    /// One option or `alloptions`.
    Present {
        /// The key of the `notoptions` array that could list it.
        list: Vec<u8>,
        /// Its name there.
        name: &'a [u8],
    },
}

impl<'a> OptionKey<'a> {
    /// The role of `key`, if `group` holds options. A network's keys start with its id and a colon.
    pub fn of(group: &[u8], key: &'a [u8]) -> Option<Self> {
        let start = match group {
            b"options" => 0,
            b"site-options" => key.iter().position(|&byte| byte == b':')? + 1,
            _ => return None,
        };
        Some(match key.split_at(start) {
            (start, b"notoptions") => Self::Absent(start),
            (start, name) => Self::Present { list: [start, b"notoptions"].concat(), name },
        })
    }

    pub(super) fn is_alloptions(space: &Space, name: &[u8]) -> bool {
        *space.group == *b"options" && name[space.start.len()..] == *b"alloptions"
    }
}

/// A key whose header is read right after a write, in the same round trip.
pub struct Witness {
    /// Its name in Redis.
    pub name: Vec<u8>,
    head: Option<Head>,
}

impl Witness {
    /// One for the key `name`.
    pub fn new(name: Vec<u8>) -> Self {
        Self { name, head: None }
    }

    /// Whether the key was read, and held something other than the record `identity`.
    pub fn changed_from(&self, identity: Option<Identity>) -> bool {
        self.head.as_ref().is_some_and(|head| Some(head.identity) != identity)
    }

    pub(super) fn ask(batch: &mut Batch, witnesses: &[Self]) -> usize {
        let first = batch.len();
        witnesses.iter().for_each(|witness| _ = Head::ask_for(batch, &witness.name, HEADER_BYTES));
        first
    }

    pub(super) fn learn(witnesses: &mut [Self], replies: &[Value]) {
        for (witness, replies) in witnesses.iter_mut().zip(replies.chunks(2)) {
            witness.head = Head::from_replies(replies).ok();
        }
    }
}

impl Store {
    /// Whether `witness` saw a value.
    pub fn saw_value(&self, space: &Space, witness: &Witness) -> bool {
        self.state(space, witness.head.as_ref().and_then(|head| head.header.as_ref()), self.now())
            == State::Live
    }

    /// Lets worker memory answer a second read of `name`, and nothing that was prefetched.
    pub fn prepare_repeated_read(&mut self, name: &[u8]) {
        self.prefetch.take_staged(name);
        if !self.memory.contains(name) {
            self.memory.settle();
        }
    }

    /// Makes the next read of `name` ask Redis.
    pub fn forget(&mut self, name: &[u8]) {
        self.memory.remove(name);
        self.prefetch.take_staged(name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_paired_with_their_list() {
        let present = |list: &[u8], name| Some(OptionKey::Present { list: list.to_vec(), name });
        assert_eq!(OptionKey::of(b"options", b"a:b"), present(b"notoptions", b"a:b"));
        assert_eq!(OptionKey::of(b"site-options", b"2:a:b"), present(b"2:notoptions", b"a:b"));
        assert_eq!(OptionKey::of(b"site-options", b"2:notoptions"), Some(OptionKey::Absent(b"2:")));
        assert_eq!(OptionKey::of(b"posts", b"notoptions"), None);
    }
}
