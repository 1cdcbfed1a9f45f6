//! The claims and aliases in Redis.
//!
//! A namespace has two claim keys, so that each can be taken with `SET NX`: the owner's `DB_NAME`, which every
//! process knows, and the owner's server, which takes precedence.

use std::collections::HashMap;

use super::{Binding, Location};
use crate::codec;
use crate::key::{Cover, Keyspace};
use crate::link::{Batch, Link, LinkError, Value};
use crate::record::{Header, Kind};

const DAY_SECONDS: u64 = 86_400;
/// Containers leave one host alias each.
const HOST_ALIAS_TTL_SECONDS: u64 = 7 * DAY_SECONDS;
const HOST_ALIAS_MARKER: &str = "host-";

/// The result of an attempt to use a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It belongs to this database, or has no owner and Redis refuses to store one.
    Granted,
    /// It belongs to another database.
    Taken,
    /// The ACL excludes it.
    Denied,
}

/// How a namespace's claims are contested.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Priority<'a> {
    /// Any other claim prevails.
    Newcomer,
    /// The database has used the namespace before, so a claim by `DB_NAME` alone yields.
    Established,
    /// As `Established`, and the claim of this previous server of the database yields too.
    SuccessorOf(&'a str),
}

/// The keys that hold the `DB_NAME` claim and the server claim of `namespace`.
pub fn get_claim_keys(namespace: &str) -> [Vec<u8>; 2] {
    ["name", "server"].map(|name| Keyspace::new(namespace).book("owner", name.as_bytes()))
}

/// Reads and writes claims and aliases. It caches reads until the next write, and is meant for one decision.
pub struct Registry<'a> {
    link: &'a mut Link,
    pub(super) location: &'a Location,
    ttl_seconds: u64,
    replies: HashMap<Vec<u8>, Value>,
}

impl<'a> Registry<'a> {
    /// Claims expire `ttl_seconds` after their last use at the latest.
    pub fn new(link: &'a mut Link, location: &'a Location, ttl_seconds: u64) -> Self {
        Self { link, location, ttl_seconds, replies: HashMap::new() }
    }

    /// The keys of the alias of this host, and of the alias of all hosts with the same settings.
    pub(super) fn get_alias_keys(&self) -> [Vec<u8>; 2] {
        let Location { prefix, host_id, settings_id, .. } = self.location;
        [format!("{HOST_ALIAS_MARKER}{host_id}"), settings_id.clone()]
            .map(|name| Keyspace::new(prefix).book("alias", name.as_bytes()))
    }

    /// Reads both aliases. The claims of `likely_namespace` are fetched in the same round trip.
    pub(super) fn read_aliases(&mut self, likely_namespace: &str) -> Result<[Option<Binding>; 2], LinkError> {
        let keys = self.get_alias_keys();
        self.fetch(&[keys.clone(), get_claim_keys(likely_namespace)].concat())?;
        Ok(keys.map(|key| serde_json::from_slice(self.get_cached(&key)?).ok()))
    }

    pub(super) fn write_alias(&mut self, key: &[u8], binding: &Binding) -> Result<(), LinkError> {
        let mut batch = Batch::new();
        self.push_set(&mut batch, key, &serde_json::to_vec(binding).unwrap_or_default(), true);
        self.write(&batch)
    }

    /// The `DB_NAME` claim and the server claim of `namespace`. A malformed claim counts as absent.
    pub(super) fn read_claims(&mut self, namespace: &str) -> Result<[Option<String>; 2], LinkError> {
        let keys = get_claim_keys(namespace);
        self.fetch(&keys)?;
        let is_id = |bytes: &&[u8]| bytes.len() == 16 && bytes.iter().all(u8::is_ascii_hexdigit);
        Ok(keys.map(|key| self.get_cached(&key).filter(is_id).map(|id| String::from_utf8_lossy(id).into())))
    }

    /// Checks that `binding` is still in force, and restores its claims if Redis has lost them.
    pub fn confirm(&mut self, binding: &Binding) -> Result<Access, LinkError> {
        if !self.location.has_database_name && binding.server_id.is_none() {
            return Ok(Access::Granted);
        }
        self.acquire(binding, Priority::Established)
    }

    /// Claims the namespace of `binding` for its owner, unless another claim prevails.
    pub(super) fn acquire(&mut self, binding: &Binding, priority: Priority<'_>) -> Result<Access, LinkError> {
        let [name_key, server_key] = get_claim_keys(&binding.namespace);
        let name_id = &self.location.name_id;
        // The second pass reads the outcome of the first one's writes.
        for may_write in [true, false] {
            let [name, server] = self.read_claims(&binding.namespace)?;
            if matches!(&self.replies[&name_key], Value::ServerError(error) if error.code() == "NOPERM") {
                return Ok(Access::Denied);
            }
            let is_name_foreign = name.as_ref().is_some_and(|name| name != name_id);
            let is_taken = match (&binding.server_id, &server) {
                (Some(own), Some(owner)) => own != owner && priority != Priority::SuccessorOf(owner),
                (Some(_), None) => is_name_foreign && priority == Priority::Newcomer,
                (None, _) => is_name_foreign,
            };
            if is_taken {
                return Ok(Access::Taken);
            }
            let mut batch = Batch::new();
            let evicts_owner = is_name_foreign && server.is_none();
            if evicts_owner {
                let stamp = Keyspace::new(&binding.namespace).stamp(Cover::Cache);
                batch.push(&stamp, &[b"DEL", &stamp]);
            }
            // A `DB_NAME` claim beside another database's server claim would admit the wrong processes.
            if evicts_owner || name.is_none() && (server.is_none() || binding.server_id.is_some()) {
                self.push_claim(&mut batch, &name_key, name_id);
            }
            if let Some(own) = binding.server_id.as_ref().filter(|own| Some(*own) != server.as_ref()) {
                self.push_claim(&mut batch, &server_key, own);
            }
            if batch.is_empty() || !may_write {
                break;
            }
            self.write(&batch)?;
        }
        Ok(Access::Granted)
    }

