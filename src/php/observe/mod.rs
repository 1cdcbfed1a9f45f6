//! The points at which Insights sees cache calls. An unsampled request pays for one draw, one flag per
//! call, and a few additions at its end.

mod attribution;
mod op;
mod request;

use core::fmt::NumBuffer;
use std::cell::Cell;
use std::time::Instant;

use percent_encoding::percent_decode;

use self::attribution::Attribution;
pub use self::attribution::{DEPTH, component_of};
pub use self::op::Op;
pub use self::request::{begin, finish};
use super::request::MEMORY;
use super::zend::{self, Frame, Global, Shared, Val, Zv};
use crate::insights::calls::Counts;
use crate::insights::{Call, ComponentId, Sample, Write};
use crate::key::Scope;
use crate::store::Space;
use crate::ttl::Ttl;

/// Whether [`OBSERVER`] is set; the flag is quicker to test.
static ACTIVE: Shared<Cell<bool>> = Shared::new(Cell::new(false));
static OBSERVER: Global<Option<Box<Observer>>> = Global::new(None);

/// Running totals. Calls nest, since callbacks and `__wakeup` may use the cache, so each takes what these
/// gained while it ran, less what the calls inside it have claimed.
#[derive(Clone, Copy, Default)]
struct Meter {
    nanos: u64,
    hits: u64,
    misses: u64,
    stored: u64,
}

impl Meter {
    #[inline(always)]
    fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            nanos: with(self.nanos, other.nanos),
            hits: with(self.hits, other.hits),
            misses: with(self.misses, other.misses),
            stored: with(self.stored, other.stored),
        }
    }
}

/// A write result that waits for its call to end.
struct Written {
    scope: Scope,
    group: Box<[u8]>,
    key: Vec<u8>,
    ttl: Option<Ttl>,
    confirmed: bool,
}

struct Observer {
    sample: Sample,
    attribution: Attribution,
    /// A forked child inherits the sample, and must not write it a second time.
    process: u32,
    started: Instant,
    stored: u64,
    claimed: Meter,
    writes: Vec<Written>,
}

impl Observer {
    fn new(sample: Sample) -> Self {
        Self {
            sample,
            attribution: Attribution::default(),
            process: std::process::id(),
            started: Instant::now(),
            stored: 0,
            claimed: Meter::default(),
            writes: Vec::new(),
        }
    }

    /// What has been spent and not yet claimed.
    #[inline(always)]
    fn unclaimed(&self) -> Meter {
        let memory = MEMORY.borrow();
        let elapsed = self.started.elapsed();
        let nanos = elapsed.as_secs() * 1_000_000_000 + u64::from(elapsed.subsec_nanos());
        let total =
            Meter { nanos, hits: memory.hits.get(), misses: memory.misses.get(), stored: self.stored };
        total.combine(self.claimed, u64::saturating_sub)
    }

    /// Claims what has been spent since [`Self::unclaimed`] gave `before`.
    #[inline(always)]
    fn claim(&mut self, before: Meter) -> Meter {
        let own = self.unclaimed().combine(before, u64::saturating_sub);
        self.claimed = self.claimed.combine(own, u64::wrapping_add);
        own
    }

    /// Passes on the write results from number `first` on.
    fn pass_writes(&mut self, first: usize, component: ComponentId) {
        for Written { scope, group, key, ttl, confirmed } in self.writes.drain(first..) {
            self.sample.write(component, &Write { scope, group: &group, key: &key, ttl, confirmed });
        }
    }
}

/// Works on the observer, which `work` may not call PHP from.
#[inline(always)]
fn with_observer<R>(work: impl FnOnce(&mut Observer) -> R) -> Option<R> {
    OBSERVER.borrow_mut().as_deref_mut().map(work)
}

/// Whether this request is sampled or profiled.
#[inline(always)]
pub fn is_active() -> bool {
    ACTIVE.get()
}

/// Runs a cache call of a sampled request.
#[inline(never)]
pub fn around(op: Op, frame: Frame<'_>, body: fn(Frame<'_>) -> Val) -> Val {
    let (first_write, before) =
        with_observer(|observer| (observer.writes.len(), observer.unclaimed())).unwrap_or_default();
    let result = quick_get(op, frame).unwrap_or_else(|| body(frame));
    with_observer(|observer| {
        let Meter { nanos, hits, misses, stored } = observer.claim(before);
        let mut counts = Counts { calls: 1, hits, misses, nanos, ..Counts::default() };
        op.count_changes(frame, &result, stored, &mut counts);
        if observer.sample.is_profile() && hits > 0 {
            op.count_reading(&result, &mut counts);
        }
        let component = observer.attribution.component(&mut observer.sample);
        if observer.writes.len() > first_write {
            observer.pass_writes(first_write, component);
        }
        let mut digits = NumBuffer::new();
        let group = op.group(frame, &mut digits);
        observer.sample.call(&Call { operation: op.name(), component, group, counts });
    });
    result
}

/// The path that most reads take in an unsampled request, so that the times measured are theirs too.
#[inline(always)]
fn quick_get(op: Op, frame: Frame<'_>) -> Option<Val> {
    if op != Op::Get {
        return None;
    }
    super::read::quick_get(frame)
}

/// Runs a caller's callback, whose time is not the cache's. `None` if it threw.
pub fn callback(callable: &Zv) -> Option<Val> {
    let before = with_observer(|observer| observer.unclaimed());
    let value = zend::call(callable, &[]);
    with_observer(|observer| observer.claim(before.unwrap_or_default()));
    value
}

/// A value was sent to Redis under `name`. A counter has no `ttl`.
#[inline]
pub fn wrote(space: &Space, name: &[u8], ttl: Option<Ttl>, confirmed: bool) {
    with_observer(|observer| {
        observer.stored += u64::from(confirmed);
        if observer.sample.wants_writes() {
            let key = percent_decode(name.rsplit(|&byte| byte == b':').next().unwrap_or_default()).collect();
            observer.writes.push(Written {
                scope: space.scope,
                group: space.group.clone(),
                key,
                ttl,
                confirmed,
            });
        }
    });
}
