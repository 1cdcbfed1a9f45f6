//! The proof of life: one parallel round trip that shows no invalidation has been missed.
//!
//! Redis sends a connection's invalidations and replies in one stream, so when the reply arrives,
//! every change made before the question was sent has been announced. A demoted primary announces
//! nothing, and neither does a moved slot, so the question is the server's role or the cluster's state.
//! Where a single server needs no separate proof, the role check is appended to a pipeline.

use std::time::{Duration, Instant};

use super::Link;
use super::breaker::Breaker;
use super::cluster::State;
use super::connect::connections;
use super::error::{Cause, LinkError};
use super::node::{Node, Step};

/// How long a proof counts within a request.
const LIFETIME: Duration = Duration::from_secs(1);
/// How long a wait lasts before it checks whether another process has met a timeout.
const SUSPICIOUS_WAIT: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Proof {
    /// When the question that is still unanswered was sent.
    pending: Option<Instant>,
    /// When the last answered question was sent; `None` if that was before this request.
    passed: Option<Instant>,
    /// Whether the pending question is from an earlier request, and so proves nothing now.
    outdated: bool,
    /// When the last answered role check was sent; `None` if that was before this request.
    role_checked_at: Option<Instant>,
}

impl Proof {
    pub fn passed(&mut self, asked_at: Instant) {
        *self = Self { passed: Some(asked_at), role_checked_at: Some(asked_at), ..Self::default() };
    }

    pub fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    fn is_fresh(&self) -> bool {
        self.passed.is_some_and(|at| at.elapsed() < LIFETIME)
    }
}

impl Link {
    /// Whether a reply from the server is all the proof there can be.
    pub(super) fn is_standalone(&self) -> bool {
        !self.clustered && self.witnesses.is_none()
    }

    pub(super) fn start_proof(&mut self) {
        self.proof.role_checked_at = None;
        if self.nodes.is_empty() || (self.is_standalone() && !self.is_tracking()) {
            return;
        }
        self.proof.passed = None;
        if self.proof.is_pending() {
            self.proof.outdated = true;
        } else {
            self.send_proof();
        }
    }

    /// Leaves the link connected with no question outstanding, and freshly proved if `prove` is set.
    pub(super) fn ensure(&mut self, prove: bool) -> Result<(), LinkError> {
        self.leave_parents_connections();
        if !self.nodes.is_empty() {
            let Err(error) = self.finish_proof(prove) else { return Ok(()) };
            if matches!(error.cause, Cause::Timeout | Cause::Suspended) {
                self.give_up(&error);
                return Err(error);
            }
        }
        self.connect()
    }

    fn finish_proof(&mut self, prove: bool) -> Result<(), LinkError> {
        self.breaker.check_pace(self.network.endpoint.read_timeout)?;
        if self.proof.is_pending() {
            // The reply has usually arrived while PHP was starting WordPress.
            self.nodes.iter_mut().take(self.primaries).for_each(|node| node.connection.receive());
            self.collect_proof()?;
        }
        if prove && !self.proof.is_fresh() {
            self.send_proof();
            self.collect_proof()?;
        }
        Ok(())
    }

    fn send_proof(&mut self) {
        self.proof.pending = Some(Instant::now());
        self.network.round_trips += 1;
        self.queue_checks(true);
        self.nodes.iter_mut().take(self.primaries).for_each(|node| node.connection.flush());
        self.ask_witnesses();
    }

    /// Queues on each primary the proof's question if `check_role` is set, and whatever else is due.
    fn queue_checks(&mut self, check_role: bool) {
        let (polls_memory, samples_clock) = (self.take_memory_poll(), self.clock.needs_sample());
        for (index, node) in self.nodes.iter_mut().take(self.primaries).enumerate() {
            let question = cluster_state(node).map(|_| Step::ClusterState).or(node.get_role_step());
            let steps = [
                node.get_clock_step().filter(|_| samples_clock && index == 0),
                check_role.then_some(question.unwrap_or(Step::Ping)),
                (polls_memory && node.facts.memory.is_some()).then_some(Step::MemoryInfo),
            ];
            for step in steps.into_iter().flatten() {
                node.ask(&[step], &self.network, &self.options.probe_key);
            }
        }
        self.send_touches();
    }

