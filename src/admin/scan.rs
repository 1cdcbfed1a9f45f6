//! A walk over the data keys of every primary, in budgeted steps.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::inspect::{Inspected, State, inspect};
use super::{Error, Namespace, refused, remove};
use crate::key::{DataKey, Scope};
use crate::link::{Batch, Value, resp};
use crate::{random, ttl};

/// The most that one SCAN is asked for.
pub(super) const COUNT: usize = 500;
/// SCAN may return a few keys more than it is asked for, so a step ends this far from its limit.
const MARGIN: usize = 50;
const SAMPLE_TIME: Duration = Duration::from_secs(2);

/// What one step may spend.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// SCAN commands.
    pub scans: usize,
    /// Keys examined.
    pub keys: usize,
    /// No SCAN starts after this long.
    pub time: Duration,
}

impl Budget {
    /// For one response to a person who is waiting.
    pub const RESPONSE: Budget = Budget { scans: 20, keys: 2_000, time: Duration::from_millis(150) };
}

/// Which keys a walk covers, and what it does with them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Plan {
    /// Only this site's keys.
    pub site: Option<u64>,
    /// Only this group's keys.
    pub group: Option<Vec<u8>>,
    /// Whether to ask for each key's size.
    pub memory: bool,
    /// Whether the records of query groups are to go as well as the dead ones.
    pub queries: bool,
    /// Whether to delete, or only to count.
    pub delete: bool,
}

/// How far a walk has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The primary being scanned.
    pub primary: usize,
    /// Its SCAN cursor.
    pub cursor: u64,
    /// Roughly how many keys Redis has gone through, matching or not.
    pub visited: u64,
    /// How many keys all primaries held at the start; 0 if they would not say.
    pub total: u64,
    /// The topology that the cursor belongs to.
    pub topology: u64,
}

/// One group's keys within a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Values that can be read.
    pub keys: u64,
    /// Records that a flush left behind.
    pub dead: u64,
    /// Other records of a query group, if the plan covers those.
    pub queries: u64,
    /// What Redis says they all take.
    pub bytes: u64,
}

/// What one step found.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// By group, and by whether it is global.
    pub groups: BTreeMap<(Vec<u8>, bool), Tally>,
    /// Whether sizes were asked for and given.
    pub memory: bool,
    /// Data keys looked at.
    pub examined: usize,
    /// SCAN commands sent.
    pub scans: usize,
    /// Keys deleted.
    pub deleted: u64,
    /// The share of the whole walk that is done, roughly.
    pub progress: f64,
    /// Where to go on; `None` at the end.
    pub next: Option<Position>,
}

/// Takes one step from `from`, or from the start.
pub fn step(
    namespace: &mut Namespace<'_>,
    plan: &Plan,
    from: Option<Position>,
    budget: Budget,
) -> Result<Step, Error> {
    let started = Instant::now();
    let mut position = from.map_or_else(|| start(namespace), Ok)?;
    let pattern = namespace.keyspace.pattern(plan.site.map(Some), plan.group.as_deref());
    let mut step = Step { memory: plan.memory, ..Step::default() };
    let mut done = false;
    while !done && (step.scans == 0 || step.scans < budget.scans && started.elapsed() < budget.time) {
        let room = budget.keys.saturating_sub(step.examined);
        if step.scans > 0 && room < 2 * MARGIN {
            break;
        }
        let before = position;
        let count = room.saturating_sub(MARGIN).clamp(1, COUNT);
        let mut keys = scan_once(namespace, &mut position, &pattern, count)?;
        keys.retain(|(_, parts)| plan.group.as_ref().is_none_or(|group| *group == parts.group));
        step.scans += 1;
        if keys.len() > room && step.examined > 0 {
            position = before;
            break;
        }
        done = position.primary >= namespace.link.primaries();
        step.examined += keys.len();
        let records = inspect(namespace, keys)?;
        count_and_delete(namespace, plan, &records, &mut step)?;
    }
    step.progress = match (done, position.total) {
        (true, _) => 1.0,
        (false, 0) => position.primary as f64 / namespace.link.primaries() as f64,
        (false, total) => (position.visited as f64 / total as f64).min(0.99),
    };
    step.next = (!done).then_some(position);
    Ok(step)
}

