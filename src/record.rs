//! The bytes stored under a data key: a fixed header, the tags, then the payload.
//!
//! `docs/architecture.md` has the layout. The scripts in `store` read the same offsets.

use smallvec::SmallVec;

use crate::clock::Micros;

/// The size of a header.
pub const HEADER_BYTES: usize = 80;
/// The most tags on one record.
pub const MAX_TAGS: usize = 32;
/// The longest tag.
pub const MAX_TAG_BYTES: usize = 255;
/// The most that a header and its tags can take.
pub const MAX_HEAD_BYTES: usize = HEADER_BYTES + MAX_TAGS * (9 + MAX_TAG_BYTES);

/// A byte that starts no text, and the format's version.
const MAGIC: [u8; 2] = [0xC1, 1];
const TAG_BYTES_AT: usize = 68;

/// The first 16 bytes of whatever a key holds, padded with zeros. No two writes share them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity(pub [u8; 16]);

impl Identity {
    /// That of a key that does not exist, or is no string.
    pub const ABSENT: Self = Self([0; 16]);

    /// That of `bytes`, be they a record or not.
    pub fn of(bytes: &[u8]) -> Self {
        let mut identity = Self::ABSENT;
        let length = bytes.len().min(16);
        identity.0[..length].copy_from_slice(&bytes[..length]);
        identity
    }

    /// [`Header::remembered`].
    pub fn is_remembered(self) -> bool {
        self.0[5] != 0
    }

    /// [`Header::role`].
    pub fn get_role(self) -> Role {
        Role::from_byte(self.0[6])
    }

    /// [`Header::token`].
    pub fn get_token(self) -> u64 {
        u128::from_be_bytes(self.0) as u64
    }
}

/// The tokens of the cache's, the site's and the group's stamps.
pub type Seal = [u64; 3];

/// What a record stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// A cached value.
    Value = 1,
    /// The trace of a recent delete.
    #[default]
    Tombstone = 2,
    /// A computation under way, with no value to serve meanwhile.
    Lease = 3,
}

/// What an invalidation that is repeated or replayed may do to a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// A value that may be the only copy of its data, or a plain tombstone.
    #[default]
    Data = 0,
    /// A copy of database rows, which may always be dropped.
    Copy = 1,
    /// A lock, which only an invalidation from after it was taken may remove.
    Lock = 2,
    /// A tombstone that refuses every fill while it exists, because a COMMIT is under way.
    Fence = 3,
}

impl Role {
    fn from_byte(byte: u8) -> Self {
        [Self::Copy, Self::Lock, Self::Fence].into_iter().find(|&role| role as u8 == byte).unwrap_or_default()
    }
}

/// How a payload is encoded, as the codes of [`crate::codec`]. Unknown codes are kept, not refused:
/// such a record still counts as a value for `add` and `delete`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    /// How the value became bytes.
    pub format: u8,
    /// How those were compressed.
    pub compression: u8,
}

/// A tag, and the token that its stamp had when the value's computation began.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag {
    /// The name, of at most [`MAX_TAG_BYTES`].
    pub name: Vec<u8>,
    /// The token.
    pub token: u64,
}

/// Everything in a record but the payload. Times are on Redis's clock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// What the record stands for.
    pub kind: Kind,
    /// How the payload is encoded.
    pub encoding: Encoding,
    /// Whether `ocp_remember` wrote it, so that its expiry binds even within a request.
    pub remembered: bool,
    /// Whether the record is a copy of rows, a lock, a fence or other data.
    pub role: Role,
    /// Unique to the write. For a leased record it is also the owner's proof.
    pub token: u64,
    /// The stamps it was written under.
    pub seal: Seal,
    /// When it was written. A lease inherits this from the record that it replaced.
    pub written_at: Micros,
    /// When the value stops being fresh, or 0 for never.
    pub expires_at: Micros,
    /// When the lease ends, or 0 for none.
    pub leased_until: Micros,
    /// How long the value took to compute, in microseconds.
    pub cost: u32,
    /// The payload's length.
    pub length: u32,
    /// The payload's CRC-32; 0 for an integer, which a script changes in place.
    pub checksum: u32,
    /// The tags.
    pub tags: Vec<Tag>,
}

impl Header {
    /// Fills in the length and checksum of `payload`.
    pub fn describe(&mut self, payload: &[u8]) {
        self.length = payload.len() as u32;
        self.checksum = self.checksum_of(payload);
    }

    /// What a record starts with: the header and tags.
    pub fn to_bytes(&self) -> SmallVec<u8, HEADER_BYTES> {
        let mut fixed = [0; HEADER_BYTES];
        fixed[..16].copy_from_slice(&self.identity().0);
        let [cache, site, group] = self.seal;
        let longs = [cache, site, group, self.written_at, self.expires_at, self.leased_until];
        fixed[16..64].copy_from_slice(longs.map(u64::to_be_bytes).as_flattened());
        let shorts = [self.cost, (self.size() - HEADER_BYTES) as u32, self.length, self.checksum];
        fixed[64..].copy_from_slice(shorts.map(u32::to_be_bytes).as_flattened());
        let mut bytes = SmallVec::from(fixed);
        for tag in &self.tags {
            bytes.extend(tag.token.to_be_bytes());
            bytes.push(tag.name.len() as u8);
            bytes.extend(&tag.name);
        }
        bytes
    }

    /// The whole record, with `payload`'s length and checksum filled in here too.
    pub fn assemble(&mut self, payload: &[u8]) -> Vec<u8> {
        self.describe(payload);
        [&self.to_bytes(), payload].concat()
    }

