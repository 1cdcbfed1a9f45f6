//! Reports on the keys that sampled requests wrote.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::sampled::{COMMANDS, Keys, Row, slot_key};
use crate::insights::hourly::{self, HOUR};
use crate::insights::site::count;
use crate::insights::{Failure, Site};
use crate::link::{self, Batch};

#[derive(Default)]
struct Group {
    writes: u64,
    hours: Vec<Value>,
    counters: Vec<Vec<u8>>,
    epochs: Vec<String>,
    patterns: BTreeMap<(String, String), Row>,
}

pub fn report(
    site: &mut Site<'_>,
    only: Option<&str>,
    hours: u64,
    notes: &mut Vec<String>,
) -> Result<Value, Failure> {
    let state = state(site, notes)?;
    let mut records = Vec::new();
    let period = hourly::period(site.now / HOUR + 1, if state == "unavailable" { 0 } else { hours });
    let mut coverage = hourly::read_period(site, period, |hour, record: Keys| records.push((hour, record)))?;

    let (mut requests, mut skipped, mut overflow) = (0, 0, 0);
    let mut groups = BTreeMap::<String, Group>::new();
    for (hour, record) in records.into_iter().rev() {
        let Some(distinct) = distinct_per_slot(site, hour, record.slots.len())? else {
            coverage.recorded -= 1;
            coverage.damaged += 1;
            continue;
        };
        requests += record.requests;
        skipped += record.skipped;
        overflow += record.overflow;
        for (number, (slot, distinct)) in record.slots.into_iter().zip(distinct).enumerate() {
            let group = groups.entry(slot.group).or_default();
            group.writes += slot.writes;
            group
                .hours
                .push(json!({ "time": hour * HOUR, "writes": slot.writes, "distinct_keys": distinct }));
            group.counters.push(slot_key(site, hour, number));
            group.epochs.push(record.epoch.clone());
            for row in record.rows.iter().filter(|row| row.slot == number) {
                let known = group.patterns.entry((row.fingerprint.clone(), row.component.clone()));
                known
                    .and_modify(|sum| sum.writes = sum.writes.saturating_add(row.writes))
                    .or_insert(row.clone());
            }
        }
    }
    groups.retain(|name, _| only.is_none_or(|only| only == name));
    let mut groups =
        groups.into_iter().map(|(name, group)| present(site, name, group)).collect::<Result<Vec<_>, _>>()?;
    groups.sort_by_key(|group| Reverse(group["distinct_keys"].as_u64()));

    if state == "on" || coverage.missing < coverage.hours {
        notes.extend(coverage.notes());
    }
    if overflow > 0 {
        notes.push(format!(
            "Sampled writes to groups that got none of the hour's 16 slots: {overflow}. Name the \
             groups that matter in insights_key_groups."
        ));
    }
    Ok(json!({
        "state": state,
        "sample_rate": site.config.insights_sample_rate,
        "coverage": coverage,
        "sampled_requests": requests,
        "skipped": skipped,
        "overflow": overflow,
        "groups": groups,
    }))
}

fn state(site: &mut Site<'_>, notes: &mut Vec<String>) -> Result<&'static str, Failure> {
    let (state, note) = match site.probe(COMMANDS) {
        Err(refusal @ Failure::Refused { .. }) => {
            ("unavailable", format!("Key growth is unavailable: {refusal}"))
        }
        Err(failure) => return Err(failure),
        Ok(()) if !site.config.insights_key_tracking => {
            ("off", "Keys are not being sampled. Set insights_key_tracking to record them.".into())
        }
        Ok(()) if site.config.secret.is_none() => ("secrets", Failure::Secrets.to_string()),
        Ok(()) => {
            ("on", "Distinct keys are those that sampled requests wrote, not those now in Redis.".into())
        }
    };
    notes.push(note);
    Ok(state)
}

/// `None` if one of the hour's HyperLogLogs is gone, unreadable or without expiry.
fn distinct_per_slot(site: &mut Site<'_>, hour: u64, slots: usize) -> Result<Option<Vec<u64>>, Failure> {
    let mut batch = Batch::new();
    for key in (0..slots).map(|slot| slot_key(site, hour, slot)) {
        // Given one key, PFCOUNT writes its result into it, which would drop a sample under way.
        batch.push(&key, &[b"PFCOUNT", &key, &key]);
        batch.push(&key, &[b"PTTL", &key]);
    }
    let replies = site.link.run(&batch)?.values;
    let distinct = replies.chunks(2).map(|slot| match slot {
        [link::Value::Int(distinct @ 1..), link::Value::Int(0..)] => Some(*distinct as u64),
        _ => None,
    });
    Ok(distinct.collect())
}

fn present(site: &mut Site<'_>, name: String, mut group: Group) -> Result<Value, Failure> {
    // After a change of secrets, one key would count twice.
    group.epochs.dedup();
    let distinct = match group.counters.first() {
        Some(first) if group.epochs.len() == 1 => {
            let all: Vec<_> = group.counters.iter().map(Vec::as_slice).collect();
            Some(count(&site.run("PFCOUNT", first, &all)?))
        }
        _ => None,
    };
    let mut patterns: Vec<_> = group.patterns.into_values().collect();
    patterns.sort_by_key(|row| Reverse(row.writes));
    let patterned = patterns.iter().fold(0u64, |sum, row| sum.saturating_add(row.writes));
    let patterns = patterns.into_iter().map(|Row { component, fingerprint, shapes, writes, .. }| {
        json!({ "fingerprint": fingerprint, "component": component, "shapes": shapes.labels(), "writes": writes })
    });
    Ok(json!({
        "group": name,
        "writes": group.writes,
        "distinct_keys": distinct,
        "hours": group.hours,
        "patterns": patterns.collect::<Value>(),
        "pattern_overflow": group.writes.saturating_sub(patterned),
    }))
}
