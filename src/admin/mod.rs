//! What operators ask of the cache: status, diagnosis, listings and cleanup.
//!
//! All of it runs on an untracked link, in commands small enough never to block Redis.

pub mod acl;
pub mod copies;
pub mod cursor;
pub mod doctor;
pub mod flush_log;
pub(crate) mod inspect;
pub mod presets;
mod probe;
mod remove;
pub mod scan;
mod servers;
pub mod status;
pub mod sweeper;
pub mod why;

use crate::clock::{self, Micros};
use crate::config::{Config, ConfigError};
use crate::key::{DataKey, Keyspace};
use crate::link::{Batch, Link, LinkError, Value};
use crate::store::Store;

/// Why a request failed. The text starts with a reason that the plugin maps to a status code.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The request itself is wrong.
    #[error("invalid: {0}")]
    Invalid(String),
    /// A scan cannot go on from this cursor.
    #[error("cursor: {0} Start the scan again.")]
    Cursor(&'static str),
    /// Redis refuses a command that this needs.
    #[error("unavailable: {0}")]
    Refused(String),
    /// Redis did not answer.
    #[error("redis: {0}")]
    Link(#[from] LinkError),
}

impl Error {
    /// The text without its reason.
    pub fn message(&self) -> String {
        self.to_string().split_once(": ").map(|(_, message)| message.to_owned()).unwrap_or_default()
    }
}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.to_string()
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Error::Invalid(error.to_string())
    }
}

/// One install's part of Redis.
pub struct Namespace<'a> {
    /// An untracked link.
    pub link: &'a mut Link,
    /// The install's settings.
    pub config: &'a Config,
    /// The names of its keys.
    pub keyspace: &'a Keyspace,
}

impl<'a> Namespace<'a> {
    /// That of `store`, over its side link.
    pub fn of(store: &'a mut Store) -> Self {
        let (link, config, keyspace) = store.side();
        Namespace { link, config, keyspace }
    }

    fn run(&mut self, batch: &Batch) -> Result<Vec<Value>, Error> {
        Ok(if batch.is_empty() { Vec::new() } else { self.link.run(batch)?.values })
    }

    /// `None` if the server is there but hung up, as some proxies do on a command that they lack.
    fn attempt(&mut self, batch: &Batch) -> Result<Option<Vec<Value>>, Error> {
        match self.link.run(batch) {
            Ok(replies) => Ok(Some(replies.values)),
            Err(error) => self.link.ready().map(|()| None).map_err(|_| error.into()),
        }
    }

    /// Those of the `names` from a SCAN that are this install's data keys, each with its parts.
    pub(crate) fn data_keys(&self, names: Vec<Vec<u8>>) -> Vec<(Vec<u8>, DataKey)> {
        names.into_iter().filter_map(|name| self.keyspace.parse(&name).map(|parts| (name, parts))).collect()
    }

    /// The time on Redis's clock.
    fn now(&self) -> Micros {
        clock::wall().saturating_add_signed(self.link.clock_offset_us())
    }
}

/// What Redis said, if it refused a command.
fn refusal(reply: &Value) -> Option<String> {
    let Value::ServerError(error) = reply else { return None };
    Some(format!("{} {:.200}", error.code(), error.details().unwrap_or_default()))
}

/// Whether Redis refused a command with this first word.
pub(crate) fn has_code(reply: &Value, code: &str) -> bool {
    matches!(reply, Value::ServerError(error) if error.code() == code)
}

fn refused(command: &str, reply: &Value) -> Error {
    let answer = refusal(reply).unwrap_or_else(|| "nothing usable".into());
    Error::Refused(format!("This needs {command}, to which Redis answered: {answer}"))
}

/// A name's exact bytes as text, for PHP's `rawurldecode()`.
pub fn encode_name(name: &[u8]) -> String {
    percent_encoding::percent_encode(name, percent_encoding::NON_ALPHANUMERIC).to_string()
}

/// The reverse of [`encode_name`].
pub fn decode_name(text: &str) -> Vec<u8> {
    percent_encoding::percent_decode_str(text).collect()
}
