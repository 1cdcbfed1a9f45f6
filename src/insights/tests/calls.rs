//! The Insights report and the limits on pairs.

use serde_json::json;

use super::*;
use crate::insights::report::insights;

fn groups(sample: &mut Sample, numbers: std::ops::Range<usize>) {
    numbers.for_each(|number| hit(sample, "plugin:shop", &format!("group{number}")));
}

#[test]
fn sums_by_component_group_and_pair() {
    let mut lab = Lab::new();
    for _ in 0..2 {
        lab.request(|sample| {
            hit(sample, "core", "options");
            hit(sample, "plugin:shop", "options");
            count(
                sample,
                "plugin:shop",
                "options",
                Counts { misses: 3, nanos: 250_000, ..Counts::default() },
            );
            count(
                sample,
                "plugin:shop",
                "cart",
                Counts { writes: 2, bytes: 30, largest: 20, ..Counts::default() },
            );
        });
        lab.config.insights_sample_rate = 0.1;
    }
    let report = insights(&mut lab.site(), 2).unwrap();

    assert_eq!((&report["sampled_requests"], &report["estimated_requests"]), (&json!(2), &json!(4 + 10)));
    assert_eq!(
        report["components"][0],
        json!({ "component": "plugin:shop", "groups": 2, "calls": 6, "hits": 2, "misses": 6, "hit_ratio": 0.25,
                "writes": 4, "deletes": 0, "time_ms": 0.5, "bytes": 60, "largest": 20 })
    );
    assert_eq!(report["groups"][0]["components"], json!(["plugin:shop", "core"]));
    assert_eq!(report["groups"][1]["hit_ratio"], Value::Null);
    assert_eq!((length(&report["pairs"]), &report["totals"]["calls"]), (3, &json!(8)));
    assert_eq!((&report["coverage"]["recorded"], &report["coverage"]["missing"]), (&json!(1), &json!(1)));
    assert!(report["notes"][0].as_str().unwrap().contains("estimates: 10%"));
}

#[test]
fn a_request_names_64_pairs() {
    for (made, other) in [(64, Value::Null), (65, json!(1)), (100_000, json!(100_000 - 64))] {
        let mut lab = Lab::new();
        lab.request(|sample| groups(sample, 0..made));
        let report = insights(&mut lab.site(), 1).unwrap();
        assert_eq!(length(&report["pairs"]), 64);
        assert_eq!(report["other"]["calls"], other);
        assert_eq!(report["overflow"], made > 64);
        assert_eq!(report["components"][0]["calls"], made, "the component keeps its whole total");
    }
}

#[test]
fn any_number_of_components_is_counted() {
    let mut lab = Lab::new();
    lab.request(|sample| (0..1000).for_each(|number| hit(sample, &format!("plugin:{number}"), "group")));
    let report = insights(&mut lab.site(), 1).unwrap();
    assert_eq!((&report["totals"]["calls"], &report["other"]["calls"]), (&json!(1000), &json!(1000 - 64)));
}

#[test]
fn an_hour_names_256_pairs_and_a_report_1024() {
    let mut lab = Lab::new();
    for request in 0..16 {
        lab.now += if request % 4 == 0 { HOUR } else { 0 };
        assert_eq!(lab.request(|sample| groups(sample, request * 64..(request + 1) * 64)), Outcome::Written);
    }
    let figures = |lab: &mut Lab, hours| {
        let report = insights(&mut lab.site(), hours).unwrap();
        (length(&report["pairs"]), report["other"]["calls"].as_u64())
    };
    assert_eq!(figures(&mut lab, 1), (256, None));
    assert_eq!(figures(&mut lab, 4), (1024, None));

    lab.request(|sample| groups(sample, 1023..1025));
    assert_eq!(figures(&mut lab, 1), (256, Some(1)));
    lab.now += HOUR;
    lab.request(|sample| groups(sample, 2000..2001));
    assert_eq!(figures(&mut lab, 5), (1024, Some(2)));
}

#[test]
fn a_report_covers_up_to_a_week_four_hours_at_a_time() {
    let mut lab = Lab::new();
    lab.request(|sample| groups(sample, 0..1));
    lab.now += 167 * HOUR;
    let before = lab.link.round_trips();
    assert_eq!(insights(&mut lab.site(), 168).unwrap()["sampled_requests"], 1);
    assert_eq!(lab.link.round_trips() - before, 168 / 4);
    assert_eq!(insights(&mut lab.site(), 167).unwrap()["sampled_requests"], 0);
    for hours in [-1, 0, 169] {
        let refusal = insights(&mut lab.site(), hours).unwrap_err().to_string();
        assert_eq!(refusal, format!("hours must be from 1 to 168, not {hours}."));
    }
}

#[test]
fn advice_starts_at_its_thresholds() {
    let none = Counts::default();
    let mut lab = Lab::new();
    lab.request(|sample| {
        for (group, counts) in [
            ("unread", Counts { writes: 10, ..none }),
            ("few writes", Counts { writes: 9, ..none }),
            ("read once", Counts { writes: 50, misses: 1, ..none }),
            ("lock", Counts { writes: 10, deletes: 5, ..none }),
            ("missed", Counts { hits: 5, misses: 15, ..none }),
            ("few reads", Counts { misses: 19, ..none }),
            ("often missed", Counts { hits: 6, misses: 15, ..none }),
            ("large", Counts { largest: 512 * 1024, ..none }),
            ("not so large", Counts { largest: 512 * 1024 - 1, ..none }),
            ("counts", Counts { misses: 100, ..none }),
        ] {
            count(sample, &format!("plugin:{group}"), group, counts);
            count(sample, "core", group, none);
        }
        sample.mark_request_only(|group| group == b"counts");
    });
    let report = insights(&mut lab.site(), 1).unwrap();

    assert_eq!(length(&report["advice"]), 3);
    for (kind, group) in [("never_read", "unread"), ("mostly_missed", "missed"), ("oversized", "large")] {
        let advice = row(&report["advice"], "kind", kind);
        assert_eq!(
            (&advice["group"], &advice["component"]),
            (&json!(group), &json!(format!("plugin:{group}")))
        );
    }
}

#[test]
fn sites_are_kept_apart() {
    let mut lab = Lab::new();
    lab.request(|sample| hit(sample, "core", "first"));
    lab.id = 11;
    lab.request(|sample| hit(sample, "core", "second"));
    for (id, group) in [(1, "first"), (11, "second")] {
        lab.id = id;
        let report = insights(&mut lab.site(), 1).unwrap();
        assert_eq!((length(&report["groups"]), &report["groups"][0]["group"]), (1, &json!(group)));
    }
}
