//! A scan's position, signed so that only its holder can go on from it.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;

use super::Error;
use super::scan::{Plan, Position};
use crate::clock::{Micros, SECOND};
use crate::config::Secret;

const LIFETIME: Micros = 3_600 * SECOND;
const MAX_CURSOR_BYTES: usize = 512;

/// Signs and checks the cursors of one walk.
pub struct Signer {
    secret: Secret,
    /// Everything that a cursor is bound to.
    purpose: String,
}

impl Signer {
    /// `key` is a secret of the site's, and `holder` names the user and site that asked.
    pub fn new(key: &str, holder: &str, prefix: &str, plan: &Plan) -> Result<Signer, Error> {
        let secret = Secret::new(key, "scan cursor")
            .ok_or_else(|| Error::Invalid("A scan needs a secret to sign its cursor with.".into()))?;
        Ok(Signer { secret, purpose: json!([holder, prefix, plan]).to_string() })
    }

    /// A URL-safe cursor.
    pub fn seal(&self, position: Position, now: Micros) -> String {
        let body = json!([now + LIFETIME, position]).to_string();
        URL_SAFE_NO_PAD.encode([&self.secret.mac(&self.purpose, body.as_bytes()), body.as_bytes()].concat())
    }

    /// The position in a cursor from [`Self::seal`].
    pub fn open(&self, cursor: &str, now: Micros) -> Result<Position, Error> {
        let verified = || {
            let bytes =
                URL_SAFE_NO_PAD.decode(Some(cursor).filter(|text| text.len() <= MAX_CURSOR_BYTES)?).ok()?;
            let (mac, body) = bytes.split_at_checked(32)?;
            self.secret.verify(&self.purpose, body, mac).then(|| serde_json::from_slice(body).ok())?
        };
        match verified() {
            Some::<(Micros, Position)>((expires_at, position)) if now < expires_at => Ok(position),
            Some(_) => Err(Error::Cursor("The cursor has expired.")),
            None => Err(Error::Cursor("The cursor does not belong to this user, site and scan.")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POSITION: Position =
        Position { primary: 2, cursor: u64::MAX, visited: u64::MAX, total: u64::MAX, topology: u64::MAX };

    fn signer() -> Signer {
        Signer::new("key", "1:1", "site", &Plan::default()).unwrap()
    }

    #[test]
    fn a_cursor_works_for_an_hour() {
        let cursor = signer().seal(POSITION, 5);
        assert_eq!(signer().open(&cursor, LIFETIME + 4).unwrap(), POSITION);
        assert!(signer().open(&cursor, LIFETIME + 5).unwrap_err().to_string().contains("expired"));
    }

    #[test]
    fn a_cursor_is_bound_to_key_holder_prefix_and_plan() {
        let cursor = signer().seal(POSITION, 0);
        let (plain, deleting) = (Plan::default(), Plan { delete: true, ..Plan::default() });
        let one_site = Plan { site: Some(2), ..Plan::default() };
        for (key, holder, prefix, plan) in [
            ("other", "1:1", "site", &plain),
            ("key", "2:1", "site", &plain),
            ("key", "1:2", "site", &plain),
            ("key", "1:1", "other", &plain),
            ("key", "1:1", "site", &deleting),
            ("key", "1:1", "site", &one_site),
        ] {
            assert!(Signer::new(key, holder, prefix, plan).unwrap().open(&cursor, 0).is_err());
        }
    }

    #[test]
    fn every_altered_or_cut_cursor_is_refused() {
        let cursor = signer().seal(POSITION, 0);
        for at in 0..cursor.len() {
            let other = if &cursor[at..=at] == "A" { "B" } else { "A" };
            assert!(signer().open(&[&cursor[..at], other, &cursor[at + 1..]].concat(), 0).is_err());
            assert!(signer().open(&cursor[..at], 0).is_err());
        }
    }

    #[test]
    fn nothing_is_signed_without_a_key() {
        assert!(Signer::new("", "1:1", "site", &Plan::default()).is_err());
    }
}
