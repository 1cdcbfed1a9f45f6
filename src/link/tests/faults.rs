//! A server or a network that fails.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use tempfile::TempDir;

use super::servers::{Proxy, Server, Verdict};
use super::*;
use crate::link::breaker::Breaker;
use crate::link::error::Cause;

fn timeout() -> LinkError {
    LinkError::new(Cause::Timeout, "timed out")
}

fn only_file(directory: &Path) -> std::path::PathBuf {
    fs::read_dir(directory).unwrap().next().unwrap().unwrap().path()
}

#[test]
fn a_connection_closed_while_idle_costs_no_call() {
    let server = Server::start(&[]);
    for tracking in [true, false] {
        let mut link = Link::new(&endpoint(server.port), Options { tracking, ..options() });
        for new_request in [false, true] {
            for command in ["INCR n", "GET n", "INCR n"] {
                server.call("CLIENT KILL TYPE normal");
                if new_request {
                    link.start_request();
                }
                call(&mut link, command).unwrap();
            }
        }
    }
    assert_eq!(server.text("GET n"), "8");
}

#[test]
fn a_connection_dropped_without_notice_costs_a_long_process_no_write() {
    let server = Server::start(&[]);
    let proxy = Proxy::start(&server);
    let mut link = Link::new(&endpoint(proxy.port), Options { tracking: false, ..options() });
    link.ready().unwrap();
    proxy.once("", Verdict::HangUp);
    std::thread::sleep(Duration::from_millis(1050));
    assert_eq!(call(&mut link, "INCR n").unwrap(), Value::Int(1));
}

#[test]
fn only_reads_are_sent_again() {
    let server = Server::start(&[]);
    let proxy = Proxy::start(&server);
    let mut link = connected(&endpoint(proxy.port));
    proxy.once("INCR", Verdict::LoseReply);
    assert!(link.run(&batch(&["GET n", "INCR n"])).unwrap_err().uncertain());
    proxy.once("GET", Verdict::LoseReply);
    assert_eq!(call(&mut link, "GET n").unwrap(), bulk("1"));
    proxy.once("RANDOMKEY", Verdict::LoseReply);
    assert!(call(&mut link, "RANDOMKEY").unwrap_err().uncertain(), "an unlisted command counts as a write");
}

#[test]
fn a_proxy_that_hangs_up_on_unknown_commands_is_usable() {
    let server = Server::start(&[]);
    let proxy = Proxy::start(&server);
    proxy.set(|sent| {
        let unknown = ["HELLO", "INFO", "CLIENT", "SCAN"].iter().any(|name| sent.contains(name));
        if unknown { Verdict::HangUp } else { Verdict::Pass }
    });
    let mut link = connected(&endpoint(proxy.port));
    link.refresh_identity().unwrap();
    assert!(call(&mut link, "SCAN 0").is_err());
    assert_eq!(call(&mut link, "INCR n").unwrap(), Value::Int(1));
    assert_eq!(link.status().lost_features.len(), 2, "TIME is still used");
}

#[test]
fn a_cut_during_the_handshake_loses_no_feature() {
    let server = Server::start(&[]);
    let proxy = Proxy::start(&server);
    let mut cuts = 0..2;
    proxy.set(
        move |sent| {
            if sent.contains("HELLO") && cuts.next().is_some() { Verdict::HangUp } else { Verdict::Pass }
        },
    );
    assert!(connected(&endpoint(proxy.port)).is_tracking());
}

#[test]
fn a_restart_changes_the_identity_and_the_next_request_connects_at_once() {
    let mut server = Server::start(&[]);
    let mut link = connected(&endpoint(server.port));
    let before = link.identity();
    server.stop();
    let error = call(&mut link, "SET k 1").unwrap_err();
    assert!(!error.uncertain() && error.to_string().contains("unreachable"), "{error}");
    server.restart();
    assert_eq!(new_request(&mut link), [Event::Reset]);
    assert!(link.identity().is_some_and(|after| Some(after) != before));
}

