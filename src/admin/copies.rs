//! Finds and removes what may have been derived from database rows, after plain SQL has changed unknown ones.

use std::collections::BTreeSet;

use super::inspect::{Inspected, State, inspect};
use super::scan::{COUNT, scan_once, start};
use super::{Error, Namespace, refused, remove};
use crate::codec::{self, Format};
use crate::database::GroupKind;
use crate::link::{Batch, Value};
use crate::record::{Header, Role};

/// The most transients whose values are held in memory at a time.
const VALUES_PER_READ: usize = 16;

/// Scans the namespace and returns its groups of rows and of query results, which the caller must flush.
/// In the other groups it deletes each value but locks and integers, which may be counters. It deletes a
/// transient only if its payload contains `transient_filter`.
pub fn remove_copies(
    namespace: &mut Namespace<'_>,
    transient_filter: Option<&[u8]>,
) -> Result<BTreeSet<Vec<u8>>, Error> {
    let mut position = start(namespace)?;
    let pattern = namespace.keyspace.pattern(None, None);
    let mut copy_groups = BTreeSet::new();
    while position.primary < namespace.link.primaries() {
        let mut keys = scan_once(namespace, &mut position, &pattern, COUNT)?;
        let copies = keys.extract_if(.., |(_, key)| GroupKind::of(&key.group).holds_copies());
        copy_groups.extend(copies.map(|(_, key)| key.group));
        keys.retain(|(_, key)| transient_filter.is_some() || !is_transient_group(&key.group));

        let records = inspect(namespace, keys)?;
        let (transients, mut stale): (Vec<_>, Vec<_>) = records
            .iter()
            .filter(|record| is_removable(record))
            .partition(|record| is_transient_group(&record.parts.group));
        for chunk in transients.chunks(VALUES_PER_READ) {
            stale.extend(filter_by_payload(namespace, chunk, transient_filter.unwrap_or_default())?);
        }
        remove::unchanged(namespace, &stale)?;
    }
    Ok(copy_groups)
}

fn is_transient_group(group: &[u8]) -> bool {
    matches!(group, b"transient" | b"site-transient")
}

/// A lease is removable, so that a value which is being computed from the old rows is not stored.
fn is_removable(record: &Inspected) -> bool {
    let may_be_counter = |header: &Header| {
        header.encoding.format == Format::Integer as u8
            && header.role != Role::Copy
            && !header.remembered
            && !is_transient_group(&record.parts.group)
    };
    matches!(record.state, State::Live | State::Expired | State::Lease)
        && record.header.as_ref().is_some_and(|header| header.role != Role::Lock && !may_be_counter(header))
}

/// Those of `records` whose uncompressed payload contains `needle`. Both serializers store strings verbatim.
fn filter_by_payload<'a>(
    namespace: &mut Namespace<'_>,
    records: &[&'a Inspected],
    needle: &[u8],
) -> Result<Vec<&'a Inspected>, Error> {
    if needle.is_empty() {
        return Ok(records.to_vec());
    }
    let contains_needle = |bytes: &[u8]| {
        let header = Header::parse(bytes)?;
        let (_, payload) = codec::unpack(header.encoding, bytes.get(header.size()..)?)?;
        Some(payload.windows(needle.len()).any(|window| window == needle))
    };
    let mut batch = Batch::new();
    records.iter().for_each(|record| _ = batch.push(&record.name, &[b"GET", &record.name]));
    let mut matching = Vec::new();
    for (&record, reply) in records.iter().zip(namespace.run(&batch)?) {
        match reply {
            Value::BulkString(bytes) if contains_needle(&bytes) == Some(true) => matching.push(record),
            Value::BulkString(_) | Value::Nil => {}
            other => return Err(refused("GET", &other)),
        }
    }
    Ok(matching)
}
