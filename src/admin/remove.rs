//! Deletes records, but only those that are still the ones that were seen.

use std::collections::BTreeMap;

use super::inspect::Inspected;
use super::{Error, Namespace, refused};
use crate::link::{Batch, Value, resp, slot};

/// Declares no flags, so a full server runs it too.
const SCRIPT: &str = "local n = 0 for i, key in ipairs(KEYS) do \
    if redis.pcall('GETRANGE', key, 0, 15) == ARGV[i] then n = n + redis.call('DEL', key) end end return n";
const KEYS_PER_CALL: usize = 100;

/// Returns how many were deleted.
pub(super) fn unchanged(namespace: &mut Namespace<'_>, records: &[&Inspected]) -> Result<u64, Error> {
    let mut slots: BTreeMap<u16, Vec<&Inspected>> = BTreeMap::new();
    for record in records {
        slots
            .entry(if namespace.link.is_cluster() { slot(&record.name) } else { 0 })
            .or_default()
            .push(record);
    }
    let chunks: Vec<_> = slots.values().flat_map(|records| records.chunks(KEYS_PER_CALL)).collect();
    let mut batch = Batch::new();
    for chunk in &chunks {
        let count = chunk.len().to_string();
        let mut command = vec![b"EVAL".as_slice(), SCRIPT.as_bytes(), count.as_bytes()];
        command.extend(chunk.iter().map(|record| record.name.as_slice()));
        command.extend(chunk.iter().map(|record| record.identity.0.as_slice()));
        batch.push(&chunk[0].name, &command);
    }
    let mut deleted = 0;
    for (chunk, reply) in chunks.into_iter().zip(namespace.run(&batch)?) {
        deleted += match reply {
            Value::Int(count) => count.unsigned_abs(),
            _ => without_script(namespace, chunk)?,
        };
    }
    Ok(deleted)
}

/// Deletes whatever the keys hold by now, which also revokes a lease.
pub(super) fn outright(namespace: &mut Namespace<'_>, records: &[&Inspected]) -> Result<u64, Error> {
    let mut batch = Batch::new();
    records.iter().for_each(|record| _ = batch.push(&record.name, &[b"DEL", &record.name]));
    let count =
        |reply: &Value| resp::number(reply).map(i64::unsigned_abs).ok_or_else(|| refused("DEL", reply));
    namespace.run(&batch)?.iter().map(count).sum()
}

/// A conflict leaves the chunk for the next pass. Where transactions are refused too, as on a full
/// server, the second look leaves a window of one round trip, in which the cost is a miss.
fn without_script(namespace: &mut Namespace<'_>, chunk: &[&Inspected]) -> Result<u64, Error> {
    let route = &chunk[0].name;
    let names =
        |records: &[&'_ Inspected]| records.iter().map(|record| record.name.clone()).collect::<Vec<_>>();
    let push = |batch: &mut Batch, command: &[u8], names: &[Vec<u8>]| {
        let arguments: Vec<_> = [command].into_iter().chain(names.iter().map(Vec::as_slice)).collect();
        batch.push(route, &arguments);
    };
    // This transaction drops earlier watches, and shows whether the next would be accepted.
    let mut look = Batch::new();
    look.push(route, &[b"MULTI"]);
    look.push(route, &[b"GETRANGE", route, b"0", b"0"]);
    look.push(route, &[b"EXEC"]);
    push(&mut look, b"WATCH", &names(chunk));
    let first_head = look.len();
    chunk.iter().for_each(|record| _ = look.push(route, &[b"GETRANGE", &record.name, b"0", b"15"]));
    let replies = namespace.run(&look)?;
    let is_same = |(record, head): (&&'_ Inspected, &Value)| matches!(head, Value::BulkString(bytes) if *bytes == record.identity.0);
    let same: Vec<_> = chunk
        .iter()
        .zip(&replies[first_head..])
        .filter(|pair| is_same(*pair))
        .map(|(record, _)| *record)
        .collect();
    if same.is_empty() || replies[..first_head].iter().any(resp::is_error) {
        return outright(namespace, &same);
    }
    let mut delete = Batch::continuing();
    delete.push(route, &[b"MULTI"]);
    push(&mut delete, b"DEL", &names(&same));
    delete.push(route, &[b"EXEC"]);
    match &namespace.run(&delete)?[..] {
        [_, _, Value::Array(counts)] => {
            Ok(counts.iter().filter_map(resp::number).map(i64::unsigned_abs).sum())
        }
        [_, queued, _] if resp::is_error(queued) => Err(refused("DEL", queued)),
        _ => Ok(0),
    }
}
