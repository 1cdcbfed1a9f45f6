//! Redis's clock as an offset from this process's monotonic clock, so that a step of the host's wall clock
//! does not change it.

use std::ops::RangeInclusive;

use super::error::LinkError;
use super::{Batch, Event, Link, Value};
use crate::clock::{self, MILLISECOND, Micros, SECOND};

/// The age of a sample from which the next request-start check or pipeline also reads the clock.
const SAMPLE_LIFETIME: Micros = 10 * SECOND;
/// The same for a sample from a key's TTL, which takes a round trip of its own.
const TTL_SAMPLE_LIFETIME: Micros = 120 * SECOND;
/// A larger change of an offset is a step, or a suspend that stopped the monotonic clock.
const MAX_DRIFT: Micros = 50 * MILLISECOND;
/// The expiry of the key whose TTL tells the time: 2100-01-01, in Unix seconds.
const PROBE_EXPIRY: i64 = 4_102_444_800;

/// The host's clocks when a command was queued.
#[derive(Clone, Copy, Default)]
pub struct SendTime {
    monotonic: Micros,
    wall_offset: i64,
}

impl SendTime {
    pub fn now() -> Self {
        Self { monotonic: clock::monotonic(), wall_offset: get_wall_offset() }
    }
}

/// One reading of Redis's clock.
pub struct ClockSample {
    /// The offsets from the monotonic clock that agree with the reading.
    offsets: RangeInclusive<i64>,
    sent: SendTime,
}

impl ClockSample {
    /// A sample from a reply that has just been read. `redis_time` may be truncated by up to `resolution`.
    pub fn new(redis_time: i64, resolution: Micros, sent: SendTime) -> Self {
        let min_offset = redis_time.saturating_sub_unsigned(clock::monotonic());
        let max_offset =
            redis_time.saturating_add_unsigned(resolution).saturating_sub_unsigned(sent.monotonic);
        Self { offsets: min_offset..=max_offset, sent }
    }
}

/// The estimate of Redis's clock. It outlives connections.
#[derive(Default)]
pub struct ServerClock {
    /// Redis's time minus the monotonic time; `None` before the first sample.
    offset: Option<i64>,
    /// When the clock was last read, or an attempt to read it failed.
    sampled: Option<SendTime>,
}

impl ServerClock {
    /// Whether the next request-start check or pipeline should also read the clock.
    pub fn needs_sample(&self) -> bool {
        self.is_outdated(SAMPLE_LIFETIME)
    }

    fn is_outdated(&self, max_age: Micros) -> bool {
        let now = SendTime::now();
        self.sampled.is_none_or(|sampled| {
            now.monotonic - sampled.monotonic >= max_age
                || now.wall_offset.abs_diff(sampled.wall_offset) > MAX_DRIFT
        })
    }

    /// Updates the estimate. A wall clock that agrees with the sample is preferred, because NTP is more
    /// precise than half a round trip. If the reply was `read_late`, only the sample's upper bound is tight.
    fn apply_sample(&mut self, ClockSample { offsets, sent }: &ClockSample, read_late: bool) {
        let wall_offset = Some(sent.wall_offset)
            .filter(|offset| !read_late || offset.abs_diff(*offsets.end()) < MILLISECOND);
        let consistent =
            [wall_offset, self.offset].into_iter().flatten().find(|offset| offsets.contains(offset));
        let measured = if read_late { *offsets.end() } else { offsets.start().midpoint(*offsets.end()) };
        (self.offset, self.sampled) = (Some(consistent.unwrap_or(measured)), Some(*sent));
    }
}

impl Link {
    /// Redis's clock minus the host's wall clock; 0 if Redis's clock has never been read.
    pub fn clock_offset_us(&self) -> i64 {
        let Some(offset) = self.clock.offset else { return 0 };
        Some(offset.saturating_sub(get_wall_offset()))
            .filter(|difference| difference.unsigned_abs() >= MILLISECOND)
            .unwrap_or(0)
    }

