//! Single-use tickets. The signature is checked without Redis; the use is claimed by deleting a key.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use percent_encoding::percent_decode;
use rand::RngExt;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::clock::{self, SECOND};
use crate::config::Config;
use crate::insights::site::count;
use crate::insights::{Failure, Site, within};

/// How long a ticket, and then its report, lasts in seconds.
pub const LIFETIME: u64 = 300;

/// The most events that a profile can be asked for.
const MAX_EVENTS: u64 = 10_000;
const MAX_URL_BYTES: usize = 8192;
const MAX_HEADER_BYTES: usize = 2 * MAX_URL_BYTES;
const PURPOSE: &str = "profile ticket";

/// Leave to profile one request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    /// Random; it names the ticket's key and the report's.
    pub id: String,
    /// The site that must answer.
    pub site: u64,
    /// The most events to record.
    pub events: u64,
    home: String,
    expires: u64,
}

pub(super) fn key(site: &Site<'_>, id: &str) -> Vec<u8> {
    site.key(&format!("ticket.{id}"))
}

pub(super) fn is_id(id: &str) -> bool {
    id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Ticket {
    /// Makes a ticket for `url`, which must lie within `home`. Returns it, the header's value, and the
    /// URL as it has to be requested.
    pub fn issue(
        site: &mut Site<'_>,
        url: &str,
        home: &str,
        events: i64,
    ) -> Result<(Self, String, Url), Failure> {
        // The request checks the time on its own clock, before it asks Redis; the key's TTL keeps Redis's.
        let now = site.now.max(clock::wall() / SECOND);
        let issued = Self::draw(site.config, site.id, now, url, home, events)?;
        site.run("SET", &key(site, &issued.0.id), &[b"1", b"EX", LIFETIME.to_string().as_bytes()])?;
        Ok(issued)
    }

    /// The part of [`Self::issue`] that needs no Redis. Such a ticket verifies, but cannot be redeemed.
    pub fn draw(
        config: &Config,
        site: u64,
        now: u64,
        url: &str,
        home: &str,
        events: i64,
    ) -> Result<(Self, String, Url), Failure> {
        let secret = config.secret.as_ref().ok_or(Failure::Secrets)?;
        let url = locate(url, home).map_err(Failure::Invalid)?;
        let ticket = Self {
            id: hex::encode(crate::random::generator().random::<[u8; 16]>()),
            site,
            events: within("events", events, MAX_EVENTS)?,
            home: home.into(),
            expires: now + LIFETIME,
        };
        let claims = BASE64.encode(serde_json::json!(ticket).to_string());
        let signature = BASE64.encode(secret.mac(PURPOSE, &signed(config, &claims, &url)));
        Ok((ticket, format!("{claims}.{signature}"), url))
    }

    /// The ticket in a request's header, if it was signed for this prefix and `url`. Does no I/O.
    pub fn verify(config: &Config, header: &str, url: &str, now: u64) -> Option<Self> {
        let (claims, signature) = header.split_once('.').filter(|_| header.len() <= MAX_HEADER_BYTES)?;
        let signed = signed(config, claims, &parse(url).ok()?);
        config.secret.as_ref()?.verify(PURPOSE, &signed, &BASE64.decode(signature).ok()?).then_some(())?;
        let ticket: Self = serde_json::from_slice(&BASE64.decode(claims).ok()?).ok()?;
        (now < ticket.expires && locate(url, &ticket.home).is_ok()).then_some(ticket)
    }

    /// Uses the ticket up. True for one caller at most; after an uncertain attempt, for none.
    pub fn redeem(&self, site: &mut Site<'_>) -> bool {
        let site = &mut site.sibling(self.site);
        site.run("UNLINK", &key(site, &self.id), &[]).is_ok_and(|deleted| count(&deleted) == 1)
    }
}

fn parse(text: &str) -> Result<Url, String> {
    if text.len() > MAX_URL_BYTES {
        return Err(format!("The URL is longer than {MAX_URL_BYTES} bytes."));
    }
    let mut url = Url::parse(text).map_err(|error| format!("The URL is not valid: {error}."))?;
    if !matches!(url.scheme(), "http" | "https") || !url.username().is_empty() || url.password().is_some() {
        return Err("The URL must be http or https, without a user name or password.".into());
    }
    url.set_fragment(None);
    Ok(url)
}

/// The URL, if it has the origin of `home` and lies under its path.
fn locate(url: &str, home: &str) -> Result<Url, String> {
    let (url, home) = (parse(url)?, parse(home)?);
    let below = url.path().strip_prefix(home.path().trim_end_matches('/'));
    if url.origin() != home.origin() || !below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) {
        return Err(format!("The URL must lie within this site, {home}"));
    }
    Ok(url)
}

/// What the signature covers. HTTP clients differ in what they escape, so the URL is split at its
/// delimiters and each piece is unescaped.
fn signed(config: &Config, claims: &str, url: &Url) -> Vec<u8> {
    let target = url.as_str().as_bytes();
    let pieces =
        target.split_inclusive(|byte| b"/?&=+;".contains(byte)).map(|piece| percent_decode(piece).collect());
    let mut signed = Vec::new();
    for part in [config.prefix.as_bytes().to_vec(), claims.into()].into_iter().chain(pieces) {
        signed.extend(part.len().to_be_bytes());
        signed.extend(part);
    }
    signed
}
