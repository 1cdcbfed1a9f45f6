//! The HTTP profile: one request, chosen by a signed ticket, recorded call by call.

mod ticket;
mod trace;

use serde_json::{Value, json};

pub use self::ticket::{LIFETIME, Ticket};
use self::trace::Report;
pub(super) use self::trace::Trace;
use super::hourly::{self, Record, Stored};
use super::site::count;
use super::{Failure, Site};
use crate::link::Batch;

fn report_key(site: &Site<'_>, id: &str) -> Vec<u8> {
    site.key(&format!("{}.{id}", Report::NAME))
}

/// Ends the ticket `id`, and takes its report out of Redis. The state is `untouched` if no request
/// redeemed the ticket, else `pending` until the report is there, then `ready`, `damaged`,
/// `page_cache` or `wrong_site`.
pub fn collect(site: &mut Site<'_>, id: &str) -> Result<Value, Failure> {
    if !ticket::is_id(id) {
        return Err(Failure::Invalid("That is not the id of a profile ticket.".into()));
    }
    if count(&site.run("UNLINK", &ticket::key(site, id), &[])?) == 1 {
        return Ok(json!({ "state": "untouched" }));
    }
    let key = report_key(site, id);
    let mut batch = Batch::new();
    hourly::ask(&mut batch, &key, Report::MAX_BYTES);
    let outcome = match hourly::answer(&mut site.link.run(&batch)?.values.into_iter())?.decode() {
        Stored::Missing => return Ok(json!({ "state": "pending" })),
        Stored::Damaged => json!({ "state": "damaged" }),
        Stored::Found(Report(report)) if report["declined"].is_string() => {
            json!({ "state": report["declined"] })
        }
        Stored::Found(Report(report)) => json!({ "state": "ready", "report": report }),
    };
    site.run("UNLINK", &key, &[])?;
    Ok(outcome)
}
