//! Tickets and profiles.

use serde_json::json;

use super::*;
use crate::insights::profile::{Ticket, collect};

const HOME: &str = "https://example.test/shop";
const URL: &str = "https://example.test/shop/cart/?coupon=private";

impl Lab {
    fn issue(&mut self, events: i64) -> (Ticket, String) {
        let (ticket, header, _) = Ticket::issue(&mut self.site(), URL, HOME, events).unwrap();
        (ticket, header)
    }

    fn profile(&mut self, events: i64, run: impl FnOnce(&mut Sample)) -> Value {
        let (ticket, _) = self.issue(events);
        assert!(ticket.redeem(&mut self.site()));
        let mut sample = Sample::profiling(ticket.clone());
        run(&mut sample);
        assert_eq!(self.publish(sample).unwrap(), Outcome::Written);
        collect(&mut self.site(), &ticket.id).unwrap()["report"].take()
    }
}

#[test]
fn a_url_must_lie_within_the_site() {
    let mut lab = Lab::new();
    for url in [HOME, "HTTPS://Example.test:443/shop/", "https://example.test/shop?p=1#top"] {
        assert!(Ticket::issue(&mut lab.site(), url, HOME, 1).is_ok(), "{url}");
    }
    for url in [
        "http://example.test/shop/",
        "https://example.test:8443/shop/",
        "https://example.test.invalid/shop/",
        "https://example.test/shopping/",
        "https://example.test/shop/../",
        "https://example.test/shop/%2e%2e/",
        "https://user:password@example.test/shop/",
        "file:///shop/",
        "/shop/",
    ] {
        assert_eq!(Ticket::issue(&mut lab.site(), url, HOME, 1).unwrap_err().reason(), "invalid", "{url}");
    }
    assert_eq!(Ticket::issue(&mut lab.site(), URL, HOME, 10_001).unwrap_err().reason(), "invalid");
    lab.config.secret = None;
    assert_eq!(Ticket::issue(&mut lab.site(), URL, HOME, 1).unwrap_err().reason(), "secrets");
}

#[test]
fn a_ticket_holds_for_its_url_prefix_and_secrets_for_five_minutes() {
    let mut lab = Lab::new();
    let (ticket, header) = lab.issue(5);
    let verify = |config: &Config, url: &str, age| Ticket::verify(config, &header, url, lab.now + age);

    assert_eq!(verify(&lab.config, URL, 299), Some(ticket));
    assert!(verify(&lab.config, &URL.replace("cart", "%63art"), 0).is_some());
    assert_eq!(verify(&lab.config, URL, 300), None);
    for (from, to) in
        [("private", "public"), ("cart", "blog"), ("https", "http"), ("example", "other"), ("=", "%3D")]
    {
        assert_eq!(verify(&lab.config, &URL.replace(from, to), 0), None, "{to}");
    }
    for config in [
        Config { prefix: "blog".into(), ..lab.config.clone() },
        Config { secret: Secret::new("another key", "a salt"), ..lab.config.clone() },
        Config { secret: None, ..lab.config.clone() },
    ] {
        assert_eq!(verify(&config, URL, 0), None);
    }
}

#[test]
fn a_ticket_holds_on_a_host_whose_clock_is_ahead_of_the_servers() {
    let mut lab = Lab::new();
    let on_the_host = clock::wall() / SECOND;
    lab.now = on_the_host - HOUR;
    let (_, header) = lab.issue(5);
    assert!(Ticket::verify(&lab.config, &header, URL, on_the_host).unwrap().redeem(&mut lab.site()));
}

#[test]
fn no_altered_or_cut_ticket_holds() {
    let mut lab = Lab::new();
    let (_, header) = lab.issue(5);
    for at in 0..header.len() {
        let other = if &header[at..=at] == "A" { "B" } else { "A" };
        for forged in [[&header[..at], other, &header[at + 1..]].concat(), header[..at].into()] {
            assert_eq!(Ticket::verify(&lab.config, &forged, URL, lab.now), None, "{forged}");
        }
    }
}

