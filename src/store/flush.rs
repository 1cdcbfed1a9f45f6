//! Flushes, and the pending invalidations that are recorded when Redis does not confirm an invalidation.

use sha2::{Digest, Sha256};

use super::{Error, Store, groups, refusal};
use crate::clock;
use crate::config::NetworkFlush;
use crate::invalidation_log::{Invalidation, KeyCondition};
use crate::key::Cover;
use crate::link::{Batch, Value};

/// For how long Redis remembers that a pending flush has been applied.
const RECEIPT_SECONDS: &[u8] = b"86400";

impl Store {
    /// What `wp_cache_flush()` covers on `site` of a network.
    pub fn flush_reach(&self, site: u64) -> Vec<Invalidation> {
        match self.config.network_flush {
            NetworkFlush::All => vec![Invalidation::Everything],
            NetworkFlush::Site => vec![Invalidation::Scope(Some(site))],
            NetworkFlush::Global => vec![Invalidation::Scope(Some(site)), Invalidation::Scope(None)],
        }
    }

    /// Invalidates `targets`, in time independent of what a flush covers. If Redis does not confirm it,
    /// they are recorded as pending and the result is false.
    pub fn invalidate(&mut self, targets: &[Invalidation]) -> bool {
        let applied = self.apply_or_record(targets);
        targets.iter().filter_map(cover).for_each(|cover| self.stamps.disown(&self.keyspace.stamp(cover)));
        applied
    }

    pub(super) fn apply_or_record(&mut self, targets: &[Invalidation]) -> bool {
        let applied = self
            .connect()
            .and_then(|()| self.apply_invalidations(targets, true).map_err(|error| self.fail_once(error)));
        applied.inspect_err(|error| self.record_pending(targets, error.uncertain())).is_ok()
    }

    /// Applies invalidations that are recorded elsewhere, and stay so if this fails.
    pub fn replay_invalidations(&mut self, invalidations: &[Invalidation]) -> bool {
        self.connect().and_then(|()| self.apply_invalidations(invalidations, false)).is_ok()
    }

    /// Records that `invalidations` must be invalidated before this host reads from Redis again. They may be replayed
    /// late and more than once, so a key's is limited to what has been written so far, and a flush gets an id.
    pub fn record_pending(&mut self, invalidations: &[Invalidation], uncertain: bool) {
        if invalidations.is_empty() {
            return;
        }
        let until_now = match self.has_redis_time() {
            true => KeyCondition::Before(self.now()),
            false => KeyCondition::BeforeWall(clock::wall()),
        };
        let limit = |invalidation: &Invalidation| match invalidation {
            Invalidation::Key(key, KeyCondition::Always | KeyCondition::UnlessLock) => {
                Invalidation::Key(key.clone(), until_now)
            }
            Invalidation::Key(..) | Invalidation::Literal(_) | Invalidation::Once(..) => invalidation.clone(),
            flush => Invalidation::Once(Box::new(flush.clone()), clock::wall()),
        };
        self.invalidation_log.record_pending(&invalidations.iter().map(limit).collect::<Vec<_>>(), uncertain);
        (self.audit_at, self.poll_at) = (0, 0);
    }

