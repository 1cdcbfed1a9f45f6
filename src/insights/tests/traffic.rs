//! Site-wide figures and metrics.

use serde_json::json;

use super::*;
use crate::insights::metrics::{Kind, Metric, family_metrics, prometheus, site_metrics};
use crate::insights::traffic::{BACKLOG_STEPS, Figures, STEP, series};
use crate::store::EntityMetrics;

const REQUEST: Figures = Figures {
    requests: 1,
    sampled: 0,
    sampled_micros: 0,
    request_hits: 12,
    worker_hits: 4,
    redis_hits: 2,
    misses: 2,
    writes: 1,
    round_trips: 3,
    errors: 1,
};

#[test]
fn a_sample_carries_the_workers_other_requests() {
    let mut lab = Lab::new();
    for age in [HOUR, STEP, 0, 0] {
        lab.backlog.add(1, lab.now - age, &REQUEST);
    }
    lab.backlog.add(2, lab.now, &REQUEST);
    lab.backlog.add(1, lab.now, &Figures { sampled: 1, sampled_micros: 250, ..Figures::default() });
    lab.request(|_| {});
    lab.request(|_| {});

    let report = series(&mut lab.site(), 2).unwrap();
    let requests: Value = report["points"]
        .as_array()
        .unwrap()
        .iter()
        .map(|point| point["requests"].as_i64().unwrap_or(-1))
        .collect();
    assert_eq!(requests, json!([-1, -1, -1, -1, -1, -1, 1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, 1, 2]));
    assert_eq!(
        report["points"][18],
        json!({ "time": lab.now, "requests": 2, "sampled_requests": 1, "hits": 36, "misses": 4, "writes": 2,
                "errors": 2, "round_trips": 6, "hit_ratio": 0.9, "request_hit_ratio": 0.6, "worker_hit_ratio": 0.2,
                "redis_hit_ratio": 0.1, "round_trips_per_request": 3.0, "cache_ms_per_request": 0.25 })
    );
    for (hours, step) in [(6, 300), (7, 900), (24, 900), (25, 3600), (168, 3600)] {
        let report = series(&mut lab.site(), hours).unwrap();
        let points =
            report["points"].as_array().unwrap().iter().filter_map(|point| point["requests"].as_u64());
        assert_eq!((&report["step"], points.sum::<u64>()), (&json!(step), 4));
    }

    lab.id = 2;
    assert_eq!(series(&mut lab.site(), 1).unwrap()["totals"]["requests"], Value::Null);
    lab.request(|_| {});
    assert_eq!(series(&mut lab.site(), 1).unwrap()["totals"]["requests"], 1);
}

#[test]
fn the_backlog_is_bounded_and_drains_four_hours_at_a_time() {
    let mut lab = Lab::new();
    for age in (0..=BACKLOG_STEPS as u64).rev() {
        lab.backlog.add(1, lab.now - age * STEP, &REQUEST);
    }
    lab.request(|_| {});
    assert_eq!(series(&mut lab.site(), 168).unwrap()["coverage"]["recorded"], 4);
    (0..10).for_each(|_| _ = lab.request(|_| {}));
    assert_eq!(series(&mut lab.site(), 168).unwrap()["totals"]["requests"], BACKLOG_STEPS);
}

#[test]
fn figures_that_were_not_sent_wait_for_the_next_sample() {
    let mut lab = Lab::new();
    lab.backlog.add(1, lab.now, &REQUEST);
    lab.deny(&["WATCH"]);
    assert!(lab.publish(Sample::new(&lab.config)).is_err());
    lab.deny(&["EVAL"]);
    lab.request(|_| {});
    assert_eq!(series(&mut lab.site(), 1).unwrap()["totals"]["errors"], 1);
}

#[test]
fn metrics_are_running_totals_and_absent_without_data() {
    let mut lab = Lab::new();
    assert_eq!(
        prometheus(&site_metrics(&mut lab.site()).unwrap()),
        "# HELP oxide_cache_sample_rate The share of requests sampled.\n\
         # TYPE oxide_cache_sample_rate gauge\n\
         oxide_cache_sample_rate{site=\"1\"} 0.25\n"
    );
    for _ in 0..2 {
        lab.now += 100 * HOUR;
        lab.backlog.add(1, lab.now, &REQUEST);
        lab.request(|_| {});
    }
    assert!(prometheus(&site_metrics(&mut lab.site()).unwrap()).contains(
        "# TYPE oxide_cache_hits_total counter\n\
         oxide_cache_hits_total{tier=\"request\",site=\"1\"} 24\n\
         oxide_cache_hits_total{tier=\"worker\",site=\"1\"} 8\n\
         oxide_cache_hits_total{tier=\"redis\",site=\"1\"} 4\n"
    ));
}

#[test]
fn a_family_needs_a_valid_name_and_reads_for_its_ratios() {
    let unread = EntityMetrics {
        hit_ratio: None,
        hit_total: 0,
        miss_total: 0,
        rebuild_total: 0,
        invalidation_total: 3,
        db_fallback_latency_ms: None,
    };
    assert!(family_metrics("authority", &unread).iter().map(|metric| metric.kind).eq([Kind::Counter; 4]));
    assert_eq!(family_metrics("a\nb", &unread), []);
}

#[test]
fn label_text_cannot_break_out() {
    let metric = Metric::new("name", Kind::Gauge, "Help.", 1.into()).labelled("text", "\\\"\n");
    assert!(prometheus(&[metric]).ends_with("name{text=\"\\\\\\\"\\n\"} 1\n"));
}
