//! The events of a profiled request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ticket::{LIFETIME, Ticket};
use crate::insights::calls::{Calls, Counts};
use crate::insights::counters::milliseconds;
use crate::insights::hourly::{self, Record};
use crate::insights::label::label;
use crate::insights::report::{Breakdown, joined};
use crate::insights::{Call, Failure, Outcome, Site, Write};

/// The most write results in one event.
const CALL_RESULTS: usize = 256;
/// More results than this cannot fit into a report, so they are not held in memory either.
const HELD_RESULTS: usize = Report::MAX_BYTES / 48;
/// For the record's heading, and the counts that change as events are added.
const RESERVED_BYTES: usize = 128;

/// A profile as it waits in Redis.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report(pub(super) Value);

impl Record for Report {
    const NAME: &'static str = "profile";
    const MAX_BYTES: usize = 2 * 1024 * 1024;
    const KEPT_HOURS: u64 = 0;

    fn is_sound(&self) -> bool {
        self.0.is_object()
    }
}

#[derive(Serialize)]
struct WriteResult {
    requested: i64,
    limited: u32,
    sent: u32,
    confirmed: bool,
}

#[derive(Default)]
struct Results {
    kept: Vec<WriteResult>,
    skipped: u64,
}

struct Event {
    operation: &'static str,
    component: String,
    group: String,
    counts: Counts,
    results: Results,
}

impl Event {
    fn present(&self) -> Value {
        let Counts { hits, misses, nanos, bytes, .. } = self.counts;
        let event = json!({
            "operation": self.operation,
            "component": self.component,
            "group": self.group,
            "time_ms": milliseconds(nanos),
            "bytes": bytes,
            "hits": hits,
            "misses": misses,
        });
        if self.results.kept.is_empty() {
            return event;
        }
        joined(event, json!({ "ttls": self.results.kept, "skipped_ttls": self.results.skipped }))
    }
}

pub(in crate::insights) struct Trace {
    ticket: Ticket,
    events: Vec<Event>,
    /// Of the call under way.
    results: Results,
    held_results: usize,
    /// Every call, whether or not it became an event.
    operations: BTreeMap<&'static str, u64>,
    /// Whether a page cache answered before WordPress had loaded.
    pub page_cache: bool,
}

impl Trace {
    pub fn new(ticket: Ticket) -> Self {
        Self {
            ticket,
            events: Vec::new(),
            results: Results::default(),
            held_results: 0,
            operations: BTreeMap::new(),
            page_cache: false,
        }
    }

    pub fn write(&mut self, write: &Write<'_>) {
        let Some(ttl) = write.ttl else { return };
        if self.results.kept.len() == CALL_RESULTS {
            self.results.skipped += 1;
        } else {
            let (requested, limited, sent, confirmed) =
                (ttl.requested, ttl.limited, ttl.sent, write.confirmed);
            self.results.kept.push(WriteResult { requested, limited, sent, confirmed });
        }
    }

    pub fn call(&mut self, component: &str, call: &Call<'_>) {
        let Call { operation, group, counts, .. } = *call;
        *self.operations.entry(operation).or_default() += 1;
        let results = std::mem::take(&mut self.results);
        if (self.events.len() as u64) < self.ticket.events && self.held_results < HELD_RESULTS {
            self.held_results += results.kept.len();
            self.events.push(Event {
                operation,
                component: component.into(),
                group: label(group),
                counts,
                results,
            });
        }
    }

    /// Leaves the report for whoever issued the ticket. `site` is the one that answered.
    pub fn publish(&self, site: &mut Site<'_>, calls: &Calls) -> Result<Outcome, Failure> {
        let report = if self.page_cache {
            json!({ "declined": "page_cache" })
        } else if site.id != self.ticket.site {
            json!({ "declined": "wrong_site" })
        } else {
            self.report(calls)
        };
        let Some(bytes) = hourly::encode(&Report(report)) else { return Ok(Outcome::Skipped) };
        let site = &mut site.sibling(self.ticket.site);
        let key = super::report_key(site, &self.ticket.id);
        site.run("SET", &key, &[&bytes, b"EX", LIFETIME.to_string().as_bytes()])?;
        Ok(Outcome::Written)
    }

    fn report(&self, calls: &Calls) -> Value {
        let heading = json!({ "site": self.ticket.site, "operations": self.operations });
        let summary = joined(heading, Breakdown::new(calls).tables());
        let mut size = summary.to_string().len() + RESERVED_BYTES;
        let fitting = self.events.iter().map(Event::present).take_while(|event| {
            size += event.to_string().len() + 1;
            size <= Report::MAX_BYTES
        });
        let events: Vec<_> = fitting.collect();
        let skipped = self.operations.values().sum::<u64>() - events.len() as u64;
        let partial = skipped > 0 || self.events.iter().any(|event| event.results.skipped > 0);
        joined(summary, json!({ "partial": partial, "skipped": skipped, "events": events }))
    }
}
