//! The guarded write as calls of `guard.lua`, and what their refusal says about the server.

use core::fmt::NumBuffer;
use std::ops::Range;
use std::sync::LazyLock;

use sha1::{Digest, Sha1};

use std::rc::Rc;

use super::deletions::DeletionCheck;
use super::guard::{Guard, Head};
use super::postpone::opt_out;
use super::put::{Landing, Put};
use super::stamp::Stamp;
use super::{Error, Store, refusal};
use crate::link::{Batch, Value};
use crate::record::{Identity, Seal};

static SCRIPT: LazyLock<String> = LazyLock::new(|| minified(include_str!("guard.lua")));
static DIGEST: LazyLock<String> = LazyLock::new(|| hex::encode(Sha1::digest(&*SCRIPT)));
/// Redis may track all of a call's keys again at each read in it, so a call's time grows with their square.
const RECORDS_PER_CALL: usize = 16;
/// How long a parcel outlives a connection that was lost before its script.
const PARCEL_SECONDS: &[u8] = b"60";

/// A script without its comments and indentation.
pub(super) fn minified(source: &str) -> String {
    source.lines().map(str::trim).filter(|line| !line.starts_with("--")).collect::<Vec<_>>().join("\n")
}

/// What the server has refused.
#[derive(Clone, Copy, Default)]
pub(super) struct Denied {
    pub(super) scripts: bool,
    pub(super) several_keys: bool,
    pub(super) opting_out: bool,
    digests: bool,
    parcels: bool,
}

/// One call in a batch.
pub(super) struct Call {
    /// That of its reply.
    index: usize,
    /// Its share of the records.
    puts: Range<usize>,
    by_digest: bool,
    /// The index of the command that stored its record under another key.
    parcel: Option<usize>,
    opt_out: Option<usize>,
}

impl Store {
    /// Whether a script can read the stamps beside a record, which saves asking for them first.
    pub(super) fn scripts_can_seal(&self) -> bool {
        !self.denied.scripts && self.keys_per_command(2) > 1
    }

    /// Whether a large record can be stored beside its key, for the script to rename. Passed to Lua instead,
    /// it is copied several times while Redis serves nobody else.
    pub(super) fn takes_parcels(&self) -> bool {
        self.scripts_can_seal() && !self.denied.parcels
    }

    /// Adds the calls for `puts`. Given a space's `stamps`, they create those if need be, and fill in what is
    /// open of the records' one seal.
    pub(super) fn push_calls<'a>(
        &self,
        batch: &mut Batch<'a>,
        stamps: &[Rc<Stamp>],
        puts: &[&mut Put<'a>],
    ) -> Vec<Call> {
        let sealing = !stamps.is_empty();
        let (mut calls, mut digits, mut start) = (Vec::new(), NumBuffer::new(), 0);
        while let Some(first) = puts.get(start) {
            let most = puts[start..].iter().take(self.keys_per_command(RECORDS_PER_CALL));
            let chunk = &puts[start..][..most.take_while(|put| !put.is_large()).count().max(1)];
            let parcel = (first.is_large() && self.takes_parcels()).then(|| {
                self.keyspace.book("parcel", first.header.token.format_into(&mut NumBuffer::new()).as_bytes())
            });
            let stored = parcel.as_ref().map(|_| batch.len());
            if let Some(parcel) = &parcel {
                batch.begin(parcel, &[b"SET", parcel], 3);
                first.push_record(batch);
                batch.argument(b"EX");
                batch.argument(PARCEL_SECONDS);
            }
            if sealing && start == 0 {
                self.mint(batch, stamps);
            }

            // A server keeps the scripts that it has run.
            let by_digest =
                (self.script_loaded || start > 0) && self.scripts_can_seal() && !self.denied.digests;
            let [command, script]: [&[u8]; 2] =
                if by_digest { [b"EVALSHA", DIGEST.as_bytes()] } else { [b"EVAL", SCRIPT.as_bytes()] };
            let checks_deletions =
                self.scripts_can_seal() && chunk.iter().any(|put| put.deletion_check.is_some());
            let table = checks_deletions.then(|| self.get_deletion_table_name());
            let keys =
                stamps.len() + chunk.len() + usize::from(parcel.is_some()) + usize::from(checks_deletions);
            let opening = [command, script, keys.format_into(&mut digits).as_bytes()];
            // What the script reads it overwrites, so tracking that would only announce our own write.
            let opts_out = self.can_opt_out()
                && (checks_deletions || !matches!(chunk, [Put { guard: Guard::Vacant { .. }, .. }]));
            let opt_out = opts_out.then(|| opt_out(batch, first.name));
            let index = batch.begin(first.name, &opening, keys + 1 + 3 * chunk.len());
            let names = stamps.iter().map(|stamp| &*stamp.name).chain(chunk.iter().map(|put| put.name));
            names.chain(parcel.as_deref()).chain(table.as_deref()).for_each(|name| batch.argument(name));
            batch.argument(match chunk {
                _ if sealing => b"seal",
                [put] if put.ttl > 0 && parcel.is_none() => shortcut(put),
                _ => b"",
            });
            for put in chunk {
                let mut guard = [put.only_if_present.into(); 39];
                guard[..25].copy_from_slice(&put.guard.encode());
                guard[26..].copy_from_slice(&DeletionCheck::encode(put));
                batch.argument(&guard[..if checks_deletions { 39 } else { 26 }]);
                batch.joined_argument(
                    &put.header.to_bytes(),
                    if parcel.is_some() { &[] } else { put.payload },
                );
                batch.argument(put.ttl.format_into(&mut NumBuffer::new()).as_bytes());
            }
            if let Some(parcel) = &parcel {
                batch.push(parcel, &[b"DEL", parcel]);
            }
            calls.push(Call { index, puts: start..start + chunk.len(), by_digest, parcel: stored, opt_out });
            start += chunk.len();
        }
        calls
    }

