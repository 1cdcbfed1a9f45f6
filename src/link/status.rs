//! What the link knows about itself, for diagnostics.

use serde::Serialize;

use super::Link;
use super::node::Node;
use super::proof::cluster_state;

/// A snapshot of the link. It holds no secret.
#[derive(Clone, Debug, Serialize)]
pub struct LinkStatus {
    /// `single`, `replicated`, `sentinel` or `cluster`.
    pub topology: &'static str,
    /// Whether connections are encrypted.
    pub tls: bool,
    /// The primaries while connected, otherwise the configured addresses.
    pub addresses: Vec<String>,
    /// Sentinels or replicas that did not answer their last question.
    pub silent: Vec<String>,
    /// `redis` or `valkey`, if the server says.
    pub server: Option<String>,
    /// The server's version, if it says.
    pub version: Option<String>,
    /// Whether invalidations arrive from every primary.
    pub tracking: bool,
    /// What does not work with this server, each as "feature: reason".
    pub lost_features: Vec<String>,
}

impl Link {
    /// The current state, without any network traffic.
    pub fn status(&self) -> LinkStatus {
        let first = self.primary_nodes().first();
        LinkStatus {
            topology: if self.clustered { "cluster" } else { self.network.endpoint.topology.name() },
            tls: self.network.endpoint.tls.is_some(),
            addresses: match first {
                Some(_) => self.primary_nodes().iter().map(|node| node.address().to_string()).collect(),
                None => self.network.configured().iter().map(ToString::to_string).collect(),
            },
            silent: self.witnesses.iter().flat_map(|all| all.silent()).map(ToString::to_string).collect(),
            server: first.and_then(|node| node.facts.name.clone()),
            version: first.and_then(|node| node.facts.version.clone()),
            tracking: self.is_tracking(),
            lost_features: self.lost_features(),
        }
    }

    fn lost_features(&self) -> Vec<String> {
        let any = |lacks: fn(&Node) -> bool| self.primary_nodes().iter().any(lacks);
        let worker_memory = if any(|node| !node.facts.resp3) {
            Some("worker memory: the server refuses RESP3")
        } else if self.options.tracking && any(|node| !node.facts.tracking) {
            Some("worker memory: the server refuses CLIENT TRACKING")
        } else if self.clustered && any(|node| cluster_state(node).is_none()) {
            Some("worker memory: the server refuses CLUSTER NODES")
        } else {
            None
        };
        let others = [
            (
                any(|node| node.facts.replication_id.is_none()),
                "restart detection: INFO gives no replication id",
            ),
            (any(|node| !node.facts.answers_time), "clock correction: the server refuses TIME"),
            (
                any(|node| node.get_role_step().is_none()),
                "role check: the server refuses ROLE, HELLO and INFO",
            ),
        ];
        let others = others.into_iter().filter_map(|(lost, text)| lost.then_some(text));
        worker_memory.into_iter().chain(others).map(str::to_owned).collect()
    }
}
