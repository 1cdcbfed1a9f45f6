//! The identity of the database as its server reports it, and the row that names the namespace.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::compute_id;
use crate::clock::{self, SECOND};

const ROW_NAME: &str = "oxide-cache-installation";
/// A network's table has no unique index, so concurrent inserts can all succeed. The first one counts.
const ROW_COLUMN: &str =
    "(SELECT {value} FROM {table} WHERE {name} = ? ORDER BY {id} LIMIT 1) AS stored_row,";
/// MySQL executes only the first comment and MariaDB only the second. `FOR UPDATE` locks nothing, because
/// the outer query reads no table, but makes a proxy route the statement to the primary.
const SERVER_COLUMNS: &str = "DATABASE() AS schema_name, @@read_only AS is_read_only, @@hostname AS host_name, \
    @@port AS port, @@datadir AS data_directory, @@server_id AS server_id \
    /*!50700 , @@server_uuid AS server_uid */ \
    /*M! , (SELECT VARIABLE_VALUE FROM information_schema.GLOBAL_VARIABLES \
    WHERE VARIABLE_NAME = 'SERVER_UID') AS server_uid */ FROM DUAL FOR UPDATE";
const CLUSTER_QUERY: &str = "SHOW GLOBAL STATUS LIKE 'wsrep_cluster_state_uuid'";

/// A row that moved less than this many seconds ago is still moving.
const MOVE_WINDOW_SECONDS: u64 = 60;
const MAX_RECENT_SERVERS: usize = 8;

/// The site's database connection.
pub trait Connection {
    /// Runs `sql` on the primary and returns the first row, which is empty if there is none, or `None` on an
    /// error. `?` stands for the next of `arguments`. `{table}`, `{id}`, `{name}`, `{value}`, `{extra}` and
    /// `{extra_value}` describe the table of this cache's rows; `{options}` is the main site's options table.
    fn query_row(&mut self, sql: &str, arguments: &[&str]) -> Option<Map<String, Value>>;
}

/// The content of the row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// Stored in hexadecimal: a prefix is often a domain name, which a search and replace would change.
    #[serde(with = "hex_text")]
    pub namespace: String,
    /// The [`Database::server_id`] that wrote the row, and that owns the namespace.
    pub(super) server_id: String,
    /// Other servers that proved to hold the same database.
    pub(super) peer_ids: Vec<String>,
    pub(super) schema_id: String,
    /// Whether a process chose the namespace because its ACL excluded the previous one.
    pub(super) is_pinned: bool,
    /// The servers of the latest series of moves, and the length of that series.
    pub(super) recent_ids: Vec<String>,
    pub(super) move_count: u32,
    /// In microseconds since the epoch.
    pub(super) written_at: u64,
}

impl Row {
    pub(super) fn is_recent(&self) -> bool {
        clock::wall().abs_diff(self.written_at) < MOVE_WINDOW_SECONDS * SECOND
    }
}

/// What one query has found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Database {
    /// A digest of `schema_id` and the server, or the Galera cluster.
    pub server_id: String,
    /// A digest of `DATABASE()` and the table prefix.
    pub(super) schema_id: String,
    pub(super) is_read_only: bool,
    /// The row, if it is present and well-formed.
    pub(super) row: Option<Row>,
    stored_row: Option<String>,
    /// The main site's `siteurl`. It is read only if there is no row.
    pub(super) site_url: Option<String>,
}

