//! The functions behind the plugin's Insights reports.

use serde_json::{Value, json};

use super::zend::Function;
use crate::insights::growth::scan::{self, Budget};
use crate::insights::metrics::{self, Metric};
use crate::insights::profile::{self, Ticket};
use crate::insights::{Failure, Site, growth, health, report, traffic, ttl_history};
use crate::store::Store;

pub const FUNCTIONS: &[Function] = &[
    managed!("insights_report(int $site, int $hours): array", |store, args| {
        on_site(store, args, |site| report::insights(site, integer(&args[1])))
    }),
    managed!("insights_series(int $site, int $hours): array", |store, args| {
        on_site(store, args, |site| traffic::series(site, integer(&args[1])))
    }),
    managed!("insights_ttl_history(int $site, int $hours): array", |store, args| {
        on_site(store, args, |site| ttl_history::report(site, integer(&args[1])))
    }),
    managed!("insights_health(int $site): array", |store, args| on_site(store, args, health::check)),
    managed!("key_growth_report(int $site, ?string $group, int $hours): array", |store, args| {
        on_site(store, args, |site| {
            growth::report(site, args[1].as_str().map(str::as_bytes), integer(&args[2]))
        })
    }),
    managed!(
        "key_growth_scan(int $site, string $group, bool $global, array $budget): array",
        |store, args| {
            on_site(store, args, |site| {
                scan::scan(site, text(&args[1]).as_bytes(), args[2] == true, budget(&args[3])?)
            })
        }
    ),
    managed!("metrics_report(int $site): array", |store, args| {
        Ok(json!({ "site": args[0], "metrics": all_metrics(store, args)? }))
    }),
    managed!("metrics_text(int $site): string", |store, args| Ok(metrics::prometheus(&all_metrics(
        store, args
    )?)
    .into())),
    managed!("profile_issue(int $site, string $url, string $home, int $events): array", |store, args| {
        let (ticket, header, url) = on_site(store, args, |site| {
            Ticket::issue(site, text(&args[1]), text(&args[2]), integer(&args[3]))
        })?;
        Ok(json!({ "id": ticket.id, "header": header, "url": url.as_str() }))
    }),
    managed!("profile_collect(int $site, string $id): array", |store, args| {
        on_site(store, args, |site| profile::collect(site, text(&args[1])))
    }),
];

/// Works on the site in the first argument. An error starts with its reason.
fn on_site<R>(
    store: &mut Store,
    args: &[Value],
    work: impl FnOnce(&mut Site<'_>) -> Result<R, Failure>,
) -> Result<R, String> {
    let (link, config, _) = store.side();
    let id = args[0]
        .as_u64()
        .filter(|&id| id > 0)
        .ok_or_else(|| Failure::Invalid(format!("{} is no site's id.", args[0])));
    id.and_then(|id| work(&mut Site::new(link, config, id)?))
        .map_err(|failure| format!("{}: {failure}", failure.reason()))
}

fn integer(argument: &Value) -> i64 {
    argument.as_i64().unwrap_or_default()
}

fn text(argument: &Value) -> &str {
    argument.as_str().unwrap_or_default()
}

fn budget(limits: &Value) -> Result<Budget, Failure> {
    const NAMES: [&str; 3] = ["scans", "keys", "seconds"];
    let is_limit = |(name, limit): (&String, &Value)| NAMES.contains(&name.as_str()) && limit.is_i64();
    if *limits != json!([]) && !limits.as_object().is_some_and(|limits| limits.iter().all(is_limit)) {
        return Err(Failure::Invalid("A budget holds whole numbers named scans, keys and seconds.".into()));
    }
    let [scans, keys, seconds] = NAMES.map(|name| limits[name].as_i64());
    Budget::new(scans, keys, seconds)
}

fn all_metrics(store: &mut Store, args: &[Value]) -> Result<Vec<Metric>, String> {
    let mut all = on_site(store, args, metrics::site_metrics)?;
    let families = store.entity_metrics().map_err(|error| format!("redis: {error}"))?;
    all.extend(families.iter().flat_map(|(family, figures)| metrics::family_metrics(family, figures)));
    Ok(all)
}
