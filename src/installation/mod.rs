//! Decides which key prefix, or *namespace*, a process uses: the same for all processes of one database, and
//! never that of another database.
//!
//! A row in the database names the namespace and the server on which the row is valid (`database`), so a copy
//! of the row identifies a copy of the database. In Redis, a namespace has a claim that names its owner, and
//! aliases lead processes without a database to it (`registry`). `resolve` combines the two.

mod database;
mod registry;
mod resolve;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::database::{Connection, Database, Row};
pub use self::registry::{Access, Registry, get_claim_keys};
pub use self::resolve::{Resolution, Resolver};
use crate::config::Sources;

/// What follows the configured prefix in the namespace of a database that cannot have that prefix itself. A
/// table prefix, which may be appended too, never contains a hyphen.
const ISOLATION_MARKER: &str = ":db-";

/// What a process knows of its installation without a query.
#[derive(Clone, Debug, Default)]
pub struct Location {
    /// The configured prefix.
    pub prefix: String,
    /// The base table prefix.
    pub table_prefix: String,
    /// Whether `DB_NAME` is defined. A script without it is no copy of a site, and uses the configured prefix.
    has_database_name: bool,
    /// A digest of `DB_NAME` and the table prefix.
    name_id: String,
    /// A digest of `name_id` and `DB_HOST`.
    settings_id: String,
    /// A digest of `settings_id`, the machine and the directory.
    host_id: String,
}

impl Location {
    /// `host` lists whatever distinguishes two deployments of one `wp-config.php`.
    pub fn new(prefix: &str, sources: &Sources, host: &[&str]) -> Self {
        let name_id = compute_id(&[sources.constant_text("DB_NAME"), &sources.table_prefix]);
        let settings_id = compute_id(&[&name_id, sources.constant_text("DB_HOST")]);
        let host_id = compute_id(&[&settings_id, &compute_id(host)]);
        Self {
            prefix: prefix.into(),
            table_prefix: sources.table_prefix.clone(),
            has_database_name: !sources.constant_text("DB_NAME").is_empty(),
            name_id,
            settings_id,
            host_id,
        }
    }

    /// The namespace inside the configured prefix that is reserved for `id`.
    fn get_isolated_namespace(&self, id: &str) -> String {
        format!("{}{ISOLATION_MARKER}{id}", self.prefix)
    }

    /// The namespace to use until Redis has confirmed one. `None` if `database` gives no indication.
    pub fn predict_namespace(&self, database: &Database) -> Option<String> {
        Some(match (database.get_valid_row(), &database.row) {
            (Some(row), _) => row.namespace.clone(),
            (None, Some(_)) => self.get_isolated_namespace(&self.name_id),
            (None, None) => return None,
        })
    }
}

/// A namespace and its owner. It is also the stored form of an alias.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    /// The start of every key.
    pub namespace: String,
    /// The owner's [`Database::server_id`], or `None` if only its `DB_NAME` is known.
    pub server_id: Option<String>,
}

/// How a namespace relates to the configured prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Relation {
    /// It is that prefix.
    Configured,
    /// That prefix belongs to another database.
    Isolated,
    /// It was chosen by a process of the same database with another prefix.
    Adopted,
    /// The database's row names another namespace, which this process cannot use.
    Split,
}

impl Relation {
    /// Compares `namespace` with the configured `prefix`, and with the namespace in the valid `row`.
    pub fn classify(prefix: &str, namespace: &str, row: Option<&Row>) -> Self {
        match namespace {
            _ if row.is_some_and(|row| row.namespace != namespace) => Self::Split,
            _ if namespace == prefix => Self::Configured,
            _ if namespace.contains(ISOLATION_MARKER) => Self::Isolated,
            _ => Self::Adopted,
        }
    }
}

/// 16 hexadecimal digits that are the same on every host and in every version.
fn compute_id(parts: &[&str]) -> String {
    let hasher = parts.iter().fold(Sha256::new(), |hasher, part| {
        hasher.chain_update((part.len() as u64).to_be_bytes()).chain_update(part)
    });
    hex::encode(&hasher.finalize()[..8])
}
