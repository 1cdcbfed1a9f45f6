//! From the settings to open connections with every primary.

use std::time::{Duration, Instant};

use super::Link;
use super::cluster::View;
use super::connection::Connection;
use super::error::{Cause, LinkError};
use super::node::{Node, Step};
use crate::config::{Address, Topology};

/// How long the other seeds of a cluster are waited for once one has answered.
const GRACE: Duration = Duration::from_millis(100);
/// How often a newer view of a cluster may replace the one being connected to.
const MAX_VIEWS: usize = 4;

impl Link {
    /// Connects, if the breaker allows it.
    pub(super) fn connect(&mut self) -> Result<(), LinkError> {
        if !self.nodes.is_empty() {
            self.disconnect();
        }
        self.network.patience = self.breaker.admit()?;
        let started = Instant::now();
        let mut result = self.open_topology();
        // A server that is known to be down is not worth a pause in every request.
        let retries = if self.down { 0 } else { self.network.endpoint.retries };
        let mut pause = self.network.endpoint.retry_interval;
        for _ in 0..retries {
            let in_time = started.elapsed().saturating_add(pause) < self.network.endpoint.connect_timeout / 2;
            if !in_time
                || !matches!(&result, Err(error) if matches!(error.cause, Cause::Unreachable | Cause::Closed))
            {
                break;
            }
            std::thread::sleep(pause);
            pause *= if self.network.endpoint.backoff { 2 } else { 1 };
            result = self.open_topology();
        }
        self.network.patience = None;
        self.down = result.is_err();
        match &result {
            Ok(()) => {
                self.breaker.succeeded();
                self.update_clock(false);
                self.connected_at = Instant::now();
                self.proof.passed(self.connected_at);
            }
            Err(error) => {
                if error.cause == Cause::Rejected {
                    self.network.reload_certificates();
                    self.view = View::default();
                }
                self.give_up(error);
            }
        }
        result
    }

    fn open_topology(&mut self) -> Result<(), LinkError> {
        self.disconnect();
        // A plain host that led to a cluster is one seed among the primaries it named.
        let declared = matches!(self.network.endpoint.topology, Topology::Cluster(_));
        self.clustered = declared || !self.view.primaries.is_empty();
        let address = match (&mut self.witnesses, self.network.configured()) {
            (Some(witnesses), _) => witnesses.discover(&mut self.network)?,
            (None, [address]) if !self.clustered => address.clone(),
            (None, _) => return self.open_cluster(),
        };
        let mut node = self.open_server(&address)?;
        node.is_accepted_replica = node.facts.replica;
        let facts = &node.facts;
        let (clustered, replica, writable) = (facts.clustered, facts.replica, facts.writable_replica);
        self.nodes.push(node);
        if self.witnesses.is_none() && clustered {
            return self.remap();
        }
        if replica && (self.witnesses.is_some() || !writable) {
            return Err(LinkError::at(&address, Cause::Unavailable, "is a read-only replica, not a primary"));
        }
        self.primaries = 1;
        self.silence_unusable_tracking()
    }

    fn handshake(&self) -> Vec<Step> {
        let mut steps = vec![Step::Login, Step::Hello, Step::Select];
        steps.extend([Step::Tracking, Step::OptOut].into_iter().filter(|_| self.options.tracking));
        steps.extend([Step::ServerInfo, Step::ReplicationInfo, Step::MemoryInfo, Step::Time, Step::Role]);
        steps.extend([Step::Slots, Step::Nodes].into_iter().filter(|_| self.clustered));
        steps.push(Step::Probe);
        steps
    }

    fn dial(&mut self, address: &Address, steps: &[Step]) -> Node {
        let mut node = Node::dial(&mut self.network, address);
        node.ask(steps, &self.network, &self.options.probe_key);
        node
    }

    fn open(&mut self, address: &Address, steps: &[Step]) -> Result<Node, LinkError> {
        let mut node = self.dial(address, steps);
        self.network.exchange(&mut [&mut node.connection]);
        node.learn(&self.network.endpoint.credentials).map(|()| node)
    }

    /// Opens a connection to a node that a redirect named.
    pub(super) fn open_guest(&mut self, address: &Address) -> Result<Node, LinkError> {
        self.open(address, &[Step::Login, Step::Select])
    }

    /// Some proxies hang up on a command they do not know. A link that is merely cut looks the
    /// same, so a step is left out only if it alone ends a connection, twice.
    fn open_server(&mut self, address: &Address) -> Result<Node, LinkError> {
        let mut steps = self.handshake();
        match self.open(address, &steps) {
            Err(error) if error.cause == Cause::Closed => {}
            result => return result,
        }
        self.open(address, &[Step::Login, Step::Probe]).map_err(|error| match error.cause {
            Cause::Closed => {
                let missing =
                    if self.network.endpoint.tls.is_some() { "a client certificate" } else { "TLS" };
                LinkError::new(
                    Cause::Closed,
                    format_args!("{error} at once: it is down, or expects {missing}"),
                )
            }
            _ => error,
        })?;
        let mut fatal: Vec<Step> = steps.iter().copied().filter(|step| step.is_optional()).collect();
        for _ in 0..2 {
            let trial = |step: &Step| [Step::Login, *step];
            let mut trials: Vec<Node> = fatal.iter().map(|step| self.dial(address, &trial(step))).collect();
            let mut control = self.dial(address, &[Step::Login, Step::Probe]);
            self.network.exchange(&mut connections(trials.iter_mut().chain([&mut control])));
            control.learn(&self.network.endpoint.credentials)?;
            let mut errors = trials.iter().map(|trial| trial.connection.error.as_ref());
            if let Some(other) = errors.clone().flatten().find(|error| error.cause != Cause::Closed) {
                return Err(other.clone());
            }
            fatal.retain(|_| errors.next().flatten().is_some());
            if fatal.is_empty() {
                break;
            }
        }
        steps.retain(|step| !fatal.contains(step));
        let mut node = self.open(address, &steps)?;
        node.facts.closes_on_unknown_commands = !fatal.is_empty();
        Ok(node)
    }

