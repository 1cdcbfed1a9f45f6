//! The conditions of a guarded write, and the part of a record that they look at.

use core::fmt::NumBuffer;

use super::{Error, refusal};
use crate::clock::Micros;
use crate::link::{Batch, Value};
use crate::record::{Header, Identity, Kind, MAX_HEAD_BYTES, Role, Seal};

/// When a record may replace what its key holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Guard {
    /// Always.
    None,
    /// Always, and say what was there.
    Report,
    /// Only over this very record.
    Same(Identity),
    /// Over the miss that was `seen`, nothing, or a bare lease on something from `before`.
    Fill { seen: Identity, before: Micros },
    /// Over nothing, or a tombstone or bare lease from `before`.
    Vacant { before: Micros },
    /// Over an untagged value that has the record's own seal and is unexpired `now`. If the record `seen`
    /// is still there, it is known to be one.
    Live { seen: Identity, now: Micros },
    /// Over anything but a lock written `after` this time, or other data written after it if it `spares_data`.
    Outdated { after: Micros, spares_data: bool },
    /// Only over the record with this token.
    Token(u64),
}

impl Guard {
    /// The mode, an identity and a time. In mode `O` the identity's first byte is a flag.
    pub(super) fn encode(self) -> [u8; 25] {
        let (mode, Identity(seen), time) = match self {
            Self::None => (b'N', Identity::ABSENT, 0),
            Self::Report => (b'R', Identity::ABSENT, 0),
            Self::Same(seen) => (b'S', seen, 0),
            Self::Fill { seen, before } => (b'F', seen, before),
            Self::Vacant { before } => (b'V', Identity::ABSENT, before),
            Self::Live { now, .. } => (b'L', Identity::ABSENT, now),
            Self::Outdated { after, spares_data } => (b'O', Identity::of(&[spares_data.into()]), after),
            Self::Token(token) => (b'T', Identity(u128::from(token).to_be_bytes()), 0),
        };
        let mut bytes = [mode; 25];
        bytes[1..17].copy_from_slice(&seen);
        bytes[17..].copy_from_slice(&time.to_be_bytes());
        bytes
    }

    pub(super) fn allows(self, old: &Head, seal: Seal) -> bool {
        let free = |kinds: &[Kind], before| {
            old.identity == Identity::ABSENT
                || old.header.as_ref().is_some_and(|old| kinds.contains(&old.kind) && old.written_at < before)
        };
        match self {
            Self::None | Self::Report => true,
            Self::Same(seen) => old.identity == seen,
            Self::Fill { seen, before } => old.identity == seen || free(&[Kind::Lease], before),
            Self::Vacant { before } => free(&[Kind::Lease, Kind::Tombstone], before),
            Self::Live { now, .. } => old.header.as_ref().is_some_and(|old| {
                old.kind == Kind::Value && old.tags.is_empty() && old.seal == seal && !old.has_expired(now)
            }),
            Self::Outdated { after, spares_data } => !old.header.as_ref().is_some_and(|old| {
                let is_spared = old.role == Role::Lock || old.role == Role::Data && spares_data;
                old.kind == Kind::Value && !old.remembered && is_spared && old.written_at > after
            }),
            Self::Token(token) => old.identity.get_token() == token,
        }
    }
}

/// The start of what a key holds.
#[derive(Clone, Debug)]
pub struct Head {
    /// Its identity.
    pub identity: Identity,
    /// `None` if the key is absent or unreadable.
    pub header: Option<Header>,
}

impl Head {
    /// Asks for the head of `name`; [`Self::from_replies`] reads the two replies from the returned index.
    pub fn ask(batch: &mut Batch, name: &[u8]) -> usize {
        Self::ask_for(batch, name, MAX_HEAD_BYTES)
    }

    /// The same, for only so many `bytes`: a record whose tags do not fit will count as unreadable.
    pub(super) fn ask_for(batch: &mut Batch, name: &[u8], bytes: usize) -> usize {
        let index = Self::ask_start(batch, name, bytes);
        batch.push(name, &[b"STRLEN", name]);
        index
    }

    /// Asks for the first `bytes` alone.
    pub(super) fn ask_start(batch: &mut Batch, name: &[u8], bytes: usize) -> usize {
        batch
            .push(name, &[b"GETRANGE", name, b"0", (bytes - 1).format_into(&mut NumBuffer::new()).as_bytes()])
    }

    /// The head in `bytes`, without a check of the record's length.
    pub(super) fn of(bytes: &[u8]) -> Self {
        Self { identity: Identity::of(bytes), header: Header::parse_head(bytes) }
    }

    /// Reads a head and a length. A key of another type counts as absent.
    pub fn from_replies(replies: &[Value]) -> Result<Self, Error> {
        match replies {
            [Value::BulkString(bytes), Value::Int(length), ..] => Ok(Self {
                identity: Identity::of(bytes),
                header: Header::parse_head(bytes).filter(|header| header.record_size() as i64 == *length),
            }),
            [Value::ServerError(error), ..] if error.code() == "WRONGTYPE" => {
                Ok(Self { identity: Identity::ABSENT, header: None })
            }
            _ => Err(replies
                .iter()
                .take(2)
                .find_map(refusal)
                .unwrap_or(Error::Refused("GETRANGE gave no string".into()))),
        }
    }
}
