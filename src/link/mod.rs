//! The way to Redis on every topology: connections, routing, invalidations and the breaker.
//!
//! A link is connected to all primaries or to none. Nothing in it blocks without a deadline, and
//! a write whose outcome is unknown is never sent again.

mod batch;
mod breaker;
mod cluster;
mod connect;
mod connection;
mod dispatch;
mod error;
mod eviction;
mod identity;
mod late_writes;
mod network;
mod node;
mod proof;
mod resolve;
pub mod resp;
mod server_clock;
mod status;
mod sys;
#[cfg(test)]
mod tests;
mod tls;
mod transport;
mod witness;

use std::path::PathBuf;
use std::time::Instant;

pub use batch::{Batch, LARGE_BYTES, Replies};
pub use cluster::slot;
pub use error::LinkError;
pub use identity::ServerIdentity;
pub use redis::Value;
use sha2::{Digest, Sha256};
pub use status::LinkStatus;
pub use sys::{fork_count, user_id};

use crate::config::{Endpoint, Topology};
use breaker::Breaker;
use network::Network;
use node::Node;
use witness::Witnesses;

/// How a link is used.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether to ask Redis for invalidations.
    pub tracking: bool,
    /// Any key inside the prefix; the handshake tests access with it.
    pub probe_key: Vec<u8>,
    /// Where the host's processes share the breaker.
    pub breaker_dir: Option<PathBuf>,
}

/// News for whoever keeps copies of values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// This key has changed.
    Invalidated(Vec<u8>),
    /// Anything may have changed: a flush, a connection lost or opened, a failover or a moved slot.
    Reset,
}

/// Events that have not been collected. A reset makes all earlier ones redundant.
#[derive(Default)]
struct Events(Vec<Event>);

impl Events {
    fn add(&mut self, event: Event) {
        if event == Event::Reset || self.0.len() >= connection::MAX_INVALIDATIONS {
            self.0 = vec![Event::Reset];
        } else {
            self.0.push(event);
        }
    }
}

/// One process's connections to one endpoint.
pub struct Link {
    options: Options,
    network: Network,
    breaker: Breaker,
    witnesses: Option<Witnesses>,
    /// The primaries, then any node that a redirect named. Empty while disconnected.
    nodes: Vec<Node>,
    primaries: usize,
    clustered: bool,
    /// The slot map. It outlives the connections, to offer more seeds for the next ones.
    view: cluster::View,
    proof: proof::Proof,
    clock: server_clock::ServerClock,
    eviction: eviction::EvictionState,
    late_writes: late_writes::LateWrites,
    events: Events,
    /// Counts changes of connections and of the slot map.
    generation: u64,
    /// The generation in which the last WATCH ran.
    watched: Option<u64>,
    forks: u64,
    connected_at: Instant,
    /// Whether the last attempt to connect failed.
    down: bool,
}

impl Link {
    /// Prepares a link without any I/O.
    pub fn new(endpoint: &Endpoint, options: Options) -> Self {
        let network = Network::new(endpoint);
        let timeouts = (endpoint.connect_timeout, endpoint.read_timeout);
        let service = if let Topology::Sentinel { service, .. } = &endpoint.topology { service } else { "" };
        let traits = format!("{timeouts:?} {} {service}", endpoint.tls.is_some());
        let name = digest(network.configured().iter().map(ToString::to_string).chain([traits]));
        Self {
            breaker: Breaker::new(options.breaker_dir.as_deref(), name),
            options,
            network,
            witnesses: Witnesses::new(endpoint),
            nodes: Vec::new(),
            primaries: 0,
            clustered: matches!(endpoint.topology, Topology::Cluster(_)),
            view: cluster::View::default(),
            proof: proof::Proof::default(),
            clock: server_clock::ServerClock::default(),
            eviction: eviction::EvictionState::default(),
            late_writes: late_writes::LateWrites::default(),
            events: Events::default(),
            generation: 0,
            watched: None,
            forks: sys::fork_count(),
            connected_at: Instant::now(),
            down: false,
        }
    }

    /// Renews the allowance of one timeout, and sends the proof of life without waiting for it.
    pub fn start_request(&mut self) {
        self.leave_parents_connections();
        self.breaker.start_request();
        self.watched = None;
        self.start_proof();
    }

