//! The stored form of a prefetch profile.
//!
//! Each line is a group's key prefix, which ends with a colon, or an escaped key in that group. Then come the line
//! `#:` and a line with each key's size limit. Version 0.2.0 writes neither, and skips them as an unknown group.

pub(super) const MAX_PROFILE_BYTES: usize = 256 << 10;
use core::fmt::NumBuffer;

/// The most record bytes that one prefetch asks for.
pub(super) const MAX_TOTAL_BYTES: usize = 2 << 20;
/// A larger record takes longer to transfer than the round trip that prefetching it would save.
const MAX_RECORD_BYTES: usize = 256 << 10;
/// The highest size limit for the keys of a profile that has none.
const MAX_DEFAULT_LIMIT: usize = 8 << 10;
/// Size limits are stored as multiples of this.
const SIZE_UNIT: usize = 128;
const LIMITS_MARKER: &[u8] = b"#:\n";

/// A key to be stored in a profile.
pub(super) struct Entry<'a> {
    pub(super) group_start: &'a [u8],
    pub(super) key: &'a [u8],
    /// 0 for an absent key.
    pub(super) record_size: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Line<'a> {
    Group(&'a [u8]),
    Key { key: &'a [u8], size_limit: usize },
}

/// Formats as many of `entries` as the size limits allow. Those of one group must be adjacent.
pub(super) fn format_lines<'a>(entries: impl Iterator<Item = Entry<'a>>) -> Vec<u8> {
    let (mut lines, mut limits) = (Vec::new(), LIMITS_MARKER.to_vec());
    let (mut current_group, mut remaining_bytes) = (None, MAX_TOTAL_BYTES);
    for Entry { group_start, key, record_size } in
        entries.filter(|entry| entry.record_size <= MAX_RECORD_BYTES)
    {
        // The margin lets a record grow, or an absent key get a small one, without an extra round trip.
        let unit_count = (record_size + record_size / 4).div_ceil(SIZE_UNIT) + 2;
        let added_bytes = group_start.len() + key.len() + 8;
        if unit_count * SIZE_UNIT > remaining_bytes
            || lines.len() + limits.len() + added_bytes > MAX_PROFILE_BYTES
        {
            continue;
        }
        remaining_bytes -= unit_count * SIZE_UNIT;
        let new_group = (current_group.replace(group_start) != Some(group_start)).then_some(group_start);
        for line in new_group.into_iter().chain([key]) {
            lines.extend_from_slice(line);
            lines.push(b'\n');
        }
        limits.extend_from_slice(unit_count.format_into(&mut NumBuffer::new()).as_bytes());
        limits.push(b' ');
    }
    [lines, limits].concat()
}

/// Parses a profile of any version.
pub(super) fn parse_lines(profile: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let last_line_start = profile.iter().rposition(|&byte| byte == b'\n').map_or(0, |index| index + 1);
    let (lines, limits) = profile.split_at(last_line_start);
    let lines = lines.strip_suffix(LIMITS_MARKER).unwrap_or(lines);
    let lines = lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    let mut unit_counts =
        limits.split(|&byte| byte == b' ').map(|digits| str::from_utf8(digits).ok()?.parse::<usize>().ok());
    let line_count = if limits.is_empty() { lines.clone().count() } else { 0 };
    let default_limit = (MAX_TOTAL_BYTES / line_count.max(1)).min(MAX_DEFAULT_LIMIT);
    lines.map(move |line| {
        if line.ends_with(b":") {
            return Line::Group(line);
        }
        let size_limit = unit_counts.next().flatten().map(|count| count.saturating_mul(SIZE_UNIT));
        Line::Key { key: line, size_limit: size_limit.unwrap_or(default_limit) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_entry(key: &[u8], record_size: usize) -> Entry<'_> {
        Entry { group_start: b"p:1:g:", key, record_size }
    }

    #[test]
    fn limits_follow_the_keys_and_large_records_are_left_out() {
        let entries = [create_entry(b"a", 0), create_entry(b"large", 1 << 20), create_entry(b"b", 1024)];
        let profile = format_lines(entries.into_iter());
        assert_eq!(profile, b"p:1:g:\na\nb\n#:\n2 12 ");
        let expected = [
            Line::Group(b"p:1:g:"),
            Line::Key { key: b"a", size_limit: 256 },
            Line::Key { key: b"b", size_limit: 1536 },
        ];
        assert_eq!(parse_lines(&profile).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_profile_without_limits_gets_the_default() {
        let expected = [Line::Group(b"p:1:g:"), Line::Key { key: b"a", size_limit: MAX_DEFAULT_LIMIT }];
        assert_eq!(parse_lines(b"p:1:g:\na\n").collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_profile_stays_within_its_size() {
        let profile = format_lines((0..5000).map(|_| create_entry(&[b'k'; 100], 0)));
        assert!((MAX_PROFILE_BYTES - 200..=MAX_PROFILE_BYTES).contains(&profile.len()));
    }
}
