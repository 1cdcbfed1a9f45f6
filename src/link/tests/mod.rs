//! The link against real servers. Sentinel and TLS are covered through PHP, in `tests/Topology`.

mod cluster;
mod faults;
mod protocol;
mod servers;
mod single;

use std::time::{Duration, Instant};

use super::{Batch, Event, Link, LinkError, Options, Value};
use crate::config::{Address, Endpoint, Topology};

/// Long enough that a busy machine never runs into it.
const LONG_TIMEOUTS: Duration = Duration::from_secs(60);

fn address(port: u16) -> Address {
    Address::Tcp { host: "127.0.0.1".into(), port }
}

fn endpoint(port: u16) -> Endpoint {
    Endpoint {
        topology: Topology::Single(address(port)),
        connect_timeout: LONG_TIMEOUTS,
        read_timeout: LONG_TIMEOUTS,
        ..Endpoint::default()
    }
}

fn options() -> Options {
    Options { tracking: true, probe_key: b"site:probe".to_vec(), breaker_dir: None }
}

fn connected(endpoint: &Endpoint) -> Link {
    let mut link = Link::new(endpoint, options());
    link.ready().unwrap();
    assert_eq!(events(&mut link), [Event::Reset]);
    link
}

/// Commands are split at spaces and routed by `route`, or else by their first argument.
fn fill(mut batch: Batch<'static>, route: Option<&str>, commands: &[&str]) -> Batch<'static> {
    for command in commands {
        let args: Vec<&[u8]> = command.split(' ').map(str::as_bytes).collect();
        batch.push(route.map(str::as_bytes).or(args.get(1).copied()).unwrap_or_default(), &args);
    }
    batch
}

fn batch(commands: &[&str]) -> Batch<'static> {
    fill(Batch::new(), None, commands)
}

fn call(link: &mut Link, command: &str) -> Result<Value, LinkError> {
    link.run(&batch(&[command])).map(|mut replies| replies.values.remove(0))
}

fn bulk(text: &str) -> Value {
    Value::BulkString(text.into())
}

fn events(link: &mut Link) -> Vec<Event> {
    link.events().collect()
}

fn new_request(link: &mut Link) -> Vec<Event> {
    link.start_request();
    link.ready().unwrap();
    events(link)
}

fn eventually(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < LONG_TIMEOUTS, "the condition never held");
        std::thread::sleep(Duration::from_millis(5));
    }
}
