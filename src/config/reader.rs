//! Typed access to a table of settings, tolerant of how people write them.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use super::ConfigError;

struct Entry {
    /// What messages call the setting, in the spelling of its source.
    label: String,
    value: Value,
}

/// A table of settings that remembers which names were asked for; the rest are unknown.
#[derive(Default)]
pub(super) struct Reader {
    entries: BTreeMap<String, Entry>,
    known: Vec<&'static str>,
    warnings: Vec<String>,
}

impl Reader {
    /// Reads a PHP array or JSON object, which messages call `owner`. Names ignore letter case.
    pub fn from_value(owner: &str, value: &Value) -> Result<Reader, ConfigError> {
        let empty = Map::new();
        let map = match value {
            Value::Object(map) => map,
            Value::Array(list) if list.is_empty() => &empty,
            _ => return Err(ConfigError(format!("{owner} must be an array of named settings."))),
        };
        let mut reader = Reader::default();
        for (spelling, value) in map {
            let name = spelling.trim().to_lowercase();
            if reader.entries.get(&name).is_some_and(|earlier| earlier.value != *value) {
                return Err(ConfigError(format!("{owner} gives {} two values.", quote(&name))));
            }
            reader.set(&name, format!("{} in {owner}", quote(spelling)), value.clone());
        }
        Ok(reader)
    }

    pub fn set(&mut self, name: &str, label: String, value: Value) {
        self.entries.insert(name.to_owned(), Entry { label, value });
    }

    /// Adds the settings of `other` that this table lacks.
    pub fn fill_from(&mut self, other: Reader) {
        for (name, entry) in other.entries {
            self.entries.entry(name).or_insert(entry);
        }
        self.warnings.extend(other.warnings);
    }

    /// Whether the name is present, even with an empty value.
    pub fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    pub fn label<'a>(&'a self, name: &'a str) -> &'a str {
        self.entries.get(name).map_or(name, |entry| &entry.label)
    }

