//! Insights: who causes the cache's traffic, where keys pile up, and how long they are meant to live.
//!
//! A [`Sample`] collects one request in memory, and adds it to the site's [`hourly`] records after the
//! response. The reports read those records back. No key or value ever reaches one of them.

pub mod calls;
pub mod components;
mod counters;
pub mod growth;
pub mod health;
pub mod hourly;
mod label;
pub mod metrics;
pub mod profile;
pub mod report;
mod sample;
mod site;
#[cfg(test)]
mod tests;
pub mod traffic;
mod transaction;
pub mod ttl_history;

pub use sample::{Call, ComponentId, Sample, Write};
pub use site::Site;
pub use traffic::Backlog;
pub use transaction::Outcome;

use crate::link::LinkError;

/// Why a report, scan or profile could not be made.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// The caller asked for something outside the limits.
    #[error("{0}")]
    Invalid(String),
    /// Another scan holds the site's lease.
    #[error("{0}")]
    Busy(&'static str),
    /// There is nothing to derive a key from.
    #[error("AUTH_KEY and AUTH_SALT are missing, empty or placeholders. Set both in wp-config.php.")]
    Secrets,
    /// Redis answered, but would not run a command.
    #[error("Redis refused {command} ({code}).")]
    Refused {
        /// The command's name.
        command: &'static str,
        /// The first word of the error. The rest may quote keys or the user's name.
        code: String,
    },
    /// Redis did not answer.
    #[error("{0}")]
    Link(#[from] LinkError),
}

impl Failure {
    /// A name for the kind of failure, for callers to branch on.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Invalid(_) => "invalid",
            Self::Busy(_) => "busy",
            Self::Secrets => "secrets",
            Self::Refused { .. } => "unavailable",
            Self::Link(_) => "redis",
        }
    }
}

/// `value`, if it lies between 1 and `most`.
fn within(name: &str, value: i64, most: u64) -> Result<u64, Failure> {
    u64::try_from(value)
        .ok()
        .filter(|value| (1..=most).contains(value))
        .ok_or_else(|| Failure::Invalid(format!("{name} must be from 1 to {most}, not {value}.")))
}