    /// That of the record.
    pub fn identity(&self) -> Identity {
        let Encoding { format, compression } = self.encoding;
        let (kind, remembered, role) = (self.kind as u8, self.remembered.into(), self.role as u8);
        let start = [MAGIC[0], MAGIC[1], kind, format, compression, remembered, role, 0];
        Identity::of([start, self.token.to_be_bytes()].as_flattened())
    }

    /// Reads the header and tags from the start of a record; [`MAX_HEAD_BYTES`] of it always suffice.
    pub fn parse_head(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader(bytes.strip_prefix(&MAGIC)?);
        let [kind, format, compression, remembered, role, _] = reader.take()?;
        let mut header = Self {
            kind: [Kind::Value, Kind::Tombstone, Kind::Lease]
                .into_iter()
                .find(|&known| known as u8 == kind)?,
            encoding: Encoding { format, compression },
            remembered: remembered != 0,
            role: Role::from_byte(role),
            token: reader.long()?,
            seal: [reader.long()?, reader.long()?, reader.long()?],
            written_at: reader.long()?,
            expires_at: reader.long()?,
            leased_until: reader.long()?,
            cost: reader.short()?,
            ..Self::default()
        };
        let tag_bytes = reader.short()? as usize;
        header.length = reader.short()?;
        header.checksum = reader.short()?;
        let mut tags = Reader(reader.slice(tag_bytes)?);
        while !tags.0.is_empty() && header.tags.len() < MAX_TAGS {
            let token = tags.long()?;
            let [length] = tags.take()?;
            header.tags.push(Tag { name: tags.slice(length.into())?.to_vec(), token });
        }
        tags.0.is_empty().then_some(header)
    }

    /// The size of the header and tags, as the first [`HEADER_BYTES`] of a record state it.
    pub fn head_size(bytes: &[u8]) -> Option<usize> {
        let tag_bytes = Reader(bytes.get(TAG_BYTES_AT..).filter(|_| bytes.starts_with(&MAGIC))?).short()?;
        Some(HEADER_BYTES + tag_bytes as usize).filter(|&size| size <= MAX_HEAD_BYTES)
    }

    /// Reads a whole record, and checks its payload.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let header = Self::parse_head(bytes)?;
        let intact = header.record_size() == bytes.len()
            && header.checksum_of(&bytes[header.size()..]) == header.checksum;
        intact.then_some(header)
    }

    /// The size of the header and tags, which is where the payload starts.
    pub fn size(&self) -> usize {
        HEADER_BYTES + self.tags.iter().map(|tag| 9 + tag.name.len()).sum::<usize>()
    }

    /// The size of the whole record.
    pub fn record_size(&self) -> usize {
        self.size() + self.length as usize
    }

    /// Whether the value's time is up.
    #[inline]
    pub fn has_expired(&self, now: Micros) -> bool {
        self.expires_at != 0 && self.expires_at <= now
    }

    fn checksum_of(&self, payload: &[u8]) -> u32 {
        if self.encoding.format == crate::codec::Format::Integer as u8 { 0 } else { crc32fast::hash(payload) }
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn slice(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.slice(N)?.try_into().ok()
    }

    fn long(&mut self) -> Option<u64> {
        self.take().map(u64::from_be_bytes)
    }

    fn short(&mut self) -> Option<u32> {
        self.take().map(u32::from_be_bytes)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn header() -> impl Strategy<Value = Header> {
        let tag =
            (vec(any::<u8>(), 0..=MAX_TAG_BYTES), any::<u64>()).prop_map(|(name, token)| Tag { name, token });
        (any::<[u64; 7]>(), vec(tag, 0..=MAX_TAGS)).prop_map(|(numbers, tags)| Header {
            kind: Kind::Value,
            role: Role::from_byte(numbers[0] as u8 % 4),
            token: numbers[0],
            seal: [numbers[1], numbers[2], numbers[3]],
            written_at: numbers[4],
            expires_at: numbers[5],
            leased_until: numbers[6],
            tags,
            ..Header::default()
        })
    }

    #[test]
    fn version_one_is_laid_out_as_documented() {
        let stored = hex::decode(concat!(
            "c101010100010000",
            "0000000000000009",
            "000000000000000100000000000000020000000000000003",
            "000000000000000400000000000000050000000000000006",
            "000000070000000a00000002d8932aac",
            "00000000000000080174",
            "6869",
        ));
        let mut header = Header {
            kind: Kind::Value,
            encoding: Encoding { format: 1, compression: 0 },
            remembered: true,
            token: 9,
            seal: [1, 2, 3],
            written_at: 4,
            expires_at: 5,
            leased_until: 6,
            cost: 7,
            tags: vec![Tag { name: b"t".to_vec(), token: 8 }],
            ..Header::default()
        };
        assert_eq!(header.assemble(b"hi"), stored.unwrap());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn records_parse_back(mut header in header(), payload: Vec<u8>) {
            let bytes = header.assemble(&payload);
            prop_assert_eq!(header.identity(), Identity::of(&bytes));
            prop_assert_eq!(&bytes[header.size()..], payload);
            prop_assert_eq!(Header::parse_head(&bytes[..bytes.len().min(MAX_HEAD_BYTES)]), Some(header.clone()));
            prop_assert_eq!(Header::parse(&bytes), Some(header));
        }

        #[test]
        fn damage_is_noticed(mut header in header(), payload in vec(any::<u8>(), 1..99), at: prop::sample::Index) {
            let mut bytes = header.assemble(&payload);
            prop_assert_eq!(Header::parse(&bytes[..at.index(bytes.len())]), None);
            bytes[header.size() + at.index(payload.len())] ^= 1;
            prop_assert_eq!(Header::parse(&bytes), None);
        }
    }
}
