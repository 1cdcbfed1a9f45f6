//! What all hourly records share: expiry, damage, conflicts and denied commands.

use proptest::prelude::*;

use super::*;
use crate::insights::calls::{Calls, pair};
use crate::insights::counters::MAX_COUNT;
use crate::insights::growth::sampled::Keys;
use crate::insights::hourly::{Record, decode, encode};
use crate::insights::report::insights;
use crate::insights::traffic::{Figures, Totals, Traffic};
use crate::insights::transaction::{Watched, transact};
use crate::insights::ttl_history::Ttls;
use crate::insights::{growth, health, ttl_history};

fn everything(sample: &mut Sample) {
    write(sample, written("cart", "cart_1"));
    hit(sample, "plugin:shop", "cart");
}

fn stored(json: &str) -> Vec<u8> {
    format!("v1 {:08x} {json}", crc32fast::hash(json.as_bytes())).into_bytes()
}

fn with_pairs(pairs: impl IntoIterator<Item = String>) -> Vec<u8> {
    let pairs = pairs.into_iter().map(|group| (pair("core", &group), Counts::default())).collect();
    stored(&serde_json::to_string(&Calls { pairs, ..Calls::default() }).unwrap())
}

fn warnings(lab: &mut Lab) -> Vec<String> {
    let findings = health::check(&mut lab.site()).unwrap();
    let warnings = findings.as_array().unwrap().iter().filter(|finding| finding["status"] == "warning");
    warnings.map(|finding| finding["message"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn records_expire_a_fixed_time_after_their_hours_start() {
    let mut lab = Lab::new();
    lab.backlog.add(1, lab.now, &Figures::default());
    lab.request(everything);
    lab.now += 600;
    lab.request(everything);

    assert_eq!(lab.keys().len(), 6);
    for key in lab.keys() {
        let kept = if key.contains("keys") { 24 } else { 192 };
        let before = clock::wall() / 1000;
        let remaining: u64 = lab.call(&[b"PTTL", key.as_bytes()]);
        let expiry = before + remaining - 1..=clock::wall() / 1000 + remaining + 1;
        assert!(expiry.contains(&((lab.hour() + kept) * HOUR * 1000)), "{key}");
    }
}

#[test]
fn sizes_are_limited_to_the_byte() {
    fn check<R: Record>(limit: usize) {
        let json = serde_json::to_string(&R::default()).unwrap();
        let padded = |size: usize| stored(&(json.clone() + &" ".repeat(size - stored(&json).len())));
        assert!(decode::<R>(&padded(limit)).is_some());
        assert!(decode::<R>(&padded(limit + 1)).is_none());
    }
    check::<Calls>(256 * 1024);
    check::<Keys>(256 * 1024);
    check::<Ttls>(64 * 1024);
}

#[test]
fn the_fullest_records_fit() {
    let mut lab = Lab::new();
    let name = |number: usize| format!("{number:\"<80}");
    for request in 0..12 {
        let outcome = lab.request(|sample| {
            for number in request * 64..(request + 1) * 64 {
                let huge = MAX_COUNT / 1000;
                count(
                    sample,
                    &name(number),
                    &name(number),
                    Counts { hits: huge, bytes: huge, ..Counts::default() },
                );
                let writer = sample.component(&name(request));
                sample.write(writer, &written(&name(number % 64), "key"));
            }
        });
        assert_eq!(outcome, Outcome::Written);
    }
    lab.now += HOUR;
    assert_eq!(ttl_history::report(&mut lab.site(), 1).unwrap()["measured"], 12 * 64);
}

#[test]
fn a_damaged_record_takes_no_writes_and_is_left_out() {
    let mut lab = Lab::new();
    let hour = lab.hour();
    let key = Calls::key(&lab.site(), hour);
    let sound = with_pairs((0..256).map(word));
    let altered = String::from_utf8(sound.clone()).unwrap().replacen(":0", ":1", 1).into_bytes();
    let cases: [(&str, &[&[u8]]); 9] = [
        ("a hash", &[b"HSET", &key, b"calls", b"1"]),
        ("empty", &[b"SET", &key, b"", b"EX", b"999"]),
        ("text", &[b"SET", &key, b"not a record at all", b"EX", b"999"]),
        ("altered", &[b"SET", &key, &altered, b"EX", b"999"]),
        ("cut", &[b"SET", &key, &sound[..999], b"EX", b"999"]),
        ("endless", &[b"SET", &key, &sound]),
        ("oversized", &[b"SET", &key, &vec![b' '; 1 << 20], b"EX", b"999"]),
        ("257 pairs", &[b"SET", &key, &with_pairs((0..257).map(word)), b"EX", b"999"]),
        ("an escape", &[b"SET", &key, &with_pairs(["\x1b[2J".into()]), b"EX", b"999"]),
    ];
    for (case, plant) in cases {
        let () = lab.call(&[b"FLUSHDB"]);
        let () = lab.call(plant);
        let before: Vec<u8> = lab.call(&[b"DUMP", &key]);

        assert_eq!(lab.request(everything), Outcome::Skipped, "{case}");
        assert_eq!(lab.call::<Vec<u8>>(&[b"DUMP", &key]), before, "{case}");
        assert_eq!(insights(&mut lab.site(), 1).unwrap()["coverage"]["damaged"], 1, "{case}");
        assert_eq!(warnings(&mut lab).len(), 1, "{case}");
        let others = growth::report(&mut lab.site(), None, 1).unwrap();
        assert_eq!(others["sampled"]["sampled_requests"], 1, "{case} spares the other records");
    }
    let () = lab.call(&[b"SET", &key, &sound, b"EX", b"999"]);
    assert_eq!(lab.request(everything), Outcome::Written);
}

#[test]
fn a_count_stops_before_it_overflows() {
    let mut lab = Lab::new();
    let mut add =
        |hits| lab.request(|sample| count(sample, "core", "group", Counts { hits, ..Counts::default() }));
    assert_eq!(
        [MAX_COUNT - 1, 1, 1, u64::MAX].map(&mut add)[1..],
        [Outcome::Written, Outcome::Skipped, Outcome::Skipped]
    );
    assert_eq!(insights(&mut lab.site(), 1).unwrap()["totals"]["hits"], MAX_COUNT);
}

#[test]
fn a_conflict_writes_nothing_and_is_not_retried() {
    let mut lab = Lab::new();
    let (mut rival, hour) = (connect(&lab.config), lab.hour());
    let site = &mut lab.site();
    let watched = vec![Watched::record::<Calls>(site, hour), Watched::record::<Traffic>(site, hour)];
    let before = site.link.round_trips();
    let outcome = transact(site, watched, |site, transaction| {
        assert!(
            transaction.put(site, hour, &Calls::default())
                && transaction.put(site, hour, &Traffic::default())
        );
        let () = call(&mut rival, &[b"SET", &Traffic::key(site, hour), b"theirs"]);
    });
    assert_eq!((outcome.unwrap(), site.link.round_trips() - before), (Outcome::Conflict, 2));
    assert_eq!(lab.keys().len(), 1);
}

#[test]
fn a_transaction_that_partly_fails_is_no_success() {
    let mut lab = Lab::new();
    let site = &mut lab.site();
    let outcome = transact(site, vec![Watched::record::<Totals>(site, 0)], |site, transaction| {
        transaction.queue("SET", &Totals::key(site, 0), &[b"text"]);
        transaction.queue("PFADD", &Totals::key(site, 0), &[b"key"]);
    });
    assert_eq!(outcome.unwrap_err().to_string(), "Redis refused PFADD (WRONGTYPE).");
}

#[test]
fn sixteen_workers_count_exactly_the_samples_that_were_written() {
    let mut lab = Lab::new();
    let (config, now) = (&lab.config, lab.now);
    let worker = || {
        let (mut link, mut backlog) = (connect(config), Backlog::default());
        let site = &mut Site { link: &mut link, config, id: 1, now };
        let mut written = 0;
        while written < 5 {
            let mut sample = Sample::new(config);
            everything(&mut sample);
            backlog.add(1, now, &Figures { misses: 1, ..Figures::default() });
            written += usize::from(sample.publish(site, &mut backlog).unwrap() == Outcome::Written);
        }
    };
    std::thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(worker))));

    let report = insights(&mut lab.site(), 1).unwrap();
    assert_eq!([&report["sampled_requests"], &report["totals"]["hits"]], [80, 80]);
    assert_eq!(warnings(&mut lab), [""; 0]);
}

