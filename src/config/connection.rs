//! Works out the endpoint from hosts, URLs and lists of them.

use std::time::Duration;

use serde_json::Value;

use super::node::{Node, SCHEMES, Scheme};
use super::reader::{self, Reader};
use super::{Address, ConfigError, Credentials, Endpoint, Topology, tls};

/// Settings that say where Redis is.
const ADDRESS_SETTINGS: &[&str] = &["url", "host", "path", "cluster", "servers", "sentinels", "shards"];
const MAX_SERVERS: usize = 1_000;
const REDIS_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

pub(super) fn names_server(settings: &Reader) -> bool {
    settings.has("port") || ADDRESS_SETTINGS.iter().any(|name| settings.has(name))
}

pub(super) fn read(s: &mut Reader) -> Result<Endpoint, ConfigError> {
    if s.take("shards").is_some() {
        return Err(
            s.error("shards", "asks for client-side sharding, which is not supported; use Redis Cluster")
        );
    }
    let scheme = s.choice("scheme", SCHEMES)?;
    let (topology, nodes) = topology(s, scheme)?;
    let is_sentinel = matches!(topology, Topology::Sentinel { .. });

    let given = credentials(s, "username", "password")?;
    let in_url =
        nodes.first().filter(|_| !is_sentinel).map(|node| node.credentials.clone()).unwrap_or_default();
    let mut database = nodes.iter().find_map(|node| node.database).or(s.integer("database", 0..=1_000_000)?);
    if matches!(topology, Topology::Cluster(_)) && database.take().is_some_and(|number| number != 0) {
        s.warn("The database number is ignored: a cluster has only database 0.".into());
    }
    let base = Endpoint::default();
    let backoff = [("smart", true), ("default", true), ("exponential", true), ("none", false)];
    Ok(Endpoint {
        topology,
        credentials: merge(in_url, given),
        database: database.unwrap_or_default(),
        tls: tls::read(s, scheme, &nodes)?,
        connect_timeout: timeout(s, "timeout")?.unwrap_or(base.connect_timeout),
        read_timeout: timeout(s, "read_timeout")?.unwrap_or(base.read_timeout),
        retries: s.integer("retries", 0..=100)?.unwrap_or(base.retries),
        retry_interval: s
            .integer("retry_interval", 0..=60_000)?
            .map_or(base.retry_interval, Duration::from_millis),
        backoff: s.choice("backoff", &backoff)?.unwrap_or(base.backoff),
    })
}

fn topology(s: &mut Reader, scheme: Option<Scheme>) -> Result<(Topology, Vec<Node>), ConfigError> {
    let addresses = |nodes: &[Node]| nodes.iter().map(|node| node.address.clone()).collect();
    // Clients want 0 or -1 as the port of a socket.
    let no_port =
        s.take("port").is_some_and(|port| reader::number(&port).is_some_and(|n| n == 0.0 || n == -1.0));
    let port = if no_port { REDIS_PORT } else { s.integer("port", 1..=65_535)?.unwrap_or(REDIS_PORT) };
    let single = single(s, scheme, port)?;
    let cluster_flag = s.take("cluster").as_ref().and_then(reader::flag);
    let cluster = if cluster_flag.is_some() { Vec::new() } else { list(s, "cluster", port)? };
    let mut servers = list(s, "servers", port)?;
    let sentinels = list(s, "sentinels", SENTINEL_PORT)?;
    let service = s.text("service")?;
    let own = credentials(s, "sentinel_username", "sentinel_password")?;

    let lists = [("cluster", &cluster), ("servers", &servers), ("sentinels", &sentinels)];
    let mut given = lists.iter().filter(|(_, nodes)| !nodes.is_empty());
    if let (Some((first, _)), Some((second, _))) = (given.next(), given.next()) {
        return Err(s.error(first, &format!("cannot be combined with {}", s.label(second))));
    }
    if let Some(first) = sentinels.first() {
        let service =
            service.ok_or_else(|| s.error("sentinels", "needs `service`, the name of the primary"))?;
        let credentials = if own.password.is_some() { own } else { merge(first.credentials.clone(), own) };
        return Ok((
            Topology::Sentinel { sentinels: addresses(&sentinels), service, credentials },
            sentinels,
        ));
    }
    if service.is_some() {
        return Err(s.error("service", "needs a list of sentinels"));
    }
    if !cluster.is_empty() {
        return Ok((Topology::Cluster(addresses(&cluster)), cluster));
    }
    if !servers.is_empty() {
        if servers.len() > 1 && servers.iter().filter(|node| node.is_primary).count() != 1 {
            return Err(s.error("servers", "must mark exactly one server with ?role=primary"));
        }
        servers.sort_by_key(|node| !node.is_primary);
        return Ok((Topology::Replicated(addresses(&servers)), servers));
    }
    let node = match single {
        Some(node) => node,
        None => {
            // An empty address is usually a variable that this process lacks; localhost would be a guess.
            let is_switch = |name: &str| name == "cluster" && s.has("port");
            if let Some(name) = ADDRESS_SETTINGS.iter().find(|name| s.has(name) && !is_switch(name)) {
                return Err(s.error(name, "names no server"));
            }
            Node::at(Address::Tcp { host: "127.0.0.1".into(), port })
        }
    };
    let address = node.address.clone();
    let topology =
        if cluster_flag == Some(true) { Topology::Cluster(vec![address]) } else { Topology::Single(address) };
    Ok((topology, vec![node]))
}

