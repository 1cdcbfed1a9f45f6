//! The last flushes, and who called them.
//!
//! Some plugins flush a group on every save, so group flushes have a list of their own and cannot
//! push the rarer, wider ones out.

use serde::{Deserialize, Serialize};

use super::{Error, Namespace, has_code, refused, sweeper};
use crate::clock::Micros;
use crate::link::{Batch, Value, resp};

/// The entries kept in each of the two lists.
const KEPT: usize = 50;
const LIFETIME_SECONDS: &[u8] = b"2592000";

/// One flush, or several equal ones in one request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// When, on Redis's clock.
    pub at: Micros,
    /// `all`, `site`, `global` (a site and the global groups) or `group`.
    pub scope: String,
    /// The site, for the scopes that have one.
    pub site: Option<u64>,
    /// The group, as [`encode_name`](super::encode_name) gives it.
    pub group: Option<String>,
    /// How many times.
    pub count: u64,
    /// The plugin or theme that called, or core.
    pub component: String,
    /// The calling function, file and line.
    pub caller: String,
    /// `cli`, `cron` or `web`.
    pub via: String,
    /// The logged-in user.
    pub user: Option<u64>,
}

/// A request's flushes, which are written once, after its response.
#[derive(Debug, Default)]
pub struct Pending(Vec<Entry>);

impl Pending {
    /// No flushes.
    pub const fn new() -> Self {
        Pending(Vec::new())
    }

    /// Whether there is nothing to write.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a flush, keeping no more than the log would.
    pub fn add(&mut self, mut entry: Entry) {
        let repeats = |old: &Entry| Entry { at: entry.at, count: entry.count, ..old.clone() } == entry;
        if let Some(index) = self.0.iter().position(repeats) {
            entry.count += self.0.remove(index).count;
        }
        let alike = |old: &Entry| old.group.is_some() == entry.group.is_some();
        if self.0.iter().filter(|old| alike(old)).count() == KEPT {
            self.0.remove(self.0.iter().position(alike).unwrap_or(0));
        }
        self.0.push(entry);
    }

    /// Writes the entries, once. A full server refuses them, and they are lost.
    pub fn write(&mut self, namespace: &mut Namespace<'_>) -> Result<(), Error> {
        let entries = std::mem::take(&mut self.0);
        let last = (KEPT - 1).to_string();
        let mut batch = Batch::new();
        for (of_groups, key) in [false, true].into_iter().zip(keys(namespace)) {
            let own = entries.iter().filter(|entry| entry.group.is_some() == of_groups);
            let texts: Vec<_> = own.map(|entry| serde_json::json!(entry).to_string()).collect();
            if texts.is_empty() {
                continue;
            }
            let mut command = vec![b"LPUSH".as_slice(), &key];
            command.extend(texts.iter().map(String::as_bytes));
            batch.push(&key, &command);
            batch.push(&key, &[b"LTRIM", &key, b"0", last.as_bytes()]);
            batch.push(&key, &[b"EXPIRE", &key, LIFETIME_SECONDS]);
            if !of_groups {
                sweeper::push_restart(namespace, &mut batch);
            }
        }
        if namespace.run(&batch)?.iter().any(|reply| has_code(reply, "WRONGTYPE")) {
            let mut batch = Batch::new();
            keys(namespace).iter().for_each(|key| _ = batch.push(key, &[b"DEL", key]));
            namespace.run(&batch)?;
        }
        Ok(())
    }
}

/// The log, newest first, without any damaged entry.
pub fn read(namespace: &mut Namespace<'_>) -> Result<Vec<Entry>, Error> {
    let last = (KEPT - 1).to_string();
    let mut batch = Batch::new();
    keys(namespace).iter().for_each(|key| _ = batch.push(key, &[b"LRANGE", key, b"0", last.as_bytes()]));
    let mut entries: Vec<Entry> = Vec::new();
    for reply in namespace.run(&batch)? {
        match reply {
            Value::Array(items) => {
                entries.extend(items.iter().filter_map(|item| serde_json::from_str(resp::text(item)?).ok()));
            }
            other if has_code(&other, "WRONGTYPE") => {}
            other => return Err(refused("LRANGE", &other)),
        }
    }
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.at));
    Ok(entries)
}

fn keys(namespace: &Namespace<'_>) -> [Vec<u8>; 2] {
    [b"caches".as_slice(), b"groups"].map(|name| namespace.keyspace.book("flushes", name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(at: Micros, group: Option<String>) -> Entry {
        let text = String::new;
        Entry {
            at,
            scope: text(),
            site: None,
            group,
            count: 1,
            component: text(),
            caller: text(),
            via: text(),
            user: None,
        }
    }

    #[test]
    fn repeats_are_counted_in_one_entry_with_the_latest_time() {
        let mut pending = Pending::default();
        (1..=3).for_each(|at| pending.add(entry(at, None)));
        assert_eq!(pending.0, [Entry { count: 3, ..entry(3, None) }]);
    }

    #[test]
    fn group_flushes_displace_only_each_other() {
        let mut pending = Pending::default();
        pending.add(entry(0, None));
        (1..=1_000).for_each(|at| pending.add(entry(at, Some(at.to_string()))));
        let times: Vec<_> = pending.0.iter().map(|entry| entry.at).collect();
        assert_eq!(times, [0].into_iter().chain(951..=1_000).collect::<Vec<_>>());
    }
}