#[test]
fn scripts_are_not_needed() {
    let mut lab = Lab::new();
    lab.deny(&["@scripting", "@dangerous"]);
    assert_eq!(lab.request(everything), Outcome::Written);
    assert_eq!(growth::report(&mut lab.site(), None, 1).unwrap()["sampled"]["groups"][0]["distinct_keys"], 1);
    assert_eq!(warnings(&mut lab), [""; 0]);
}

#[test]
fn a_denied_command_leaves_nothing_behind_and_shows_in_health() {
    let mut lab = Lab::new();
    for command in ["MULTI", "EXEC", "WATCH", "GETRANGE", "PTTL", "SET", "EXPIREAT"] {
        lab.deny(&[command]);
        let mut sample = Sample::new(&lab.config);
        everything(&mut sample);

        assert_eq!(lab.publish(sample).unwrap_err().reason(), "unavailable", "{command}");
        let warnings = warnings(&mut lab);
        assert!(warnings.len() == 3 && warnings.iter().all(|text| text.contains(command)), "{warnings:?}");
        assert_eq!(lab.keys(), [""; 0], "{command}");
    }
}

#[test]
fn health_writes_nothing_even_without_discard() {
    let mut lab = Lab::new();
    lab.deny(&["DISCARD"]);
    assert_eq!(warnings(&mut lab), [""; 0]);
    assert_eq!(lab.keys(), [""; 0]);
    assert_eq!(lab.request(everything), Outcome::Written);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn merging_loses_no_call(requests: Vec<Vec<(u8, u8, u32)>>, limit in 0..256usize) {
        let (mut hour, mut made) = (Calls::default(), 0);
        for request in requests.iter().take(10) {
            let counts = |calls: u32| Counts { calls: calls.into(), ..Counts::default() };
            let pairs = request.iter().map(|(component, group, calls)| (format!("{component}\t{group}"), counts(*calls)));
            let request = Calls { pairs: pairs.collect(), ..Calls::default() };
            made += request.pairs.values().map(|counts| counts.calls).sum::<u64>();
            hour.merge(request, limit);
        }
        prop_assert!(hour.pairs.len() <= limit);
        prop_assert_eq!(hour.pairs.values().map(|counts| counts.calls).sum::<u64>() + hour.other().calls, made);
        prop_assert_eq!(decode(&encode(&hour).unwrap()), Some(hour));
    }
}