    /// Connects if needed and completes the proof of life. After it, [`Link::events`] holds every
    /// change made before this request began, or more than a second ago.
    pub fn ready(&mut self) -> Result<(), LinkError> {
        self.ensure(self.is_tracking() || !self.is_standalone())?;
        self.synchronize_clock()
    }

    /// Takes in the invalidations that have arrived, without waiting.
    pub fn poll(&mut self) {
        self.leave_parents_connections();
        self.nodes.truncate(self.primaries);
        self.nodes.iter_mut().for_each(|node| node.connection.drain());
        self.gather_events();
        if self.nodes.iter().any(|node| node.connection.error.is_some()) {
            self.disconnect();
        }
    }

    /// Hands over the events so far, in the order of the stream.
    pub fn events(&mut self) -> impl Iterator<Item = Event> + '_ {
        self.events.0.drain(..)
    }

    /// Whether the link is connected and will announce every change of a key that it has read.
    pub fn is_tracking(&self) -> bool {
        let announces =
            |node: &Node| node.facts.tracking && (!self.clustered || proof::cluster_state(node).is_some());
        self.primaries > 0 && self.primary_nodes().iter().all(announces)
    }

    /// Whether `CLIENT CACHING NO` leaves the next command, or transaction, out of the tracking.
    pub fn can_opt_out(&self) -> bool {
        self.is_tracking() && self.is_single_server() && self.nodes[0].facts.opt_out
    }

    /// Whether keys are spread over slots. For a plain host this is known once connected.
    pub fn is_cluster(&self) -> bool {
        self.clustered
    }

    /// The number of primaries; 1 while disconnected.
    pub fn primaries(&self) -> usize {
        self.primaries.max(1)
    }

    /// Whether the link is connected to what is known to be one server, where a command may name any keys.
    pub fn is_single_server(&self) -> bool {
        !self.clustered
            && self.primary_nodes().first().is_some_and(|node| node.facts.replication_id.is_some())
    }

    /// Reads the replication ids, the role, the memory usage and the clock again.
    pub fn refresh_identity(&mut self) -> Result<(), LinkError> {
        self.ensure(!self.is_standalone())?;
        match self.survey(false).and_then(|()| self.nodes.iter().try_for_each(Node::check_role)) {
            Err(error) if error.cause == error::Cause::Timeout => {
                self.give_up(&error);
                Err(error)
            }
            Err(_) => self.connect(),
            Ok(()) => {
                self.update_clock(false);
                if self.has_clock_command() { Ok(()) } else { self.sample_clock_from_ttl() }
            }
        }
    }

    /// Round trips so far. Questions sent to several nodes in parallel count once.
    pub fn round_trips(&self) -> u64 {
        self.network.round_trips
    }

    fn primary_nodes(&self) -> &[Node] {
        self.nodes.get(..self.primaries).unwrap_or_default()
    }

    /// A forked child shares its parent's sockets, and must neither read nor write them.
    fn leave_parents_connections(&mut self) {
        let forks = sys::fork_count();
        if self.forks != forks {
            self.forks = forks;
            self.disconnect();
        }
    }

    fn gather_events(&mut self) {
        for invalidation in self.nodes.iter_mut().flat_map(|node| node.connection.invalidations.drain(..)) {
            self.eviction.activity_count += 1;
            self.events.add(invalidation.key.map_or(Event::Reset, Event::Invalidated));
        }
    }

    fn reset(&mut self) {
        self.generation += 1;
        self.events.add(Event::Reset);
    }

    fn disconnect(&mut self) {
        self.nodes.clear();
        self.primaries = 0;
        self.proof = proof::Proof::default();
        if let Some(witnesses) = &mut self.witnesses {
            witnesses.disconnect();
        }
        self.reset();
    }

    /// Disconnects and opens the breaker.
    fn give_up(&mut self, error: &LinkError) {
        self.disconnect();
        self.breaker.failed(error);
    }
}

/// A digest that is the same on every host and in every version.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> u64 {
    let hasher =
        parts.into_iter().fold(Sha256::new(), |hasher, part| hasher.chain_update(part).chain_update([0]));
    hasher.finalize().iter().take(8).fold(0, |number, &byte| number << 8 | u64::from(byte))
}
