//! TLS client settings: trust roots, the client certificate and the name check.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::config::{Address, Tls};

/// Starts TLS sessions for one endpoint.
pub struct Connector {
    config: Arc<ClientConfig>,
    peer_name: Option<String>,
}

impl Connector {
    /// Reads the certificate files. `configured` are the addresses that the settings name.
    pub fn new(settings: &Tls, configured: &[Address]) -> Result<Self, String> {
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but needs no extra build tools"
        )]
        let provider = Arc::new(crypto::ring::default_provider());
        let hosts = configured.iter().filter(|_| settings.peer_name.is_none()).map(host);
        let verifier = Verifier {
            roots: settings.verify_peer.then(|| roots(settings)).transpose()?,
            check_name: settings.verify_peer_name,
            configured_names: hosts.filter_map(|host| server_name(host).ok()).filter(is_dns).collect(),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match &settings.cert {
            None => builder.with_no_client_auth(),
            Some(path) => {
                // As in PHP, the key may follow the certificate in one file.
                let key_path = settings.key.as_ref().unwrap_or(path);
                let key = PrivateKeyDer::from_pem_slice(&read(key_path)?)
                    .map_err(|_| format!("{} holds no unencrypted PEM private key", key_path.display()))?;
                builder.with_client_auth_cert(certificates(path)?, key).map_err(|error| {
                    format!("the client certificate {} is unusable: {error}", path.display())
                })?
            }
        };
        Ok(Self { config: Arc::new(config), peer_name: settings.peer_name.clone() })
    }

    pub fn session(&self, address: &Address) -> Result<ClientConnection, String> {
        let name = server_name(self.peer_name.as_deref().unwrap_or(host(address)))?;
        ClientConnection::new(Arc::clone(&self.config), name).map_err(|error| error.to_string())
    }
}

fn host(address: &Address) -> &str {
    match address {
        Address::Tcp { host, .. } => host,
        Address::Unix(_) => "localhost",
    }
}

fn server_name(host: &str) -> Result<ServerName<'static>, String> {
    ServerName::try_from(host.to_owned()).map_err(|_| format!("{host:?} is not a valid TLS server name"))
}

fn is_dns(name: &ServerName<'_>) -> bool {
    matches!(name, ServerName::DnsName(_))
}

/// A PEM file, without the byte order mark that some editors put before its first line.
fn read(path: &Path) -> Result<Vec<u8>, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(format!("{} holds no PEM certificate", path.display())),
    }
}

fn roots(settings: &Tls) -> Result<RootCertStore, String> {
    let mut trusted = settings.ca_file.as_deref().map(certificates).transpose()?.unwrap_or_default();
    if let Some(directory) = &settings.ca_path {
        trusted.extend(rustls_native_certs::load_certs_from_paths(None, Some(directory)).certs);
    } else if settings.ca_file.is_none() {
        trusted = rustls_native_certs::load_native_certs().certs;
    }
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(trusted);
    if store.is_empty() {
        return Err("no trusted CA certificate was found; set cafile in tls_options".into());
    }
    Ok(store)
}

/// rustls's own checks, with the chain and the name switched separately, as in PHP's SSL context.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    check_name: bool,
    /// Clusters and sentinels announce nodes by IP address, while their certificates carry the
    /// name that the settings use.
    configured_names: Vec<ServerName<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let certificate = ParsedCertificate::try_from(end_entity)?;
        if let Some(roots) = &self.roots {
            verify_server_cert_signed_by_trust_anchor(
                &certificate,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        let is_for = |name| verify_server_name(&certificate, name).is_ok();
        if self.check_name && (is_dns(name) || !self.configured_names.iter().any(is_for)) {
            verify_server_name(&certificate, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