    pub fn error(&self, name: &str, problem: &str) -> ConfigError {
        ConfigError(format!("{} {problem}.", self.label(name)))
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    fn raw(&mut self, name: &'static str) -> Option<Value> {
        self.known.push(name);
        self.entries.get(name).map(|entry| entry.value.clone())
    }

    /// The value, unless it is `null`, `''` or the `false` of a failed `getenv()`.
    pub fn take(&mut self, name: &'static str) -> Option<Value> {
        self.raw(name).filter(|value| !is_blank(value))
    }

    fn typed<T>(
        &mut self,
        name: &'static str,
        convert: impl FnOnce(&Value) -> Option<T>,
        expected: impl FnOnce() -> String,
    ) -> Result<Option<T>, ConfigError> {
        let Some(value) = self.take(name) else { return Ok(None) };
        convert(&value).map(Some).ok_or_else(|| self.error(name, &format!("must be {}", expected())))
    }

    pub fn text(&mut self, name: &'static str) -> Result<Option<String>, ConfigError> {
        let text = self.typed(name, text, || "text".into())?;
        Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    pub fn flag(&mut self, name: &'static str) -> Result<Option<bool>, ConfigError> {
        match self.raw(name) {
            Some(Value::Bool(value)) => Ok(Some(value)),
            _ => self.typed(name, flag, || "true or false".into()),
        }
    }

    pub fn integer<T: TryFrom<u64>>(
        &mut self,
        name: &'static str,
        range: RangeInclusive<u64>,
    ) -> Result<Option<T>, ConfigError> {
        self.typed(
            name,
            |value| integer(value).filter(|number| range.contains(number))?.try_into().ok(),
            || format!("a whole number from {} to {}", range.start(), range.end()),
        )
    }

    pub fn number(
        &mut self,
        name: &'static str,
        range: RangeInclusive<f64>,
    ) -> Result<Option<f64>, ConfigError> {
        self.typed(
            name,
            |value| number(value).filter(|number| range.contains(number)),
            || format!("a number from {} to {}", range.start(), range.end()),
        )
    }

    /// A size in bytes, or with a unit as in `php.ini`. `false` means none.
    pub fn bytes(&mut self, name: &'static str) -> Result<Option<usize>, ConfigError> {
        if self.raw(name) == Some(Value::Bool(false)) {
            return Ok(Some(0));
        }
        self.typed(name, size, || "a size such as 33554432 or '32M', at most 16G".into())
    }

    pub fn choice<T: Copy>(
        &mut self,
        name: &'static str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, ConfigError> {
        self.typed(
            name,
            |value| {
                let given = value.as_str()?.trim();
                choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(given)).map(|(_, choice)| *choice)
            },
            || format!("one of {}", choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ")),
        )
    }

    /// A list of distinct names, also given as one comma-separated text.
    pub fn names(&mut self, name: &'static str) -> Result<Option<Vec<String>>, ConfigError> {
        self.typed(name, names, || "a list of names".into())
    }

    /// The labels of the settings that nothing asked for, each with the nearest known name.
    pub fn unknown(&self) -> impl Iterator<Item = (&str, Option<&'static str>)> {
        self.entries
            .iter()
            .filter(|(name, _)| !self.known.contains(&name.as_str()))
            .map(|(name, entry)| (entry.label.as_str(), nearest(name, &self.known)))
    }

    /// All warnings, with one for each unknown setting.
    pub fn finish(self) -> Vec<String> {
        let unknown = self.unknown().map(|(label, nearest)| match nearest {
            Some(name) => format!("{label} is unknown and ignored. The nearest known name is `{name}`."),
            None => format!("{label} is unknown and ignored."),
        });
        self.warnings.iter().cloned().chain(unknown).collect()
    }
}

fn nearest(name: &str, known: &[&'static str]) -> Option<&'static str> {
    let name: String = name.chars().take(64).collect();
    let score = |candidate: &str| {
        strsim::normalized_damerau_levenshtein(&name, candidate) + strsim::jaro_winkler(&name, candidate)
    };
    known.iter().copied().max_by(|a, b| score(a).total_cmp(&score(b)))
}

/// A user's name for a message: shortened, with control characters escaped.
pub(super) fn quote(name: &str) -> String {
    let shown: String = name.chars().take(64).collect();
    format!("`{}{}`", shown.escape_debug(), if shown.len() < name.len() { "…" } else { "" })
}

pub(super) fn is_blank(value: &Value) -> bool {
    matches!(value, Value::Null | Value::Bool(false)) || value.as_str() == Some("")
}

pub(super) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

pub(super) fn flag(value: &Value) -> Option<bool> {
    if let Value::Bool(value) = value {
        return Some(*value);
    }
    match text(value)?.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "" | "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

pub(super) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number: &f64| number.is_finite())
}

pub(super) fn integer(value: &Value) -> Option<u64> {
    // "1.000" is one thousand in much of the world.
    let grouped = |text: &str| text.trim().split_once('.').is_some_and(|(_, rest)| rest == "000");
    if value.as_str().is_some_and(grouped) {
        return None;
    }
    number(value).filter(|number| number.fract() == 0.0 && *number >= 0.0).map(|number| number as u64)
}

fn size(value: &Value) -> Option<usize> {
    let text = text(value)?.trim().to_ascii_lowercase();
    let (digits, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let shift = match unit {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return None,
    };
    let bytes = number(&digits.into())? * f64::from(1 << shift);
    (0.0..=(16u64 << 30) as f64).contains(&bytes).then_some(bytes as usize)
}

/// The values of a PHP list, which has gaps or names after `array_filter()` and the like.
pub(super) fn items(value: &Value) -> Option<Vec<&Value>> {
    match value {
        Value::Array(list) => Some(list.iter().collect()),
        Value::Object(map) => Some(map.values().collect()),
        _ => None,
    }
}

pub(super) fn names(value: &Value) -> Option<Vec<String>> {
    let mut list: Vec<String> = match items(value) {
        Some(items) => items.into_iter().map(text).collect::<Option<_>>()?,
        None => value.as_str()?.split(',').map(|name| name.trim().to_owned()).collect(),
    };
    let mut seen = HashSet::new();
    list.retain(|name| !name.is_empty() && seen.insert(name.clone()));
    Some(list)
}
