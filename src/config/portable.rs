//! The settings that may travel between sites in a preset.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::ConfigError;
use super::reader::{self, Reader, quote};

/// The longest `maxttl` or `queryttl`.
pub(super) const MAX_TTL: u64 = i32::MAX as u64;
pub(super) const MAX_GROUPS: usize = 128;
pub(super) const MAX_GROUP_BYTES: usize = 1_024;
const MAX_GROUP_TTL: u64 = 2_592_000;

/// Each field is the setting of the same name in [`Config`](super::Config), or `None` if not given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[expect(missing_docs)]
pub struct Portable {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_ttl: Option<BTreeMap<String, u32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queryttl: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_jitter: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefetch: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefetch_ttl: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefetch_max_keys: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefetch_max_requests: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub non_prefetchable_groups: Option<Vec<String>>,
}

impl Portable {
    pub(super) fn read(s: &mut Reader) -> Result<Portable, ConfigError> {
        Ok(Portable {
            group_ttl: group_ttl(s)?,
            queryttl: s.integer("queryttl", 0..=MAX_TTL)?,
            ttl_jitter: s.integer("ttl_jitter", 0..=50)?,
            prefetch: s.flag("prefetch")?,
            prefetch_ttl: s.integer("prefetch_ttl", 1..=MAX_GROUP_TTL)?,
            prefetch_max_keys: s.integer("prefetch_max_keys", 1..=100_000)?,
            prefetch_max_requests: s.integer("prefetch_max_requests", 1..=100_000)?,
            non_prefetchable_groups: s.names("non_prefetchable_groups")?,
        })
    }
}

fn group_ttl(s: &mut Reader) -> Result<Option<BTreeMap<String, u32>>, ConfigError> {
    let given = match s.take("group_ttl") {
        None => return Ok(None),
        Some(Value::Object(map)) => map,
        Some(Value::Array(list)) if list.is_empty() => return Ok(Some(BTreeMap::new())),
        Some(_) => return Err(s.error("group_ttl", "must map group names to seconds")),
    };
    if given.len() > MAX_GROUPS {
        return Err(s.error("group_ttl", &format!("has {} groups; the limit is {MAX_GROUPS}", given.len())));
    }
    let mut limits = BTreeMap::new();
    for (group, value) in given {
        let refuse = |rule: &str| s.error("group_ttl", &format!("has the group {}, {rule}", quote(&group)));
        if group.is_empty() || group.len() > MAX_GROUP_BYTES {
            return Err(refuse(&format!("but a name must be 1 to {MAX_GROUP_BYTES} bytes")));
        }
        let seconds = reader::integer(&value).filter(|seconds| *seconds <= MAX_GROUP_TTL);
        let seconds = seconds
            .ok_or_else(|| refuse(&format!("whose TTL must be a whole number from 0 to {MAX_GROUP_TTL}")))?;
        if group.contains('*') {
            s.warn(format!(
                "{} in `group_ttl` matches only that exact name; there are no wildcards.",
                quote(&group)
            ));
        }
        limits.insert(group, seconds as u32);
    }
    Ok(Some(limits))
}
