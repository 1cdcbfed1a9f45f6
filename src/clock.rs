//! Time, in microseconds.

use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

/// A count of microseconds.
pub type Micros = u64;

/// One millisecond.
pub const MILLISECOND: Micros = 1_000;
/// One second.
pub const SECOND: Micros = 1_000_000;

/// Time since an arbitrary start; it never goes back.
#[inline]
pub fn monotonic() -> Micros {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let elapsed = START.elapsed();
    elapsed.as_secs() * SECOND + Micros::from(elapsed.subsec_micros())
}

/// This host's idea of the time since 1970.
pub fn wall() -> Micros {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_micros() as Micros)
}
