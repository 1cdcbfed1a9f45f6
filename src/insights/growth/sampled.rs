//! The keys that sampled requests write, kept as fingerprints in 16 HyperLogLogs per site and hour.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::pattern::{Shapes, normalize};
use crate::config::{Config, Secret};
use crate::insights::components::CORE;
use crate::insights::counters::MAX_COUNT;
use crate::insights::hourly::{HOUR, Record, Stored};
use crate::insights::label::{is_label, label};
use crate::insights::transaction::{Transaction, Watched, transact};
use crate::insights::{Failure, Site, Write};
use crate::key::Scope;

/// The most writes kept in one request.
const REQUEST_WRITES: usize = 256;
/// The longest key kept.
const MAX_KEY_BYTES: usize = 2048;
/// The most groups in one hour.
const SLOTS: usize = 16;
/// The most of them that core's writes can claim.
const CORE_SLOTS: usize = 8;
/// The most component and pattern rows in one hour.
const ROWS: usize = 32;
/// How long an hour's record is kept.
pub const KEPT_HOURS: u64 = 24;

/// How every HyperLogLog starts.
const HLL_MAGIC: &[u8] = b"HYLL";

/// The commands that a sample needs beyond those of every record.
pub(in crate::insights) const COMMANDS: &[(&str, &[&[u8]])] = &[("PFADD", &[b""]), ("PFCOUNT", &[])];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Slot {
    pub group: String,
    pub by_core: bool,
    pub writes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Row {
    pub slot: usize,
    pub component: String,
    pub fingerprint: String,
    pub shapes: Shapes,
    pub writes: u64,
}

/// What an hour's HyperLogLogs stand for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keys {
    /// Stands for the secrets. Fingerprints made from different ones must not be mixed.
    pub(super) epoch: String,
    pub(super) requests: u64,
    /// Writes that a request's own limits left out.
    pub(super) skipped: u64,
    /// Writes to groups that got no slot.
    pub(super) overflow: u64,
    pub(super) slots: Vec<Slot>,
    pub(super) rows: Vec<Row>,
}

impl Record for Keys {
    const NAME: &'static str = "keys";
    const MAX_BYTES: usize = 256 * 1024;
    const KEPT_HOURS: u64 = KEPT_HOURS;

    fn is_sound(&self) -> bool {
        let is_sound = |(number, slot): (usize, &Slot)| {
            is_label(&slot.group) && slot.writes <= MAX_COUNT && self.slot_of(&slot.group) == Some(number)
        };
        self.requests.max(self.skipped).max(self.overflow) <= MAX_COUNT
            && self.slots.len() <= SLOTS
            && self.slots.iter().enumerate().all(is_sound)
            && self.rows.len() <= ROWS
            && self.rows.iter().all(|row| {
                self.slots.get(row.slot).is_some_and(|slot| row.writes <= slot.writes)
                    && is_label(&row.component)
                    && is_label(&row.fingerprint)
            })
    }
}

impl Keys {
    fn slot_of(&self, group: &str) -> Option<usize> {
        self.slots.iter().position(|slot| slot.group == group)
    }

    /// The group's slot, or a free one. Enough stay free for the groups that come `first`, and some for
    /// plugins: a single cold request writes to more of core's groups than there are slots.
    fn claim(&mut self, group: &str, by_core: bool, first: &[String]) -> Option<usize> {
        self.slot_of(group).or_else(|| {
            let is_first = first.iter().any(|name| name == group);
            let reserved = first.iter().filter(|name| !is_first && self.slot_of(name).is_none()).count();
            let by_core = by_core && !is_first;
            let is_rationed = by_core && self.slots.iter().filter(|slot| slot.by_core).count() == CORE_SLOTS;
            (self.slots.len() + reserved < SLOTS && !is_rationed).then(|| {
                self.slots.push(Slot { group: group.to_owned(), by_core, writes: 0 });
                self.slots.len() - 1
            })
        })
    }

    /// Counts a write in its row. When there is no room, the group with the most rows gives up its
    /// rarest: else the names of options alone would take every row in the hour's first request.
    fn count(&mut self, new: Row) {
        let same = |row: &&mut Row| {
            (row.slot, &row.component, &row.fingerprint) == (new.slot, &new.component, &new.fingerprint)
        };
        if let Some(row) = self.rows.iter_mut().find(same) {
            row.writes += new.writes;
        } else if self.rows.len() < ROWS {
            self.rows.push(new);
        } else {
            let mut held = [0; SLOTS];
            self.rows.iter().for_each(|row| held[row.slot] += 1);
            let rarest = self.rows.iter_mut().max_by_key(|row| (held[row.slot], u64::MAX - row.writes));
            if let Some(row) = rarest.filter(|row| held[row.slot] > held[new.slot] + 1) {
                *row = new;
            }
        }
    }
}

/// The key of one slot's HyperLogLog.
pub(in crate::insights) fn slot_key(site: &Site<'_>, hour: u64, slot: usize) -> Vec<u8> {
    site.key(&format!("{}.{hour}.{slot}", Keys::NAME))
}

pub(super) fn epoch(secret: &Secret) -> String {
    hex::encode(&secret.mac("key growth epoch", b"")[..8])
}