    /// What to add, wrapping, to the monotonic clock to get Redis's; `None` if that has never been read. The
    /// estimate survives a disconnect.
    pub fn get_clock_base(&self) -> Option<u64> {
        self.clock.offset.map(i64::cast_unsigned)
    }

    /// Applies the sample that the first node's last replies held, if any.
    pub(super) fn update_clock(&mut self, read_late: bool) {
        if let Some(sample) = self.nodes.first_mut().and_then(|node| node.facts.clock_sample.take()) {
            self.apply_clock_sample(&sample, read_late);
        }
    }

    /// Reads Redis's clock at once if the estimate cannot wait for the next pipeline: after a step of the wall
    /// clock, which a Redis on this host shares, or where no single command tells the time.
    pub(super) fn synchronize_clock(&mut self) -> Result<(), LinkError> {
        match self.has_clock_command() {
            true if self.clock.is_outdated(Micros::MAX) => self.refresh_identity(),
            false if self.clock.is_outdated(TTL_SAMPLE_LIFETIME) => self.sample_clock_from_ttl(),
            _ => Ok(()),
        }
    }

    pub(super) fn has_clock_command(&self) -> bool {
        self.nodes.first().is_some_and(|node| node.get_clock_step().is_some())
    }

    /// Reads the clock without TIME or INFO, as a key's expiry minus its TTL. A refusal leaves the estimate
    /// as it is.
    pub(super) fn sample_clock_from_ttl(&mut self) -> Result<(), LinkError> {
        let (key, mut batch) = (&self.options.probe_key, Batch::new());
        batch.push(key, &[b"SET", key, b"", b"EX", b"60", b"NX"]);
        batch.push(key, &[b"EXPIREAT", key, PROBE_EXPIRY.to_string().as_bytes()]);
        let ttl_index = batch.push(key, &[b"PTTL", key]);
        batch.push(key, &[b"DEL", key]);
        let sent = SendTime::now();
        self.clock.sampled = Some(sent);
        // Another process may have deleted the key, or created it again, between these commands.
        if let Value::Int(ttl_ms @ 60_001..) = self.run(&batch)?.values[ttl_index] {
            let redis_time = (PROBE_EXPIRY * 1000).saturating_sub(ttl_ms).saturating_mul(1000);
            self.apply_clock_sample(&ClockSample::new(redis_time, MILLISECOND, sent), false);
        }
        Ok(())
    }

    fn apply_clock_sample(&mut self, sample: &ClockSample, read_late: bool) {
        let previous = self.clock.offset.unwrap_or(sample.sent.wall_offset);
        self.clock.apply_sample(sample, read_late);
        if self.clock.offset.is_some_and(|offset| offset.abs_diff(previous) > MAX_DRIFT) {
            // Deadlines that the caller has computed are on the old clock.
            self.events.add(Event::Reset);
        }
    }
}

/// The wall clock minus the monotonic clock.
fn get_wall_offset() -> i64 {
    clock::wall().wrapping_sub(clock::monotonic()).cast_signed()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(
        offset: Option<i64>,
        wall_offset: i64,
        offsets: RangeInclusive<i64>,
        read_late: bool,
    ) -> Option<i64> {
        let mut clock = ServerClock { offset, sampled: None };
        clock.apply_sample(&ClockSample { offsets, sent: SendTime { monotonic: 0, wall_offset } }, read_late);
        clock.offset
    }

    #[test]
    fn an_estimate_changes_only_when_a_sample_contradicts_it() {
        assert_eq!(apply(None, 120, 100..=200, false), Some(120));
        assert_eq!(apply(None, 9000, 100..=200, false), Some(150));
        assert_eq!(apply(Some(110), 9000, 100..=200, false), Some(110));
        assert_eq!(apply(Some(9000), 9000, 100..=200, false), Some(150));
    }

    #[test]
    fn a_late_reply_does_not_confirm_a_wrong_wall_clock() {
        assert_eq!(apply(Some(90_000), 20_000, 0..=90_100, true), Some(90_000));
        assert_eq!(apply(Some(-5), 20_000, 0..=90_100, true), Some(90_100));
    }
}
