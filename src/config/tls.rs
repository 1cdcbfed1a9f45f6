//! Whether connections are encrypted, and PHP's SSL context options.

use std::path::PathBuf;

use super::node::{Node, Scheme};
use super::reader::{self, Reader};
use super::{Address, ConfigError, Tls};

/// Any sign that the site wants encryption turns it on for every server.
pub(super) fn read(
    s: &mut Reader,
    scheme: Option<Scheme>,
    nodes: &[Node],
) -> Result<Option<Tls>, ConfigError> {
    let options =
        s.take("tls_options").filter(|value| reader::items(value).is_none_or(|items| !items.is_empty()));
    let asked =
        scheme == Some(Scheme::Encrypted) || nodes.iter().any(|node| node.scheme == Some(Scheme::Encrypted));
    let is_socket = |node: &Node| matches!(node.address, Address::Unix(_));
    if asked && nodes.iter().any(is_socket) {
        return Err(s.error("scheme", "asks for TLS, which a unix socket does not offer"));
    }
    let Some(options) = options else { return Ok(asked.then(Tls::default)) };
    if !asked && nodes.iter().all(|node| is_socket(node) || node.scheme == Some(Scheme::Plain)) {
        s.warn(format!("{} is ignored, because the address asks for no TLS.", s.label("tls_options")));
        return Ok(None);
    }
    if options == true {
        return Ok(Some(Tls::default()));
    }
    let options = options.get("ssl").or_else(|| options.get("stream")).unwrap_or(&options);
    let mut given = Reader::from_value(s.label("tls_options"), options)?;
    let tls = Tls {
        ca_file: given.text("cafile")?.map(PathBuf::from),
        ca_path: given.text("capath")?.map(PathBuf::from),
        cert: given.text("local_cert")?.map(PathBuf::from),
        key: given.text("local_pk")?.map(PathBuf::from),
        peer_name: given.text("peer_name")?,
        verify_peer: given.flag("verify_peer")?.unwrap_or(true),
        verify_peer_name: given.flag("verify_peer_name")?.unwrap_or(true),
    };
    if given.take("passphrase").is_some() {
        return Err(given.error("passphrase", "is not supported; use a key file without one"));
    }
    if given.take("peer_fingerprint").is_some() {
        return Err(given.error("peer_fingerprint", "is not supported; name the issuer in `cafile`"));
    }
    if given.flag("allow_self_signed")? == Some(true) && tls.verify_peer && tls.ca_file.is_none() {
        s.warn(format!("{} is ignored; name the issuer in `cafile`.", given.label("allow_self_signed")));
    }
    for name in
        ["sni_enabled", "disable_compression", "verify_depth", "crypto_method", "ciphers", "security_level"]
    {
        given.take(name);
    }
    for warning in given.finish() {
        s.warn(warning);
    }
    Ok(Some(tls))
}
