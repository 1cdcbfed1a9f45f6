//! One site's diagnostic keys, and the link that reaches them.

use super::Failure;
use super::transaction::{Watched, transact};
use crate::clock::{self, SECOND};
use crate::config::Config;
use crate::key::Keyspace;
use crate::link::{self, Batch, Link, Value, resp};

/// What every record and report of one site works with.
pub struct Site<'a> {
    /// An untracked link.
    pub link: &'a mut Link,
    /// The settings.
    pub config: &'a Config,
    /// The site's id; 1 outside a network.
    pub id: u64,
    /// Seconds since 1970 on Redis's clock, so that all hosts agree on the hour.
    pub now: u64,
}

impl<'a> Site<'a> {
    /// Connects if needed.
    pub fn new(link: &'a mut Link, config: &'a Config, id: u64) -> Result<Self, Failure> {
        link.ready()?;
        let now = clock::wall().saturating_add_signed(link.clock_offset_us()) / SECOND;
        Ok(Self { link, config, id, now })
    }

    /// Another site of the same network.
    pub fn sibling(&mut self, id: u64) -> Site<'_> {
        Site { link: self.link, config: self.config, id, now: self.now }
    }

    /// The name of one of the site's diagnostic keys. They all share a Cluster slot.
    pub fn key(&self, name: &str) -> Vec<u8> {
        key(&self.config.prefix, self.id, name)
    }

    /// Runs one command on the primary that holds `key`.
    pub(super) fn run(
        &mut self,
        command: &'static str,
        key: &[u8],
        rest: &[&[u8]],
    ) -> Result<Value, Failure> {
        let mut batch = Batch::new();
        batch.push(key, &[&[command.as_bytes(), key], rest].concat());
        accepted(command, self.link.run(&batch)?.values.pop().unwrap_or(Value::Nil))
    }

    /// Fails unless Redis would run a transaction with each of `commands`. It runs none of them.
    pub(super) fn probe(&mut self, commands: &[(&'static str, &[&[u8]])]) -> Result<(), Failure> {
        let key = self.key("probe");
        // Were MULTI refused, the commands behind it would run. So it is tried alone first.
        transact(self, vec![Watched { key: key.clone(), limit: 0 }], |_, _| {})?;
        let mut batch = Batch::new();
        batch.push(&key, &[b"MULTI"]);
        for (command, rest) in commands {
            batch.push(&key, &[&[command.as_bytes(), &key], *rest].concat());
        }
        // A malformed command makes EXEC discard the queue, also where DISCARD is denied.
        batch.push(&key, &[b"GET"]);
        batch.push(&key, &[b"EXEC"]);
        let replies = self.link.run(&batch)?.values.into_iter().skip(1);
        commands.iter().zip(replies).try_for_each(|((command, _), reply)| accepted(command, reply).map(drop))
    }
}

/// The reply, unless it is an error.
pub(super) fn accepted(command: &'static str, reply: Value) -> Result<Value, Failure> {
    match reply {
        Value::ServerError(error) => Err(Failure::Refused { command, code: error.code().to_owned() }),
        reply => Ok(reply),
    }
}

/// An integer reply that counts something.
pub(super) fn count(reply: &Value) -> u64 {
    resp::number(reply).map_or(0, i64::unsigned_abs)
}

fn key(prefix: &str, site: u64, name: &str) -> Vec<u8> {
    let mut key = Keyspace::new(prefix).book("insights", format!("{{{site}}}").as_bytes());
    let slot = link::slot(&key);
    key.extend_from_slice(name.as_bytes());
    if link::slot(&key) != slot {
        key.push(b'.');
        steer(&mut key, slot);
    }
    key
}

/// After an empty `{}` in the prefix Redis honours no hash tag, and hashes the whole name. Four more
/// letters then lead it to `slot`: their 20 free bits reach every one of the 16,384 slots.
fn steer(key: &mut Vec<u8>, slot: u16) {
    let mut start = crc16::State::<crc16::XMODEM>::new();
    start.update(key);
    let mut suffixes =
        (0..1u32 << 20).map(|bits| [0, 5, 10, 15].map(|shift| b'@' + (bits >> shift & 31) as u8));
    let found = suffixes.find(|suffix| {
        let mut state = start;
        state.update(suffix);
        state.get() % 16384 == slot
    });
    key.extend(found.into_iter().flatten());
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_sites_keys_share_a_slot_under_any_prefix(prefix in "[a{}]{1,6}", site: u64, name in "[a-z.0-9]{1,20}") {
            let (one, another) = (key(&prefix, site, &name), key(&prefix, site, "total_s"));
            prop_assert_eq!(link::slot(&one), link::slot(&another));
            prop_assert!(Keyspace::new(&prefix).is_book(&one));
            prop_assert_ne!(one, key(&prefix, site.wrapping_add(1), &name));
        }
    }
}
