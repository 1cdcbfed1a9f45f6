//! Entity records: JSON that is read through the cache under a lease, and never served stale.
//!
//! A record is an ordinary entry of the group `entity-<family>`, so flushes, restarts and invalidations reach it.
//! A family may mirror it under a literal key as well; see [`super::literal`].

use std::borrow::Cow;
use std::rc::Rc;

use rand::RngExt;
use serde::Deserialize;

use super::literal::Permit;
use super::{Acquired, Lease, Map, Reading, RememberOptions, Space, Store};
use crate::clock::{self, Micros};
use crate::codec::{self, Format, Payload};
use crate::installation::Relation;
use crate::invalidation_log::{Invalidation, KeyCondition};
use crate::key::{DataKey, Scope};
use crate::random;

/// The JSON of a record that the database does not have.
const ABSENT: &str = "null";
/// How often a read starts over when the record turns out to be unusable.
const ATTEMPTS: usize = 4;

/// Where one record is stored.
#[derive(Clone, Debug, Deserialize)]
pub struct Address {
    family: String,
    site: Scope,
    key: String,
    literal: Option<String>,
}

impl Address {
    fn group(&self) -> Vec<u8> {
        format!("entity-{}", self.family).into_bytes()
    }
}

/// What a read came to.
pub enum Found {
    /// The record's JSON.
    Record(String),
    /// The caller is to load it and pass this ticket to [`Store::entity_loaded`].
    Ticket(u64),
}

struct Load {
    address: Address,
    started: Micros,
    /// Without a lease the result is not stored.
    lease: Option<(Lease, Option<Permit>)>,
}

/// The loads under way.
#[derive(Default)]
pub(super) struct Loads {
    open: Map<u64, Load>,
    issued: u64,
}

impl Store {
    /// Finds a record with exactly `fields`, or starts its load.
    pub fn entity_find(
        &mut self,
        address: Address,
        fields: &[String],
        options: &RememberOptions,
        in_transaction: bool,
    ) -> Found {
        // A transaction has its own view of the rows, which the cache can neither give nor take.
        let looked_up = if in_transaction || self.is_literal_foreign(&address) {
            Err(None)
        } else {
            self.look_up(&address, fields, options)
        };
        match looked_up {
            Ok(json) => {
                self.entity_counts(&address.family).hits += 1;
                Found::Record(json)
            }
            Err(lease) => {
                self.entity_counts(&address.family).misses += 1;
                let lease = lease.and_then(|lease| self.add_permit(lease, &address, options.lease_ms));
                self.loads.issued += 1;
                self.loads
                    .open
                    .insert(self.loads.issued, Load { address, started: clock::monotonic(), lease });
                Found::Ticket(self.loads.issued)
            }
        }
    }

    /// Ends a load. `json` is `None` if the loader failed, or its result is not to be stored.
    pub fn entity_loaded(&mut self, ticket: u64, json: Option<&str>, (least, most): (u32, u32)) {
        let Some(Load { address, started, lease }) = self.loads.open.remove(&ticket) else { return };
        let cost = clock::monotonic() - started;
        let counts = self.entity_counts(&address.family);
        counts.loads += 1;
        counts.load_time += cost;
        let Some((lease, permit)) = lease else { return };

        // Another service that inserts the row has no literal key to delete, so there absence is not cached.
        let storable =
            |json: &&str| json.len() <= codec::MAX_VALUE_BYTES && (permit.is_none() || *json != ABSENT);
        let limit = self.entity_space(&address).policy.limit.map_or(u32::MAX, |limit| limit.seconds);
        let ttl = random::generator().random_range(least..=most.max(least)).clamp(1, limit);
        let Some(json) = json.filter(storable) else {
            return self.release(&lease);
        };
        // The literal goes first, so that whoever finds the record finds it too.
        if permit.as_ref().is_some_and(|permit| !self.publish_literal(permit, json, ttl)) {
            return self.release(&lease);
        }
        let payload = Payload::new(Format::String, Cow::Borrowed(json.as_bytes()), self.config.compression);
        if self.publish(&lease, &payload, ttl, cost).is_some() {
            self.entity_counts(&address.family).rebuilds += 1;
        } else if let Some(literal) = address.literal {
            self.apply_or_record(&[Invalidation::Literal(literal.into_bytes())]);
        }
    }

