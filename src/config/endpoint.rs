//! Where Redis is and how to reach it.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

/// Everything needed to open a connection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    /// The servers and their roles.
    pub topology: Topology,
    /// The login for the servers that hold data.
    pub credentials: Credentials,
    /// The database number.
    pub database: i64,
    /// Present when connections are encrypted.
    pub tls: Option<Tls>,
    /// How long opening a connection may take.
    pub connect_timeout: Duration,
    /// How long a reply may take.
    pub read_timeout: Duration,
    /// How often a failed connection attempt or read is repeated.
    pub retries: u32,
    /// The wait before the first repeat.
    pub retry_interval: Duration,
    /// Whether the wait doubles with each repeat.
    pub backoff: bool,
}

impl Default for Endpoint {
    fn default() -> Self {
        Endpoint {
            topology: Topology::Single(Address::Tcp { host: "127.0.0.1".into(), port: 6379 }),
            credentials: Credentials::default(),
            database: 0,
            tls: None,
            connect_timeout: Duration::from_secs(1),
            read_timeout: Duration::from_secs(1),
            retries: 1,
            retry_interval: Duration::from_millis(25),
            backoff: true,
        }
    }
}

/// How the servers are arranged.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topology {
    /// One server, which may turn out to be a cluster's endpoint.
    Single(Address),
    /// The declared primary, then its replicas.
    Replicated(Vec<Address>),
    /// Seed nodes of a cluster.
    Cluster(Vec<Address>),
    /// A primary that sentinels name.
    Sentinel {
        /// The sentinels to ask.
        sentinels: Vec<Address>,
        /// The name under which they monitor the primary.
        service: String,
        /// The login for the sentinels themselves.
        credentials: Credentials,
    },
}

impl Topology {
    /// What reports call it.
    pub fn name(&self) -> &'static str {
        match self {
            Topology::Single(_) => "single",
            Topology::Replicated(_) => "replicated",
            Topology::Cluster(_) => "cluster",
            Topology::Sentinel { .. } => "sentinel",
        }
    }

    /// The addresses that the settings name.
    pub fn addresses(&self) -> &[Address] {
        match self {
            Topology::Single(address) => std::slice::from_ref(address),
            Topology::Replicated(addresses) | Topology::Cluster(addresses) => addresses,
            Topology::Sentinel { sentinels, .. } => sentinels,
        }
    }
}

/// One server.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    /// A network address.
    Tcp {
        /// A name or IP address; IPv6 has no brackets.
        host: String,
        /// The port.
        port: u16,
    },
    /// A unix socket.
    Unix(PathBuf),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Address::Tcp { host, port } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Address::Tcp { host, port } => write!(f, "{host}:{port}"),
            Address::Unix(path) => path.display().fmt(f),
        }
    }
}

/// A login. `Debug` shows only which parts are set.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Credentials {
    /// The ACL user; `None` is Redis's default user.
    pub username: Option<String>,
    /// The password.
    pub password: Option<String>,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("username", &self.username.as_ref().map(|_| "…"))
            .field("password", &self.password.as_ref().map(|_| "…"))
            .finish()
    }
}

/// Certificate settings, named after PHP's SSL context options.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tls {
    /// `cafile`: trusted certificates, instead of the system's.
    pub ca_file: Option<PathBuf>,
    /// `capath`: a folder of trusted certificates.
    pub ca_path: Option<PathBuf>,
    /// `local_cert`: the client's certificate, which may also hold its key.
    pub cert: Option<PathBuf>,
    /// `local_pk`: the client's key.
    pub key: Option<PathBuf>,
    /// The name expected in the server's certificate, instead of its host.
    pub peer_name: Option<String>,
    /// Whether the server's certificate must be trusted.
    pub verify_peer: bool,
    /// Whether the server's certificate must carry its name.
    pub verify_peer_name: bool,
}

impl Default for Tls {
    fn default() -> Self {
        Tls {
            ca_file: None,
            ca_path: None,
            cert: None,
            key: None,
            peer_name: None,
            verify_peer: true,
            verify_peer_name: true,
        }
    }
}
