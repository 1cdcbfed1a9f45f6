//! The cache's calls, and how to read what one did from its arguments and result.

use core::fmt::NumBuffer;

use crate::insights::calls::Counts;
use crate::php::zend::{Frame, Ruler, View, Zv};

/// The most elements of a call's values that are measured.
const MEASURED_ELEMENTS: usize = 1024;

/// A cache call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Get,
    GetMultiple,
    GetSalted,
    GetMultipleSalted,
    Set,
    SetMultiple,
    SetSalted,
    SetMultipleSalted,
    Add,
    AddMultiple,
    Replace,
    Delete,
    DeleteMultiple,
    Incr,
    Decr,
    Flush,
    FlushGroup,
    Remember,
    PlainRemember,
    Sear,
    InvalidateTags,
}

impl Op {
    /// The function's name without `wp_cache_`, and which argument is its group.
    #[inline(always)]
    fn signature(self) -> (&'static str, Option<usize>) {
        match self {
            Self::Get => ("get", Some(1)),
            Self::GetMultiple => ("get_multiple", Some(1)),
            Self::GetSalted => ("get_salted", Some(1)),
            Self::GetMultipleSalted => ("get_multiple_salted", Some(1)),
            Self::Set => ("set", Some(2)),
            Self::SetMultiple => ("set_multiple", Some(1)),
            Self::SetSalted => ("set_salted", Some(2)),
            Self::SetMultipleSalted => ("set_multiple_salted", Some(1)),
            Self::Add => ("add", Some(2)),
            Self::AddMultiple => ("add_multiple", Some(1)),
            Self::Replace => ("replace", Some(2)),
            Self::Delete => ("delete", Some(1)),
            Self::DeleteMultiple => ("delete_multiple", Some(1)),
            Self::Incr => ("incr", Some(2)),
            Self::Decr => ("decr", Some(2)),
            Self::Flush => ("flush", None),
            Self::FlushGroup => ("flush_group", Some(0)),
            Self::Remember => ("ocp_remember", Some(3)),
            Self::PlainRemember => ("remember", Some(3)),
            Self::Sear => ("sear", Some(2)),
            Self::InvalidateTags => ("ocp_invalidate_tags", None),
        }
    }

    #[inline(always)]
    pub(super) fn name(self) -> &'static str {
        self.signature().0
    }

    /// The call's group, as the cache reads it; `*` if it concerns all.
    #[inline(always)]
    pub(super) fn group<'a>(self, frame: Frame<'a>, digits: &'a mut NumBuffer<i64>) -> &'a [u8] {
        let Some(group) = self.signature().1.map(|index| frame.argument(index)) else { return b"*" };
        match group.view() {
            View::String(name) if !matches!(name, b"" | b"0") => name,
            View::Long(_) | View::Double(_) | View::Bool(_) if group.is_true() => {
                group.to_long().format_into(digits).as_bytes()
            }
            _ => b"default",
        }
    }

    /// Counts the keys that the call stored or deleted. `stored` is how many Redis confirmed.
    #[inline(always)]
    pub(super) fn count_changes(self, frame: Frame<'_>, result: &Zv, stored: u64, counts: &mut Counts) {
        let succeeded = |result: &Zv| matches!(result.view(), View::Bool(true));
        counts.writes = match self {
            Self::Set | Self::SetSalted | Self::Add | Self::Replace if succeeded(result) => {
                measure([frame.argument(1)], counts)
            }
            Self::SetMultiple | Self::SetMultipleSalted | Self::AddMultiple => {
                let results = elements(frame.argument(0)).zip(elements(result));
                measure(results.filter(|(_, result)| succeeded(result)).map(|(value, _)| value), counts)
            }
            Self::Incr | Self::Decr if matches!(result.view(), View::Long(_) | View::Double(_)) => {
                measure([result], counts)
            }
            Self::Remember | Self::PlainRemember | Self::Sear if stored > 0 => measure([result], counts),
            _ => 0,
        };
        counts.deletes = match self {
            Self::Delete => succeeded(result).into(),
            Self::DeleteMultiple => elements(result).filter(|result| succeeded(result)).count() as u64,
            _ => 0,
        };
    }

    /// Adds the size of what a read returned.
    pub(super) fn count_reading(self, result: &Zv, counts: &mut Counts) {
        match self {
            Self::GetMultiple | Self::GetMultipleSalted => {
                measure(elements(result).filter(|value| !matches!(value.view(), View::Bool(false))), counts)
            }
            _ => measure([result], counts),
        };
    }
}

fn elements(array: &Zv) -> impl Iterator<Item = &Zv> {
    array.array().into_iter().flat_map(|array| array.values())
}

/// Adds the values' sizes, and returns their number.
fn measure<'a>(values: impl IntoIterator<Item = &'a Zv>, counts: &mut Counts) -> u64 {
    let (mut ruler, mut number) = (Ruler::new(MEASURED_ELEMENTS), 0);
    for value in values {
        let bytes = ruler.measure(value);
        counts.add(&Counts { bytes, largest: bytes, ..Counts::default() });
        number += 1;
    }
    number
}
