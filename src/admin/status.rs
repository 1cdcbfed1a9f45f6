//! The settings and the servers, as reports that hold no credential.

use serde::Serialize;
use serde_json::json;

use super::acl::NEEDS;
use super::servers::{self, Primary};
use super::{Error, Namespace, probe};
use crate::config::{Address, Config, Topology};

/// How to start `redis-cli`.
#[derive(Serialize)]
pub struct Login {
    /// Its arguments, which others on the host can see.
    pub arguments: Vec<String>,
    /// For its environment.
    pub password: Option<String>,
}

/// The settings in force.
pub fn settings(config: &Config) -> serde_json::Value {
    json!({
        "source": match config.server_source {
            Some(server) => format!("{}, completed by {server}", config.source),
            None => config.source.to_string(),
        },
        "disabled": config.disabled,
        "topology": config.endpoint.topology.name(),
        "servers": config.endpoint.topology.addresses().iter().map(Address::to_string).collect::<Vec<_>>(),
        "tls": config.endpoint.tls.is_some(),
        "database": config.endpoint.database,
        "prefix": config.prefix,
        "configured_prefix": config.configured_prefix,
        "serializer": config.serializer,
        "compression": config.compression,
        "maxttl": config.maxttl,
        "queryttl": config.queryttl,
        "group_ttl": config.group_ttl,
        "ttl_jitter": config.ttl_jitter,
        "prefetch": config.prefetch,
        "global_groups": config.global_groups,
        "non_persistent_groups": config.non_persistent_groups,
        "network_flush": config.network_flush,
        "worker_memory": config.worker_memory,
        "trust_restarts": config.trust_restarts,
        "preset": config.preset.as_ref().map(|preset| &preset.id),
        "preset_name": config.preset.as_ref().map(|preset| &preset.name),
        "secrets": config.secret.is_some(),
        "warnings": config.warnings,
    })
}

/// The figures of all primaries together, and the features that they cost. It writes nothing.
pub fn summary(namespace: &mut Namespace<'_>) -> Result<serde_json::Value, Error> {
    let mut servers = servers::survey(namespace)?;
    let denials = probe::denials(namespace, NEEDS.iter().filter(|need| !need.seeded))?;
    let losses = denials
        .iter()
        .map(|denial| format!("{}: the server refuses {}", denial.need.feature, denial.names()));
    servers.link.lost_features.extend(losses);
    let sum = |figure: fn(&Primary) -> Option<u64>| servers.primaries.iter().map(figure).sum::<Option<u64>>();
    let is_unlimited = servers.primaries.iter().any(|primary| primary.max_memory == Some(0));
    Ok(json!({
        "server": servers.link.server,
        "version": servers.link.version,
        "topology": servers.link.topology,
        "primaries": servers.primaries.len(),
        "addresses": servers.link.addresses,
        "tracking": servers.link.tracking,
        "latency_ms": servers.latency_ms,
        "used_memory": sum(|primary| primary.used_memory),
        "max_memory": if is_unlimited { Some(0) } else { sum(|primary| primary.max_memory) },
        "eviction_policy": servers.primaries.first().and_then(|primary| primary.eviction_policy.as_ref()),
        "evicted_keys": sum(|primary| primary.evicted_keys),
        "keys": sum(|primary| primary.keys),
        "clients": sum(|primary| primary.clients),
        "uptime": servers.primaries.iter().map(|primary| primary.uptime).min().flatten(),
        "lost_features": servers.link.lost_features,
    }))
}

/// The login for a primary; without a connection, for the first configured server.
pub fn login(namespace: &mut Namespace<'_>) -> Result<Login, Error> {
    let endpoint = &namespace.config.endpoint;
    let reached = namespace.link.ready();
    if matches!(endpoint.topology, Topology::Sentinel { .. }) {
        reached?;
    }
    let address = namespace.link.status().addresses.into_iter().next().unwrap_or_default();
    let mut arguments: Vec<String> = match address.rsplit_once(':').filter(|_| !address.starts_with('/')) {
        Some((host, port)) => ["-h", host.trim_matches(['[', ']']), "-p", port].map(String::from).into(),
        None => vec!["-s".into(), address],
    };
    let mut option = |name: &str, value: Option<String>| {
        arguments.extend(value.into_iter().flat_map(|value| [name.into(), value]))
    };
    option("-n", (endpoint.database != 0).then(|| endpoint.database.to_string()));
    option("--user", endpoint.credentials.username.clone());
    if let Some(tls) = &endpoint.tls {
        let paths = [("--cacert", &tls.ca_file), ("--cacertdir", &tls.ca_path), ("--cert", &tls.cert)];
        let key = tls.key.clone().or(tls.cert.clone());
        for (name, path) in paths.into_iter().chain([("--key", &key)]) {
            option(name, path.as_ref().map(|path| path.display().to_string()));
        }
        option("--sni", tls.peer_name.clone());
        arguments.push("--tls".into());
        arguments.extend((!tls.verify_peer).then(|| "--insecure".into()));
    }
    arguments.extend(namespace.link.is_cluster().then(|| "-c".into()));
    Ok(Login { arguments, password: endpoint.credentials.password.clone() })
}