struct Written {
    scope: Scope,
    group: String,
    key: Vec<u8>,
    component: String,
}

/// One request's writes. The keys stay in this process; they are fingerprinted after the response.
pub(in crate::insights) struct Collector {
    secret: Secret,
    first: Vec<String>,
    writes: Vec<Written>,
    skipped: u64,
}

impl Collector {
    /// `None` when tracking is off, or there are no secrets to key the fingerprints.
    pub fn new(config: &Config) -> Option<Self> {
        let secret = config.secret.as_ref().filter(|_| config.insights_key_tracking)?.clone();
        let first = config.insights_key_groups.iter().map(|group| label(group.as_bytes())).collect();
        Some(Self { secret, first, writes: Vec::new(), skipped: 0 })
    }

    pub fn add(&mut self, component: &str, write: &Write<'_>) {
        if !write.confirmed {
            return;
        }
        let group = label(write.group);
        if write.key.len() > MAX_KEY_BYTES || !self.make_room(&group) {
            self.skipped += 1;
            return;
        }
        self.writes.push(Written {
            scope: write.scope,
            group,
            key: write.key.into(),
            component: component.into(),
        });
    }

    /// In a full request, a group that comes first displaces the latest write of one that does not.
    fn make_room(&mut self, group: &String) -> bool {
        if self.writes.len() == REQUEST_WRITES
            && self.first.contains(group)
            && let Some(displaced) = self.writes.iter().rposition(|write| !self.first.contains(&write.group))
        {
            self.writes.remove(displaced);
            self.skipped += 1;
        }
        self.writes.len() < REQUEST_WRITES
    }

    /// One transaction per site written to. Skipped writes count on the request's own site.
    pub fn publish(&self, home: &mut Site<'_>) -> Result<(), Failure> {
        let mut sites = BTreeMap::<u64, (Vec<&Written>, u64)>::new();
        // The request's busiest groups get the free slots.
        let mut writes: Vec<_> = self.writes.iter().collect();
        writes.sort_by_cached_key(|write| {
            Reverse(self.writes.iter().filter(|other| other.group == write.group).count())
        });
        for write in writes {
            sites.entry(write.scope.unwrap_or(home.id)).or_default().0.push(write);
        }
        if self.skipped > 0 {
            sites.entry(home.id).or_default().1 = self.skipped;
        }
        let hour = home.now / HOUR;
        for (id, (writes, skipped)) in sites {
            let site = &mut home.sibling(id);
            let slots =
                (0..SLOTS).map(|slot| Watched { key: slot_key(site, hour, slot), limit: HLL_MAGIC.len() });
            let watched = slots.chain([Watched::record::<Keys>(site, hour)]).collect();
            transact(site, watched, |site, transaction| {
                if let Some(mut record) = self.writable(site, transaction, hour) {
                    record.requests += 1;
                    record.skipped += skipped;
                    self.queue(site, transaction, record, &writes);
                }
            })?;
        }
        Ok(())
    }

    /// The hour's record, if exactly the slots that it names hold a HyperLogLog.
    fn writable(&self, site: &Site<'_>, transaction: &Transaction, hour: u64) -> Option<Keys> {
        let epoch = epoch(&self.secret);
        let record = match transaction.bytes(&Keys::key(site, hour)).decode::<Keys>() {
            Stored::Missing => Keys { epoch, ..Keys::default() },
            Stored::Found(record) if record.epoch == epoch => record,
            _ => return None,
        };
        let is_clear = |slot| match transaction.bytes(&slot_key(site, hour, slot)) {
            Stored::Missing => slot >= record.slots.len(),
            Stored::Found(start) => slot < record.slots.len() && start.starts_with(HLL_MAGIC),
            Stored::Damaged => false,
        };
        (0..SLOTS).all(is_clear).then_some(record)
    }

    fn queue(&self, site: &Site<'_>, transaction: &mut Transaction, mut record: Keys, writes: &[&Written]) {
        let mut fingerprints = BTreeMap::<usize, Vec<[u8; 32]>>::new();
        for Written { group, key, component, .. } in writes {
            let Some(slot) = record.claim(group, component == CORE, &self.first) else {
                record.overflow += 1;
                continue;
            };
            let mac = |purpose, text: &[u8]| {
                self.secret.mac(purpose, &[&site.id.to_be_bytes(), group.as_bytes(), b"\0", text].concat())
            };
            let (pattern, shapes) = normalize(key);
            let fingerprint = hex::encode(&mac("key pattern", &pattern)[..8]);
            record.slots[slot].writes += 1;
            record.count(Row { slot, component: component.clone(), fingerprint, shapes, writes: 1 });
            fingerprints.entry(slot).or_default().push(mac("sampled key", key));
        }
        let hour = site.now / HOUR;
        if transaction.put(site, hour, &record) {
            for (slot, fingerprints) in fingerprints {
                let key = slot_key(site, hour, slot);
                transaction.queue(
                    "PFADD",
                    &key,
                    &fingerprints.iter().map(|mac| &mac[..16]).collect::<Vec<_>>(),
                );
                transaction.expire(&key, Keys::expiry(hour));
            }
        }
    }
}
