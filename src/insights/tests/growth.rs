//! Key growth from sampled writes.

use serde_json::json;

use super::*;
use crate::insights::ComponentId;
use crate::insights::growth::report;
use crate::insights::growth::sampled::{Keys, slot_key};
use crate::insights::hourly::Record;

fn sampled(lab: &mut Lab) -> Value {
    report(&mut lab.site(), None, 24).unwrap()["sampled"].take()
}

fn in_groups(sample: &mut Sample, numbers: std::ops::Range<usize>) {
    numbers.for_each(|number| write(sample, written(&word(number), "key")));
}

#[test]
fn counts_distinct_keys_and_keeps_only_fingerprints() {
    let mut lab = Lab::new();
    for carts in [0..20, 10..30] {
        lab.now += HOUR;
        lab.request(|sample| {
            carts.for_each(|number| write(sample, written("carts", &format!("private_{number}"))));
            write(sample, Write { ttl: None, ..written("counters", "private") });
            write(sample, Write { confirmed: false, ..written("failed", "private") });
            write(sample, Write { scope: Some(2), ..written("elsewhere", "private") });
        });
    }
    let before = lab.dump();
    let report = sampled(&mut lab);

    assert_eq!(lab.dump(), before, "a report changes nothing");
    assert_eq!(length(&report["groups"]), 2);
    let carts = &report["groups"][0];
    assert_eq!(
        [&carts["writes"], &carts["distinct_keys"], &carts["hours"][1]["distinct_keys"]],
        [40, 30, 20]
    );
    let fingerprint = &carts["patterns"][0]["fingerprint"];
    assert_eq!(
        carts["patterns"],
        json!([{ "fingerprint": fingerprint, "component": "plugin:shop", "shapes": ["numeric"], "writes": 40 }])
    );
    assert_eq!(report["groups"][1]["distinct_keys"], 1);
    for key in lab.keys() {
        let content: Vec<u8> = lab.call(&[b"GET", key.as_bytes()]);
        assert!(!String::from_utf8_lossy(&content).contains("private"), "{key}");
    }
    lab.id = 2;
    assert_eq!(sampled(&mut lab)["groups"][0]["group"], "elsewhere");
}

#[test]
fn a_request_keeps_256_writes_with_keys_of_2048_bytes() {
    let mut lab = Lab::new();
    lab.request(|sample| {
        [2048, 2049].iter().for_each(|&size| write(sample, written("long", &"k".repeat(size))))
    });
    assert_eq!(sampled(&mut lab)["skipped"], 1);
    lab.request(|sample| (0..256).for_each(|_| write(sample, written("many", "key"))));
    assert_eq!(sampled(&mut lab)["skipped"], 1);
    lab.request(|sample| (0..257).for_each(|_| write(sample, written("many", "key"))));
    let report = sampled(&mut lab);
    let writes = ["long", "many"].map(|group| &row(&report["groups"], "group", group)["writes"]);
    assert_eq!(json!([&report["skipped"], writes]), json!([2, [1, 512]]));
}

#[test]
fn an_hour_has_16_slots() {
    let mut lab = Lab::new();
    lab.request(|sample| in_groups(sample, 0..16));
    assert_eq!(sampled(&mut lab)["overflow"], 0);
    lab.request(|sample| in_groups(sample, 15..17));
    let report = sampled(&mut lab);
    assert_eq!((length(&report["groups"]), &report["overflow"]), (16, &json!(1)));
    assert_eq!(lab.keys().iter().filter(|key| key.contains("keys")).count(), 17);
}

#[test]
fn core_claims_half_of_the_slots_with_its_busiest_groups() {
    let mut lab = Lab::new();
    lab.request(|sample| {
        (0..20)
            .chain([19])
            .for_each(|number| sample.write(ComponentId::CORE, &written(&word(number), "key")));
    });
    let report = sampled(&mut lab);
    assert_eq!(
        (length(&report["groups"]), &row(&report["groups"], "group", &word(19))["writes"]),
        (8, &json!(2))
    );
    lab.request(|sample| in_groups(sample, 100..108));
    assert_eq!(length(&sampled(&mut lab)["groups"]), 16);
}

#[test]
fn the_named_groups_come_first() {
    let mut lab = Lab::new();
    lab.config.insights_key_groups = vec!["carts".into()];
    lab.request(|sample| in_groups(sample, 0..20));
    lab.request(|sample| {
        in_groups(sample, 0..256);
        write(sample, written("carts", "key"));
    });
    let report = sampled(&mut lab);
    assert_eq!(length(&report["groups"]), 16);
    assert_eq!([&row(&report["groups"], "group", "carts")["writes"], &report["skipped"]], [1, 1]);
}

