//! The live scan and its archive.

use serde_json::json;

use super::*;
use crate::config::Compression;
use crate::insights::growth::archive::{Ended, KEPT_SECONDS, Scan, compare};
use crate::insights::growth::report;
use crate::insights::growth::scan::{Budget, MAX_IDENTITY_BYTES, Scanner, scan};
use crate::key::{Cover, Keyspace, Scope};
use crate::record::{Header, Kind, Tag};

const AMPLE: Budget = Budget { scans: 2000, keys: 1_000_000, time: Duration::from_secs(600) };

fn live() -> Header {
    Header { kind: Kind::Value, seal: [7; 3], ..Header::default() }
}

impl Lab {
    fn stamp(&mut self, cover: Cover<'_>) {
        let stamp = [7, 0].map(u64::to_be_bytes);
        let () = self.call(&[b"SET", &Keyspace::new("shop").stamp(cover), stamp.as_flattened()]);
    }

    fn plant(
        &mut self,
        scope: Scope,
        group: &str,
        keys: impl IntoIterator<Item = String>,
        mut header: Header,
    ) {
        for cover in [Cover::Cache, Cover::Scope(scope), Cover::Group(group.as_bytes())] {
            self.stamp(cover);
        }
        let (mut batch, record) = (Batch::new(), header.assemble(b"a private value"));
        for key in keys {
            batch.push_to(
                0,
                &[b"SET", &Keyspace::new("shop").data(scope, group.as_bytes(), key.as_bytes()), &record],
            );
        }
        self.admin.run(&batch).unwrap();
    }

    fn carts(&mut self, count: usize) {
        self.plant(Some(1), "carts", (0..count).map(word), live());
    }

    fn scan(&mut self, budget: Budget) -> Value {
        scan(&mut self.site(), b"carts", false, budget).unwrap()
    }

    fn archive(&mut self) -> Value {
        report(&mut self.site(), None, 1).unwrap()["scans"].take()
    }
}

#[test]
fn counts_live_values_only_and_changes_none() {
    let mut lab = Lab::new();
    let tagged = |name: &str| Header { tags: vec![Tag { name: name.into(), token: 7 }], ..live() };
    lab.carts(10);
    lab.stamp(Cover::Tag(b"valid"));
    for (scope, group, key, header) in [
        (Some(1), "carts", "tagged", tagged("valid")),
        (Some(1), "carts", "invalidated", tagged("gone")),
        (Some(1), "carts", "deleted", Header { kind: Kind::Tombstone, ..live() }),
        (Some(1), "carts", "leased", Header { kind: Kind::Lease, ..live() }),
        (Some(1), "carts", "flushed", Header { seal: [7, 7, 8], ..live() }),
        (Some(1), "carts", "stale", Header { expires_at: 1, ..live() }),
        (Some(1), "carts2", "other group", live()),
        (Some(11), "carts", "other site", live()),
        (None, "carts", "global", live()),
    ] {
        lab.plant(scope, group, [key.into()], header);
    }
    let () = lab.call(&[b"LPUSH", b"shop:1:carts:list", b"item"]);
    let () = lab.call(&[b"SET", b"shop:1:carts:longer:prefix:key", &live().assemble(b"")]);
    let before = lab.dump();

    let latest = &lab.scan(AMPLE)["latest"];
    assert_eq!(
        json!([latest["live_keys"], latest["complete"], latest["primaries_covered"]]),
        json!([11, true, [1]])
    );
    assert_eq!(scan(&mut lab.site(), b"carts", true, AMPLE).unwrap()["latest"]["live_keys"], 1);
    let mut after = lab.dump();
    after.retain(|(key, _)| key != "shop:_:insights:{1}scans");
    assert_eq!(after, before);
}

