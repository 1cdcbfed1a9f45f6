//! Whether samples can be recorded. Recording fails silently by design, so this is where it shows.

use serde_json::{Value, json};

use super::calls::Calls;
use super::growth::sampled::{self, Keys};
use super::hourly::{self, HOUR, Record, Stored};
use super::traffic::{Totals, Traffic};
use super::ttl_history::Ttls;
use super::{Failure, Site};

/// One finding for each feature that is turned on. It writes nothing.
pub fn check(site: &mut Site<'_>) -> Result<Value, Failure> {
    let config = site.config;
    if config.insights_sample_rate == 0.0 {
        return Ok(json!([{ "id": "insights", "status": "good", "message": "Insights is turned off." }]));
    }
    let insights = recordable(site)
        .and_then(|()| intact::<Calls>(site))
        .and_then(|()| intact::<Traffic>(site))
        .and_then(|()| intact::<Totals>(site));
    let mut findings = vec![finding("insights", "Insights", insights)?];
    if config.insights_ttl_tracking {
        findings.push(finding(
            "ttl_history",
            "TTL history",
            recordable(site).and_then(|()| intact::<Ttls>(site)),
        )?);
    }
    if config.insights_key_tracking {
        let growth = (config.secret.as_ref().ok_or(Failure::Secrets))
            .and_then(|_| recordable(site))
            .and_then(|()| site.probe(sampled::COMMANDS))
            .and_then(|()| intact::<Keys>(site));
        findings.push(finding("key_growth", "Key growth", growth)?);
    }
    Ok(findings.into())
}

fn finding(id: &str, feature: &str, result: Result<(), Failure>) -> Result<Value, Failure> {
    let (status, message) = match result {
        Ok(()) => ("good", format!("{feature} can record samples.")),
        Err(failure @ Failure::Link(_)) => return Err(failure),
        Err(cause) => ("warning", format!("{feature} cannot record samples: {cause}")),
    };
    Ok(json!({ "id": id, "status": status, "message": message }))
}

fn recordable(site: &mut Site<'_>) -> Result<(), Failure> {
    site.probe(&[("SET", &[b""]), ("EXPIREAT", &[b"1"])])
}

fn intact<R: Record>(site: &mut Site<'_>) -> Result<(), Failure> {
    let hour = site.now / HOUR;
    if let Stored::Damaged = hourly::read::<R>(site, hour)? {
        let key = String::from_utf8_lossy(&R::key(site, hour)).into_owned();
        return Err(Failure::Invalid(format!(
            "The record {key} is damaged or has no expiry. Delete that key."
        )));
    }
    Ok(())
}
