//! Opens connections, and waits on several of them at once within the timeouts.

use std::time::{Duration, Instant};

use super::connection::Connection;
use super::error::{Cause, LinkError};
use super::transport::Transport;
use super::{sys, tls};
use crate::config::{Address, Endpoint};

/// How often a wait wakes up to see whether it should go on.
const TICK: Duration = Duration::from_millis(25);
/// The timeouts measure silence. A reply that keeps trickling in may take this many of them.
const TRICKLE_FACTOR: u32 = 30;

pub struct Network {
    pub endpoint: Endpoint,
    /// Shortens both timeouts while set.
    pub patience: Option<Duration>,
    pub round_trips: u64,
    tls: Option<tls::Connector>,
}

impl Network {
    pub fn new(endpoint: &Endpoint) -> Self {
        Self { endpoint: endpoint.clone(), patience: None, round_trips: 0, tls: None }
    }

    /// The addresses that the settings name.
    pub fn configured(&self) -> &[Address] {
        self.endpoint.topology.addresses()
    }

    /// Starts connecting. A failure shows in the connection's `error`.
    pub fn dial(&mut self, address: &Address) -> Connection {
        let transport = self
            .tls_session(address)
            .map_err(|problem| {
                LinkError::new(Cause::Rejected, format_args!("TLS cannot be set up: {problem}"))
            })
            .and_then(|tls| {
                Transport::open(address, tls).map_err(|error| LinkError::from_io(address, &error, false))
            });
        Connection::new(address, transport)
    }

    /// Makes the next connection read the certificate files again, which may have been renewed.
    pub fn reload_certificates(&mut self) {
        self.tls = None;
    }

    fn tls_session(&mut self, address: &Address) -> Result<Option<rustls::ClientConnection>, String> {
        if let (Some(settings), None) = (&self.endpoint.tls, &self.tls) {
            self.tls = Some(tls::Connector::new(settings, self.configured())?);
        }
        self.tls.as_ref().map(|connector| connector.session(address)).transpose()
    }

    /// One round trip: sends what is queued on each connection and waits for all the replies.
    pub fn exchange(&mut self, connections: &mut [&mut Connection]) {
        self.round_trips += 1;
        self.wait(connections, |_, _| false);
    }

    /// Drives the connections until none is busy, or `enough` says so, given the time waited.
    /// Sending and receiving interleave, so a pipeline of any size cannot deadlock.
    pub fn wait(
        &self,
        connections: &mut [&mut Connection],
        mut enough: impl FnMut(&[&mut Connection], Duration) -> bool,
    ) {
        connections
            .iter_mut()
            .filter(|connection| connection.is_busy())
            .for_each(|connection| connection.flush());
        let started = Instant::now();
        let mut descriptors = Vec::new();
        loop {
            descriptors.clear();
            let mut limit = TICK;
            for connection in connections.iter().filter(|connection| connection.is_busy()) {
                descriptors.push(connection.interest());
                limit = limit.min(self.timeout(connection));
            }
            if descriptors.is_empty() || enough(connections, started.elapsed()) {
                return;
            }
            sys::poll(&mut descriptors, limit);
            // The clock is read first: a process that was paused must not blame the server.
            let now = Instant::now();
            for connection in connections.iter_mut().filter(|connection| connection.is_busy()) {
                connection.flush();
                connection.receive();
                self.expire(connection, started, now);
            }
        }
    }

    pub fn timeout(&self, connection: &Connection) -> Duration {
        let full =
            if connection.is_open() { self.endpoint.read_timeout } else { self.endpoint.connect_timeout };
        self.patience.map_or(full, |patience| patience.min(full))
    }

    fn expire(&self, connection: &mut Connection, started: Instant, now: Instant) {
        let timeout = self.timeout(connection);
        let silent = now.saturating_duration_since(connection.active_at.max(started)) >= timeout;
        let endless = now - started >= timeout.saturating_mul(TRICKLE_FACTOR);
        if connection.is_busy() && (silent || endless) {
            let action = if connection.is_open() { "answer" } else { "accept a connection" };
            let problem = format!("timed out: it did not {action} within {} s", timeout.as_secs_f64());
            connection.fail(LinkError::at(&connection.address, Cause::Timeout, problem));
        }
    }
}
