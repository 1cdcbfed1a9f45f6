//! Keys derived from WordPress's secrets, and the default prefix.

use std::fmt;

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::Sources;

/// What the sample `wp-config.php` holds in place of a secret.
pub(super) const PLACEHOLDER: &str = "put your unique phrase here";

/// A signing key derived from `AUTH_KEY` and `AUTH_SALT`.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret([u8; 32]);

impl Secret {
    /// Returns `None` for an empty or placeholder secret. Translations of the sample file have
    /// their own placeholder, which gives itself away by standing in both constants.
    pub fn new(auth_key: &str, auth_salt: &str) -> Option<Secret> {
        let valid = |text: &str| !text.trim().is_empty() && !text.trim().eq_ignore_ascii_case(PLACEHOLDER);
        (valid(auth_key) && valid(auth_salt) && auth_key != auth_salt)
            .then(|| Secret(digest(&[auth_key, auth_salt])))
    }

    pub(super) fn from_sources(sources: &Sources) -> Option<Secret> {
        Secret::new(sources.constant_text("AUTH_KEY"), sources.constant_text("AUTH_SALT"))
    }

    /// HMAC-SHA-256 of `data`. Results for different purposes are unrelated.
    pub fn mac(&self, purpose: &str, data: &[u8]) -> [u8; 32] {
        self.hmac(purpose, data).finalize().into_bytes().into()
    }

    /// Checks a result of [`Secret::mac`] in constant time.
    pub fn verify(&self, purpose: &str, data: &[u8], mac: &[u8]) -> bool {
        self.hmac(purpose, data).verify_slice(mac).is_ok()
    }

    fn hmac(&self, purpose: &str, data: &[u8]) -> Hmac<Sha256> {
        // HMAC pads a short key with zeros; doing so here selects the constructor that cannot fail.
        let mut block = [0; 64];
        block[..32].copy_from_slice(&self.0);
        Hmac::<Sha256>::new(&block.into())
            .chain_update((purpose.len() as u64).to_be_bytes())
            .chain_update(purpose)
            .chain_update(data)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(…)")
    }
}

/// Names the install by its database, keyed with whichever secrets are defined. A prefix only
/// keeps installs apart and proves nothing, so it is also derived when there are no secrets.
pub(super) fn default_prefix(sources: &Sources) -> String {
    let text = |name| sources.constant_text(name);
    let key = Secret(digest(&[text("AUTH_KEY"), text("AUTH_SALT"), text("WP_CACHE_KEY_SALT")]));
    let install = digest(&[text("DB_HOST"), text("DB_NAME"), &sources.table_prefix]);
    format!("wp-{}", hex::encode(&key.mac("prefix", &install)[..6]))
}

fn digest(parts: &[&str]) -> [u8; 32] {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize().into()
}
