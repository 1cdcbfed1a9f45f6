//! The pending invalidations of one key prefix, across the files that it can see.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::PathBuf;

use super::contents::{Entry, LogContents, When, digest, fresh_id};
use super::file::LogFile;
use super::{Invalidation, KeyCondition, remove_covered};
use crate::clock::{self, SECOND};

/// Seconds between the two replays of an uncertain write.
pub(super) const SECOND_REPLAY_DELAY: u64 = 5;

/// The most invalidations that are itemised in memory.
const MAX_HELD: usize = 8192;

/// Where a site keeps its invalidations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLocation {
    /// `WP_CONTENT_DIR`.
    pub content_dir: PathBuf,
    /// What `sys_get_temp_dir()` returns; used when `content_dir` cannot be written.
    pub temp_dir: PathBuf,
    /// `DB_NAME`, or empty.
    pub db_name: String,
    /// The base `$table_prefix`, or empty.
    pub table_prefix: String,
    /// The key prefix, and whatever else tells this cache from another one of the same site.
    pub prefix: String,
}

/// Invalidations that are being applied. Dropping a batch leaves them pending.
#[derive(Debug)]
pub struct ReplayBatch {
    invalidations: Vec<Invalidation>,
    entries: Vec<Entry>,
}

impl ReplayBatch {
    /// What to invalidate, without repeats.
    pub fn invalidations(&self) -> &[Invalidation] {
        &self.invalidations
    }
}

/// The invalidations of one key prefix.
pub struct InvalidationLog {
    me: u64,
    /// In `wp-content`, this user's in the temporary directory, and root's there.
    files: Vec<LogFile>,
    /// What no file would take.
    memory: LogContents,
    unshared: HashSet<Invalidation>,
}

impl InvalidationLog {
    /// Does no I/O.
    pub fn new(location: &LogLocation) -> InvalidationLog {
        let site = digest(format!("{}\n{}", location.db_name, location.table_prefix).as_bytes());
        // Apache and the usual nginx rules refuse names that start with ".ht".
        let name = format!(".ht-oxide-cache-{site:016x}");
        let file = |path, exposed| LogFile::new(path, location.content_dir.clone(), exposed);
        let mut users = vec![crate::link::user_id(), 0];
        users.dedup();
        let mut files = vec![file(location.content_dir.join(format!("{name}.php")), false)];
        files.extend(
            users.iter().map(|user| file(location.temp_dir.join(format!("{name}-{user}.php")), true)),
        );
        InvalidationLog {
            me: digest(location.prefix.as_bytes()),
            files,
            memory: LogContents::default(),
            unshared: HashSet::new(),
        }
    }

    /// Allows one more wait for the lock of each file.
    pub fn start_request(&mut self) {
        self.files.iter().for_each(LogFile::start_request);
    }

    /// Records invalidations. `uncertain` says that the failed write may still land.
    pub fn record_pending(&mut self, invalidations: &[Invalidation], uncertain: bool) {
        let invalidations: Vec<Invalidation> = invalidations.iter().map(Invalidation::bounded).collect();
        self.unshared.extend(invalidations.iter().cloned());
        if self.unshared.len() > MAX_HELD {
            let entry = |invalidation| Entry { id: 0, prefix_id: None, when: When::Now, invalidation };
            let mut contents =
                LogContents { entries: self.unshared.drain().map(entry).collect(), ..LogContents::default() };
            contents.shrink();
            self.unshared.extend(contents.entries.into_iter().map(|entry| entry.invalidation));
        }
        // A flush that lands late does no harm, so only writes to keys are invalidated a second time.
        let (keys, flushes) = invalidations.into_iter().partition(|invalidation| {
            matches!(invalidation, Invalidation::Key(..) | Invalidation::Literal(_))
        });
        self.record(keys, if uncertain { When::Twice } else { When::Now });
        self.record(flushes, When::Now);
    }

    /// What must be applied before the next read. Finding nothing takes three `lstat` calls at most.
    pub fn pending(&mut self) -> Option<ReplayBatch> {
        self.pending_at(unix_time())
    }

    /// Removes a batch that Redis has acknowledged.
    pub fn acknowledge_batch(&mut self, replay_batch: ReplayBatch) {
        self.acknowledge_batch_at(replay_batch, unix_time());
    }

