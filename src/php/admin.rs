//! The functions behind the plugin's status, diagnosis, listings, flushes and presets.

use serde_json::{Value, json};

use super::request::MEMORY;
use super::zend::{self, Frame, Function, Throwable, Val};
use super::{background_tasks, flush, lifecycle, site};
use crate::admin::cursor::Signer;
use crate::admin::scan::{self, Budget, Plan};
use crate::admin::{
    Error, Namespace, acl, decode_name, doctor, encode_name, flush_log, presets, status, why,
};
use crate::clock::{self, SECOND};
use crate::config::Preset;
use crate::config::preset::CATALOGUE;
use crate::invalidation_log::Invalidation;
use crate::key::DataKey;
use crate::link::{Link, Options};
use crate::store::Store;

pub const FUNCTIONS: &[Function] = &[
    managed!("admin_config(): array", |store, _| Ok(status::settings(store.config()))),
    managed!("admin_status(): array", |store, _| Ok(report(store))),
    managed!("admin_findings(): array", |store, _| {
        let pending_count = count_pending(store);
        Ok(json!(on_new_link(store, |namespace| doctor::findings(namespace, pending_count))))
    }),
    managed!("admin_acl(): string", |store, _| {
        // A plain host may be a cluster's endpoint; if it cannot be asked, the settings decide.
        let _ = store.side_link().ready();
        let is_cluster = store.side_link().is_cluster();
        Ok(acl::setuser(store.config(), is_cluster).into())
    }),
    managed!(
        "admin_scan(array $options, ?string $cursor, string $key, string $holder): array",
        |store, args| { Ok(scan_step(store, args)?) }
    ),
    managed!("admin_sample(?int $site, string $group, int $limit): ?array", |store, args| {
        let (scope, limit) = (args[0].as_u64(), args[2].as_u64().unwrap_or(0) as usize);
        match scan::sample(&mut Namespace::of(store), scope, &name(&args[1]), limit) {
            Ok(keys) => Ok(keys.iter().map(|key| encode_name(key)).collect()),
            Err(Error::Refused(_)) => Ok(Value::Null),
            Err(error) => Err(error.into()),
        }
    }),
    function!("admin_flush(string $scope, ?int $site, string $group): bool", flush_or_throw),
    managed!("admin_flush_log(): array", |store, _| {
        let mut namespace = Namespace::of(store);
        background_tasks::write_flush_log(&mut namespace)?;
        let row = |entry: flush_log::Entry| {
            let mut row = json!(entry);
            row["time"] = (entry.at / SECOND).into();
            row.as_object_mut().and_then(|fields| fields.shift_remove("at"));
            row
        };
        Ok(flush_log::read(&mut namespace)?.into_iter().map(row).collect())
    }),
    managed!("admin_why(string $key, string $group, int $ttl): array", |store, args| Ok(explain(
        store, args
    )?)),
    managed!("admin_cli(): array", |store, _| Ok(json!(status::login(&mut Namespace::of(store))?))),
    managed!("admin_presets(): array", |store, _| {
        let builtin = CATALOGUE.iter().filter_map(|(id, _)| Preset::builtin(id).ok());
        Ok(builtin.map(|preset| presets::detail(&preset, store.config())).collect())
    }),
    managed!("admin_preset(string $id): array", |store, args| {
        Ok(presets::detail(&Preset::builtin(text(&args[0])).map_err(Error::from)?, store.config()))
    }),
    managed!("admin_preset_import(string $file): array", |store, args| {
        Ok(presets::detail(&Preset::parse(&name(&args[0])).map_err(Error::from)?, store.config()))
    }),
    managed!("admin_preset_export(string $id, string $name): string", |store, args| {
        Ok(Preset::export(store.config(), text(&args[0]), text(&args[1]))
            .map_err(Error::from)?
            .to_json()
            .into())
    }),
];

fn text(argument: &Value) -> &str {
    argument.as_str().unwrap_or_default()
}

fn name(argument: &Value) -> Vec<u8> {
    decode_name(text(argument))
}

