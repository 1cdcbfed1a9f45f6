//! One server as a setting names it: a host, a socket's path or a URL.

use std::net::Ipv6Addr;

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::{Address, Credentials, reader};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scheme {
    Plain,
    Encrypted,
    Unix,
}

pub(super) const SCHEMES: &[(&str, Scheme)] = &[
    ("tcp", Scheme::Plain),
    ("redis", Scheme::Plain),
    ("valkey", Scheme::Plain),
    ("tls", Scheme::Encrypted),
    ("ssl", Scheme::Encrypted),
    ("rediss", Scheme::Encrypted),
    ("valkeys", Scheme::Encrypted),
    ("unix", Scheme::Unix),
];

/// One host or URL, with whatever else it carried.
pub(super) struct Node {
    pub address: Address,
    pub scheme: Option<Scheme>,
    pub credentials: Credentials,
    pub database: Option<i64>,
    pub is_primary: bool,
}

impl Node {
    pub fn at(address: Address) -> Node {
        Node { address, scheme: None, credentials: Credentials::default(), database: None, is_primary: false }
    }

    /// `port` applies if the text names none. An error says what is wrong, without quoting the text.
    pub fn parse(text: &str, port: u16) -> Result<Node, &'static str> {
        const MALFORMED: &str =
            "is not a valid host, socket path or URL (percent-encode a password in a URL)";
        if text.starts_with('/') {
            return Ok(Node::at(Address::Unix(text.into())));
        }
        if text.parse::<Ipv6Addr>().is_ok() {
            return Ok(Node::at(Address::Tcp { host: text.into(), port }));
        }
        let has_scheme = text.contains("://") || text.starts_with("unix:/");
        let url = if has_scheme { Url::parse(text) } else { Url::parse(&format!("tcp://{text}")) };
        let url = url.ok().filter(|url| url.fragment().is_none()).ok_or(MALFORMED)?;
        let scheme = SCHEMES.iter().find(|(name, _)| *name == url.scheme()).map(|(_, scheme)| *scheme);
        let scheme = scheme.ok_or("must start with redis://, rediss://, tcp://, tls:// or unix://")?;
        let decode = |text| percent_decode_str(text).decode_utf8().map(String::from).map_err(|_| MALFORMED);
        let filled = |text: String| Some(text).filter(|text| !text.is_empty());
        let database =
            |text: &str| text.parse::<u32>().map(i64::from).map_err(|_| "has an invalid database number");

        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let tcp = |host: String| Address::Tcp { host, port: url.port().unwrap_or(port) };
        let mut node = Node::at(match (scheme, url.host()) {
            (Scheme::Unix, None) if url.path().len() > 1 => Address::Unix(decode(url.path())?.into()),
            (Scheme::Unix, _) => {
                return Err("must give the socket's absolute path, as in unix:///run/redis.sock");
            }
            (_, Some(Host::Ipv6(address))) => tcp(address.to_string()),
            (_, Some(Host::Domain(name))) if is_name(name) && url.port() != Some(0) => {
                tcp(name.to_lowercase())
            }
            _ => return Err(MALFORMED),
        });
        node.scheme = has_scheme.then_some(scheme);
        node.credentials.username = filled(decode(url.username())?);
        node.credentials.password = filled(decode(url.password().unwrap_or_default())?);
        if scheme != Scheme::Unix {
            node.database =
                filled(url.path().trim_matches('/').into()).as_deref().map(database).transpose()?;
        }
        for (name, value) in url.query_pairs() {
            match name.to_lowercase().as_str() {
                "database" | "db" => node.database = Some(database(&value)?),
                "username" | "user" => node.credentials.username = filled(value.into()),
                "password" | "auth" => node.credentials.password = filled(value.into()),
                "role" | "alias" => {
                    node.is_primary |= matches!(value.to_lowercase().as_str(), "master" | "primary")
                }
                "ssl" | "tls" if reader::flag(&value.as_ref().into()) != Some(false) => {
                    node.scheme = Some(Scheme::Encrypted);
                }
                _ => {}
            }
        }
        Ok(node)
    }
}
