//! Writes in Redis transactions: deletes, and the guarded write on servers that deny scripts.
//!
//! Where WATCH is denied too, only an absent key can be written safely, with SET NX.

use super::guard::{Guard, Head};
use super::postpone::opt_out;
use super::put::{Landing, Put};
use super::{Error, Store, refusal};
use crate::link::{Batch, Value};
use crate::record::{Identity, Kind, MAX_HEAD_BYTES};

/// Keeps one transaction to well under a millisecond of Redis's time.
pub(super) const RECORDS_PER_TRANSACTION: usize = 100;

impl Store {
    /// Lands `puts`, whose keys one command must be able to name.
    pub(super) fn watch_and_write(&mut self, puts: &mut [&mut Put<'_>]) -> Result<(), Error> {
        let route = puts[0].name;
        // A conflict on one key aborts all, so the others get another turn.
        for _ in 0..4 {
            // The empty transaction shows that MULTI is allowed, without which the SETs below would run
            // unguarded.
            let mut look = Batch::new();
            look.push(route, &[b"MULTI"]);
            look.push(route, &[b"EXEC"]);
            let names = puts.iter().map(|put| put.name);
            look.push(route, &[b"WATCH".as_slice()].into_iter().chain(names.clone()).collect::<Vec<_>>());
            names.for_each(|name| _ = Head::ask(&mut look, name));
            let replies = self.run(&look)?;
            let denial = replies.values[..3].iter().find_map(refusal);

            let mut write = Batch::continuing();
            if denial.is_none() {
                write.push(route, &[b"MULTI"]);
            }
            let mut sent: Vec<(&mut &mut Put<'_>, Head, usize)> = Vec::new();
            for (put, head) in puts.iter_mut().zip(replies.values[3..].chunks(2)) {
                // A key named twice holds the first of its records by the time of the second.
                let head = match sent.iter().rfind(|(earlier, ..)| earlier.name == put.name) {
                    Some((earlier, ..)) => {
                        Ok(Head { identity: earlier.identity(), header: Some(earlier.header.clone()) })
                    }
                    None => Head::from_replies(head),
                };
                match (head, &denial) {
                    (Err(error), _) => put.landing = Landing::Rejected(error),
                    (Ok(head), _) if !put.guard.allows(&head, put.header.seal) => {
                        put.landing = Landing::Refused(head)
                    }
                    (Ok(head), _) if put.only_if_present && head.identity == Identity::ABSENT => {
                        put.landing = Landing::Written(Some(head));
                    }
                    // A lease could be taken with NX, but then neither published nor released.
                    (Ok(head), Some(error))
                        if put.header.kind == Kind::Lease
                            || put.guard != Guard::Report && head.identity != Identity::ABSENT =>
                    {
                        put.landing = Landing::Rejected(error.clone());
                    }
                    (Ok(head), _) => {
                        let index = put.push_set(&mut write, denial.is_some() && put.guard != Guard::Report);
                        sent.push((put, head, index));
                    }
                }
            }
            // An empty transaction is sent too: a watch left behind would abort a later one.
            if sent.is_empty() && denial.is_some() {
                return Ok(());
            }
            let exec = denial.is_none().then(|| write.push(route, &[b"EXEC"]));
            write.mark_as_change();
            let replies = self.run(&write)?;
            for (put, head, index) in sent {
                let results =
                    [&replies.values[index], exec.map_or(&Value::Okay, |exec| &replies.values[exec])];
                let inner = if let Value::Array(inner) = results[1] { inner.get(index - 1) } else { None };
                put.landing = match results.into_iter().chain(inner).find_map(refusal) {
                    Some(error) => Landing::Rejected(error),
                    None if results.contains(&&Value::Nil) => Landing::Pending,
                    None => Landing::Written(Some(head)),
                };
            }
            if exec.is_none_or(|exec| replies.values[exec] != Value::Nil) {
                break;
            }
        }
        for put in puts.iter_mut().filter(|put| put.is_pending()) {
            put.landing = Landing::Refused(Head { identity: Identity::ABSENT, header: None });
        }
        Ok(())
    }
}

/// Adds tombstones that say what they replace. Were MULTI refused, they would still be written.
pub(super) fn push_deletes<'a>(batch: &mut Batch<'a>, puts: &[&mut Put<'a>], untracked: bool) {
    for chunk in puts.chunks(RECORDS_PER_TRANSACTION) {
        if untracked {
            opt_out(batch, chunk[0].name);
        }
        batch.push(chunk[0].name, &[b"MULTI"]);
        for put in chunk {
            Head::ask_start(batch, put.name, MAX_HEAD_BYTES);
            put.push_set(batch, false);
        }
        batch.push(chunk[0].name, &[b"EXEC"]);
    }
}

/// Reads the replies to [`push_deletes`].
pub(super) fn land_deletes(mut replies: &[Value], puts: &mut [&mut Put<'_>], untracked: bool) {
    for chunk in puts.chunks_mut(RECORDS_PER_TRANSACTION) {
        replies = &replies[usize::from(untracked)..];
        let Some([multi, queued @ .., exec]) = replies.split_off(..2 * chunk.len() + 2) else { return };
        let results = match exec {
            Value::Array(results) if results.len() == queued.len() => results,
            _ => queued,
        };
        let aborted =
            refusal(multi).is_none().then(|| queued.iter().chain([exec]).find_map(refusal)).flatten();
        for (put, [old, set]) in chunk.iter_mut().zip(results.as_chunks().0) {
            let old: &[u8] = if let Value::BulkString(bytes) = old { bytes } else { &[] };
            put.landing = match (set, aborted.clone().or_else(|| refusal(set))) {
                (Value::Okay | Value::Nil, None) => Landing::Written(Some(Head::of(old))),
                (_, error) => {
                    Landing::Rejected(error.unwrap_or(Error::Refused("the transaction did not run".into())))
                }
            };
        }
    }
}