#[test]
fn budgets_have_defaults_and_bounds() {
    let seconds = Duration::from_secs;
    assert_eq!(
        Budget::new(None, None, None).unwrap(),
        Budget { scans: 200, keys: 100_000, time: seconds(5) }
    );
    assert_eq!(
        Budget::new(Some(2000), Some(1_000_000), Some(30)).unwrap(),
        Budget { time: seconds(30), ..AMPLE }
    );
    for (scans, keys, time) in [(2001, 1, 1), (1, 1_000_001, 1), (1, 1, 31), (0, 1, 1), (1, -1, 1)] {
        assert!(Budget::new(Some(scans), Some(keys), Some(time)).is_err());
    }
}

#[test]
fn each_budget_cuts_the_scan_at_its_edge() {
    let mut lab = Lab::new();
    lab.carts(1500);
    lab.scan(AMPLE);
    let scans = lab.scan(AMPLE)["latest"]["scans"].as_u64().unwrap();
    assert!((3..=4).contains(&scans), "COUNT is 500");
    for (budget, ended) in [
        (Budget { scans: 4, keys: 1500, ..AMPLE }, "complete"),
        (Budget { scans: 2, ..AMPLE }, "scan_budget"),
        (Budget { keys: 1499, ..AMPLE }, "key_budget"),
        (Budget { time: Duration::ZERO, ..AMPLE }, "time_budget"),
    ] {
        let latest = &lab.scan(budget)["latest"];
        assert_eq!(
            (&latest["ended"], length(&latest["primaries_covered"]) == 1),
            (&json!(ended), ended == "complete")
        );
        assert!(
            latest["scans"].as_u64() <= Some(budget.scans)
                && latest["examined"].as_u64() <= Some(budget.keys)
        );
    }
}

#[test]
fn a_key_above_16_kib_makes_the_scan_incomplete() {
    let mut lab = Lab::new();
    let longest = "k".repeat(MAX_IDENTITY_BYTES - "shop:1:carts:".len());
    lab.plant(Some(1), "carts", [longest.clone()], live());
    assert_eq!(lab.scan(AMPLE)["latest"]["ended"], "complete");
    lab.plant(Some(1), "carts", [longest + "k"], live());
    let latest = &lab.scan(AMPLE)["latest"];
    assert_eq!(json!([latest["ended"], latest["live_keys"]]), json!(["oversized_key", 1]));
}

#[test]
fn growth_needs_a_minute_a_thousand_more_keys_and_twice_as_many() {
    let found = |time, live_keys| Scan { time, live_keys, ..Scan::default() };
    for (before, seconds, after, state) in [
        (1000, 60, 2000, "growth"),
        (1000, 59, 2000, "too_soon"),
        (1, 60, 1001, "growth"),
        (1, 60, 1000, "steady"),
        (1001, 60, 2001, "steady"),
        (5000, 60, 10, "steady"),
    ] {
        assert_eq!(
            compare(Some(&found(0, before)), &found(seconds, after))["state"],
            state,
            "{before} to {after}"
        );
    }
    let from_zero = compare(Some(&found(0, 0)), &found(60, 5000));
    assert_eq!(
        json!([from_zero["state"], from_zero["increase"], from_zero["ratio"]]),
        json!(["zero_baseline", 5000, null])
    );
    assert_eq!(
        compare(Some(&found(0, 1)), &Scan { ended: Ended::KeyBudget, ..found(60, 5000) })["state"],
        "partial"
    );
}

#[test]
fn a_cut_scan_is_never_a_baseline() {
    let mut lab = Lab::new();
    let cut = Budget { keys: 1, ..AMPLE };
    lab.carts(20);
    let mut states = Vec::new();
    for budget in [cut, AMPLE, cut, cut] {
        states.push(lab.scan(budget)["comparison"]["state"].take());
        lab.now += 60;
    }
    assert_eq!(states, ["partial", "no_baseline", "partial", "partial"]);
    lab.carts(1500);
    let comparison = &lab.scan(AMPLE)["comparison"];
    assert_eq!(json!([comparison["state"], comparison["seconds"]]), json!(["growth", 180]));
}

