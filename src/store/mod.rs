//! One site's cache as a worker sees it: Redis, and the worker memory in front of it.
//!
//! The store deals in encoded payloads and never calls PHP. This file holds its state and the life of a
//! request; each operation has a file of its own.

mod counter;
mod deletions;
mod entity;
mod entity_metrics;
mod evicted;
mod failover;
mod flush;
mod groups;
mod guard;
mod invalidate;
mod lease;
mod literal;
mod maintenance;
mod memory;
mod options;
mod ownership;
mod postpone;
mod prefetch;
mod profile;
mod put;
mod read;
mod restart;
mod script;
mod space;
mod stamp;
mod stamp_expiry;
mod stamping;
mod touch;
mod transaction;
mod transmit;
mod watch;
mod write;

use std::collections::HashMap;
use std::rc::Rc;

use serde::Serialize;

pub use self::counter::Count;
pub use self::entity::Found;
pub use self::entity_metrics::EntityMetrics;
pub use self::evicted::{EvictedReads, KeyFilter};
pub use self::guard::Head;
pub use self::lease::{Acquired, Lease, RememberOptions};
pub use self::memory::{Decoded, Record, retired_bytes, set_retired_bytes};
pub use self::options::{OptionKey, Witness};
pub use self::ownership::Ownership;
pub use self::prefetch::request_kind;
pub use self::read::{Reading, Seen, State};
pub use self::space::Space;
pub use self::write::{Item, Known, Outcome, TOMBSTONE_LIFETIME};
use crate::admin::sweeper::Sweeper;
use crate::clock::{self, MILLISECOND, Micros, SECOND};
use crate::config::Config;
use crate::insights::Backlog;
use crate::invalidation_log::{InvalidationLog, LogLocation, ReplayBatch};
use crate::key::Keyspace;
use crate::link::{Batch, Event, Link, LinkError, Options, Replies, Value};
use crate::random::Tokens;

/// How long worker memory is trusted without looking for invalidations again.
const POLL_INTERVAL: Micros = 50;
/// How often a long request looks for other processes' pending invalidations.
const AUDIT_INTERVAL: Micros = SECOND;
/// How long the cache stays off after Redis refused a pending invalidation.
const REPLAY_PAUSE: Micros = 250 * MILLISECOND;
/// The most keys in one MGET, DEL or TOUCH.
const KEYS_PER_COMMAND: usize = 500;

type Map<K, V> = HashMap<K, V, foldhash::fast::RandomState>;

/// Why Redis gave no usable answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// It could not be reached.
    #[error("{0}")]
    Link(#[from] LinkError),
    /// It refused a command.
    #[error("Redis refused a command: {0}")]
    Refused(String),
}

impl Error {
    fn uncertain(&self) -> bool {
        matches!(self, Self::Link(error) if error.uncertain())
    }
}

/// The error in a reply, if it is one.
fn refusal(reply: &Value) -> Option<Error> {
    let Value::ServerError(error) = reply else { return None };
    Some(Error::Refused(format!("{} {}", error.code(), error.details().unwrap_or_default())))
}

/// What the store did during this request.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Stats {
    /// First reads answered by worker memory.
    pub worker_hits: u64,
    /// First or forced reads answered by Redis, prefetched or not.
    pub redis_hits: u64,
    /// Keys that Redis was asked to change.
    pub writes: u64,
    /// Calls that Redis did not answer, or refused.
    pub errors: u64,
    /// Round trips on the main link.
    pub round_trips: u64,
    /// Time spent waiting for them, in microseconds.
    pub redis_time_us: u64,
}

/// One site's cache. It lives as long as the worker.
pub struct Store {
    /// This worker's part in sweeping dead records.
    pub sweeper: Sweeper,
    config: Config,
    keyspace: Keyspace,
    ownership: Ownership,
    link: Link,
    side_link: Link,
    backlog: Backlog,
    invalidation_log: InvalidationLog,
    memory: memory::Memory,
    stamps: stamp::Stamps,
    spaces: Map<Box<[u8]>, Rc<Space>>,
    prefetch: prefetch::Prefetch,
    postponed: postpone::Postponed,
    deletions: deletions::Deletions,
    /// The groups that this request has declared database-backed.
    database_groups: Map<Box<[u8]>, ()>,
    /// The SQL statements that have run. Only changes of it matter.
    statement_count: u32,
    leases: Vec<Lease>,
    loads: entity::Loads,
    unsaved_counts: entity_metrics::Unsaved,
    /// What this server has refused, since the last reconnect or upkeep.
    denied: script::Denied,
    /// Whether it has run the guarded write's script, and so knows that by its digest.
    script_loaded: bool,
    /// Invalidations found and not yet applied.
    replay_batch: Option<ReplayBatch>,
    maintenance: maintenance::Maintenance,
    failover: failover::FailoverState,
    restart: restart::RestartCheck,
    tokens: Tokens,
    resets: u64,
    /// Added to the monotonic clock, it gives Redis's.
    clock_base: Micros,
    request_began: Micros,
    /// These three are on the monotonic clock.
    poll_at: Micros,
    audit_at: Micros,
    paused_until: Micros,
    stats: Stats,
    trips_before: u64,
    last_error: Option<Error>,
    unreported: Option<Error>,
    was_full: bool,
}

