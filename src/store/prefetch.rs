//! Prefetch: at a request's first read from Redis, also fetch what its kind of request read last time.
//!
//! A request that worker memory answers never gets here. Profiles lie in a fixed number of slots, each
//! holding a hash of the kind of request and then a [`profile`].

use std::rc::Rc;

use quick_cache::Weighter;
use quick_cache::unsync::Cache;
use sha2::{Digest, Sha256};

use super::guard::Head;
use super::profile::{self, MAX_PROFILE_BYTES};
use super::stamping::Asked;
use super::{Error, Map, Record, Space, Store};
use crate::clock::{self, MILLISECOND, Micros, SECOND};
use crate::link::{Batch, Replies, Value};
use crate::record::Kind;

/// Without tracking nothing says that a prefetched value has changed, so it is fetched again after this.
const STAGED_LIFETIME: Micros = 250 * MILLISECOND;
/// A profile is saved when a request needed this many round trips that it did not foresee,
const SURPRISES: u32 = 2;
/// but, once it has been corrected, no more often than this by one worker.
const SAVE_INTERVAL: Micros = 10 * SECOND;
/// A profile is also saved when this many of its keys, and a quarter of them, were not used,
const MIN_UNUSED_KEYS: usize = 8;
/// and without regard to the interval when this many bytes were prefetched in vain.
const MIN_UNUSED_BYTES: usize = 64 << 10;
const HELD_PROFILE_BYTES: u64 = 2 << 20;
/// Parameters that differ between requests which read the same keys.
const VOLATILE_PARAMETERS: &[&str] =
    &["_", "_wpnonce", "doing_wp_cron", "fbclid", "gclid", "msclkid", "nonce"];

/// A hash that is equal for requests which probably read the same keys.
pub fn request_kind(method: &[u8], host: &[u8], uri: &[u8], logged_in: bool) -> u64 {
    let mut pieces = uri.split(|&byte| byte == b'?' || byte == b'&');
    let mut hash = Sha256::new_with_prefix([u8::from(logged_in)]);
    let path = pieces.next().unwrap_or_default();
    let steady = pieces.filter(|piece| {
        let name = piece.split(|&byte| byte == b'=').next().unwrap_or_default();
        !name.starts_with(b"utm_") && !VOLATILE_PARAMETERS.iter().any(|volatile| volatile.as_bytes() == name)
    });
    for part in [method, host, path].into_iter().chain(steady) {
        hash.update(part);
        hash.update([0]);
    }
    hash.finalize().first_chunk().copied().map_or(0, u64::from_be_bytes)
}

#[derive(Clone)]
struct Profile {
    lines: Rc<[u8]>,
    /// When this worker may save it again, on the monotonic clock.
    save_at: Micros,
}

#[derive(Clone)]
struct Scales;

impl Weighter<u64, Profile> for Scales {
    fn weight(&self, _: &u64, profile: &Profile) -> u64 {
        128 + profile.lines.len() as u64
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    /// The kind of request has not been asked for.
    #[default]
    Unasked,
    /// The profile's keys are yet to be fetched.
    Ready(u64),
    /// They have been; this many round trips were needed since.
    Done(u64, u32),
    /// This request has no kind.
    Off,
}

pub(super) struct Prefetch {
    profiles: Cache<u64, Profile, Scales>,
    stage: Stage,
    /// Prefetched keys that the request has not read yet.
    staged: Map<Box<[u8]>, Rc<Record>>,
    staged_until: Micros,
    /// The bytes that this request received of records that had outgrown their size limits.
    truncated_bytes: usize,
}

impl Default for Prefetch {
    fn default() -> Self {
        let profiles = Cache::with_weighter(HELD_PROFILE_BYTES, Scales);
        Self { profiles, stage: Stage::Unasked, staged: Map::default(), staged_until: 0, truncated_bytes: 0 }
    }
}

impl Prefetch {
    pub(super) fn start_request(&mut self) {
        (self.stage, self.truncated_bytes) = (Stage::Unasked, 0);
        self.unstage_all();
    }

    pub(super) fn unstage_all(&mut self) {
        self.staged = Map::default();
    }

    pub(super) fn staged(&self, name: &[u8], now: Micros) -> Option<&Rc<Record>> {
        self.staged.get(name).filter(|_| now < self.staged_until)
    }

    #[inline]
    pub(super) fn is_staged(&self, name: &[u8]) -> bool {
        !self.staged.is_empty() && self.staged.contains_key(name)
    }

    #[inline]
    pub(super) fn take_staged(&mut self, name: &[u8]) -> bool {
        !self.staged.is_empty() && self.staged.remove(name).is_some()
    }

    /// Whether the profile may need saving.
    pub(super) fn has_news(&self) -> bool {
        let Stage::Done(kind, surprises) = self.stage else { return false };
        let is_due = || self.profiles.peek(&kind).is_none_or(|profile| clock::monotonic() >= profile.save_at);
        (surprises >= SURPRISES || self.staged.len() >= MIN_UNUSED_KEYS) && is_due()
            || self.has_unused_bytes()
    }

