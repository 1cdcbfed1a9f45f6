//! Deletes keys by writing tombstones, also on a server that is full.

use std::collections::BTreeSet;

use super::guard::Guard;
use super::put::{Landing, Put};
use super::{Error, Outcome, Space, State, Store, TOMBSTONE_LIFETIME, groups, refusal};
use crate::clock::{self, MILLISECOND, Micros, SECOND};
use crate::database::GroupKind;
use crate::invalidation_log::{Invalidation, KeyCondition};
use crate::key::{Cover, DataKey};
use crate::link::{Batch, Value};
use crate::random;
use crate::record::{Header, Identity, Role};

/// How long after a COMMIT was sent its keys refuse fills, unless its process lives to invalidate them.
const FENCE_LIFETIME: Micros = 10 * SECOND;

/// A full server refuses a script's first write only if that can take memory, so this one can store a value:
/// in place of a record, or anyway if its third argument says so.
const FORCE_SCRIPT: &[u8] = b"local n = redis.call('DEL', KEYS[1]) \
    if n + ARGV[3] > 0 then redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end return n";

impl Store {
    /// Deletes `names`, and says what each held.
    pub fn delete(&mut self, space: &Space, names: &[Vec<u8>]) -> Vec<Outcome> {
        let outcomes = self.connect().and_then(|()| self.try_delete(space, names));
        outcomes.unwrap_or_else(|error| {
            self.record_pending_keys(names.iter().map(Vec::as_slice), error.uncertain());
            vec![Outcome::Failed; names.len()]
        })
    }

