//! Tells from a key's header and its stamps what it holds. No value is read.

use core::fmt::NumBuffer;
use std::collections::BTreeMap;

use super::{Error, Namespace, has_code, refused};
use crate::clock::Micros;
use crate::key::{Cover, DataKey};
use crate::link::{Batch, Value};
use crate::record::{HEADER_BYTES, Header, Identity, Kind};

/// What a data key holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// Nothing.
    Absent,
    /// Something that this version did not write.
    Unreadable,
    /// A value that can be read.
    Live,
    /// A value past its expiry, kept for `ocp_remember`'s `stale` option.
    Expired,
    /// The trace of a delete, which guards against stale fills until it expires.
    Tombstone,
    /// A computation under way, with no value to serve.
    Lease,
    /// A value whose stamp is gone for good: the index is into cache, site, group, then its tags.
    Dead(usize),
}

pub(crate) struct Inspected {
    pub name: Vec<u8>,
    pub parts: DataKey,
    pub identity: Identity,
    pub header: Option<Header>,
    pub state: State,
}

/// The stamps are read after the headers. A token never returns, so a record that is dead by them
/// stays dead, whereas in the other order a record could be newer than the stamps it is judged by.
pub(crate) fn inspect(
    namespace: &mut Namespace<'_>,
    keys: Vec<(Vec<u8>, DataKey)>,
) -> Result<Vec<Inspected>, Error> {
    let absent = |(name, parts)| Inspected {
        name,
        parts,
        identity: Identity::ABSENT,
        header: None,
        state: State::Absent,
    };
    let mut records: Vec<_> = keys.into_iter().map(absent).collect();
    let tagged = read_heads(namespace, records.iter_mut().map(|record| (record, HEADER_BYTES)).collect())?;
    read_heads(namespace, tagged)?;

    let mut tokens = BTreeMap::new();
    let mut batch = Batch::new();
    let mut reply_of = |cover: Cover<'_>| {
        let name = namespace.keyspace.stamp(cover);
        *tokens.entry(name).or_insert_with_key(|name| batch.push(name, &[b"GET", name]))
    };
    let mut seals = Vec::with_capacity(records.len());
    for Inspected { parts, header, .. } in &records {
        let sealed = header.iter().filter(|header| header.kind == Kind::Value).flat_map(|header| {
            let covers = [Cover::Cache, Cover::Scope(parts.scope), Cover::Group(&parts.group)];
            let tags = header.tags.iter().map(|tag| (Cover::Tag(&tag.name), tag.token));
            covers.into_iter().zip(header.seal).chain(tags)
        });
        seals.push(sealed.map(|(cover, token)| (reply_of(cover), token)).collect::<Vec<_>>());
    }
    let current = namespace.run(&batch)?.iter().map(stamp_token).collect::<Result<Vec<_>, _>>()?;
    let now = namespace.now();
    for (record, seal) in records.iter_mut().zip(seals) {
        if let Some(header) = &record.header {
            let broken = seal.iter().position(|&(reply, token)| current[reply] != Some(token));
            record.state = judge(header, broken, now);
        }
    }
    Ok(records)
}

/// Records, each with how many of its bytes to read.
type Wanted<'a> = Vec<(&'a mut Inspected, usize)>;

/// Returns the records whose header says that tags follow it.
fn read_heads<'a>(namespace: &mut Namespace<'_>, wanted: Wanted<'a>) -> Result<Wanted<'a>, Error> {
    let mut batch = Batch::new();
    for (record, bytes) in &wanted {
        let mut last = NumBuffer::new();
        batch.push(
            &record.name,
            &[b"GETRANGE", &record.name, b"0", (bytes - 1).format_into(&mut last).as_bytes()],
        );
    }
    let mut tagged = Vec::new();
    for ((record, bytes), reply) in wanted.into_iter().zip(namespace.run(&batch)?) {
        record.state = State::Unreadable;
        match reply {
            Value::BulkString(head) if head.is_empty() => record.state = State::Absent,
            Value::BulkString(head) => {
                record.identity = Identity::of(&head);
                record.header = Header::parse_head(&head);
                tagged
                    .extend(Header::head_size(&head).filter(|&size| size > bytes).map(|size| (record, size)));
            }
            other if has_code(&other, "WRONGTYPE") => {}
            other => return Err(refused("GETRANGE", &other)),
        }
    }
    Ok(tagged)
}

/// A stamp from before a failover still counts here; the next cache call replaces it.
fn stamp_token(reply: &Value) -> Result<Option<u64>, Error> {
    match reply {
        Value::BulkString(bytes) => Ok(match bytes.as_chunks() {
            ([token, _origin], []) => Some(u64::from_be_bytes(*token)),
            _ => None,
        }),
        Value::Nil => Ok(None),
        other if has_code(other, "WRONGTYPE") => Ok(None),
        other => Err(refused("GET", other)),
    }
}

fn judge(header: &Header, broken: Option<usize>, now: Micros) -> State {
    match (header.kind, broken) {
        (Kind::Tombstone, _) => State::Tombstone,
        (Kind::Lease, _) => State::Lease,
        (Kind::Value, Some(_)) if header.leased_until > now => State::Lease,
        (Kind::Value, Some(stamp)) => State::Dead(stamp),
        (Kind::Value, None) if header.has_expired(now) => State::Expired,
        (Kind::Value, None) => State::Live,
    }
}
