//! Collects one sampled or profiled request, and writes it out afterwards.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::calls::{self, Calls, Counts, HOUR_PAIRS, WEIGHT_UNIT};
use super::components::CORE;
use super::hourly::HOUR;
use super::label::label;
use super::profile::{Ticket, Trace};
use super::traffic::{Backlog, Figures, Totals, Traffic};
use super::transaction::{Outcome, Watched, transact};
use super::ttl_history::{self, Ttls};
use super::{Failure, Site, growth};
use crate::config::Config;
use crate::key::Scope;
use crate::ttl::Ttl;

/// The most named pairs in one request.
const REQUEST_PAIRS: usize = 64;
/// The most components in one request; any more count as `unknown`.
const COMPONENTS: usize = 256;

/// A component within one [`Sample`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ComponentId(u8);

impl ComponentId {
    /// WordPress itself.
    pub const CORE: Self = Self(0);
    /// Code that belongs to no plugin or theme.
    pub const UNKNOWN: Self = Self(1);
}

/// One finished call of the cache's API.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The function's name, without `wp_cache_`.
    pub operation: &'static str,
    /// Who called.
    pub component: ComponentId,
    /// The group.
    pub group: &'a [u8],
    /// What it did; `calls` is 1.
    pub counts: Counts,
}

/// The result of one persistent write or counter update.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    /// The site. Writes to global groups count on the site that the request was made to.
    pub scope: Scope,
    /// The group.
    pub group: &'a [u8],
    /// The key.
    pub key: &'a [u8],
    /// `None` for a counter, which keeps its TTL.
    pub ttl: Option<Ttl>,
    /// Whether Redis confirmed it.
    pub confirmed: bool,
}

struct Pair {
    component: ComponentId,
    group: Box<[u8]>,
    counts: Counts,
}

struct Component {
    label: String,
    /// Its calls outside the named pairs.
    spilled: Counts,
}

/// What a request has done so far.
pub struct Sample {
    hasher: RandomState,
    pairs: HashTable<Pair>,
    components: Vec<Component>,
    ttls: Option<ttl_history::Collector>,
    keys: Option<growth::Collector>,
    trace: Option<Trace>,
}

impl Default for Sample {
    fn default() -> Self {
        let component = |label: &str| Component { label: label.into(), spilled: Counts::default() };
        Self {
            hasher: RandomState::default(),
            pairs: HashTable::with_capacity(REQUEST_PAIRS),
            components: vec![component(CORE), component("unknown")],
            ttls: None,
            keys: None,
            trace: None,
        }
    }
}

impl Sample {
    /// For a request that won the draw.
    pub fn new(config: &Config) -> Self {
        Self {
            ttls: config.insights_ttl_tracking.then(ttl_history::Collector::default),
            keys: growth::Collector::new(config),
            ..Self::default()
        }
    }

    /// For the request that redeemed `ticket`. It stays out of the hourly records.
    pub fn profiling(ticket: Ticket) -> Self {
        Self { trace: Some(Trace::new(ticket)), ..Self::default() }
    }

    /// Whether this is the request of an HTTP profile.
    #[inline]
    pub fn is_profile(&self) -> bool {
        self.trace.is_some()
    }

    /// Whether [`Self::write`] has any use for write results.
    pub fn wants_writes(&self) -> bool {
        self.ttls.is_some() || self.keys.is_some() || self.trace.is_some()
    }

    /// The id of the component with this label.
    pub fn component(&mut self, label: &str) -> ComponentId {
        if let Some(known) = self.components.iter().position(|component| component.label == label) {
            return ComponentId(known as u8);
        }
        if self.components.len() == COMPONENTS {
            return ComponentId::UNKNOWN;
        }
        self.components.push(Component { label: label.into(), spilled: Counts::default() });
        ComponentId((self.components.len() - 1) as u8)
    }

    /// The label of a component.
    pub fn label(&self, component: ComponentId) -> &str {
        &self.components[usize::from(component.0)].label
    }

    /// Notes a result of the call that [`Self::call`] reports next.
    pub fn write(&mut self, component: ComponentId, write: &Write<'_>) {
        let component = &self.components[usize::from(component.0)].label;
        if let Some(ttls) = &mut self.ttls {
            ttls.add(component, write);
        }
        if let Some(keys) = &mut self.keys {
            keys.add(component, write);
        }
        if let Some(trace) = &mut self.trace {
            trace.write(write);
        }
    }

