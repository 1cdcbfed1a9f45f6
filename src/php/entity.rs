//! The native side of `OxideCache\Entities`.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::transaction;
use super::zend::Function;
use crate::store::{Found, RememberOptions};

pub const FUNCTIONS: &[Function] = &[
    managed!(
        "entity_find(array $address, array $fields, int $lease_ms, int $wait_ms): mixed",
        |store, given| {
            let (lease_ms, wait_ms) = (argument(given, 2)?, argument(given, 3)?);
            let options = RememberOptions { lease_ms, wait_ms, ..RememberOptions::default() };
            let (address, fields) = (argument(given, 0)?, argument::<Vec<_>>(given, 1)?);
            store.save_old_entity_counts();
            Ok(match store.entity_find(address, &fields, &options, transaction::is_open()) {
                Found::Record(json) => json.into(),
                Found::Ticket(ticket) => ticket.into(),
            })
        }
    ),
    managed!(
        "entity_loaded(int $ticket, ?string $json, int $min_ttl, int $max_ttl): void",
        |store, given| {
            let json = given.get(1).and_then(Value::as_str).filter(|_| !transaction::is_open());
            store.entity_loaded(argument(given, 0)?, json, (argument(given, 2)?, argument(given, 3)?));
            Ok(Value::Null)
        }
    ),
    managed!("entity_invalidate(array $addresses): bool", |store, given| {
        let invalidations = store.list_entity_invalidations(&argument::<Vec<_>>(given, 0)?);
        transaction::record_invalidations(&invalidations);
        Ok(store.invalidate(&invalidations).into())
    }),
    managed!("entity_metrics(): array", |store, _| {
        store.entity_metrics().map(|families| json!(families)).map_err(|error| error.to_string())
    }),
];

fn argument<T: DeserializeOwned>(given: &[Value], index: usize) -> Result<T, String> {
    T::deserialize(given.get(index).unwrap_or(&Value::Null))
        .map_err(|error| format!("argument #{}: {error}", index + 1))
}