#[test]
fn one_of_many_redeems_a_ticket() {
    let mut lab = Lab::new();
    let (ticket, _) = lab.issue(5);
    let key = lab.keys().remove(0);
    assert!((200..=300).contains(&lab.call::<i64>(&[b"TTL", key.as_bytes()])));
    let config = &lab.config;
    let redeem = || ticket.redeem(&mut Site::new(&mut connect(config), config, 1).unwrap());
    let winners =
        std::thread::scope(|scope| [(); 16].map(|()| scope.spawn(redeem)).map(|racer| racer.join().unwrap()));
    assert_eq!(winners.iter().filter(|&&won| won).count(), 1);
    assert_eq!(collect(&mut lab.site(), &ticket.id).unwrap()["state"], "pending");
}

#[test]
fn an_unused_ticket_ends_when_it_is_collected() {
    let mut lab = Lab::new();
    let (ticket, _) = lab.issue(5);
    assert_eq!(collect(&mut lab.site(), &ticket.id).unwrap(), json!({ "state": "untouched" }));
    assert!(!ticket.redeem(&mut lab.site()));
}

#[test]
fn a_profile_is_read_once_and_stays_out_of_the_hourly_records() {
    let mut lab = Lab::new();
    let report = lab.profile(5, |sample| {
        write(
            sample,
            Write { ttl: Some(Ttl { requested: 0, limited: 600, sent: 555 }), ..written("carts", "private") },
        );
        count(
            sample,
            "plugin:shop",
            "carts",
            Counts { writes: 1, bytes: 9, nanos: 1500, ..Counts::default() },
        );
        assert_eq!(sample.timing(), None);
    });
    assert_eq!(
        report["events"],
        json!([{ "operation": "get", "component": "plugin:shop", "group": "carts", "time_ms": 0.0015, "bytes": 9,
                 "hits": 0, "misses": 0, "skipped_ttls": 0,
                 "ttls": [{ "requested": 0, "limited": 600, "sent": 555, "confirmed": true }] }])
    );
    assert_eq!(lab.keys(), [""; 0]);
}

#[test]
fn another_site_answering_gives_no_profile() {
    let mut lab = Lab::new();
    let (ticket, _) = lab.issue(5);
    assert!(ticket.redeem(&mut lab.site()));
    let mut sample = Sample::profiling(ticket.clone());
    hit(&mut sample, "core", "options");
    sample.publish(&mut lab.site().sibling(2), &mut Backlog::default()).unwrap();
    let key = lab.keys().remove(0);
    assert!((200..=300).contains(&lab.call::<i64>(&[b"TTL", key.as_bytes()])));
    assert_eq!(collect(&mut lab.site(), &ticket.id).unwrap(), json!({ "state": "wrong_site" }));
}

#[test]
fn events_stop_at_their_limit_and_totals_do_not() {
    let mut lab = Lab::new();
    for (limit, calls) in [(2000, 2000), (2000, 2001), (10_000, 10_000), (10_000, 10_001)] {
        let report =
            lab.profile(limit as i64, |sample| (0..calls).for_each(|_| hit(sample, "core", "options")));
        assert_eq!(length(&report["events"]), limit);
        assert_eq!(
            [&report["totals"]["calls"], &report["operations"]["get"], &report["skipped"]],
            [calls, calls, calls - limit]
        );
        assert_eq!(report["partial"], calls > limit);
    }
}

#[test]
fn a_call_keeps_256_results_and_a_report_2_mib() {
    let mut lab = Lab::new();
    let bulk = |sample: &mut Sample, results| {
        (0..results).for_each(|_| write(sample, written("carts", "key")));
        hit(sample, "core", "carts");
    };
    for results in [256, 257] {
        let report = lab.profile(1, |sample| bulk(sample, results));
        let event = &report["events"][0];
        assert_eq!(
            json!([length(&event["ttls"]), event["skipped_ttls"], report["partial"]]),
            json!([256, results - 256, results > 256])
        );
    }
    let report = lab.profile(10_000, |sample| (0..10_000).for_each(|_| bulk(sample, 10)));
    assert!((2 * 1024 * 1023..=2 * 1024 * 1024).contains(&report.to_string().len()));
    assert_eq!(report["skipped"], 10_000 - length(&report["events"]));
}
