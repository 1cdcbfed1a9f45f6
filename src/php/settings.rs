//! Collects the settings from PHP's constants, globals and environment.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use super::manage;
use super::zend::{self, Val, View, Zv};
use crate::config::{self, Config, Sources};
use crate::installation::Location;
use crate::invalidation_log::LogLocation;

/// Deeper than any setting goes.
const DEEPEST_SETTING: usize = 12;

static ENVIRONMENT: LazyLock<Vec<CString>> =
    LazyLock::new(|| config::ENVIRONMENT.iter().filter_map(|&name| CString::new(name).ok()).collect());

/// Everything that the settings are read from, as bytes that are equal only for equal settings.
pub fn get_fingerprint() -> Vec<u8> {
    let mut fingerprint = Vec::with_capacity(1024);
    gather(|origin, name, value| {
        fingerprint.push(origin as u8);
        fingerprint.extend_from_slice(name.as_bytes());
        fingerprint.push(0);
        append_fingerprint(value, 0, &mut fingerprint);
    });
    fingerprint
}

/// The error says why the settings cannot be used.
pub fn load_settings() -> Result<(Config, LogLocation, Location), String> {
    let (mut sources, mut content_dir) = (Sources::default(), PathBuf::new());
    let path = |value: &Zv| PathBuf::from(OsStr::from_bytes(value.bytes().unwrap_or_default()));
    gather(|origin, name, value| {
        let json = manage::to_json(value, DEEPEST_SETTING);
        match origin {
            Origin::Constant => _ = sources.constants.insert(name.into(), json),
            Origin::Environment => _ = sources.environment.insert(name.into(), json),
            Origin::Server => _ = sources.server.insert(name.into(), json),
            Origin::RedisServer => sources.redis_server = Some(json),
            Origin::TablePrefix => sources.table_prefix = json.as_str().unwrap_or_default().into(),
            Origin::ContentDirectory => content_dir = path(value),
        }
    });
    let config = Config::load(&sources).map_err(|error| error.to_string())?;
    let host = describe_host();
    let location = Location::new(&config.prefix, &sources, &[&host, &content_dir.to_string_lossy()]);
    let place = LogLocation {
        content_dir,
        temp_dir: zend::call_function("sys_get_temp_dir", &[])
            .map_or_else(std::env::temp_dir, |directory| path(&directory)),
        db_name: sources.constants.get("DB_NAME").and_then(|name| name.as_str()).unwrap_or_default().into(),
        table_prefix: sources.table_prefix,
        prefix: format!("{}:{}", config.endpoint.database, config.prefix),
    };
    Ok((config, place, location))
}

/// What decides where a given `DB_HOST` leads: the machine and mysqli's defaults. A restored snapshot of a
/// virtual machine keeps its host name, but not its boot id.
fn describe_host() -> String {
    let call = |function, arguments: &[Val]| {
        let result = zend::call_function(function, arguments);
        result.and_then(|text| Some(String::from_utf8_lossy(text.bytes()?).into_owned())).unwrap_or_default()
    };
    let get_ini = |name: &str| call("ini_get", &[Val::string(name.as_bytes())]);
    let boot_id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    [call("gethostname", &[]), boot_id, get_ini("mysqli.default_socket"), get_ini("mysqli.default_port")]
        .join("\n")
}

/// Where a setting comes from.
#[derive(Clone, Copy)]
enum Origin {
    Constant,
    Environment,
    Server,
    RedisServer,
    TablePrefix,
    ContentDirectory,
}

/// Passes every setting that is present to `visit`.
fn gather(mut visit: impl FnMut(Origin, &'static str, &Zv)) {
    for (origin, names) in
        [(Origin::Constant, config::CONSTANTS), (Origin::ContentDirectory, &["WP_CONTENT_DIR"])]
    {
        names
            .iter()
            .for_each(|name| zend::constant(name).into_iter().for_each(|value| visit(origin, name, value)));
    }
    for (name, c_name) in config::ENVIRONMENT.iter().zip(ENVIRONMENT.iter()) {
        zend::environment(c_name)
            .into_iter()
            .for_each(|value| visit(Origin::Environment, name, &Val::string(&value)));
    }
    let server = zend::server_variables();
    for name in config::SERVER_VARS {
        let value = server.as_ref().and_then(|server| server.array()?.get(name.as_bytes()));
        value.into_iter().for_each(|value| visit(Origin::Server, name, value));
    }
    zend::variable("redis_server").into_iter().for_each(|value| visit(Origin::RedisServer, "", &value));
    // On a network, WordPress later sets `$table_prefix` to the current site's.
    let base = zend::variable("wpdb")
        .and_then(|wpdb| wpdb.property("base_prefix"))
        .filter(|prefix| prefix.bytes().is_some());
    base.or_else(|| zend::variable("table_prefix"))
        .into_iter()
        .for_each(|value| visit(Origin::TablePrefix, "", &value));
}

fn append_fingerprint(value: &Zv, depth: usize, out: &mut Vec<u8>) {
    let mut sized = |tag: u8, bytes: &[u8]| {
        out.push(tag);
        out.extend_from_slice(&bytes.len().to_ne_bytes());
        out.extend_from_slice(bytes);
    };
    match value.view() {
        View::Bool(flag) => sized(b'b', &[flag.into()]),
        View::Long(number) => sized(b'i', &number.to_ne_bytes()),
        View::Double(number) => sized(b'd', &number.to_ne_bytes()),
        View::String(bytes) => sized(b's', bytes),
        View::Array(array) if depth < DEEPEST_SETTING => {
            sized(b'a', &array.len().to_ne_bytes());
            for (key, value) in array.entries() {
                append_fingerprint(&key.to_owned().into_value(), depth + 1, out);
                append_fingerprint(value, depth + 1, out);
            }
        }
        _ => sized(b'n', &[]),
    }
}
