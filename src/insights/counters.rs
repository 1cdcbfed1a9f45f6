//! Sets of counters that add up field by field.

/// The largest count that a record may hold: JavaScript and Prometheus still read it exactly, and a
/// week of them still fits PHP's integers.
pub const MAX_COUNT: u64 = (1 << 53) - 1;

/// Declares a struct of `u64` counters. Each is marked `sum` or `max`, which is how two of them merge.
macro_rules! counters {
    ($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $merge:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: u64,)*
        }

        impl $name {
            /// Adds `other` to these.
            #[inline]
            pub fn add(&mut self, other: &Self) {
                $(self.$field = $crate::insights::counters::$merge(self.$field, other.$field);)*
            }

            /// Whether no counter has overflowed.
            pub fn is_sound(&self) -> bool {
                [$(self.$field),*].iter().all(|&count| count <= $crate::insights::counters::MAX_COUNT)
            }
        }
    };
}
pub(super) use counters;

#[inline]
pub fn sum(left: u64, right: u64) -> u64 {
    left.saturating_add(right)
}

#[inline]
pub fn max(left: u64, right: u64) -> u64 {
    left.max(right)
}

/// `part` over `whole`, or `None` when there is nothing to divide by.
pub fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

pub fn milliseconds(nanos: u64) -> f64 {
    nanos as f64 / 1e6
}