impl Store {
    /// A store for `config`, not yet connected. Worker memory is used only if the process is `persistent`:
    /// it serves request after request.
    pub fn new(config: Config, location: &LogLocation, persistent: bool) -> Self {
        let keyspace = Keyspace::new(&config.prefix);
        let budget = if persistent { config.worker_memory } else { 0 };
        let link = |tracking| {
            let probe_key = keyspace.book("probe", b"link");
            Link::new(
                &config.endpoint,
                Options { tracking, probe_key, breaker_dir: Some(location.temp_dir.clone()) },
            )
        };
        Self {
            sweeper: Sweeper::new(clock::monotonic()),
            ownership: Ownership::default(),
            link: link(budget > 0),
            side_link: link(false),
            backlog: Backlog::default(),
            invalidation_log: InvalidationLog::new(location),
            memory: memory::Memory::new(budget),
            stamps: stamp::Stamps::new(&keyspace, &config),
            spaces: Map::default(),
            prefetch: prefetch::Prefetch::default(),
            postponed: postpone::Postponed::default(),
            deletions: deletions::Deletions::default(),
            database_groups: Map::default(),
            statement_count: 0,
            leases: Vec::new(),
            loads: entity::Loads::default(),
            unsaved_counts: entity_metrics::Unsaved::default(),
            denied: script::Denied::default(),
            script_loaded: false,
            replay_batch: None,
            maintenance: maintenance::Maintenance::default(),
            failover: failover::FailoverState::default(),
            restart: restart::RestartCheck::default(),
            tokens: Tokens::default(),
            resets: 0,
            clock_base: 0,
            request_began: 0,
            poll_at: 0,
            audit_at: 0,
            paused_until: 0,
            stats: Stats::default(),
            trips_before: 0,
            last_error: None,
            unreported: None,
            was_full: false,
            keyspace,
            config,
        }
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The names of the keys.
    pub fn keyspace(&self) -> &Keyspace {
        &self.keyspace
    }

    /// A second link without tracking, for scans and diagnostic records. It connects on first use.
    pub fn side_link(&mut self) -> &mut Link {
        &mut self.side_link
    }

    /// The side link together with the settings and names, which it could not be borrowed beside.
    pub fn side(&mut self) -> (&mut Link, &Config, &Keyspace) {
        (&mut self.side_link, &self.config, &self.keyspace)
    }

    /// What a sample is written with: the side link, the settings, and this worker's unwritten figures.
    pub fn insights(&mut self) -> (&mut Link, &Config, &mut Backlog) {
        (&mut self.side_link, &self.config, &mut self.backlog)
    }

    /// This host's pending invalidations.
    pub fn invalidation_log(&mut self) -> &mut InvalidationLog {
        &mut self.invalidation_log
    }

    /// This request's figures so far.
    pub fn stats(&self) -> Stats {
        Stats { round_trips: self.link.round_trips() - self.trips_before, ..self.stats }
    }

    /// Notes that a SQL statement has run.
    pub fn count_statement(&mut self) {
        self.statement_count = self.statement_count.wrapping_add(1);
    }

    /// A number that changes with every SQL statement.
    pub fn get_statement_count(&self) -> u32 {
        self.statement_count
    }

    /// Whether the last attempt to use Redis in this request failed.
    pub fn is_down(&self) -> bool {
        self.last_error.is_some()
    }

    /// Whether [`Self::take_error`] has one.
    #[inline]
    pub fn has_error(&self) -> bool {
        self.unreported.is_some()
    }

    /// Whether Redis refused a write in this request because it is full.
    pub fn was_full(&self) -> bool {
        self.was_full
    }

    /// The first failure since the last call.
    pub fn take_error(&mut self) -> Option<Error> {
        self.unreported.take()
    }

    /// Starts a request that began `age` ago, and sends the proof of life without waiting for it.
    pub fn start_request(&mut self, age: Micros) {
        // Invalidations first: whoever applies one after this look does so where the proof or a later poll shows it.
        self.invalidation_log.start_request();
        self.replay_batch = self.invalidation_log.pending();
        self.trips_before = self.link.round_trips();
        self.link.start_request();
        self.side_link.start_request();
        self.set_clock();
        self.request_began = clock::monotonic().wrapping_sub(age);
        self.audit_at = clock::monotonic() + AUDIT_INTERVAL;
        (self.poll_at, self.paused_until) = (0, 0);
        self.stats = Stats::default();
        self.tokens = Tokens::default();
        (self.last_error, self.unreported, self.was_full) = (None, None, false);
        self.memory.settle();
        self.stamps.start_request();
        self.prefetch.start_request();
        self.postponed.clear();
        self.loads = entity::Loads::default();
        self.database_groups.clear();
    }

    /// Connects if need be, and applies the pending invalidations. Every use of Redis starts here.
    pub fn connect(&mut self) -> Result<(), Error> {
        let tick = clock::monotonic();
        if let Some(error) = self.last_error.as_ref().filter(|_| tick < self.paused_until) {
            let error = error.clone();
            return Err(self.fail(error));
        }
        let resets = self.resets;
        let ready = self.link.ready();
        self.stats.redis_time_us += clock::monotonic() - tick;
        self.apply_events();
        if let Err(error) = ready {
            // Whatever is flushed before Redis is back may be news to rows that the request reads meanwhile.
            self.stamps.overtake(&self.stamps.cache);
            return Err(self.fail(error.into()));
        }
        self.confirm_ownership()?;
        self.last_error = None;
        if self.resets != resets || tick >= self.audit_at {
            self.audit_at = tick + AUDIT_INTERVAL;
            self.set_clock();
            drop(self.replay_batch.take());
            self.distrust_late_writes();
            self.replay_batch = self.invalidation_log.pending();
        }
        if let Some(replay_batch) = self.replay_batch.take() {
            if let Err(error) = self.apply_invalidations(replay_batch.invalidations(), false) {
                self.audit_at = 0;
                if matches!(error, Error::Refused(_)) {
                    self.paused_until = clock::monotonic() + REPLAY_PAUSE;
                }
                return Err(self.fail(error));
            }
            self.invalidation_log.acknowledge_batch(replay_batch);
        }
        self.stamps.note_proof();
        Ok(())
    }

    /// Makes worker memory as fresh as the network allows, and returns the time.
    fn catch_up(&mut self) -> Result<Micros, Error> {
        if let Some(now) = self.time_if_caught_up() {
            return Ok(now);
        }
        self.connect()?;
        if self.link.is_tracking() {
            self.link.poll();
            self.apply_events();
        }
        self.poll_at = clock::monotonic() + POLL_INTERVAL;
        Ok(self.now())
    }

    #[inline]
    fn time_if_caught_up(&self) -> Option<Micros> {
        let tick = clock::monotonic();
        (tick < self.poll_at).then(|| tick.wrapping_add(self.clock_base))
    }

    /// One round trip. Invalidations that came with it are applied before the caller sees the replies.
    fn run(&mut self, batch: &Batch) -> Result<Replies, Error> {
        let started = clock::monotonic();
        let replies = self.link.run(batch);
        self.stats.redis_time_us += clock::monotonic() - started;
        self.apply_events();
        replies.map_err(|error| self.fail(error.into()))
    }

    fn fail(&mut self, error: Error) -> Error {
        self.stats.errors += 1;
        self.poll_at = 0;
        self.was_full |= matches!(&error, Error::Refused(reason) if reason.contains("OOM"));
        self.last_error = Some(error.clone());
        self.unreported.get_or_insert_with(|| error.clone());
        error
    }

    fn apply_events(&mut self) {
        let mut reset = false;
        for event in self.link.events() {
            self.ownership.observe_event(&event);
            match event {
                Event::Invalidated(name) if self.keyspace.is_book(&name) => self.stamps.lose(&name),
                Event::Invalidated(name) => self.memory.remove(&name),
                Event::Reset => reset = true,
            }
        }
        if reset {
            self.resets += 1;
            self.audit_at = 0;
            (self.denied, self.script_loaded) = Default::default();
            self.forget_everything();
        }
    }

    /// Empties worker memory.
    pub fn forget_everything(&mut self) {
        self.memory.clear();
        self.stamps.lose_all();
        self.prefetch.unstage_all();
    }

    /// When this request began, on Redis's clock.
    fn request_start(&self) -> Micros {
        self.request_began.wrapping_add(self.clock_base)
    }

    /// How many keys one command may name: several only on what is known to be a single server.
    fn keys_per_command(&self, most: usize) -> usize {
        if self.link.is_single_server() && !self.denied.several_keys { most } else { 1 }
    }

    /// Adds `command` for all `names`, in as few pieces as the server allows.
    fn push_for_keys(&self, batch: &mut Batch, command: &[u8], names: &[&[u8]]) {
        for chunk in names.chunks(self.keys_per_command(KEYS_PER_COMMAND)) {
            batch.begin(chunk[0], &[command], chunk.len());
            chunk.iter().for_each(|name| batch.argument(name));
        }
    }
}
