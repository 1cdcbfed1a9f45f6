//! A preset as operators see it: what it sets, what it would change, and the text to paste.

use serde_json::{Value, json};

use crate::config::{Config, Preset, Source};

/// Describes `preset` for a site that now has `config`.
pub fn detail(preset: &Preset, config: &Config) -> Value {
    let description = preset.description();
    let setting =
        json!({ "preset": if description.is_some() { json!(preset.id) } else { preset.manifest() } });
    let php = if config.source == Source::ConfigConstant {
        format!(
            "// Add this to the WP_REDIS_CONFIG array in wp-config.php.\n'preset' => {},",
            php(&setting["preset"], 0)
        )
    } else {
        format!(
            "// Add this to wp-config.php, above the line that loads wp-settings.php.\ndefine('WP_REDIS_CONFIG', {});",
            php(&setting, 0)
        )
    };
    json!({
        "id": preset.id,
        "name": preset.name,
        "description": description,
        "active": config.preset.as_ref() == Some(preset),
        "settings": preset.settings,
        "manifest": preset.to_json(),
        "php": php,
        "json": setting.to_string(),
        "diff": preset.diff(config),
    })
}

/// A PHP literal, in which a manifest's text can never become code.
fn php(value: &Value, depth: usize) -> String {
    let entries: Vec<String> = match value {
        Value::String(text) => return php_string(text),
        Value::Array(items) => items.iter().map(|item| php(item, depth + 1)).collect(),
        Value::Object(map) => map
            .iter()
            .map(|(name, item)| format!("{} => {}", php_string(name), php(item, depth + 1)))
            .collect(),
        scalar => return scalar.to_string(),
    };
    if entries.is_empty() {
        return "[]".into();
    }
    let indent = "    ".repeat(depth);
    format!(
        "[\n{}{indent}]",
        entries.iter().map(|entry| format!("{indent}    {entry},\n")).collect::<String>()
    )
}

/// Anything but printable ASCII is spelled out, so it survives a terminal and any file encoding.
fn php_string(text: &str) -> String {
    let is_printable = |c: char| matches!(c, ' '..='~');
    if text.chars().all(is_printable) {
        return format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"));
    }
    let escape = |c: char| match c {
        '"' | '\\' | '$' => format!("\\{c}"),
        _ if is_printable(c) => c.to_string(),
        _ => c.escape_unicode().to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