#[test]
fn an_hour_has_32_rows_and_no_group_can_keep_them_all() {
    let mut lab = Lab::new();
    let rows = |lab: &mut Lab, group| {
        let report = sampled(lab);
        let group = row(&report["groups"], "group", group);
        (length(&group["patterns"]), group["pattern_overflow"].as_u64().unwrap())
    };
    lab.request(|sample| (0..32).for_each(|number| write(sample, written("options", &word(number)))));
    assert_eq!(rows(&mut lab, "options"), (32, 0));
    lab.request(|sample| write(sample, written("options", &word(32))));
    assert_eq!(rows(&mut lab, "options"), (32, 1));
    lab.request(|sample| write(sample, written("carts", "cart_1")));
    assert_eq!([rows(&mut lab, "options"), rows(&mut lab, "carts")], [(31, 2), (1, 0)]);
}

#[test]
fn unclear_slots_skip_the_sample() {
    let mut lab = Lab::new();
    let hour = lab.hour();
    let site = lab.site();
    let (record, first, free) = (Keys::key(&site, hour), slot_key(&site, hour, 0), slot_key(&site, hour, 15));
    let cases: [(&[&[u8]], u64); 7] = [
        (&[b"DEL", &first], 1),
        (&[b"PERSIST", &first], 1),
        (&[b"SET", &first, b"text", b"EX", b"999"], 1),
        (&[b"PERSIST", &record], 1),
        (&[b"APPEND", &record, b" "], 1),
        (&[b"DEL", &record], 0),
        (&[b"LPUSH", &free, b"item"], 0),
    ];
    for (case, (plant, damaged)) in cases.into_iter().enumerate() {
        let () = lab.call(&[b"FLUSHDB"]);
        lab.request(|sample| in_groups(sample, 0..1));
        let () = lab.call(plant);
        let growth = |lab: &mut Lab| {
            lab.dump().into_iter().filter(|(key, _)| key.contains("keys")).collect::<Vec<_>>()
        };
        let before = growth(&mut lab);

        lab.request(|sample| in_groups(sample, 0..2));
        assert_eq!(growth(&mut lab), before, "case {case}");
        assert_eq!(sampled(&mut lab)["coverage"]["damaged"], damaged, "case {case}");
    }
}

#[test]
fn fingerprints_of_other_secrets_are_not_mixed() {
    let mut lab = Lab::new();
    lab.request(|sample| in_groups(sample, 0..1));
    lab.config.secret = Secret::new("another key", "a salt");
    lab.request(|sample| in_groups(sample, 0..1));
    assert_eq!(sampled(&mut lab)["sampled_requests"], 1);
    lab.now += HOUR;
    lab.request(|sample| in_groups(sample, 0..1));
    let group = &sampled(&mut lab)["groups"][0];
    assert_eq!((&group["distinct_keys"], length(&group["patterns"])), (&Value::Null, 2));
}

#[test]
fn says_why_nothing_is_collected() {
    let cases: [(_, fn(&mut Lab)); 3] = [
        ("off", |lab| lab.config.insights_key_tracking = false),
        ("secrets", |lab| lab.config.secret = None),
        ("unavailable", |lab| lab.deny(&["PFADD"])),
    ];
    for (state, prepare) in cases {
        let mut lab = Lab::new();
        prepare(&mut lab);
        let mut sample = Sample::new(&lab.config);
        in_groups(&mut sample, 0..1);
        assert_eq!(lab.publish(sample).is_err(), state == "unavailable");
        assert_eq!(sampled(&mut lab)["state"], state);
        let keys = lab.keys();
        assert!(keys.iter().any(|key| key.contains("calls")) && !keys.iter().any(|key| key.contains("keys")));
    }
}

#[test]
fn reports_on_24_hours_at_most_and_on_one_group() {
    let mut lab = Lab::new();
    lab.request(|sample| in_groups(sample, 0..2));
    lab.now += 23 * HOUR;
    assert_eq!(
        length(&report(&mut lab.site(), Some(word(1).as_bytes()), 24).unwrap()["sampled"]["groups"]),
        1
    );
    assert_eq!(report(&mut lab.site(), None, 25).unwrap_err().reason(), "invalid");
    lab.now += HOUR;
    assert_eq!(length(&sampled(&mut lab)["groups"]), 0);
}
