//! One healthy server.

use super::servers::Server;
use super::*;
use crate::config::Credentials;

fn invalidated(key: &str) -> Event {
    Event::Invalidated(key.into())
}

#[test]
fn connecting_and_each_later_request_take_one_round_trip() {
    let server = Server::start(&[]);
    let mut link = connected(&endpoint(server.port));
    assert_eq!(link.round_trips(), 1);
    assert!(link.is_tracking() && link.identity().is_some() && link.status().lost_features.is_empty());
    assert_eq!(link.clock_offset_us(), 0);
    assert_eq!(new_request(&mut link), []);
    assert!(server.text("INFO commandstats").contains("cmdstat_role:calls=2,"));
    // A machine that stalls for a second adds a proof.
    eventually(|| {
        let before = link.round_trips();
        new_request(&mut link);
        link.round_trips() == before + 1
    });
}

#[test]
fn a_request_learns_of_every_earlier_change() {
    let server = Server::start(&[]);
    let (mut reader, mut writer) = (connected(&endpoint(server.port)), connected(&endpoint(server.port)));
    for round in 0..500 {
        call(&mut reader, "GET k").unwrap();
        if round % 2 == 0 {
            // A request that never used the cache leaves its proof unanswered.
            reader.start_request();
        }
        call(&mut writer, "INCR k").unwrap();
        assert_eq!(new_request(&mut reader), [invalidated("k")]);
    }
    server.call("FLUSHALL");
    assert_eq!(new_request(&mut reader), [Event::Reset]);
}

#[test]
fn polling_finds_invalidations_and_hang_ups() {
    let server = Server::start(&[]);
    let mut link = connected(&endpoint(server.port));
    call(&mut link, "GET k").unwrap();
    for (command, event) in [("SET k 1", invalidated("k")), ("CLIENT KILL TYPE normal", Event::Reset)] {
        server.call(command);
        eventually(|| {
            link.poll();
            events(&mut link) == [event.clone()]
        });
    }
    assert!(!link.is_tracking());
}

#[test]
fn replies_know_whether_an_invalidation_followed_them() {
    let server = Server::start(&[]);
    let mut link = connected(&endpoint(server.port));
    let replies = link.run(&batch(&["GET k", "GET other", "SET k 1", "GET k"])).unwrap();
    assert!(replies.invalidated_after(0, b"k"));
    assert!(!replies.invalidated_after(1, b"other") && !replies.invalidated_after(3, b"k"));
    assert_eq!(events(&mut link), [invalidated("k")]);
}

#[test]
fn a_batch_far_larger_than_the_socket_buffers_completes() {
    let server = Server::start(&[]);
    let mut link =
        connected(&Endpoint { topology: Topology::Single(Address::Unix(server.socket())), ..endpoint(0) });
    let value: Vec<u8> = (0..8 << 20).map(|n: u32| (n % 251) as u8).collect();
    let mut big = Batch::new();
    for _ in 0..3 {
        big.push(b"k", &[b"SET", b"k", &value]);
        big.push(b"k", &[b"GET", b"k"]);
    }
    let replies = link.run(&fill(big, None, &["INCR n"; 20_000])).unwrap();
    assert!(replies.values[5] == Value::BulkString(value));
    assert_eq!(replies.values.last(), Some(&Value::Int(20_000)));
}

#[test]
fn host_names_are_resolved() {
    let server = Server::start(&[]);
    // The resolver, but not Rust, reads "127.1" as an address; it needs no name server.
    for host in ["localhost", "127.1"] {
        let topology = Topology::Single(Address::Tcp { host: host.into(), port: server.port });
        connected(&Endpoint { topology, ..endpoint(0) });
    }
}

#[test]
fn an_acl_user_gets_its_database_and_the_lost_features_are_named() {
    let server = Server::start(&[]);
    server.call("ACL SETUSER site on >secret ~site:* +@all -info -time -client");
    let credentials = Credentials { username: Some("site".into()), password: Some("secret".into()) };
    let mut link = connected(&Endpoint { credentials, database: 3, ..endpoint(server.port) });
    assert_eq!(call(&mut link, "SET site:k 1").unwrap(), Value::Okay);
    assert!(matches!(call(&mut link, "GET other").unwrap(), Value::ServerError(_)));
    assert!(server.text("INFO keyspace").contains("db3:keys=1"));
    assert!(!link.is_tracking() && link.identity().is_none());
    assert_eq!(link.status().lost_features.len(), 3);
}

#[test]
fn a_refused_handshake_names_its_cause_and_no_secret() {
    let no_auth = Server::start(&["--rename-command", "AUTH", ""]);
    let server = Server::start(&[]);
    let error = |server: &Server, password: Option<&str>, database| {
        let credentials = Credentials { username: None, password: password.map(Into::into) };
        let mut link = Link::new(&Endpoint { credentials, database, ..endpoint(server.port) }, options());
        let message = link.ready().unwrap_err().to_string();
        assert!(!format!("{message} {:?}", link.status()).contains("hunter"), "{message}");
        message
    };
    assert!(error(&no_auth, Some("hunter2"), 0).contains("refused the password"));
    assert!(error(&server, Some("hunter2"), 0).contains("has no password"));
    assert!(error(&server, None, 99).contains("database number"));
    server.call("CONFIG SET requirepass hunter3");
    assert!(error(&server, Some("hunter2"), 0).contains("refused the password"));
    assert!(error(&server, None, 0).contains("NOAUTH"));
}

#[test]
fn without_resp3_the_server_is_not_left_tracking() {
    let server = Server::start(&["--rename-command", "HELLO", ""]);
    let mut link = connected(&endpoint(server.port));
    assert_eq!(call(&mut link, "GET k").unwrap(), Value::Nil);
    assert!(!link.is_tracking());
    assert!(server.text("INFO clients").contains("tracking_clients:0"));
}

#[test]
fn a_transaction_stays_on_the_connection_of_its_watch() {
    let server = Server::start(&[]);
    let mut link = connected(&endpoint(server.port));
    let commit = fill(Batch::continuing(), Some("k"), &["MULTI", "INCR k", "EXEC"]);
    assert!(link.run(&commit).is_err());
    call(&mut link, "WATCH k").unwrap();
    assert_eq!(link.run(&commit).unwrap().values[2], Value::Array(vec![Value::Int(1)]));
    call(&mut link, "WATCH k").unwrap();
    server.call("CLIENT KILL TYPE normal");
    call(&mut link, "GET k").unwrap();
    assert!(!link.run(&commit).unwrap_err().uncertain());
    assert_eq!(server.text("GET k"), "1");
}
