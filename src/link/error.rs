//! Why a link failed, classified once so that recovery never parses a message.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use redis::Value;

use crate::config::Address;

/// What went wrong, by how the link recovers from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// Nothing came back in time: the only failure that is expensive to repeat.
    Timeout,
    /// No connection could be made, and that was known at once.
    Unreachable,
    /// The other side hung up.
    Closed,
    /// The server answers but cannot serve now: loading, a replica, a cluster that is down.
    Unavailable,
    /// Credentials, certificates or the protocol do not fit; trying again soon will not help.
    Rejected,
    /// The breaker is open, so nothing was tried.
    Suspended,
}

/// A batch that Redis did not answer, or could not serve. The message never holds a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct LinkError {
    pub(super) cause: Cause,
    message: Arc<str>,
    uncertain: bool,
}

impl LinkError {
    /// Whether a command that is not a plain read may have been executed.
    pub fn uncertain(&self) -> bool {
        self.uncertain
    }

    pub(super) fn new(cause: Cause, message: impl Display) -> Self {
        let printable = message.to_string().replace(char::is_control, " ");
        Self { cause, message: printable.into(), uncertain: false }
    }

    pub(super) fn at(address: &Address, cause: Cause, problem: impl Display) -> Self {
        Self::new(cause, format_args!("Redis at {address} {problem}"))
    }

    pub(super) fn from_io(address: &Address, error: &io::Error, connected: bool) -> Self {
        match error.kind() {
            io::ErrorKind::InvalidData => {
                Self::at(address, Cause::Rejected, format_args!("cannot be used: {error}"))
            }
            io::ErrorKind::TimedOut => Self::at(address, Cause::Timeout, "timed out"),
            _ if connected => Self::at(address, Cause::Closed, "closed the connection"),
            _ => Self::at(address, Cause::Unreachable, format_args!("is unreachable: {error}")),
        }
    }

    /// The failure behind a reply that says the server, not just this command, is out of service.
    pub(super) fn from_reply(address: &Address, reply: &Value) -> Option<Self> {
        let Value::ServerError(error) = reply else { return None };
        let (code, details) = (error.code(), error.details().unwrap_or_default());
        let cause = match code {
            "LOADING" | "READONLY" | "MASTERDOWN" | "CLUSTERDOWN" | "BUSY" => Cause::Unavailable,
            "NOAUTH" | "DENIED" => Cause::Rejected,
            // Before Redis 7, a script's error arrives wrapped in ERR.
            "ERR" if details.contains("-READONLY ") => Cause::Unavailable,
            "ERR" if details.starts_with("max number of clients") => Cause::Unavailable,
            _ => return None,
        };
        Some(Self::at(address, cause, format_args!("answered {code} {details:.200}")))
    }

    pub(super) fn with_uncertainty(mut self, uncertain: bool) -> Self {
        self.uncertain |= uncertain;
        self
    }

    /// The same message, for calls that were not attempted because of this failure.
    pub(super) fn suspended(&self) -> Self {
        Self { cause: Cause::Suspended, message: Arc::clone(&self.message), uncertain: false }
    }
}
