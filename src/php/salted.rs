//! The `_salted` functions: a value wrapped with a salt, which a reader must know.

use super::target::{self, Target};
use super::write::{self, Verb};
use super::zend::{ArrayBuilder, Function, Val, View, Zv};
use super::{read, zend};

pub const FUNCTIONS: &[Function] = &[
    function!(
        "wp_cache_get_salted(mixed $cache_key, mixed $group, mixed $salt): mixed",
        GetSalted,
        |frame| {
            let value = || {
                let (salt, key) = (joined(frame.argument(2))?, target::valid_key(frame.argument(0), "get")?);
                unwrap(&*read::get(&Target::of(frame, 1)?, key, false)?, &salt)
            };
            value().unwrap_or(Val::bool(false))
        }
    ),
    function!(
        "wp_cache_get_multiple_salted(mixed $cache_keys, mixed $group, mixed $salt): array",
        GetMultipleSalted,
        |frame| {
            let values = joined(frame.argument(2))
                .and_then(|salt| read::get_multiple(frame, false, |value| unwrap(&value, &salt)));
            values.unwrap_or(Val::NULL)
        }
    ),
    function!(
        "wp_cache_set_salted(mixed $cache_key, mixed $data, mixed $group, mixed $salt, mixed $expire = 0): bool",
        SetSalted,
        |frame| {
            let wrapped = joined(frame.argument(3)).map(|salt| wrap(frame.argument(1), &salt));
            wrapped.map_or(Val::NULL, |value| write::write_one(frame, Verb::Set, &value, frame.argument(4)))
        }
    ),
    function!(
        "wp_cache_set_multiple_salted(array $data, mixed $group, mixed $salt, mixed $expire = 0): array",
        SetMultipleSalted,
        |frame| {
            let results = || {
                let (salt, data) = (joined(frame.argument(2))?, frame.argument(0).array()?);
                let mut wrapped = ArrayBuilder::new(data.len());
                data.entries().for_each(|(key, value)| wrapped.insert(key, wrap(value, &salt)));
                write::write_many(frame, Verb::Set, &wrapped.finish(), frame.argument(3))
            };
            results().unwrap_or(Val::NULL)
        }
    ),
];

/// The salt as it is stored: a list's parts are joined by colons.
#[inline]
fn joined(salt: &Zv) -> Option<Val> {
    match salt.view() {
        View::Array(_) => zend::call_function("implode", &[Val::string(b":"), salt.to_owned()]),
        _ => Some(salt.to_owned()),
    }
}

fn wrap(value: &Zv, salt: &Zv) -> Val {
    ArrayBuilder::map([(b"data".as_slice(), value.to_owned()), (b"salt", salt.to_owned())])
}

/// As in core, a null inside counts as absent.
fn unwrap(wrapped: &Zv, salt: &Zv) -> Option<Val> {
    let field = |name| wrapped.array()?.get(name).filter(|value| !matches!(value.view(), View::Null));
    field(b"salt")?.is_identical(salt).then(|| field(b"data"))?.map(Zv::to_owned)
}