    /// Counts a call.
    #[inline]
    pub fn call(&mut self, call: &Call<'_>) {
        let Call { component, group, counts, .. } = *call;
        let hash = self.hasher.hash_one((component, group));
        if let Some(pair) =
            self.pairs.find_mut(hash, |pair| pair.component == component && *pair.group == *group)
        {
            pair.counts.add(&counts);
        } else if self.pairs.len() < REQUEST_PAIRS {
            let rehash = |pair: &Pair| self.hasher.hash_one((pair.component, &*pair.group));
            self.pairs.insert_unique(hash, Pair { component, group: group.into(), counts }, rehash);
        } else {
            self.components[usize::from(component.0)].spilled.add(&counts);
        }
        if let Some(trace) = &mut self.trace {
            trace.call(&self.components[usize::from(component.0)].label, call);
        }
    }

    /// Marks the groups that never reach Redis, on which the reports give no advice.
    pub fn mark_request_only(&mut self, is_request_only: impl Fn(&[u8]) -> bool) {
        for pair in &mut self.pairs {
            pair.counts.request_only = is_request_only(&pair.group).into();
        }
    }

    /// Notes that a page cache answered. Its few calls would pass for the profile of a very cheap page.
    pub fn mark_page_cache(&mut self) {
        if let Some(trace) = &mut self.trace {
            trace.page_cache = true;
        }
    }

    /// What this request adds to the site-wide figures by being timed. A profile adds nothing.
    pub fn timing(&self) -> Option<Figures> {
        let named = self.pairs.iter().map(|pair| pair.counts.nanos);
        let nanos: u64 = named.chain(self.components.iter().map(|component| component.spilled.nanos)).sum();
        self.trace.is_none().then(|| Figures {
            sampled: 1,
            sampled_micros: nanos / 1000,
            ..Figures::default()
        })
    }

    fn calls(&self, rate: f64) -> Calls {
        let mut calls =
            Calls { requests: 1, weight: (WEIGHT_UNIT as f64 / rate).round() as u64, ..Calls::default() };
        for Pair { component, group, counts } in &self.pairs {
            let pair = calls::pair(self.label(*component), &label(group));
            calls.pairs.entry(pair).or_default().add(counts);
        }
        for component in self.components.iter().filter(|component| component.spilled.calls > 0) {
            calls.spill(&component.label, &component.spilled);
        }
        calls
    }

    /// Adds the request to the records of `site`, which it was made to, and of the sites that it wrote
    /// to. The result is that of the calls' record; whatever was not written is dropped.
    pub fn publish(self, site: &mut Site<'_>, backlog: &mut Backlog) -> Result<Outcome, Failure> {
        if let Some(trace) = &self.trace {
            return trace.publish(site, &self.calls(1.0));
        }
        let calls = self.calls(site.config.insights_sample_rate);
        let mut ttls = self.ttls.map(|ttls| ttls.finish(site.id)).unwrap_or_default();
        let own_ttls = ttls.remove(&site.id);
        let outcome = publish_own(site, calls, own_ttls, backlog)?;

        let hour = site.now / HOUR;
        for (id, ttls) in ttls {
            let site = &mut site.sibling(id);
            transact(site, vec![Watched::record::<Ttls>(site, hour)], |site, transaction| {
                transaction
                    .update(site, hour, |record: &mut Ttls| record.merge(&ttls, ttl_history::HOUR_GROUPS));
            })?;
        }
        if let Some(keys) = self.keys {
            keys.publish(site)?;
        }
        Ok(outcome)
    }
}

fn publish_own(
    site: &mut Site<'_>,
    calls: Calls,
    ttls: Option<Ttls>,
    backlog: &mut Backlog,
) -> Result<Outcome, Failure> {
    let hour = site.now / HOUR;
    let steps = backlog.take(site.id);
    let mut watched = vec![Watched::record::<Calls>(site, hour), Watched::record::<Totals>(site, hour)];
    watched.extend(steps.keys().map(|&hour| Watched::record::<Traffic>(site, hour)));
    watched.extend(ttls.iter().map(|_| Watched::record::<Ttls>(site, hour)));

    let (mut queued, mut taken) = (false, false);
    let outcome = transact(site, watched, |site, transaction| {
        queued = true;
        taken = transaction.update(site, hour, |record: &mut Calls| record.merge(calls, HOUR_PAIRS));
        for (&hour, steps) in &steps {
            transaction.update(site, hour, |Traffic(record)| {
                steps.iter().for_each(|step| record.entry(step.start % HOUR).or_default().add(&step.figures));
            });
        }
        transaction.update(site, hour, |Totals(record)| {
            steps.values().flatten().for_each(|step| record.add(&step.figures));
        });
        if let Some(ttls) = &ttls {
            transaction.update(site, hour, |record: &mut Ttls| record.merge(ttls, ttl_history::HOUR_GROUPS));
        }
    });
    let unsent = matches!(&outcome, Err(Failure::Link(error)) if !error.uncertain());
    if !queued || unsent || matches!(outcome, Ok(Outcome::Conflict)) {
        backlog.restore(steps);
    }
    outcome.map(|outcome| if taken { outcome } else { Outcome::Skipped })
}