fn single(s: &mut Reader, scheme: Option<Scheme>, port: u16) -> Result<Option<Node>, ConfigError> {
    let (url, host, path) = (s.text("url")?, s.text("host")?, s.text("path")?);
    let wants_socket = scheme == Some(Scheme::Unix);
    let (name, text) = match (url, host, path) {
        (Some(url), _, _) => ("url", url),
        (None, host, Some(path)) if wants_socket || host.is_none() => {
            return Ok(Some(Node::at(Address::Unix(path.into()))));
        }
        (None, Some(host), _) => ("host", host),
        _ if wants_socket => return Err(s.error("scheme", "is unix, but no socket path is given")),
        _ => return Ok(None),
    };
    let node = Node::parse(&text, port).map_err(|problem| s.error(name, problem))?;
    if wants_socket && name == "host" && !matches!(node.address, Address::Unix(_)) {
        return Err(s.error("scheme", "is unix, but the host is not the absolute path of a socket"));
    }
    Ok(Some(node))
}

fn list(s: &mut Reader, name: &'static str, port: u16) -> Result<Vec<Node>, ConfigError> {
    let Some(value) = s.take(name) else { return Ok(Vec::new()) };
    let entries = reader::names(&value).filter(|entries| entries.len() <= MAX_SERVERS);
    let entries = entries
        .ok_or_else(|| s.error(name, &format!("must list at most {MAX_SERVERS} addresses as text")))?;
    let parse = |(index, text): (usize, &String)| {
        Node::parse(text.trim(), port)
            .map_err(|problem| ConfigError(format!("Entry {} of {} {problem}.", index + 1, s.label(name))))
    };
    entries.iter().enumerate().map(parse).collect()
}

/// The URL's login comes first. As in redis-cli, a lone word before its `@` is the password, unless
/// a password is given as well.
fn merge(in_url: Credentials, given: Credentials) -> Credentials {
    match in_url.password.or(given.password) {
        None => Credentials { username: given.username, password: in_url.username },
        password => Credentials { username: in_url.username.or(given.username), password },
    }
}

/// A password is kept exactly as written, and may be a `[user, password]` pair.
fn credentials(
    s: &mut Reader,
    user: &'static str,
    password: &'static str,
) -> Result<Credentials, ConfigError> {
    let username = s.text(user)?;
    let Some(value) = s.take(password) else { return Ok(Credentials { username, password: None }) };
    let named = |names: [&str; 2]| names.iter().find_map(|name| value.get(name));
    let parts = match (named(["user", "username"]), named(["pass", "password"])) {
        (user, Some(password)) => vec![user.unwrap_or(&Value::Null), password],
        _ => reader::items(&value).unwrap_or_else(|| vec![&value]),
    };
    let part =
        |value: &Value| if reader::is_blank(value) { Some(None) } else { reader::text(value).map(Some) };
    match parts.into_iter().map(part).collect::<Option<Vec<_>>>().as_deref() {
        Some([]) => Ok(Credentials { username, password: None }),
        Some([secret]) => Ok(Credentials { username, password: secret.clone() }),
        Some([user, secret]) => {
            Ok(Credentials { username: user.clone().or(username), password: secret.clone() })
        }
        _ => Err(s.error(password, "must be text, or a pair of user and password")),
    }
}

fn timeout(s: &mut Reader, name: &'static str) -> Result<Option<Duration>, ConfigError> {
    let Some(seconds) = s.number(name, -1.0..=600.0)? else { return Ok(None) };
    if seconds <= 0.0 {
        s.warn(format!("{} would wait without end, so the default of 1 second applies.", s.label(name)));
        return Ok(None);
    }
    Ok(Some(Duration::from_secs_f64(seconds.max(0.001))))
}
