//! TTL history.

use serde_json::json;

use super::*;
use crate::insights::ttl_history::report;

fn last_hour(lab: &mut Lab) -> Value {
    lab.now += HOUR;
    let report = report(&mut lab.site(), 1).unwrap();
    lab.now -= HOUR;
    report
}

fn lasting(group: &str, requested: i64, limited: u32, sent: u32) -> Write<'_> {
    Write { ttl: Some(Ttl { requested, limited, sent }), ..written(group, "key") }
}

#[test]
fn each_bin_ends_where_it_says() {
    let mut lab = Lab::new();
    let edges = [0, 60, 300, 900, 3600, 86_400, 604_800, 2_592_000];
    lab.request(|sample| {
        edges.iter().for_each(|&edge| write(sample, lasting("edges", edge.into(), edge + 1, 1)))
    });
    let report = last_hour(&mut lab);

    let row = &report["groups"][0];
    assert_eq!(
        row["requested"],
        json!({ "counts": [1, 1, 1, 1, 1, 1, 1, 1, 0], "min": 60, "max": 2_592_000 })
    );
    assert_eq!(row["limited"], json!({ "counts": [0, 1, 1, 1, 1, 1, 1, 1, 1], "min": 1, "max": 2_592_001 }));
    assert_eq!(row["sent"]["counts"][1], 8);
    assert_eq!(report["bins"][2], json!({ "label": "up to 5 min", "min": 61, "max": 300 }));
    assert_eq!(report["bins"][8], json!({ "label": "longer", "min": 2_592_001, "max": null }));
}

#[test]
fn tells_endless_negative_and_unconfirmed_writes_and_leaves_out_counters() {
    let mut lab = Lab::new();
    lab.request(|sample| {
        write(sample, lasting("endless", -5, 0, 0));
        write(sample, lasting("limited", 0, 600, 555));
        write(sample, Write { confirmed: false, ..lasting("failed", i64::MAX, 60, 60) });
        write(sample, Write { ttl: None, ..written("counter", "key") });
    });
    let report = last_hour(&mut lab);

    assert_eq!([&report["measured"], &report["confirmed"], &report["skipped"]], [3, 2, 0]);
    let endless = row(&report["groups"], "group", "endless");
    assert_eq!(
        endless["requested"],
        json!({ "counts": [1, 0, 0, 0, 0, 0, 0, 0, 0], "min": null, "max": null })
    );
    assert_eq!((&endless["negative"], &endless["components"]), (&json!(1), &json!(["plugin:shop"])));
    let findings =
        ["endless", "limited", "failed"].map(|group| &row(&report["groups"], "group", group)["finding"]);
    assert_eq!(json!(findings), json!(["endless", "bounded_by_limit", null]));
}

#[test]
fn a_request_measures_256_writes_in_64_rows() {
    for (writes, groups, measured) in
        [(256, 1, 256), (257, 1, 256), (64, 64, 64), (65, 65, 64), (130, 65, 128)]
    {
        let mut lab = Lab::new();
        lab.request(|sample| {
            (0..writes).for_each(|number| write(sample, written(&word(number % groups), "key")))
        });
        let report = last_hour(&mut lab);
        assert_eq!([&report["measured"], &report["skipped"]], [measured, writes - measured]);
    }
}

#[test]
fn rows_are_shared_between_sites_and_each_site_gets_its_own() {
    let mut lab = Lab::new();
    lab.request(|sample| {
        (1..=65).for_each(|site| {
            write(sample, Write { scope: Some(site), ..written(&format!("of {site}"), "key") })
        })
    });
    assert_eq!(last_hour(&mut lab)["skipped"], 1);
    for (id, group) in [(1, json!("of 1")), (64, json!("of 64")), (65, Value::Null)] {
        lab.id = id;
        let report = last_hour(&mut lab);
        assert_eq!((&report["groups"][0]["group"], &report["groups"][1]), (&group, &Value::Null));
    }
}

#[test]
fn an_hour_names_64_groups() {
    let mut lab = Lab::new();
    lab.request(|sample| (0..64).for_each(|number| write(sample, written(&word(number), "key"))));
    assert_eq!(last_hour(&mut lab)["overflow"], false);
    lab.request(|sample| (63..65).for_each(|number| write(sample, written(&word(number), "key"))));
    let report = last_hour(&mut lab);
    assert_eq!(
        (length(&report["groups"]), &report["other"]["measured"], &report["measured"]),
        (64, &json!(1), &json!(66))
    );
}

#[test]
fn only_completed_hours_count_and_gaps_are_not_zero_use() {
    let mut lab = Lab::new();
    lab.request(|sample| write(sample, written("group", "key")));
    let current = report(&mut lab.site(), 168).unwrap();
    assert_eq!([&current["measured"], &current["coverage"]["missing"]], [0, 168]);

    lab.now += HOUR;
    lab.request(|_| {});
    assert_eq!(last_hour(&mut lab)["coverage"]["recorded"], 1, "a sample without writes is evidence too");
    lab.now += HOUR;
    lab.config.insights_ttl_tracking = false;
    lab.request(|sample| write(sample, written("group", "key")));
    assert_eq!(last_hour(&mut lab)["coverage"]["missing"], 1);
}