/// Diagnosis ignores the breaker, and must learn whether tracking works even where this process has no use for it.
fn on_new_link<R>(store: &Store, work: impl FnOnce(&mut Namespace<'_>) -> R) -> R {
    let (config, keyspace) = (store.config(), store.keyspace());
    let options = Options {
        tracking: config.worker_memory > 0,
        probe_key: keyspace.book("probe", b"link"),
        breaker_dir: None,
    };
    work(&mut Namespace { link: &mut Link::new(&config.endpoint, options), config, keyspace })
}

/// How many invalidations are pending on this host after it has tried to apply them. A failure is part of the report, also with `strict`.
fn count_pending(store: &mut Store) -> usize {
    if store.invalidation_log().count_pending() > 0 && store.connect().is_err() {
        store.take_error();
    }
    store.invalidation_log().count_pending()
}

fn report(store: &mut Store) -> Value {
    let pending_count = count_pending(store);
    let servers = on_new_link(store, status::summary);
    let (used, entries) = store.memory_used();
    let worker = json!({ "used": used + crate::store::retired_bytes(), "budget": store.config().worker_memory, "entries": entries });
    json!({
        "redis": servers.as_ref().ok(),
        "worker": site::is_persistent().then_some(worker),
        "debts": pending_count,
        "error": servers.err().map(|error| error.message()),
    })
}

fn scan_step(store: &mut Store, args: &[Value]) -> Result<Value, Error> {
    let options = &args[0];
    let plan = Plan {
        site: options["site"].as_u64(),
        group: options["group"].as_str().map(decode_name),
        memory: options["memory"] == true,
        queries: options["queries"] == true,
        delete: options["delete"] == true,
    };
    if plan.site.is_none() && !options["site"].is_null() {
        return Err(Error::Invalid("A site id must be a positive whole number.".into()));
    }
    let signer = Signer::new(text(&args[2]), text(&args[3]), &store.config().prefix, &plan)?;
    let from = args[1].as_str().map(|cursor| signer.open(cursor, clock::wall())).transpose()?;
    let step = scan::step(&mut Namespace::of(store), &plan, from, Budget::RESPONSE)?;
    let groups = step.groups.iter().map(|((group, global), tally)| {
        json!({
            "group": encode_name(group),
            "global": global,
            "keys": tally.keys,
            "dead": tally.dead,
            "queries": tally.queries,
            "bytes": step.memory.then_some(tally.bytes),
        })
    });
    Ok(json!({
        "groups": groups.collect::<Vec<_>>(),
        "memory": step.memory,
        "examined": step.examined,
        "scans": step.scans,
        "deleted": step.deleted,
        "progress": step.progress,
        "done": step.next.is_none(),
        "cursor": step.next.map(|next| signer.seal(next, clock::wall())),
    }))
}

fn explain(store: &mut Store, args: &[Value]) -> Result<Value, Error> {
    let key = name(&args[0]);
    if key.trim_ascii().is_empty() {
        return Err(Error::Invalid("WordPress caches nothing under an empty key.".into()));
    }
    let group =
        Some(name(&args[1])).filter(|group| !matches!(&group[..], b"" | b"0")).unwrap_or(b"default".into());
    let (scope, persistent) = {
        let memory = MEMORY.borrow();
        let declared = memory.groups.iter().find(|known| known.name.as_ref().to_vec() == group);
        let (global, persistent) = declared.map_or((false, true), |known| (known.global, known.persistent));
        ((!(global && memory.multisite)).then_some(memory.site), persistent)
    };
    let requested = args[2].as_i64().unwrap_or(0);
    Ok(json!(why::explain(&mut Namespace::of(store), DataKey { scope, group, key }, persistent, requested)?))
}

fn flush_or_throw(frame: Frame<'_>) -> Val {
    let site = Invalidation::Scope(Some(frame.argument(1).to_long().unsigned_abs()));
    let group = String::from_utf8_lossy(frame.argument(2).bytes().unwrap_or_default());
    let targets = match frame.argument(0).bytes().unwrap_or_default() {
        b"all" => vec![Invalidation::Everything],
        b"site" => vec![site],
        b"global" => vec![site, Invalidation::Scope(None)],
        b"group" => vec![Invalidation::Group(decode_name(&group))],
        _ => {
            frame.refuse(Throwable::Value, 0, "must be all, site, global or group");
            return Val::NULL;
        }
    };
    lifecycle::ensure_store();
    if let Some(error) = site::configuration_error() {
        zend::throw(Throwable::Runtime, &format!("unavailable: {error}"));
    } else if !flush::flush(&targets).is_true() {
        let cause = site::with_store(Store::take_error).flatten().map(|error| format!(" ({error})"));
        let outcome = "This host repeats it before its next read.";
        let message =
            format!("redis: Redis did not confirm the flush{}. {outcome}", cause.unwrap_or_default());
        zend::throw(Throwable::Runtime, &message);
    }
    Val::bool(true)
}