    /// Greets every seed at once, so that dead ones cost no timeout.
    fn open_cluster(&mut self) -> Result<(), LinkError> {
        let mut seeds = self.network.configured().to_vec();
        let known: Vec<_> =
            self.view.primaries.iter().filter(|known| !seeds.contains(known)).cloned().collect();
        seeds.extend(known);
        let steps = self.handshake();
        let mut nodes: Vec<Node> = seeds.iter().map(|seed| self.dial(seed, &steps)).collect();
        self.network.round_trips += 1;
        self.network.wait(&mut connections(&mut nodes), |connections, waited| {
            waited > GRACE && connections.iter().any(|connection| connection.is_done())
        });
        let mut errors = Vec::new();
        for mut node in nodes.into_iter().filter(|node| !node.connection.is_busy()) {
            match node.learn(&self.network.endpoint.credentials) {
                Ok(()) => self.nodes.push(node),
                Err(error) => errors.push(error),
            }
        }
        // A seed that answered says more about the cluster than one that is gone.
        let error = errors
            .into_iter()
            .min_by_key(|error| (error.cause != Cause::Timeout, error.cause == Cause::Unreachable));
        match error {
            Some(error) if self.nodes.is_empty() => Err(error),
            _ => self.adopt_newest_view(),
        }
    }

    /// Reads the slot map again, after a sign that it has changed.
    pub(super) fn remap(&mut self) -> Result<(), LinkError> {
        self.clustered = true;
        self.reset();
        self.survey(true)?;
        self.adopt_newest_view()
    }

    /// Asks the open nodes again for what can change while a connection lasts.
    pub(super) fn survey(&mut self, slots: bool) -> Result<(), LinkError> {
        self.nodes.truncate(self.primaries.max(1));
        for node in &mut self.nodes {
            // Only what was answered before: the rest may make a proxy hang up.
            let mut steps = Vec::new();
            steps.extend(node.facts.replication_id.is_some().then_some(Step::ReplicationInfo));
            steps.extend(node.facts.memory.is_some().then_some(Step::MemoryInfo));
            steps.extend(node.get_clock_step());
            steps.extend([Step::Slots, Step::Nodes].into_iter().filter(|_| slots));
            node.ask(&steps, &self.network, &self.options.probe_key);
        }
        self.network.exchange(&mut connections(&mut self.nodes));
        self.gather_events();
        self.nodes.iter_mut().try_for_each(|node| node.learn(&self.network.endpoint.credentials))
    }

    /// Leaves `nodes` holding exactly the primaries of the newest view, in that view's order.
    fn adopt_newest_view(&mut self) -> Result<(), LinkError> {
        let steps = self.handshake();
        for _ in 0..MAX_VIEWS {
            let views = self.nodes.iter().rev().filter_map(|node| node.facts.view.as_ref());
            let Some(view) = views.max_by_key(|view| view.rank()).cloned() else { break };
            let position = |node: &Node| view.primaries.iter().position(|primary| primary == node.address());
            let is_missing = |address: &&Address| self.nodes.iter().all(|node| node.address() != *address);
            let missing: Vec<&Address> = view.primaries.iter().filter(is_missing).collect();
            if missing.is_empty() {
                self.nodes.retain(|node| position(node).is_some());
                self.nodes.sort_by_key(position);
                self.nodes.dedup_by(|one, other| one.address() == other.address());
                return self.use_view(view);
            }
            let mut added: Vec<Node> =
                missing.into_iter().map(|address| self.dial(address, &steps)).collect();
            self.network.exchange(&mut connections(&mut added));
            let learned = added.iter_mut().map(|node| node.learn(&self.network.endpoint.credentials));
            if let Some(error) =
                learned.filter_map(Result::err).min_by_key(|error| error.cause != Cause::Timeout)
            {
                return Err(error);
            }
            self.nodes.append(&mut added);
        }
        Err(LinkError::new(Cause::Unavailable, "the cluster's nodes do not agree on its primaries"))
    }

    fn use_view(&mut self, view: View) -> Result<(), LinkError> {
        self.primaries = self.nodes.len();
        self.view = view;
        self.silence_unusable_tracking()
    }

    /// Without RESP3 the server would track keys and never be able to say so.
    fn silence_unusable_tracking(&mut self) -> Result<(), LinkError> {
        let mut unusable: Vec<_> =
            self.nodes.iter_mut().filter(|node| node.facts.tracking && !node.facts.resp3).collect();
        if unusable.is_empty() {
            return Ok(());
        }
        for node in &mut unusable {
            node.facts.tracking = false;
            node.connection.queue(&[b"CLIENT", b"TRACKING", b"OFF"]);
        }
        self.network.exchange(&mut connections(unusable));
        self.nodes.iter_mut().try_for_each(|node| node.learn(&self.network.endpoint.credentials))
    }
}

pub(super) fn connections<'a>(nodes: impl IntoIterator<Item = &'a mut Node>) -> Vec<&'a mut Connection> {
    nodes.into_iter().map(|node| &mut node.connection).collect()
}
