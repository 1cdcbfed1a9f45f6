//! What the cache knows of the database: which groups copy its rows, what each write means, and the
//! transaction that is open on each connection. Nothing here does I/O or knows a PHP type.

mod connections;
mod groups;
mod journal;
mod rules;
mod statement;
#[cfg(test)]
mod tests;

pub use connections::{Completion, ConnectionId, Connections, Link};
pub use groups::{GroupKind, is_row_key, is_transient_group};
pub use journal::{Change, Cleanup};
pub use rules::{FailurePolicy, PriorRead, WriteFacts, WriteKind};
pub use statement::{Statement, parse_statement, parse_statements};