    fn try_delete(&mut self, space: &Space, names: &[Vec<u8>]) -> Result<Vec<Outcome>, Error> {
        let tokens = self.tokens.take(names.len())..;
        let mut puts: Vec<_> = tokens
            .zip(names)
            .map(|(token, name)| self.create_tombstone(name, token, Guard::Report))
            .collect();
        self.transmit(space, &space.stamps, &mut puts.iter_mut().collect::<Vec<_>>(), &mut [])?;
        let _tags = self.load_tags(puts.iter().filter_map(Put::get_old_header), &[])?;
        let unwritten: Vec<_> = puts.iter().filter(|put| !put.is_written()).collect();
        let mut existed =
            self.force_tombstones(&unwritten, true).map_err(|error| self.fail_once(error))?.into_iter();
        let now = self.now();
        let describe = |put: &Put<'_>| {
            let old = put.get_old_header();
            let (was_live, identity) = match put.is_written() {
                true if put.only_if_present && old.is_none() => (false, Identity::ABSENT),
                true => (self.state(space, old, now) == State::Live, put.identity()),
                false => (existed.next() == Some(true), Identity::ABSENT),
            };
            let seen = self.observe_record(identity, space.seal().unwrap_or_default(), now, false);
            Outcome::Deleted { was_live, was_lock: old.is_some_and(|old| old.role == Role::Lock), seen }
        };
        Ok(puts.iter().map(describe).collect())
    }

    pub(super) fn create_tombstone<'a>(&self, name: &'a [u8], token: u64, guard: Guard) -> Put<'a> {
        let header = Header { token, written_at: self.now(), ..Header::default() };
        let mut put = Put::new(name, header, &[], TOMBSTONE_LIFETIME / MILLISECOND, guard);
        put.invalidates = !matches!(guard, Guard::Same(_) | Guard::Token(_));
        put
    }

    /// Applies those of `invalidations` that name a key. They are this request's `own`, or else replayed.
    pub(super) fn invalidate_keys(&mut self, invalidations: &[Invalidation], own: bool) -> Result<(), Error> {
        let mut keys = Vec::new();
        for invalidation in invalidations {
            let Invalidation::Key(DataKey { scope, group, key }, condition) = invalidation else { continue };
            // A process without the extension does not know the groups that the settings make global, and
            // that of 0.2.0 calls a group global on a single site too.
            let is_global = self.config.global_groups.iter().any(|name| name.as_bytes() == group);
            let other_scope = if scope.is_none() { Some(Some(1)) } else { is_global.then_some(None) };
            let scopes = [*scope].into_iter().chain(other_scope.filter(|_| !own));
            keys.extend(scopes.map(|scope| (self.keyspace.data(scope, group, key), group, *condition)));
        }
        if keys.is_empty() {
            return Ok(());
        }
        let mut puts: Vec<_> = keys
            .iter()
            .map(|(name, group, condition)| self.create_invalidation(name, group, *condition, own))
            .collect();
        self.send_puts(None, &[], &mut puts.iter_mut().collect::<Vec<_>>(), &mut [])?;
        // A guard that keeps failing because of other writers comes back with no record.
        let is_done = |put: &Put<'_>| match &put.landing {
            Landing::Refused(old) => !put.guard.allows(old, put.header.seal),
            _ => put.is_written(),
        };
        self.force_tombstones(&puts.iter().filter(|put| !is_done(put)).collect::<Vec<_>>(), false).map(drop)
    }

    fn create_invalidation<'a>(
        &self,
        name: &'a [u8],
        group: &[u8],
        condition: KeyCondition,
        own: bool,
    ) -> Put<'a> {
        let now = self.now();
        let from_wall = |time: Micros| time.saturating_add(now).saturating_sub(clock::wall()).min(now);
        let up_to = |after| Guard::Outdated { after, spares_data: !GroupKind::of(group).holds_copies() };
        let guard = match condition {
            KeyCondition::Always => Guard::None,
            KeyCondition::UnlessLock => Guard::Outdated { after: 0, spares_data: false },
            KeyCondition::Fence(_) if own => Guard::Outdated { after: 0, spares_data: false },
            KeyCondition::Before(time) => up_to(time),
            KeyCondition::BeforeWall(time) | KeyCondition::Fence(time) => up_to(from_wall(time)),
            KeyCondition::Token(token) => Guard::Token(token),
        };
        let mut put = self.create_tombstone(name, self.choose_token(own), guard);
        if let KeyCondition::Fence(time) = condition
            && let end = from_wall(time) + FENCE_LIFETIME
            && end > now
        {
            (put.header.role, put.header.written_at) = (Role::Fence, end);
            put.ttl = (end - now).div_ceil(MILLISECOND);
        }
        put
    }

    /// A token by which this request knows the record as its `own`, or a random one.
    pub(super) fn choose_token(&self, own: bool) -> u64 {
        if own { self.tokens.take(1) } else { random::token(&mut random::generator()) }
    }

    /// Stores `value` under the contentskeeping key `name` although the server is full, or else deletes the key.
    pub(super) fn force_value(&mut self, name: &[u8], value: &[u8]) -> Result<(), Error> {
        let (mut batch, ttl) = (Batch::new(), (self.stamps.lifetime * 1000).to_string());
        batch.push(name, &[b"DEL", name]);
        if !self.denied.scripts {
            batch.push(name, &[b"EVAL", FORCE_SCRIPT, b"1", name, value, ttl.as_bytes(), b"1"]);
        }
        self.run(&batch).map(drop)
    }

    /// Deletes the keys of tombstones that were refused, and says which existed. Where that leaves no tombstone,
    /// a late fill could put the old row back, so a database-backed group is flushed as well. Elsewhere an absent
    /// key gets one only if it was `deleted`, lest every refused `set` add to a full server.
    fn force_tombstones(&mut self, puts: &[&Put<'_>], deleted: bool) -> Result<Vec<bool>, Error> {
        if puts.is_empty() {
            return Ok(Vec::new());
        }
        let existed = |reply: &Value| refusal(reply).map_or(Ok(*reply == Value::Int(1)), Err);
        let get_backed_group = |store: &Self, put: &Put<'_>| {
            store
                .keyspace
                .parse(put.name)
                .map(|key| key.group)
                .filter(|group| groups::is_database_backed(group))
        };
        if !self.denied.scripts {
            let mut batch = Batch::new();
            for put in puts {
                let anyway = !put.only_if_present && (deleted || get_backed_group(self, put).is_some());
                let (tombstone, ttl, anyway) =
                    (put.header.to_bytes(), put.ttl.to_string(), [b'0' + u8::from(anyway)]);
                batch.push(
                    put.name,
                    &[b"EVAL", FORCE_SCRIPT, b"1", put.name, &tombstone, ttl.as_bytes(), &anyway],
                );
            }
            if let Ok(existed) = self.run(&batch)?.values.iter().map(existed).collect() {
                return Ok(existed);
            }
        }
        let groups: BTreeSet<_> = puts.iter().filter_map(|put| get_backed_group(self, put)).collect();
        let stamps: Vec<_> = groups.iter().map(|group| self.keyspace.stamp(Cover::Group(group))).collect();
        let mut batch = Batch::new();
        for name in puts.iter().map(|put| put.name).chain(stamps.iter().map(Vec::as_slice)) {
            self.stamps.lose(name);
            batch.push(name, &[b"DEL", name]);
        }
        self.run(&batch)?.values.iter().map(existed).collect()
    }
}