/// Up to `limit` keys of one group, drawn evenly from as much of it as a few seconds can scan.
pub fn sample(
    namespace: &mut Namespace<'_>,
    scope: Scope,
    group: &[u8],
    limit: usize,
) -> Result<BTreeSet<Vec<u8>>, Error> {
    let started = Instant::now();
    let mut position = start(namespace)?;
    let pattern = namespace.keyspace.pattern(Some(scope), Some(group));
    let mut generator = random::generator();
    let (mut drawn, mut seen) = (Vec::new(), 0);
    while position.primary < namespace.link.primaries() && started.elapsed() < SAMPLE_TIME {
        let keys = scan_once(namespace, &mut position, &pattern, COUNT)?;
        for record in inspect(namespace, keys)?.into_iter().filter(|record| record.state == State::Live) {
            seen += 1;
            if drawn.len() < limit {
                drawn.push(record.parts.key);
            } else if let Some(place) = drawn.get_mut(generator.random_range(0..seen)) {
                *place = record.parts.key;
            }
        }
    }
    Ok(drawn.into_iter().collect())
}

pub(super) fn start(namespace: &mut Namespace<'_>) -> Result<Position, Error> {
    namespace.link.ready()?;
    let mut batch = Batch::new();
    (0..namespace.link.primaries()).for_each(|primary| _ = batch.push_to(primary, &[b"DBSIZE"]));
    let sizes = namespace.attempt(&batch)?.unwrap_or_default();
    let total = sizes.iter().map(resp::number).sum::<Option<i64>>().unwrap_or(0).unsigned_abs();
    Ok(Position { total, topology: namespace.link.topology_id(), ..Position::default() })
}

pub(super) fn scan_once(
    namespace: &mut Namespace<'_>,
    position: &mut Position,
    pattern: &[u8],
    count: usize,
) -> Result<Vec<(Vec<u8>, DataKey)>, Error> {
    // Checked on both sides of the command, because the link may reconnect to another server for it.
    let check = |namespace: &Namespace<'_>, position: &Position| {
        let is_same = namespace.link.topology_id() == position.topology;
        if is_same { Ok(()) } else { Err(Error::Cursor("Redis was restarted, replaced or resharded.")) }
    };
    namespace.link.ready()?;
    check(namespace, position)?;
    let (cursor, hint) = (position.cursor.to_string(), count.to_string());
    let mut batch = Batch::new();
    batch.push_to(
        position.primary,
        &[b"SCAN", cursor.as_bytes(), b"MATCH", pattern, b"COUNT", hint.as_bytes()],
    );
    let reply = namespace.attempt(&batch)?.and_then(|mut replies| replies.pop()).unwrap_or(Value::Nil);
    check(namespace, position)?;

    let names: Vec<Vec<u8>>;
    (position.cursor, names) = redis::from_redis_value_ref(&reply).map_err(|_| refused("SCAN", &reply))?;
    position.primary += usize::from(position.cursor == 0);
    position.visited += count.max(names.len()) as u64;
    Ok(namespace.data_keys(names))
}

fn count_and_delete(
    namespace: &mut Namespace<'_>,
    plan: &Plan,
    records: &[Inspected],
    step: &mut Step,
) -> Result<(), Error> {
    let is_listed =
        |record: &&Inspected| !matches!(record.state, State::Absent | State::Unreadable | State::Tombstone);
    let records: Vec<_> = records.iter().filter(is_listed).collect();
    let mut sizes = Batch::new();
    for record in records.iter().filter(|_| step.memory) {
        sizes.push(&record.name, &[b"MEMORY", b"USAGE", &record.name]);
    }
    let sizes = if sizes.is_empty() { Some(Vec::new()) } else { namespace.attempt(&sizes)? };
    step.memory &= sizes.as_ref().is_some_and(|sizes| !sizes.iter().any(resp::is_error));
    let sizes = sizes.unwrap_or_default();

    let (mut dead, mut queries) = (Vec::new(), Vec::new());
    for (index, record) in records.into_iter().enumerate() {
        let tally =
            step.groups.entry((record.parts.group.clone(), record.parts.scope.is_none())).or_default();
        tally.keys += u64::from(record.state == State::Live);
        tally.bytes += sizes.get(index).and_then(resp::number).map_or(0, i64::unsigned_abs);
        if matches!(record.state, State::Dead(_)) {
            tally.dead += 1;
            dead.push(record);
        } else if plan.queries && ttl::is_query_group(&record.parts.group) {
            tally.queries += 1;
            queries.push(record);
        }
    }
    if plan.delete {
        step.deleted += remove::unchanged(namespace, &dead)? + remove::outright(namespace, &queries)?;
    }
    Ok(())
}