    fn has_unused_bytes(&self) -> bool {
        let headers = self.staged.values().filter_map(|record| record.header.as_ref());
        let sizes = headers.filter(|header| header.kind == Kind::Value).map(|header| header.record_size());
        self.truncated_bytes + sizes.sum::<usize>() >= MIN_UNUSED_BYTES
    }

    /// Whether enough of the prefetched keys are missing from `used`. A miss stays staged after it is read.
    fn has_unused_keys(&self, used: &[(Rc<Space>, Vec<Vec<u8>>)]) -> bool {
        let used_keys = used.iter().flat_map(|(_, redis_keys)| redis_keys);
        let (used_count, used_staged_count) = used_keys.fold((0, 0), |(all, staged), redis_key| {
            (all + 1, staged + usize::from(self.is_staged(redis_key)))
        });
        self.staged.len().saturating_sub(used_staged_count) >= MIN_UNUSED_KEYS.max(used_count / 3)
    }
}

/// What the prefetch added to a batch.
#[derive(Default)]
pub(super) struct PrefetchPlan {
    reads: Vec<LimitedRead>,
    /// The kind whose profile was asked for, and the index of the reply.
    profile: Option<(u64, usize)>,
}

struct LimitedRead {
    redis_key: Box<[u8]>,
    /// A longer reply is a truncated record.
    size_limit: usize,
    reply_index: usize,
}

impl Store {
    /// Whether [`Self::set_request_kind`] is still to be called in this request.
    #[inline]
    pub fn wants_request_kind(&self) -> bool {
        self.prefetch.stage == Stage::Unasked && self.config.prefetch
    }

    /// Sets the [`request_kind`]; `None` turns the prefetch off for this request.
    pub fn set_request_kind(&mut self, kind: Option<u64>) {
        self.prefetch.stage = kind.map_or(Stage::Off, Stage::Ready);
    }

    /// For a request that has dropped its own copies: later reads see other processes' writes, also without
    /// tracking, and find in worker memory what it has read.
    pub fn forget_prefetched(&mut self) {
        self.prefetch.unstage_all();
        self.memory.settle();
        self.poll_at = 0;
    }

    /// Decides what a batch that reads `requested_keys` should fetch besides.
    pub(super) fn plan_prefetch(
        &mut self,
        space: &Space,
        requested_keys: &[Vec<u8>],
        batch: &mut Batch,
        asked: &mut Asked,
    ) -> PrefetchPlan {
        let (kind, renewing) = match self.prefetch.stage {
            Stage::Unasked | Stage::Off => return PrefetchPlan::default(),
            Stage::Ready(kind) => (kind, false),
            Stage::Done(kind, surprises) => {
                let lapsed = !self.link.is_tracking() && self.now() >= self.prefetch.staged_until;
                let foreseen = requested_keys.iter().all(|name| self.prefetch.is_staged(name));
                if !(lapsed && foreseen) {
                    self.prefetch.stage = Stage::Done(kind, surprises + u32::from(space.prefetchable));
                    return PrefetchPlan::default();
                }
                (kind, true)
            }
        };
        let Some(profile) = self.prefetch.profiles.get(&kind).cloned() else {
            let slot = self.profile_slot(kind);
            return PrefetchPlan {
                profile: Some((kind, batch.push(&slot, &[b"GET", &slot]))),
                ..PrefetchPlan::default()
            };
        };
        if !renewing {
            self.prefetch.stage = Stage::Done(kind, 0);
        }
        let requested_keys: Map<&[u8], ()> =
            requested_keys.iter().map(|name| (name.as_slice(), ())).collect();
        let (mut reads, mut redis_key, mut remaining_bytes) =
            (Vec::new(), Vec::new(), profile::MAX_TOTAL_BYTES);
        let mut group: Option<Rc<Space>> = None;
        for line in profile::parse_lines(&profile.lines) {
            match (line, &group) {
                (profile::Line::Group(start), _) => {
                    let space = self.keyspace.parse(start).map(|key| self.space(key.scope, &key.group));
                    group = space.filter(|space| space.prefetchable);
                    let stamps = group.iter().flat_map(|space| &space.stamps);
                    stamps.filter(|stamp| !stamp.is_held()).for_each(|stamp| asked.read(batch, stamp));
                }
                (profile::Line::Key { key, size_limit }, Some(space)) => {
                    redis_key.clear();
                    redis_key.extend_from_slice(&space.start);
                    redis_key.extend_from_slice(key);
                    let is_due = match renewing {
                        true => self.prefetch.is_staged(&redis_key),
                        false => !self.memory.contains(&redis_key),
                    };
                    let fits = reads.len() < self.config.prefetch_max_keys && size_limit <= remaining_bytes;
                    if is_due && fits && !requested_keys.contains_key(redis_key.as_slice()) {
                        remaining_bytes -= size_limit;
                        let reply_index = Head::ask_start(batch, &redis_key, size_limit + 1);
                        reads.push(LimitedRead {
                            redis_key: redis_key.as_slice().into(),
                            size_limit,
                            reply_index,
                        });
                    }
                }
                (profile::Line::Key { .. }, None) => {}
            }
        }
        PrefetchPlan { reads, profile: None }
    }