    /// Reads the replies to [`Self::queue_checks`], and returns whether the cluster's state has changed.
    fn read_checks(&mut self) -> Result<bool, LinkError> {
        let mut has_outdated_view = false;
        for node in self.nodes.iter_mut().take(self.primaries) {
            node.learn(&self.network.endpoint.credentials)?;
            if cluster_state(node).is_none() {
                node.check_role()?;
            }
            has_outdated_view |= std::mem::take(&mut node.facts.has_outdated_view);
        }
        self.update_clock(true);
        Ok(has_outdated_view)
    }

    /// Appends the checks that are due to a pipeline for a single server. Returns whether they include the role.
    pub(super) fn append_checks(&mut self) -> bool {
        let checks_role = self.proof.role_checked_at.is_none_or(|at| at.elapsed() >= LIFETIME)
            && self.nodes[0].get_role_step().is_some();
        self.queue_checks(checks_role);
        checks_role
    }

    /// Reads the replies to [`Self::append_checks`]. The pipeline, sent at `sent_at`, then counts as a proof.
    pub(super) fn read_appended_checks(
        &mut self,
        sent_at: Instant,
        checked_role: bool,
    ) -> Result<(), LinkError> {
        self.read_checks()?;
        self.proof.passed = Some(sent_at);
        if checked_role {
            self.proof.role_checked_at = Some(sent_at);
        }
        Ok(())
    }

    fn collect_proof(&mut self) -> Result<(), LinkError> {
        self.await_replies(true)?;
        let has_outdated_view = self.read_checks()?;
        self.gather_events();
        self.confirm_primary()?;
        let Proof { pending, outdated, .. } = std::mem::take(&mut self.proof);
        if let Some(asked_at) = pending.filter(|_| !outdated) {
            self.proof.passed(asked_at);
        }
        if has_outdated_view { self.remap() } else { Ok(()) }
    }

    /// Waits for everything queued on the nodes. A wait that `may_abandon` ends early when the
    /// host's breaker is open, so that each worker does not pay the same timeout in turn.
    pub(super) fn await_replies(&mut self, may_abandon: bool) -> Result<(), LinkError> {
        if self.nodes.iter().all(|node| node.connection.is_done()) {
            return Ok(());
        }
        let (breaker, mut longest) = (&self.breaker, Duration::ZERO);
        self.network.wait(&mut connections(&mut self.nodes), |connections, waited| {
            let busy = connections.iter().filter(|connection| connection.is_busy());
            let silence =
                busy.map(|connection| connection.active_at.elapsed()).max().unwrap_or_default().min(waited);
            longest = longest.max(silence);
            may_abandon && silence > SUSPICIOUS_WAIT && breaker.is_open_on_host()
        });
        self.breaker.note_wait(longest, self.network.endpoint.read_timeout);
        let errors = self.nodes.iter().filter_map(|node| node.connection.error.as_ref());
        match errors.min_by_key(|error| error.cause != Cause::Timeout) {
            Some(error) => Err(error.clone()),
            None if self.nodes.iter().any(|node| node.connection.is_busy()) => Err(Breaker::shared_error()),
            None => Ok(()),
        }
    }

    pub(super) fn ask_witnesses(&mut self) {
        if let (Some(witnesses), Some(primary)) = (&mut self.witnesses, self.nodes.first()) {
            witnesses.ask(&mut self.network, Some(primary.address()));
        }
    }

    pub(super) fn confirm_primary(&mut self) -> Result<(), LinkError> {
        match (&mut self.witnesses, self.nodes.first()) {
            (Some(witnesses), Some(primary)) => witnesses.confirm(&self.network, primary.address()),
            _ => Ok(()),
        }
    }
}

pub(super) fn cluster_state(node: &Node) -> Option<State> {
    node.facts.view.as_ref()?.state
}
