//! Running totals as a list of metrics, and as Prometheus text.

use std::fmt::Write;

use serde::Serialize;
use serde_json::{Map, Number, Value};

use super::hourly::{self, Stored};
use super::traffic::Totals;
use super::{Failure, Site};
use crate::store::EntityMetrics;

/// How Prometheus is to treat a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// It only rises, or restarts from zero.
    Counter,
    /// It rises and falls.
    Gauge,
}

/// One value of one metric.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Metric {
    /// Letters, digits and underscores.
    pub name: String,
    /// Counter or gauge.
    #[serde(rename = "type")]
    pub kind: Kind,
    /// One line on what it measures.
    pub help: &'static str,
    /// Text by label name.
    pub labels: Map<String, Value>,
    /// The value.
    pub value: Number,
}

impl Metric {
    /// A metric without labels.
    pub fn new(name: impl Into<String>, kind: Kind, help: &'static str, value: Number) -> Self {
        Self { name: name.into(), kind, help, labels: Map::new(), value }
    }

    /// The same with one more label.
    pub fn labelled(mut self, name: &str, text: impl ToString) -> Self {
        self.labels.insert(name.into(), text.to_string().into());
        self
    }
}

/// A fractional value.
fn float(value: f64) -> Number {
    Number::from_f64(value).unwrap_or(0.into())
}

/// The site's totals. Without a usable record the counters are absent, not zero.
pub fn site_metrics(site: &mut Site<'_>) -> Result<Vec<Metric>, Failure> {
    let rate = float(site.config.insights_sample_rate);
    let mut metrics =
        vec![Metric::new("oxide_cache_sample_rate", Kind::Gauge, "The share of requests sampled.", rate)];
    if let Stored::Found(Totals(totals)) = hourly::read(site, 0)? {
        let counter = |name: &str, help, value: Number| {
            Metric::new(format!("oxide_cache_{name}_total"), Kind::Counter, help, value)
        };
        let tiers =
            [("request", totals.request_hits), ("worker", totals.worker_hits), ("redis", totals.redis_hits)];
        let hits = tiers.map(|(tier, hits)| {
            counter("hits", "Reads that found a value.", hits.into()).labelled("tier", tier)
        });
        let seconds = float(totals.sampled_micros as f64 / 1e6);
        metrics.push(counter("requests", "Requests that workers have reported.", totals.requests.into()));
        metrics.extend(hits);
        metrics.extend([
            counter("misses", "Reads that found nothing.", totals.misses.into()),
            counter("writes", "Writes to Redis.", totals.writes.into()),
            counter("round_trips", "Round trips to Redis.", totals.round_trips.into()),
            counter("errors", "Failed calls to Redis.", totals.errors.into()),
            counter("sampled_requests", "Requests that were sampled and timed.", totals.sampled.into()),
            counter("sampled_seconds", "The sampled requests' time in the cache.", seconds),
        ]);
    }
    Ok(metrics.into_iter().map(|metric| metric.labelled("site", site.id)).collect())
}

/// One entity family's metrics. A ratio of nothing is absent.
pub fn family_metrics(family: &str, figures: &EntityMetrics) -> Vec<Metric> {
    let count = |count: u64| Some(count.into());
    let metrics = [
        (
            "hit_ratio",
            Kind::Gauge,
            "The share of reads that did not run the loader.",
            figures.hit_ratio.map(float),
        ),
        ("hit_total", Kind::Counter, "Reads answered by the cache.", count(figures.hit_total)),
        ("miss_total", Kind::Counter, "Reads that ran the loader.", count(figures.miss_total)),
        ("rebuild_total", Kind::Counter, "Loads whose result was stored.", count(figures.rebuild_total)),
        (
            "invalidation_total",
            Kind::Counter,
            "Records that were invalidated.",
            count(figures.invalidation_total),
        ),
        (
            "db_fallback_latency_ms",
            Kind::Gauge,
            "The loader's mean time.",
            figures.db_fallback_latency_ms.map(float),
        ),
    ];
    // The name was read from Redis, and one bad line would fail a whole scrape.
    let is_name = family.starts_with(|first: char| first.is_ascii_alphabetic())
        && family.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let named = |(name, kind, help, value): (_, _, _, Option<_>)| {
        Some(Metric::new(format!("{family}_cache_{name}"), kind, help, value?))
    };
    metrics.into_iter().filter(|_| is_name).filter_map(named).collect()
}

/// Prometheus's text format, version 0.0.4. Values of one metric must be adjacent.
pub fn prometheus(metrics: &[Metric]) -> String {
    let mut text = String::new();
    for family in metrics.chunk_by(|left, right| left.name == right.name) {
        let Metric { name, kind, help, .. } = &family[0];
        let kind = if *kind == Kind::Counter { "counter" } else { "gauge" };
        let _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} {kind}");
        for Metric { labels, value, .. } in family {
            let labels: Vec<_> =
                labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escape(text))).collect();
            let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
            let _ = writeln!(text, "{name}{labels} {value}");
        }
    }
    text
}

fn escape(label: &Value) -> String {
    label.as_str().unwrap_or_default().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}