    pub(super) fn finish_prefetch(&mut self, plan: PrefetchPlan, replies: &Replies) {
        if let Some((kind, index)) = plan.profile {
            let lines = match &replies.values[index] {
                Value::BulkString(bytes) if bytes.len() <= MAX_PROFILE_BYTES + 8 => {
                    bytes.strip_prefix(&kind.to_be_bytes())
                }
                _ => None,
            };
            self.prefetch
                .profiles
                .insert(kind, Profile { lines: lines.unwrap_or_default().into(), save_at: 0 });
            if lines.is_none() {
                self.prefetch.stage = Stage::Done(kind, 1);
            }
        }
        if !plan.reads.is_empty() {
            self.prefetch.staged_until = self.now() + STAGED_LIFETIME;
            self.prefetch.unstage_all();
            self.prefetch.staged.reserve(plan.reads.len());
            plan.reads.into_iter().for_each(|read| self.stage_record(read, replies));
        }
    }

    /// Keeps the reply to `read`. After an error or a truncated record, the key is read when it is asked for.
    fn stage_record(&mut self, read: LimitedRead, replies: &Replies) {
        let record = match &replies.values[read.reply_index] {
            Value::BulkString(bytes) if bytes.is_empty() => Rc::clone(&self.memory.nothing),
            Value::BulkString(bytes) if bytes.len() <= read.size_limit => {
                Rc::new(Record::read(bytes.clone()))
            }
            Value::BulkString(bytes) => return self.prefetch.truncated_bytes += bytes.len(),
            _ => return,
        };
        if self.link.is_tracking() && !replies.invalidated_after(read.reply_index, &read.redis_key) {
            self.memory.insert(&read.redis_key, Rc::clone(&record));
        }
        self.prefetch.staged.insert(read.redis_key, record);
    }

    /// Replaces the profile by the keys that this request has `used`, if they differ enough.
    pub(super) fn save_profile(&mut self, used: &[(Rc<Space>, Vec<Vec<u8>>)]) {
        let Stage::Done(kind, surprises) = std::mem::replace(&mut self.prefetch.stage, Stage::Off) else {
            return;
        };
        let mut lines =
            self.prefetch.profiles.peek(&kind).map(|old| Rc::clone(&old.lines)).unwrap_or_default();
        let save_at = if lines.is_empty() { 0 } else { clock::monotonic() + SAVE_INTERVAL };
        if surprises >= SURPRISES || self.prefetch.has_unused_bytes() || self.prefetch.has_unused_keys(used) {
            // A profile that was not saved is learned again.
            let Ok(saved_lines) = self.write_profile(kind, used) else { return };
            lines = saved_lines.into();
        }
        self.prefetch.profiles.insert(kind, Profile { lines, save_at });
    }

    fn write_profile(&mut self, kind: u64, used: &[(Rc<Space>, Vec<Vec<u8>>)]) -> Result<Vec<u8>, Error> {
        let groups = used.iter().filter(|(space, _)| space.prefetchable);
        let keys = groups
            .flat_map(|(space, redis_keys)| redis_keys.iter().map(|key| (&*space.start, key.as_slice())));
        let keys: Vec<_> = keys.take(self.config.prefetch_max_keys).collect();
        self.connect()?;
        let mut batch = Batch::new();
        keys.iter().for_each(|(_, redis_key)| _ = batch.push(redis_key, &[b"STRLEN", redis_key]));
        let sizes = if keys.is_empty() { Vec::new() } else { self.run(&batch)?.values };
        let entries = keys.iter().zip(sizes).map(|(&(group_start, redis_key), size)| profile::Entry {
            group_start,
            key: &redis_key[group_start.len()..],
            record_size: if let Value::Int(size) = size { size as usize } else { 0 },
        });
        let lines = profile::format_lines(entries);

        let (slot, seconds) = (self.profile_slot(kind), self.config.prefetch_ttl.max(1).to_string());
        let mut batch = Batch::new();
        batch.push(
            &slot,
            &[b"SET", &slot, &[kind.to_be_bytes().as_slice(), &lines].concat(), b"EX", seconds.as_bytes()],
        );
        self.run(&batch).map(|_| lines)
    }

    fn profile_slot(&self, kind: u64) -> Vec<u8> {
        let slot = kind % self.config.prefetch_max_requests.max(1) as u64;
        self.keyspace.book("prefetch", slot.to_string().as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_ignore_only_what_changes_nothing() {
        let kind = |uri: &str| request_kind(b"GET", b"shop.test", uri.as_bytes(), false);
        assert_eq!(kind("/?p=1&utm_source=x&_wpnonce=9"), kind("/?p=1"));
        assert_ne!(kind("/?p=1"), kind("/?p=2"));
        assert_ne!(kind("/a"), kind("/b"));
        assert_ne!(kind("/a"), request_kind(b"GET", b"shop.test", b"/a", true));
    }
}