    pub(super) fn record_pending_keys<'a>(&mut self, names: impl Iterator<Item = &'a [u8]>, uncertain: bool) {
        let invalidations: Vec<_> = self.parse_key_invalidations(names).collect();
        self.record_pending(&invalidations, uncertain);
    }

    fn parse_key_invalidations<'a>(
        &self,
        names: impl Iterator<Item = &'a [u8]>,
    ) -> impl Iterator<Item = Invalidation> {
        names
            .filter_map(|name| self.keyspace.parse(name))
            .map(|key| Invalidation::Key(key, KeyCondition::Always))
    }

    /// Makes sure that `names` hold no value, or records that as pending. True if Redis confirmed.
    pub fn write_tombstones(&mut self, names: &[&[u8]]) -> bool {
        let invalidations: Vec<_> = self.parse_key_invalidations(names.iter().copied()).collect();
        invalidations.is_empty() || self.apply_or_record(&invalidations)
    }

    /// A request may refill what it has invalidated itself, but not what it replays that is not its `own`.
    pub(super) fn apply_invalidations(
        &mut self,
        invalidations: &[Invalidation],
        own: bool,
    ) -> Result<(), Error> {
        self.invalidate_keys(invalidations, own)?;
        let (flushes, receipts) = self.list_unapplied_flushes(invalidations)?;
        let (mut covers, mut literals) = (Vec::new(), Vec::new());
        for invalidation in invalidations.iter().chain(flushes) {
            match invalidation {
                Invalidation::Literal(name) => literals.extend([self.permit_name(name), name.clone()]),
                flush => covers.extend(cover(flush)),
            }
        }
        let mut batch = Batch::new();
        let stamps: Vec<_> = covers.iter().map(|&cover| self.keyspace.stamp(cover)).collect();
        for name in stamps.iter().chain(&literals) {
            self.stamps.lose(name);
            batch.push(name, &[b"DEL", name]);
        }
        for (cover, name) in covers.iter().zip(&stamps) {
            if matches!(cover, Cover::Scope(_))
                || matches!(cover, Cover::Group(group) if groups::is_database_backed(group) || self.database_groups.contains_key(*group))
            {
                self.push_flushed_stamp(&mut batch, name, self.choose_token(own));
            }
        }
        if batch.is_empty() {
            return Ok(());
        }
        self.note_writes(stamps.len() + literals.len() / 2);
        batch.mark_as_change();
        let replies = self.run(&batch)?;
        let (deletes, literals) = replies.values[..stamps.len() + literals.len()].split_at(stamps.len());
        // A literal key that the ACL keeps out of reach was never written, and could never be invalidated.
        let in_reach =
            |reply: &&Value| !matches!(reply, Value::ServerError(error) if error.code() == "NOPERM");
        deletes.iter().chain(literals.iter().filter(in_reach)).find_map(refusal).map_or(Ok(()), Err)?;
        let mut batch = Batch::new();
        receipts.iter().for_each(|name| _ = batch.push(name, &[b"SET", name, b"1", b"EX", RECEIPT_SECONDS]));
        if batch.is_empty() { Ok(()) } else { self.run(&batch).map(drop) }
    }

    /// Returns the flushes among `invalidations` that are to be applied once and have not been, and the names of the keys
    /// that will say that they have.
    fn list_unapplied_flushes<'a>(
        &mut self,
        invalidations: &'a [Invalidation],
    ) -> Result<(Vec<&'a Invalidation>, Vec<Vec<u8>>), Error> {
        let (mut batch, mut flushes) = (Batch::new(), Vec::new());
        for invalidation in invalidations {
            let Invalidation::Once(flush, _) = invalidation else { continue };
            let id = hex::encode(&Sha256::digest(invalidation.to_string())[..12]);
            let name = self.keyspace.book("applied", id.as_bytes());
            batch.push(&name, &[b"GET", &name]);
            flushes.push((&**flush, name));
        }
        let replies = if batch.is_empty() { Vec::new() } else { self.run(&batch)?.values };
        let unapplied =
            flushes.into_iter().zip(replies).filter(|(_, reply)| !matches!(reply, Value::BulkString(_)));
        Ok(unapplied.map(|(flush, _)| flush).unzip())
    }

    /// [`Self::fail`], unless [`Self::run`] has already recorded the error.
    pub(super) fn fail_once(&mut self, error: Error) -> Error {
        if matches!(error, Error::Link(_)) { error } else { self.fail(error) }
    }
}

/// What `invalidation` covers, if it is applied by deleting a stamp.
fn cover(invalidation: &Invalidation) -> Option<Cover<'_>> {
    match invalidation {
        Invalidation::Everything => Some(Cover::Cache),
        Invalidation::Scope(scope) => Some(Cover::Scope(*scope)),
        Invalidation::Group(group) => Some(Cover::Group(group)),
        Invalidation::Tag(tag) => Some(Cover::Tag(tag)),
        Invalidation::Key(..) | Invalidation::Literal(_) | Invalidation::Once(..) => None,
    }
}
