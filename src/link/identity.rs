//! What tells the connected primaries from restarted or promoted ones.

use std::time::Duration;

use super::node::{Facts, Node};
use super::{Link, digest};

/// The primaries according to INFO.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ServerIdentity {
    /// A digest of the replication ids. It changes at a restart or promotion, but also without loss of data:
    /// when the first replica or backup attaches, and when the replication backlog expires.
    pub replication_digest: u64,
    /// A digest of the run ids, which last as long as the server processes. `None` if INFO has none.
    pub process_digest: Option<u64>,
    /// Whether the last change of a replication id may have been a promotion.
    pub may_be_promoted: bool,
}

impl ServerIdentity {
    /// Whether these primaries still hold every write that the `earlier` ones acknowledged.
    pub fn continues(&self, earlier: &Self) -> bool {
        let has_same_processes =
            self.process_digest.is_some() && self.process_digest == earlier.process_digest;
        self.replication_digest == earlier.replication_digest || has_same_processes && !self.may_be_promoted
    }
}

impl Link {
    /// `None` while disconnected, and without INFO.
    pub fn identity(&self) -> Option<ServerIdentity> {
        Some(ServerIdentity {
            replication_digest: self.digest_ids(|facts| facts.replication_id.as_ref())?,
            process_digest: self.digest_ids(|facts| facts.run_id.as_ref()),
            may_be_promoted: self.primary_nodes().iter().any(|node| node.facts.may_be_promoted),
        })
    }

    /// Whether the link is connected to a primary whose INFO gives no replication id.
    pub fn lacks_identity(&self) -> bool {
        self.primary_nodes().iter().any(|node| node.facts.replication_id.is_none())
    }

    /// A digest of the primaries' addresses, processes and slots: what a SCAN cursor depends on.
    pub fn topology_id(&self) -> u64 {
        let describe = |node: &Node| {
            let process_id = node.facts.run_id.as_ref().or(node.facts.replication_id.as_ref());
            // A promoted replica keeps its process but holds another server's keys.
            let history_id = node.facts.replication_id.as_ref().filter(|_| node.facts.may_be_promoted);
            format!("{} {process_id:?} {history_id:?}", node.address())
        };
        let nodes = self.primary_nodes().iter().map(describe);
        digest(nodes.chain(self.clustered.then(|| format!("{:?}", self.view.ranges))))
    }

    /// A digest of the primaries' addresses; `None` while disconnected.
    pub(super) fn get_address_digest(&self) -> Option<u64> {
        let mut addresses: Vec<_> =
            self.primary_nodes().iter().map(|node| node.address().to_string()).collect();
        addresses.sort_unstable();
        (!addresses.is_empty()).then(|| digest(addresses))
    }

    /// The server's id of the connection to the only primary, and the time since that was dialled.
    pub fn get_connection_id(&self) -> Option<(u64, Duration)> {
        let [node] = self.primary_nodes() else { return None };
        Some((node.facts.connection_id?, node.dialled_at.elapsed()))
    }

    /// The lowest major version of the primaries; `None` if one does not say.
    pub fn get_major_version(&self) -> Option<u32> {
        let parse = |node: &Node| node.facts.version.as_ref()?.split('.').next()?.parse().ok();
        self.primary_nodes().iter().map(parse).min()?
    }

    /// Whether the server is a proxy that closes the connection at a command that it does not know.
    pub fn closes_on_unknown_commands(&self) -> bool {
        self.primary_nodes().iter().any(|node| node.facts.closes_on_unknown_commands)
    }

    fn digest_ids(&self, get_id: fn(&Facts) -> Option<&String>) -> Option<u64> {
        let ids = self.primary_nodes().iter().map(|node| get_id(&node.facts));
        let mut ids = ids.collect::<Option<Vec<_>>>().filter(|ids| !ids.is_empty())?;
        ids.sort_unstable();
        Some(digest(ids))
    }
}