#[test]
fn other_secrets_encodings_or_primaries_are_incomparable() {
    let mut lab = Lab::new();
    let changes: [fn(&mut Lab); 3] = [
        |lab| lab.config.secret = Secret::new("another key", "a salt"),
        |lab| lab.config.compression = Compression::Zstd,
        |lab| {
            let () = lab.call(&[b"REPLICAOF", b"127.0.0.1", b"0"]);
            let () = lab.call(&[b"REPLICAOF", b"NO", b"ONE"]);
        },
    ];
    lab.carts(5);
    lab.scan(AMPLE);
    for change in changes {
        lab.now += 60;
        assert_eq!(lab.scan(AMPLE)["comparison"]["state"], "steady");
        change(&mut lab);
        lab.now += 60;
        assert_eq!(lab.scan(AMPLE)["comparison"]["state"], "incomparable");
    }
}

#[test]
fn the_archive_holds_16_groups_for_24_hours() {
    let mut lab = Lab::new();
    let evicted: Value = (0..17)
        .map(|number| scan(&mut lab.site(), word(number).as_bytes(), false, AMPLE).unwrap()["evicted"].take())
        .collect();
    assert_eq!(json!([evicted[15], evicted[16]]), json!([null, word(0)]));
    lab.now += KEPT_SECONDS - 1;
    assert_eq!(length(&lab.archive()["groups"]), 16);
    assert!(scan(&mut lab.site(), word(5).as_bytes(), false, AMPLE).unwrap()["previous"].is_object());
    lab.now += 1;
    let groups = &lab.archive()["groups"];
    assert_eq!((length(groups), &groups[0]["previous"]), (1, &Value::Null));
    lab.id = 2;
    assert_eq!(length(&lab.archive()["groups"]), 0);
}

#[test]
fn a_damaged_archive_is_reported_and_replaced() {
    let mut lab = Lab::new();
    let () = lab.call(&[b"LPUSH", b"shop:_:insights:{1}scans", b"item"]);
    assert_eq!(lab.archive()["damaged"], true);
    lab.scan(AMPLE);
    assert_eq!(lab.archive()["damaged"], false);
}

#[test]
fn a_site_has_one_lease_and_a_former_owner_cannot_publish() {
    let mut lab = Lab::new();
    let lease = lab.site().key("lease");
    let first = Scanner::begin(&mut lab.site(), b"carts", false).unwrap();
    assert!((200..=300).contains(&lab.call::<i64>(&[b"TTL", &lease])));
    assert_eq!(scan(&mut lab.site(), b"posts", false, AMPLE).unwrap_err().reason(), "busy");
    assert!(scan(&mut lab.site().sibling(2), b"posts", false, AMPLE).is_ok());

    let counted = first.count(&mut lab.site(), AMPLE);
    let () = lab.call(&[b"PEXPIRE", &lease, b"0"]);
    let second = Scanner::begin(&mut lab.site(), b"posts", false).unwrap();
    assert_eq!(first.finish(&mut lab.site(), counted).unwrap_err().reason(), "busy");
    assert_eq!(length(&lab.archive()["groups"]), 0);
    let counted = second.count(&mut lab.site(), AMPLE);
    assert!(second.finish(&mut lab.site(), counted).is_ok(), "the second lease was left alone");
}

#[test]
fn a_scan_that_cannot_run_says_why_and_leaves_nothing() {
    let mut lab = Lab::new();
    for command in ["SCAN", "PFADD", "PFCOUNT", "EXPIREAT", "MULTI", "WATCH", "GET", "GETRANGE"] {
        lab.deny(&[command]);
        let refusal = scan(&mut lab.site(), b"carts", false, AMPLE).unwrap_err();
        assert!(
            refusal.reason() == "unavailable" && refusal.to_string().contains(command),
            "{command}: {refusal}"
        );
        assert_eq!(lab.keys(), [""; 0], "{command}");
    }
    lab.config.secret = None;
    assert_eq!(scan(&mut lab.site(), b"carts", false, AMPLE).unwrap_err().reason(), "secrets");
}