impl Database {
    /// Takes one query if the row is valid, and two on Galera. `None` if the server does not identify itself.
    pub fn read(connection: &mut impl Connection, table_prefix: &str) -> Option<Self> {
        let columns = connection
            .query_row(&format!("SELECT {ROW_COLUMN} {SERVER_COLUMNS}"), &[ROW_NAME])
            // WordPress may not be installed yet.
            .or_else(|| connection.query_row(&format!("SELECT {SERVER_COLUMNS}"), &[]))?;
        let get_column = |name| get_text(&columns, name).unwrap_or_default();
        let schema_id = compute_id(&[&get_text(&columns, "schema_name")?, table_prefix]);
        let server = ["host_name", "port", "data_directory", "server_id", "server_uid"].map(get_column);
        let stored_row = get_text(&columns, "stored_row");
        let mut database = Self {
            server_id: compute_id(&[&schema_id, &server.join("\n")]),
            schema_id,
            is_read_only: !matches!(get_column("is_read_only").as_str(), "" | "0" | "OFF"),
            row: stored_row.as_deref().and_then(|text| serde_json::from_str(text).ok()),
            stored_row,
            site_url: None,
        };
        if database.row.as_ref().is_none_or(|row| row.server_id != database.server_id) {
            let cluster = connection.query_row(CLUSTER_QUERY, &[]).and_then(|row| get_text(&row, "Value"));
            if let Some(uuid) = cluster.filter(|uuid| !uuid.trim_matches(['0', '-']).is_empty()) {
                database.server_id = compute_id(&[&database.schema_id, &uuid]);
            }
        }
        if database.row.is_none() && columns.contains_key("stored_row") {
            let sql = "SELECT option_value FROM {options} WHERE option_name = ?";
            database.site_url =
                connection.query_row(sql, &["siteurl"]).and_then(|row| get_text(&row, "option_value"));
        }
        Some(database)
    }

    /// The row, unless it was copied from another database. A read-only server counts as a replica.
    pub fn get_valid_row(&self) -> Option<&Row> {
        self.row.as_ref().filter(|row| {
            let is_replica = self.is_read_only && row.schema_id == self.schema_id;
            row.server_id == self.server_id || row.peer_ids.contains(&self.server_id) || is_replica
        })
    }

    /// Whether the row is exactly `row`.
    pub fn has_row(&self, row: &Row) -> bool {
        self.row.as_ref() == Some(row)
    }

    /// The row that assigns `namespace` to this server.
    pub(super) fn create_row(&self, namespace: &str, is_pinned: bool) -> Row {
        let previous = self.row.as_ref().filter(|row| row.schema_id == self.schema_id);
        let series = previous.filter(|row| row.is_recent());
        let mut recent_ids: Vec<String> = previous.map(|row| row.server_id.clone()).into_iter().collect();
        recent_ids.extend(series.into_iter().flat_map(|row| row.recent_ids.clone()));
        recent_ids.truncate(MAX_RECENT_SERVERS);
        Row {
            namespace: namespace.into(),
            server_id: self.server_id.clone(),
            peer_ids: Vec::new(),
            schema_id: self.schema_id.clone(),
            is_pinned,
            recent_ids,
            move_count: series.map_or(0, |row| row.move_count.saturating_add(1)),
            written_at: clock::wall(),
        }
    }

    /// Stores `row`, unless another process has written the row since it was read. Read it to see which.
    pub fn write_row(&self, connection: &mut impl Connection, row: &Row) {
        let text = serde_json::to_string(row).unwrap_or_default();
        match &self.stored_row {
            Some(old) => connection.query_row(
                "UPDATE {table} SET {value} = ? WHERE {name} = ? AND {value} = ?",
                &[&text, ROW_NAME, old],
            ),
            None => connection.query_row(
                "INSERT IGNORE INTO {table} ({name}, {value}, {extra}) VALUES (?, ?, {extra_value})",
                &[ROW_NAME, &text],
            ),
        };
    }
}

/// A driver may return numbers as integers.
fn get_text(row: &Map<String, Value>, column: &str) -> Option<String> {
    match row.get(column)? {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

mod hex_text {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(text))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        let bytes = hex::decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        let text =
            String::from_utf8(bytes).ok().filter(|text| !text.is_empty() && !text.contains(char::is_control));
        text.ok_or_else(|| D::Error::custom("the namespace is not a valid prefix"))
    }
}
