//! Presets: named sets of portable settings, built in or given as a manifest.

use serde::Serialize;
use serde_json::{Value, json};

pub use super::catalogue::CATALOGUE;
use super::portable::{MAX_GROUP_BYTES, MAX_GROUPS};
use super::reader::{self, Reader, quote};
use super::{Config, ConfigError, Portable, json};

/// The largest manifest.
pub const MAX_MANIFEST_BYTES: usize = 64 * 1024;

const MAX_NAME_CHARS: usize = 200;

/// A validated manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preset {
    /// A short name of letters, digits, `.`, `_` and `-`.
    pub id: String,
    /// A name for people.
    pub name: String,
    /// What it sets.
    pub settings: Portable,
}

/// What choosing a preset would do to one setting.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    /// The setting's name.
    pub setting: String,
    /// Its value now.
    pub current: Value,
    /// The preset's value, or null if it has none.
    pub preset: Value,
    /// Its value with the preset in place of the current one.
    pub resulting: Value,
    /// Whether `current` and `resulting` differ.
    pub changed: bool,
    /// Whether the site states the setting itself, which then stays.
    pub explicit: bool,
}

impl Preset {
    /// A preset from the catalogue.
    pub fn builtin(id: &str) -> Result<Preset, ConfigError> {
        let id = id.trim().to_lowercase();
        let Some((_, builtin)) = CATALOGUE.iter().find(|(known, _)| *known == id) else {
            let ids = CATALOGUE.iter().map(|(id, _)| *id).collect::<Vec<_>>().join(", ");
            return Err(ConfigError(format!("There is no preset {}. Choose from {ids}.", quote(&id))));
        };
        Ok(Preset { id, name: builtin.name.into(), settings: builtin.settings() })
    }

    /// The kind of site that it is for, if it is a built-in preset and unchanged.
    pub fn description(&self) -> Option<&'static str> {
        let (_, builtin) = CATALOGUE.iter().find(|(id, _)| *id == self.id)?;
        (self.name == builtin.name && self.settings == builtin.settings()).then_some(builtin.description)
    }

    /// Validates the content of a manifest file.
    pub fn parse(bytes: &[u8]) -> Result<Preset, ConfigError> {
        if bytes.len() > MAX_MANIFEST_BYTES {
            return Err(ConfigError(format!(
                "The manifest is larger than {} KiB.",
                MAX_MANIFEST_BYTES / 1024
            )));
        }
        Preset::from_manifest(
            &json::parse(bytes).map_err(|problem| ConfigError(format!("The manifest {problem}.")))?,
        )
    }

    /// Reads the `preset` setting: an id from the catalogue, or a manifest.
    pub fn from_setting(value: &Value) -> Result<Preset, ConfigError> {
        match value {
            Value::String(id) => Preset::builtin(id),
            // Going through text applies the limits of a file to an array as well.
            manifest => Preset::parse(manifest.to_string().as_bytes()),
        }
    }

    /// A site's portable settings as a preset that is certain to import again.
    pub fn export(config: &Config, id: &str, name: &str) -> Result<Preset, ConfigError> {
        Preset::from_setting(
            &Preset { id: id.into(), name: name.into(), settings: config.portable() }.manifest(),
        )
    }

    /// The manifest as data.
    pub fn manifest(&self) -> Value {
        json!({ "schema": 1, "id": self.id, "name": self.name, "settings": self.settings })
    }

    /// The manifest as a file, indented unless that would take it past the size limit.
    pub fn to_json(&self) -> String {
        let manifest = self.manifest();
        Some(format!("{manifest:#}\n"))
            .filter(|text| text.len() <= MAX_MANIFEST_BYTES)
            .unwrap_or_else(|| manifest.to_string())
    }

    /// Compares each portable setting with what it would be under this preset.
    pub fn diff(&self, config: &Config) -> Vec<Change> {
        let mut after = config.clone();
        after.use_preset(Some(self.clone()));
        let (given, explicit, resulting) =
            (json!(self.settings), json!(config.explicit), json!(after.portable()));
        let Value::Object(current) = json!(config.portable()) else { return Vec::new() };
        let change = |(setting, current): (String, Value)| Change {
            preset: given[&setting].clone(),
            changed: current != resulting[&setting],
            resulting: resulting[&setting].clone(),
            explicit: explicit.get(&setting).is_some(),
            setting,
            current,
        };
        current.into_iter().map(change).collect()
    }

    fn from_manifest(manifest: &Value) -> Result<Preset, ConfigError> {
        if !manifest.is_object() {
            return Err(ConfigError(
                "The manifest must be one object with schema, id, name and settings.".into(),
            ));
        }
        let mut fields = Reader::from_value("the manifest", manifest)?;
        let (schema, id, name) = (fields.take("schema"), fields.text("id")?, fields.text("name")?);
        let settings = fields.take("settings");
        if let Some((label, _)) = fields.unknown().next() {
            return Err(ConfigError(format!(
                "{label} is not allowed; its fields are schema, id, name and settings."
            )));
        }
        let missing = |field| ConfigError(format!("The manifest has no `{field}`."));
        if reader::integer(&schema.ok_or_else(|| missing("schema"))?) != Some(1) {
            return Err(fields.error("schema", "must be 1"));
        }
        let (id, name) = (id.ok_or_else(|| missing("id"))?, name.ok_or_else(|| missing("name"))?);
        if id.len() > 64 || !id.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
            return Err(fields.error("id", "must be 1 to 64 letters, digits, dots, hyphens or underscores"));
        }
        if name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
            return Err(
                fields.error("name", &format!("must be one line of at most {MAX_NAME_CHARS} characters"))
            );
        }
        Ok(Preset { id, name, settings: read_settings(&settings.ok_or_else(|| missing("settings"))?)? })
    }
}

fn read_settings(value: &Value) -> Result<Portable, ConfigError> {
    let mut given = Reader::from_value("the manifest's `settings`", value)?;
    let settings = Portable::read(&mut given)?;
    if let Some((label, nearest)) = given.unknown().next() {
        let nearest = nearest.unwrap_or_default();
        return Err(ConfigError(format!(
            "{label} is not a portable setting. The nearest one is `{nearest}`."
        )));
    }
    let groups = settings.non_prefetchable_groups.as_deref().unwrap_or_default();
    if groups.len() > MAX_GROUPS || groups.iter().any(|group| group.len() > MAX_GROUP_BYTES) {
        let rule = format!("may list at most {MAX_GROUPS} groups of at most {MAX_GROUP_BYTES} bytes");
        return Err(given.error("non_prefetchable_groups", &rule));
    }
    Ok(settings)
}
