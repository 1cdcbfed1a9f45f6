use std::time::Duration;

use super::*;
use crate::config::{Address, Credentials, Endpoint, Source, Tls, Topology};

fn tcp(host: &str, port: u16) -> Address {
    Address::Tcp { host: host.into(), port }
}

fn login(username: Option<&str>, password: &str) -> Credentials {
    Credentials { username: username.map(Into::into), password: Some(password.into()) }
}

#[test]
fn every_source_describes_the_same_server() {
    let expected = Endpoint {
        topology: Topology::Single(tcp("cache.test", 6380)),
        credentials: login(None, "p@ss word"),
        database: 3,
        ..Endpoint::default()
    };
    let settings = json!({ "host": "cache.test", "port": "6380", "password": "p@ss word", "database": "3" });
    let constants = json!({ "WP_REDIS_HOST": "cache.test", "WP_REDIS_PORT": 6380, "WP_REDIS_PASSWORD": "p@ss word", "WP_REDIS_DATABASE": 3 });
    let server = json!({ "CACHE_HOST": "cache.test", "CACHE_PORT": "6380", "CACHE_PASSWORD": "p@ss word", "CACHE_DB": "3" });
    for (source, given) in [
        (Source::ConfigConstant, json!({ "constants": { "WP_REDIS_CONFIG": settings } })),
        (
            Source::Environment,
            json!({ "environment": { "OBJECTCACHE_CONFIG": format!("\u{feff}{settings:#}\r\n") } }),
        ),
        (
            Source::Environment,
            json!({ "environment": { "OBJECTCACHE_CONFIG": r#"{"url": "redis://:p%40ss%20word@cache.test:6380/3"}"# } }),
        ),
        (Source::Constants, json!({ "constants": constants })),
        (
            Source::RedisServer,
            json!({ "redis_server": { "host": "cache.test", "port": 6380, "auth": "p@ss word", "database": 3 } }),
        ),
        (Source::ServerVariables, json!({ "server": server })),
    ] {
        let config = load(given);
        assert_eq!((config.source, &config.endpoint, config.warnings), (source, &expected, vec![]));
    }
}

#[test]
fn the_first_source_present_wins_and_the_others_are_reported() {
    let mut given = json!({
        "constants": { "WP_REDIS_CONFIG": { "host": "a" }, "WP_REDIS_HOST": "c", "WP_REDIS_MAXTTL": 5 },
        "environment": { "OBJECTCACHE_CONFIG": r#"{"host": "b"}"# },
        "redis_server": { "host": "d" },
        "server": { "CACHE_HOST": "e" },
    });
    let first = load(given.clone());
    assert_eq!((first.warnings.len(), first.maxttl), (4, Config::default().maxttl));
    for (host, place, name) in [
        ("a", "constants", "WP_REDIS_CONFIG"),
        ("b", "environment", "OBJECTCACHE_CONFIG"),
        ("c", "constants", "WP_REDIS_HOST"),
    ] {
        assert_eq!(load(given.clone()).endpoint.topology, Topology::Single(tcp(host, 6379)));
        given[place].as_object_mut().unwrap().remove(name);
    }
    assert_eq!(load(given.clone()).endpoint.topology, Topology::Single(tcp("d", 6379)));
    given["redis_server"] = json!([]);
    assert_eq!(load(given).endpoint.topology, Topology::Single(tcp("e", 6379)));
}

#[test]
fn adding_a_preset_keeps_the_server_of_the_older_constants() {
    let config = load(json!({ "constants": {
        "WP_REDIS_CONFIG": { "preset": "publishing", "maxttl": 60 },
        "WP_REDIS_HOST": "cache.test", "WP_REDIS_MAXTTL": 5, "WP_CACHE_KEY_SALT": "shop",
    } }));
    assert_eq!(config.endpoint.topology, Topology::Single(tcp("cache.test", 6379)));
    assert_eq!((config.server_source, config.maxttl, &*config.prefix), (Some(Source::Constants), 60, "shop"));
}

#[test]
fn adding_a_preset_keeps_the_login_for_a_local_server() {
    let config = load(
        json!({ "constants": { "WP_REDIS_CONFIG": { "preset": "publishing" }, "WP_REDIS_PASSWORD": "p", "WP_REDIS_PREFIX": "shop" } }),
    );
    assert_eq!((config.endpoint.credentials, &*config.prefix), (login(None, "p"), "shop"));
}

#[test]
fn addresses_are_read_in_every_spelling() {
    let socket = || Address::Unix("/run/redis.sock".into());
    for (settings, address, tls) in [
        (json!([]), tcp("127.0.0.1", 6379), false),
        (json!({ "port": 7000, "cluster": false }), tcp("127.0.0.1", 7000), false),
        (json!({ "Host": " Redis_1.Test:7000\r" }), tcp("redis_1.test", 7000), false),
        (json!({ "host": "::1", "port": 7000.0 }), tcp("::1", 7000), false),
        (json!({ "host": "[::1]:7000" }), tcp("::1", 7000), false),
        (json!({ "host": "tls://a", "port": 7000 }), tcp("a", 7000), true),
        (json!({ "host": "a", "scheme": "TLS" }), tcp("a", 6379), true),
        (json!({ "host": "a", "tls_options": { "cafile": "/ca" } }), tcp("a", 6379), true),
        (json!({ "host": "a", "tls_options": [] }), tcp("a", 6379), false),
        (json!({ "url": "REDISS://a/", "host": "b", "scheme": "tcp" }), tcp("a", 6379), true),
        (json!({ "url": "redis://a?ssl=true" }), tcp("a", 6379), true),
        (json!({ "url": false, "host": "a", "port": false }), tcp("a", 6379), false),
        (json!({ "url": "unix:///run/redis.sock?database=1" }), socket(), false),
        (json!({ "url": "unix:/run/redis.sock" }), socket(), false),
        (json!({ "host": "/run/redis.sock", "port": 0 }), socket(), false),
        (
            json!({ "scheme": "unix", "host": "127.0.0.1", "path": "/run/redis.sock", "port": "-1" }),
            socket(),
            false,
        ),
    ] {
        let endpoint = array(settings.clone()).endpoint;
        assert_eq!(
            (endpoint.topology, endpoint.tls.is_some()),
            (Topology::Single(address), tls),
            "{settings}"
        );
    }
}

#[test]
fn what_cannot_be_honoured_never_becomes_localhost_or_plain_text() {
    for (settings, naming) in [
        (json!({ "host": "" }), "`host`"),
        (json!({ "url": false }), "`url`"),
        (json!({ "servers": [] }), "`servers`"),
        (json!({ "host": "a b" }), "`host`"),
        (json!({ "host": ["a"] }), "`host`"),
        (json!({ "host": "a", "HOST": "b" }), "two values"),
        (json!({ "port": 65536 }), "`port`"),
        (json!({ "port": "tcp://10.0.0.1:6379" }), "`port`"),
        (json!({ "url": "http://a" }), "redis://"),
        (json!({ "url": "redis://:hunter2#x@a" }), "percent-encode"),
        (json!({ "url": "redis://a/hunter2" }), "database"),
        (json!({ "url": "unix://redis.sock" }), "absolute"),
        (json!({ "host": "a", "scheme": "tsl" }), "`scheme`"),
        (json!({ "host": "a", "scheme": "unix" }), "socket"),
        (json!({ "scheme": "unix" }), "socket"),
        (json!({ "host": "/run/redis.sock", "scheme": "tls" }), "TLS"),
        (json!({ "shards": ["a", "b"] }), "sharding"),
        (json!({ "servers": ["a", "b"] }), "role=primary"),
        (json!({ "sentinels": ["a"] }), "`service`"),
        (json!({ "service": "main" }), "sentinels"),
        (json!({ "cluster": ["a"], "servers": ["b"] }), "combined"),
        (json!({ "cluster": ["a", "tcp://:hunter2@"] }), "Entry 2"),
        (json!({ "password": ["a", "hunter2", "c"] }), "`password`"),
        (json!({ "host": "a", "tls_options": { "passphrase": "hunter2" } }), "`passphrase`"),
        (json!({ "host": "a", "tls_options": { "verify_peer": "maybe" } }), "`verify_peer`"),
        (json!(r#"{"password": "hunter2", }"#), "line 1"),
        (json!(true), "WP_REDIS_CONFIG"),
    ] {
        let message = try_array(settings).unwrap_err().to_string();
        assert!(message.contains(naming) && !message.contains("hunter2"), "{message}");
    }
    assert_refused(
        Config::load(&sources(&json!({ "constants": { "WP_REDIS_SHARDS": ["a"] } }))),
        "WP_REDIS_SHARDS",
    );
}

#[test]
fn logins_are_read_in_every_spelling() {
    for (settings, expected) in [
        (json!({ "password": "" }), Credentials::default()),
        (json!({ "password": false, "username": null }), Credentials::default()),
        (json!({ "password": " 0 " }), login(None, " 0 ")),
        (json!({ "password": 1234 }), login(None, "1234")),
        (json!({ "password": ["u", "p"] }), login(Some("u"), "p")),
        (json!({ "password": ["p"], "username": "u" }), login(Some("u"), "p")),
        (json!({ "password": { "pass": "p", "user": "u" } }), login(Some("u"), "p")),
        (json!({ "url": "redis://p@a" }), login(None, "p")),
        (json!({ "url": "redis://u:p@a", "password": "old" }), login(Some("u"), "p")),
        (json!({ "url": "redis://u@a", "password": "p" }), login(Some("u"), "p")),
        (json!({ "url": "tcp://a?username=u&password=p" }), login(Some("u"), "p")),
    ] {
        assert_eq!(array(settings.clone()).endpoint.credentials, expected, "{settings}");
    }
    assert!(!format!("{:?}", array(json!({ "password": "hunter2" }))).contains("hunter2"));
}

#[test]
fn lists_become_topologies() {
    let replicated =
        array(json!({ "servers": ["tcp://b?role=replica", "tcp://a:7000?role=master&database=5"] })).endpoint;
    assert_eq!(
        (replicated.topology, replicated.database),
        (Topology::Replicated(vec![tcp("a", 7000), tcp("b", 6379)]), 5)
    );

    let cluster = array(json!({ "cluster": { "x": "tls://a:1?alias=x", "y": "b:2" }, "database": 1 }));
    assert_eq!(cluster.endpoint.topology, Topology::Cluster(vec![tcp("a", 1), tcp("b", 2)]));
    assert_eq!(
        (cluster.endpoint.database, cluster.endpoint.tls, cluster.warnings.len()),
        (0, Some(Tls::default()), 1)
    );
    assert_eq!(
        array(json!({ "cluster": true, "host": "a" })).endpoint.topology,
        Topology::Cluster(vec![tcp("a", 6379)])
    );

    let sentinels = vec![tcp("a", 5380), tcp("b", 26379)];
    let expected =
        Topology::Sentinel { sentinels, service: "main".into(), credentials: login(None, "watch") };
    let constants = json!({ "WP_REDIS_SENTINEL": "main", "WP_REDIS_SERVERS": ["tcp://a:5380?password=watch", "b"], "WP_REDIS_PASSWORD": "data" });
    for config in [
        array(
            json!({ "sentinels": "a:5380, b", "service": "main", "password": "data", "sentinel_password": "watch" }),
        ),
        load(json!({ "constants": constants })),
    ] {
        assert_eq!(
            (&config.endpoint.topology, config.endpoint.credentials),
            (&expected, login(None, "data"))
        );
    }
}

#[test]
fn timeouts_are_seconds_except_in_redis_server() {
    assert_eq!(array(json!({ "timeout": "0.25" })).endpoint.connect_timeout, Duration::from_millis(250));
    let global =
        load(json!({ "redis_server": { "host": "a", "timeout": 250, "ssl": { "verify_peer": false } } }))
            .endpoint;
    assert_eq!(global.connect_timeout, Duration::from_millis(250));
    assert_eq!(global.tls, Some(Tls { verify_peer: false, ..Tls::default() }));
    let endless = array(json!({ "read_timeout": -1 }));
    assert_eq!((endless.endpoint.read_timeout, endless.warnings.len()), (Duration::from_secs(1), 1));
}