    /// Makes the workers that use `namespace` check their installation again, through client tracking.
    pub(super) fn notify_workers(&mut self, namespace: &str) -> Result<(), LinkError> {
        let ([key, _], mut batch) = (get_claim_keys(namespace), Batch::new());
        self.push_expire(&mut batch, &key);
        self.write(&batch)
    }

    /// Whether `namespace` may hold live records.
    pub(super) fn has_records(&mut self, namespace: &str) -> Result<bool, LinkError> {
        let (stamp, mut batch) = (Keyspace::new(namespace).stamp(Cover::Cache), Batch::new());
        batch.push(&stamp, &[b"STRLEN", &stamp]);
        Ok(self.link.run(&batch)?.values != [Value::Int(0)])
    }

    /// Whether the autoloaded options cached in `namespace` are those of a site whose URL is not `site_url`.
    /// That identifies an owner that makes no claims, as version 0.2.0 does not.
    pub(super) fn has_foreign_options(&mut self, namespace: &str, site_url: &str) -> Result<bool, LinkError> {
        let (key, mut batch) =
            (Keyspace::new(namespace).data(Some(1), b"options", b"alloptions"), Batch::new());
        batch.push(&key, &[b"GET", &key]);
        let replies = self.link.run(&batch)?;
        let [Value::BulkString(record)] = &replies.values[..] else { return Ok(false) };
        let header = Header::parse(record).filter(|header| header.kind == Kind::Value);
        let payload = header.and_then(|header| codec::unpack(header.encoding, record.get(header.size()..)?));
        let options = payload.as_ref().map(|(_, bytes)| String::from_utf8_lossy(bytes)).unwrap_or_default();
        Ok(options.contains("siteurl") && !options.contains(site_url) && self.has_records(namespace)?)
    }

    /// Reads those of `keys` that are not cached, and extends the TTLs that are half over.
    fn fetch(&mut self, keys: &[Vec<u8>]) -> Result<(), LinkError> {
        let keys: Vec<_> = keys.iter().filter(|&key| !self.replies.contains_key(key)).collect();
        if keys.is_empty() {
            return Ok(());
        }
        let (mut reads, mut extensions) = (Batch::new(), Batch::new());
        for key in &keys {
            reads.push(key, &[b"GET", key]);
            reads.push(key, &[b"PTTL", key]);
        }
        let values = self.link.run(&reads)?.values;
        for (key, [value, ttl]) in keys.into_iter().zip(values.as_chunks().0) {
            if matches!(ttl, Value::Int(left @ 0..) if left.unsigned_abs() / 1000 < self.get_ttl(key) / 2) {
                self.push_expire(&mut extensions, key);
            }
            self.replies.insert(key.clone(), value.clone());
        }
        if extensions.is_empty() { Ok(()) } else { self.link.run(&extensions).map(drop) }
    }

    fn get_cached(&self, key: &[u8]) -> Option<&[u8]> {
        if let Value::BulkString(bytes) = self.replies.get(key)? { Some(bytes) } else { None }
    }

    fn get_ttl(&self, key: &[u8]) -> u64 {
        let name = key.rsplit(|&byte| byte == b':').next().unwrap_or_default();
        let limit =
            if name.starts_with(HOST_ALIAS_MARKER.as_bytes()) { HOST_ALIAS_TTL_SECONDS } else { u64::MAX };
        self.ttl_seconds.min(limit)
    }

    /// A claim that was read as absent is taken only if it still is.
    fn push_claim(&self, batch: &mut Batch, key: &[u8], id: &str) {
        self.push_set(batch, key, id.as_bytes(), self.replies.get(key) != Some(&Value::Nil));
    }

    fn push_set(&self, batch: &mut Batch, key: &[u8], value: &[u8], overwrites: bool) {
        let ttl = self.get_ttl(key).to_string();
        batch.begin(key, &[b"SET", key, value, b"EX", ttl.as_bytes()], usize::from(!overwrites));
        if !overwrites {
            batch.argument(b"NX");
        }
    }

    fn push_expire(&self, batch: &mut Batch, key: &[u8]) {
        batch.push(key, &[b"EXPIRE", key, self.get_ttl(key).to_string().as_bytes()]);
    }

    /// A refusal is not an error: a full server must stay readable, and the next check tries again.
    fn write(&mut self, batch: &Batch) -> Result<(), LinkError> {
        self.replies.clear();
        self.link.run(batch).map(drop)
    }
}