    /// How many distinct invalidations are due.
    pub fn count_pending(&mut self) -> usize {
        self.pending().map_or(0, |replay_batch| replay_batch.invalidations.len())
    }

    /// The invalidations recorded since the last call, as lines for hosts that do not see the files.
    pub fn take_unshared(&mut self) -> Vec<String> {
        self.unshared.drain().map(|invalidation| invalidation.to_string()).collect()
    }

    pub(super) fn pending_at(&mut self, now: u64) -> Option<ReplayBatch> {
        self.files.iter_mut().for_each(|file| file.refresh(now));
        let is_due = |entry: &&Entry| {
            entry.prefix_id.is_none_or(|prefix_id| prefix_id == self.me)
                // The second test keeps a clock that was set back from postponing the replay.
                && !matches!(entry.when, When::From(time) if time > now && time <= now + SECOND_REPLAY_DELAY)
                && !self.list_contents().any(|contents| contents.receipts.contains(&(self.me, entry.id)))
        };
        let entries: Vec<Entry> =
            self.list_contents().flat_map(|contents| &contents.entries).filter(is_due).cloned().collect();
        (!entries.is_empty()).then(|| ReplayBatch { invalidations: distinct(entries.iter()), entries })
    }

    pub(super) fn acknowledge_batch_at(&mut self, replay_batch: ReplayBatch, now: u64) {
        let again = distinct(replay_batch.entries.iter().filter(|entry| entry.when == When::Twice));
        self.record(again, When::From(now + SECOND_REPLAY_DELAY));

        let me = self.me;
        let applied: HashSet<u64> = replay_batch.entries.iter().map(|entry| entry.id).collect();
        self.memory.strike(me, &applied);
        let mut stuck = Vec::new();
        for file in &self.files {
            let here: Vec<u64> = file
                .contents
                .entries
                .iter()
                .map(|entry| entry.id)
                .filter(|id| applied.contains(id))
                .collect();
            if !here.is_empty()
                && file
                    .edit(false, |contents| contents.strike(me, &applied))
                    .is_err_and(|error| error.kind() != ErrorKind::NotFound)
            {
                stuck.extend(here);
            }
        }
        if !stuck.is_empty() {
            self.keep_receipts(&stuck);
        }
    }

    /// Notes replays of entries in files that this user cannot change, and forgets the notes whose
    /// entries are gone.
    fn keep_receipts(&mut self, ids: &[u64]) {
        let me = self.me;
        let alive: HashSet<u64> =
            self.list_contents().flat_map(|contents| &contents.entries).map(|entry| entry.id).collect();
        let note = |contents: &mut LogContents| {
            contents.receipts.retain(|(replayer_id, id)| *replayer_id != me || alive.contains(id));
            contents.receipts.extend(ids.iter().map(|id| (me, *id)));
        };
        if !self.own_files().rev().any(|file| file.edit(true, note).is_ok()) {
            note(&mut self.memory);
        }
    }

    fn record(&mut self, invalidations: Vec<Invalidation>, when: When) {
        let entry = |invalidation| Entry { id: fresh_id(), prefix_id: Some(self.me), when, invalidation };
        let entries: Vec<Entry> = invalidations.into_iter().map(entry).collect();
        if entries.is_empty() || self.own_files().any(|file| file.append(&entries).is_ok()) {
            return;
        }
        self.memory.entries.extend(entries);
        if self.memory.entries.len() > 2 * MAX_HELD {
            self.memory.shrink();
        }
    }

    fn own_files(&self) -> impl DoubleEndedIterator<Item = &LogFile> {
        self.files.iter().take(2)
    }

    fn list_contents(&self) -> impl Iterator<Item = &LogContents> {
        self.files.iter().map(|file| &file.contents).chain([&self.memory])
    }
}

/// The entries' invalidations without repeats. A flush makes all but literal keys and fences redundant.
fn distinct<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<Invalidation> {
    let mut invalidations = remove_covered(entries.map(|entry| entry.invalidation.clone()).collect());
    if invalidations.contains(&Invalidation::Everything) {
        invalidations.retain(|invalidation| {
            matches!(
                invalidation,
                Invalidation::Everything
                    | Invalidation::Once(..)
                    | Invalidation::Literal(_)
                    | Invalidation::Key(_, KeyCondition::Fence(_))
            )
        });
    }
    invalidations
}

pub(super) fn unix_time() -> u64 {
    clock::wall() / SECOND
}