    /// Reads the replies to `calls`. Records that another kind of call may yet write stay pending. Returns
    /// whether the deletion table is lost.
    pub(super) fn land_calls(
        &mut self,
        calls: Vec<Call>,
        replies: &[Value],
        puts: &mut [&mut Put<'_>],
    ) -> bool {
        let mut is_table_lost = false;
        for call in calls {
            let (reply, puts) = (&replies[call.index], &mut puts[call.puts.clone()]);
            let unstored = call.parcel.and_then(|index| refusal(&replies[index]));
            call.opt_out.into_iter().for_each(|index| self.learn_opt_out(&replies[index]));
            self.script_loaded |= !matches!(reply, Value::ServerError(_));
            match reply {
                Value::Int(1) => puts[0].landing = Landing::Written(None),
                Value::Array(items) if items.len() == puts.len() + 1 => {
                    is_table_lost |= items.contains(&Value::Int(-1));
                    land_results(parse_seal(&items[0]), &items[1..], puts);
                }
                _ if unstored.is_none() && self.learn_from(&call, reply) => {}
                _ => {
                    let error = unstored.or_else(|| refusal(reply));
                    let error = error.unwrap_or(Error::Refused("the script gave no list".into()));
                    puts.iter_mut().for_each(|put| put.landing = Landing::Rejected(error.clone()));
                }
            }
        }
        is_table_lost
    }

    /// True if `reply` shows that the call is worth making in a plainer way.
    fn learn_from(&mut self, call: &Call, reply: &Value) -> bool {
        match reply {
            Value::ServerError(error) if error.code() == "NOSCRIPT" => self.script_loaded = false,
            _ if is_denial(reply) && call.by_digest => self.denied.digests = true,
            _ if is_denial(reply) && call.parcel.is_some() => self.denied.parcels = true,
            _ => return self.learn_denial(reply),
        }
        true
    }

    /// Notes it if `reply` says that a script was not allowed to run, as opposed to not allowed to write.
    pub(super) fn learn_denial(&mut self, reply: &Value) -> bool {
        match reply {
            Value::ServerError(error) if error.code() == "CROSSSLOT" && !self.denied.several_keys => {
                self.denied.several_keys = true;
            }
            _ if is_denial(reply) => self.denied.scripts = true,
            _ => return false,
        }
        true
    }
}

/// What lets the script write a lone record without weighing its guard in full.
fn shortcut<'a>(put: &'a Put<'_>) -> &'a [u8] {
    match &put.guard {
        Guard::Vacant { .. } | Guard::Fill { seen: Identity::ABSENT, .. } => b"NX",
        Guard::Live { seen: Identity::ABSENT, .. } => b"",
        Guard::Same(seen) | Guard::Fill { seen, .. } | Guard::Live { seen, .. } => &seen.0,
        Guard::None | Guard::Report | Guard::Outdated { .. } | Guard::Token(_) => b"",
    }
}

fn is_denial(reply: &Value) -> bool {
    let Value::ServerError(error) = reply else { return false };
    let passing = ["OOM", "READONLY", "MISCONF", "NOREPLICAS", "non local key", "max number"];
    let details = error.details().unwrap_or_default();
    matches!(error.code(), "ERR" | "NOPERM") && !passing.iter().any(|word| details.contains(word))
}

fn land_results(seal: Option<Seal>, results: &[Value], puts: &mut [&mut Put<'_>]) {
    for (put, result) in puts.iter_mut().zip(results) {
        put.header.seal = seal.unwrap_or(put.header.seal);
        put.landing = match result {
            Value::Array(parts) => {
                match (parts.first(), Head::from_replies(parts.get(1..).unwrap_or_default())) {
                    (Some(Value::Int(1)), head) => Landing::Written(head.ok()),
                    (_, head) => head.map_or_else(Landing::Rejected, Landing::Refused),
                }
            }
            Value::Int(..=0) => Landing::Stale { is_written: false },
            _ => Landing::Written(None),
        };
    }
}

/// The seal that a script read from the stamps, if it was asked to.
fn parse_seal(reply: &Value) -> Option<Seal> {
    let Value::BulkString(bytes) = reply else { return None };
    let ([cache, site, group], []) = bytes.as_chunks() else { return None };
    Some([*cache, *site, *group].map(u64::from_be_bytes))
}
