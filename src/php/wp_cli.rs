//! Tells the drop-in when WP-CLI starts an SQL client.
//!
//! `wp db import` and its relatives run after `wp-config.php` but before WordPress loads a plugin or a drop-in,
//! so the extension is the only part of the cache in their process.

use super::lifecycle;
use super::zend::{self, Call, Function, Val, Zv};
use crate::admin::{Namespace, copies, decode_name};
use crate::invalidation_log::Invalidation;

/// Declares `oxide_cache_observe_process()`.
const BOOTSTRAP: &str = include_str!("wp_cli.php");
const GROUPS_PER_FLUSH: usize = 500;

pub const FUNCTIONS: &[Function] =
    &[managed!("admin_remove_copies(?string $transient_filter): bool", |store, args| {
        let transient_filter = args[0].as_str().map(decode_name);
        let groups = copies::remove_copies(&mut Namespace::of(store), transient_filter.as_deref())?;
        let flushes: Vec<_> = groups.into_iter().map(Invalidation::Group).collect();
        Ok(flushes.chunks(GROUPS_PER_FLUSH).all(|chunk| store.invalidate(chunk)).into())
    })];

/// Intercepts `proc_open()` in the CLI. Call it when a request starts.
pub fn start_request() {
    if zend::sapi_name() == b"cli" {
        zend::intercept(zend::MAX_INTERCEPTIONS - 1, "proc_open", observe_call);
    }
}

fn observe_call(_: usize, _: Call<'_>, result: Option<&Zv>) {
    if result.is_none() && zend::constant("WP_CLI").is_some() && zend::constant("DB_NAME").is_some() {
        zend::run_handler(
            || _ = zend::get_running_argument().inspect(|command| observe_command(command)),
            lifecycle::recover,
        );
    }
}

fn observe_command(command: &Zv) {
    let Some(text) = command.bytes() else { return };
    let program = text.strip_prefix(b"/usr/bin/env ").unwrap_or(text).split(|&byte| byte == b' ').next();
    let name = program.and_then(|path| path.rsplit(|&byte| byte == b'/').next());
    if !matches!(name, Some(b"mysql" | b"mariadb")) {
        return;
    }
    if !zend::function_exists("oxide_cache_observe_process") {
        zend::evaluate_code(BOOTSTRAP.trim_start_matches("<?php"));
    }
    zend::call_function("oxide_cache_observe_process", &[Val::string(text)]);
}
