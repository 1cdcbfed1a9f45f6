//! Key growth: which groups gain keys. Sampled writes and live scans are separate evidence.

pub mod archive;
mod pattern;
pub mod sampled;
mod sampled_report;
pub mod scan;

use serde_json::{Value, json};

pub(super) use self::sampled::Collector;
use super::label::label;
use super::report::sampling_note;
use super::{Failure, Site, within};

/// Both kinds of evidence on one group or all. It only reads.
pub fn report(site: &mut Site<'_>, group: Option<&[u8]>, hours: i64) -> Result<Value, Failure> {
    let hours = within("hours", hours, sampled::KEPT_HOURS)?;
    let group = group.map(label);
    let mut notes = vec![sampling_note(site.config.insights_sample_rate)];
    let sampled = sampled_report::report(site, group.as_deref(), hours, &mut notes)?;
    let scans = archive::report(site, group.as_deref(), &mut notes)?;
    Ok(json!({ "site": site.id, "sampled": sampled, "scans": scans, "notes": notes }))
}
