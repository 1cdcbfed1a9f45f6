//! A ticket is good for the URL that it was drawn for, unchanged and for five minutes.
//!
//! The input is three lines: a path within the site, any URL, and text to put into the header.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use ocp::config::{Config, Secret};
use ocp::insights::profile::{LIFETIME, Ticket};

const HOME: &str = "https://example.test/blog";

static CONFIG: LazyLock<Config> =
    LazyLock::new(|| Config { secret: Secret::new("key", "salt"), ..Config::default() });

fuzz_target!(|input: &str| {
    let [path, other, text] = input.splitn(3, '\n').collect::<Vec<_>>()[..] else { return };
    assert_eq!(Ticket::verify(&CONFIG, text, other, 0), None);

    let Ok((ticket, header, url)) = Ticket::draw(&CONFIG, 1, 0, &format!("{HOME}{path}"), HOME, 1) else {
        return;
    };
    let verify = |header: &str, url: &str, now| Ticket::verify(&CONFIG, header, url, now);
    assert_eq!(url.host_str(), Some("example.test"));
    assert_eq!(verify(&header, url.as_str(), 0), Some(ticket));
    assert_eq!(verify(&header, url.as_str(), LIFETIME), None);

    let (start, end) = header.split_at(other.len() % (header.len() + 1));
    assert_eq!(verify(&[start, text, end].concat(), url.as_str(), 0).is_some(), text.is_empty());
});
