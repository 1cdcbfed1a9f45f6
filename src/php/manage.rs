//! Functions for the plugin, which take and return JSON values and work without the drop-in.

use serde_json::{Map, Number, Value};

use super::zend::{self, ArrayBuilder, Frame, KeyRef, Throwable, Val, View, Zv};
use super::{lifecycle, site};
use crate::store::Store;

/// Deeper than any argument goes.
const DEEPEST_ARGUMENT: usize = 32;

/// A function's work, given the arguments that were passed. An error is thrown as a `RuntimeException`.
pub type Body = fn(&mut Store, &[Value]) -> Result<Value, String>;

/// Runs `body` for a call.
pub fn run(frame: Frame<'_>, body: Body) -> Val {
    let arguments: Vec<_> = frame.arguments().iter().map(|value| to_json(value, DEEPEST_ARGUMENT)).collect();
    lifecycle::ensure_store();
    let result = site::with_store(|store| body(store, &arguments));
    match result.unwrap_or_else(|| Err(site::configuration_error().unwrap_or_default())) {
        Ok(value) => from_json(&value),
        Err(message) => {
            zend::throw(Throwable::Runtime, &message);
            Val::NULL
        }
    }
}

/// A list becomes an array and any other array an object. What JSON lacks, or lies more than `depth`
/// levels down, becomes null; bytes that are not UTF-8 become U+FFFD.
pub fn to_json(value: &Zv, depth: usize) -> Value {
    match value.view() {
        View::Bool(flag) => flag.into(),
        View::Long(number) => number.into(),
        View::Double(number) => Number::from_f64(number).map_or(Value::Null, Value::Number),
        View::String(bytes) => String::from_utf8_lossy(bytes).into(),
        View::Array(array) if depth > 0 => {
            if (0..).zip(array.entries()).all(|(index, (key, _))| key == KeyRef::integer(index)) {
                return array.values().map(|value| to_json(value, depth - 1)).collect();
            }
            let named = |(key, value): (KeyRef<'_>, _)| {
                (String::from_utf8_lossy(&key.to_vec()).into(), to_json(value, depth - 1))
            };
            array.entries().map(named).collect::<Map<_, _>>().into()
        }
        _ => Value::Null,
    }
}

/// Objects become arrays with names.
pub fn from_json(value: &Value) -> Val {
    match value {
        Value::Null => Val::NULL,
        Value::Bool(flag) => Val::bool(*flag),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| Val::double(number.as_f64().unwrap_or_default()), Val::long)
        }
        Value::String(text) => Val::string(text.as_bytes()),
        Value::Array(values) => ArrayBuilder::list(values.iter().map(from_json)),
        Value::Object(fields) => {
            ArrayBuilder::map(fields.iter().map(|(name, value)| (name.as_bytes(), from_json(value))))
        }
    }
}