    /// Returns what invalidates the records at `addresses` and their loads under way, and counts that.
    pub fn list_entity_invalidations(&mut self, addresses: &[Address]) -> Vec<Invalidation> {
        let mut targets = Vec::new();
        for address in addresses {
            self.entity_counts(&address.family).invalidations += 1;
            let key =
                DataKey { scope: address.site, group: address.group(), key: address.key.clone().into() };
            targets.push(Invalidation::Key(key, KeyCondition::Always));
            targets.extend(address.literal.clone().map(|literal| Invalidation::Literal(literal.into())));
        }
        targets
    }

    /// Whether the literal key of `address` may be another database's. It lies outside the prefix, so a copy of a
    /// site must neither write it nor rely on it.
    fn is_literal_foreign(&self, address: &Address) -> bool {
        address.literal.is_some()
            && Relation::classify(&self.config.configured_prefix, &self.config.prefix, None)
                == Relation::Isolated
    }

    /// The record, or else the lease to load it under, if one can be had.
    fn look_up(
        &mut self,
        address: &Address,
        fields: &[String],
        options: &RememberOptions,
    ) -> Result<String, Option<Lease>> {
        let space = self.entity_space(address);
        let name = space.name(address.key.as_bytes());
        // Only tracking keeps a copy current for as long as a request may run.
        let held = if self.link.is_tracking() { self.recall(&space, &name).map_err(|_| None)? } else { None };
        let mut held = held.filter(|reading| reading.seen.live);
        let mut unusable = None;
        for _ in 0..ATTEMPTS {
            let acquired = held
                .take()
                .map_or_else(|| self.acquire(&space, &name, options, unusable, None), Acquired::Value);
            let reading = match acquired {
                Acquired::Value(reading) => reading,
                Acquired::Compute(lease) | Acquired::Refresh(_, lease) => return Err(Some(lease)),
                Acquired::Alone => break,
            };
            match (json_with(&reading, fields), &address.literal) {
                (Some(json), None) => return Ok(json),
                (Some(json), Some(literal)) if self.literal_holds(literal, &json).map_err(|_| None)? => {
                    return Ok(json);
                }
                _ => unusable = Some(reading.seen.identity()),
            }
        }
        Err(None)
    }

    fn add_permit(
        &mut self,
        lease: Lease,
        address: &Address,
        lease_ms: u32,
    ) -> Option<(Lease, Option<Permit>)> {
        let Some(literal) = &address.literal else { return Some((lease, None)) };
        let permit = self.take_permit(literal, lease_ms);
        if permit.is_none() {
            self.release(&lease);
        }
        permit.map(|permit| (lease, Some(permit)))
    }

    /// Records load under a lease whatever `stampede_groups` says.
    fn entity_space(&mut self, address: &Address) -> Rc<Space> {
        let space = self.space(address.site, &address.group());
        if space.protected { space } else { Rc::new(Space { protected: true, ..Space::clone(&space) }) }
    }
}

/// A record's JSON, unless it is damaged or from before the family's fields changed.
fn json_with(reading: &Reading, fields: &[String]) -> Option<String> {
    let (Format::String, bytes) =
        codec::unpack(reading.record.header.as_ref()?.encoding, reading.record.payload()?)?
    else {
        return None;
    };
    let record: Option<Map<String, serde::de::IgnoredAny>> = serde_json::from_slice(&bytes).ok()?;
    let complete = record.is_none_or(|record| {
        fields.iter().all(|field| record.contains_key(field))
            && record.keys().all(|field| fields.contains(field))
    });
    String::from_utf8(bytes.into_owned()).ok().filter(|_| complete)
}