#[test]
fn a_server_that_became_a_replica_is_not_used() {
    let (server, mut gone) = (Server::start(&[]), Server::start(&[]));
    gone.stop();
    let mut link = connected(&endpoint(server.port));
    server.call(&format!("REPLICAOF 127.0.0.1 {}", gone.port));
    let error = call(&mut link, "SET k 1").unwrap_err();
    assert!(!error.uncertain() && error.to_string().contains("READONLY"), "{error}");
    link.start_request();
    assert!(call(&mut link, "GET k").unwrap_err().to_string().contains("replica"));
    server.call("REPLICAOF NO ONE");
    eventually(|| call(&mut link, "SET k 1").is_ok());
}

#[test]
fn a_silent_server_costs_one_timeout_and_a_long_process_recovers() {
    let server = Server::start(&[]);
    let proxy = Proxy::start(&server);
    let mut link =
        Link::new(&Endpoint { read_timeout: Duration::from_millis(300), ..endpoint(proxy.port) }, options());
    eventually(|| link.ready().is_ok());
    proxy.set(|_| Verdict::Swallow);
    assert_eq!(call(&mut link, "GET k").unwrap_err().cause, Cause::Timeout);
    let error = call(&mut link, "SET k 1").unwrap_err();
    assert!(error.cause == Cause::Suspended && !error.uncertain());
    let mut next = String::new();
    eventually(|| {
        let error = link.ready().unwrap_err();
        next = error.to_string();
        error.cause == Cause::Timeout
    });
    assert!(next.contains("within 0.2 s"), "the same request tries again with little patience: {next}");
    proxy.set(|_| Verdict::Pass);
    eventually(|| call(&mut link, "SET k 1").is_ok());
}

#[test]
fn a_server_that_is_always_slow_counts_as_silent() {
    let server = Server::start(&[]);
    let proxy = Proxy::start(&server);
    let mut link =
        Link::new(&Endpoint { read_timeout: Duration::from_millis(400), ..endpoint(proxy.port) }, options());
    eventually(|| link.ready().is_ok());
    proxy.set(|_| {
        std::thread::sleep(Duration::from_millis(200));
        Verdict::Pass
    });
    let error = (0..200).find_map(|_| call(&mut link, "GET k").err());
    assert_eq!(error.map(|error| error.cause), Some(Cause::Timeout));
}

#[test]
fn an_open_breaker_spares_the_other_processes_the_timeout() {
    let (server, directory) = (Server::start(&[]), TempDir::new().unwrap());
    let proxy = Proxy::start(&server);
    let link = || {
        Link::new(&endpoint(proxy.port), Options { breaker_dir: Some(directory.path().into()), ..options() })
    };
    let (mut warm, mut cold, mut victim) = (link(), link(), link());
    warm.ready().unwrap();
    proxy.set(|_| Verdict::Swallow);
    victim.give_up(&timeout());
    assert_eq!(cold.ready().unwrap_err().cause, Cause::Suspended);
    victim.give_up(&timeout());
    warm.start_request();
    assert_eq!(warm.ready().unwrap_err().cause, Cause::Suspended);
    assert_eq!(proxy.connections(), 1);
    proxy.set(|_| Verdict::Pass);
    eventually(|| cold.ready().is_ok());
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
}

#[test]
fn after_an_outage_one_process_at_a_time_tries_the_server() {
    let directory = TempDir::new().unwrap();
    let breaker = |endpoint| Breaker::new(Some(directory.path()), endpoint);
    breaker(1).failed(&timeout());
    assert!(breaker(2).admit().is_ok());
    let file = fs::File::open(only_file(directory.path())).unwrap();
    file.set_modified(SystemTime::now()).unwrap();
    assert!(breaker(1).admit().is_ok());
    assert!(breaker(1).admit().is_err());
    file.set_modified(SystemTime::now() + Duration::from_secs(3600)).unwrap();
    assert!(breaker(1).admit().is_ok(), "a clock that was set back must not keep the breaker open");
}

#[test]
fn a_link_in_place_of_the_breaker_file_is_neither_trusted_nor_followed() {
    let (directory, elsewhere) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let breaker = || Breaker::new(Some(directory.path()), 1);
    breaker().failed(&timeout());
    let (path, target) = (only_file(directory.path()), elsewhere.path().join("target"));
    fs::rename(&path, &target).unwrap();
    std::os::unix::fs::symlink(&target, &path).unwrap();
    assert!(breaker().admit().is_ok());
    fs::remove_file(&target).unwrap();
    breaker().failed(&timeout());
    assert!(!target.exists());
}
