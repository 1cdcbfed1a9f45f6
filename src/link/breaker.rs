//! Keeps calls and requests from waiting on a server that has just failed.
//!
//! Only timeouts are shared with the host's other processes, since every other failure is cheap
//! to find out. The shared state is the modification time of an empty file: the moment until
//! which the breaker is open. It is read before connecting and during a long wait, never on the
//! path of a healthy request.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::error::{Cause, LinkError};
use super::sys;

const AFTER_TIMEOUT: Duration = Duration::from_secs(2);
const AFTER_REJECTION: Duration = Duration::from_secs(1);
const AFTER_REFUSAL: Duration = Duration::from_millis(100);
/// What a request that has paid its timeout waits for on later attempts.
const SHORT_PATIENCE: Duration = Duration::from_millis(200);
/// A request that lasts this long after its timeout is a long process, and may pay another.
const ALLOWANCE_PERIOD: Duration = Duration::from_secs(60);
/// For this long after the breaker was open, one process at a time tries the server.
const SUSPICION: Duration = Duration::from_secs(5);

/// Round trips in a row that each take over a quarter of the timeout may add up to this many timeouts.
const SLOW_ALLOWANCE: u32 = 3;

struct Hold {
    until: Instant,
    error: LinkError,
}

pub struct Breaker {
    file: Option<PathBuf>,
    hold: Option<Hold>,
    timed_out_at: Option<Instant>,
    /// The time that the current run of slow round trips has taken.
    slow: Duration,
}

impl Breaker {
    /// `endpoint` tells this endpoint's file from the others in `directory`.
    pub fn new(directory: Option<&Path>, endpoint: u64) -> Self {
        let name = format!("oxide-cache-{}-{endpoint:016x}.breaker", sys::user_id());
        Self {
            file: directory.map(|directory| directory.join(name)),
            hold: None,
            timed_out_at: None,
            slow: Duration::ZERO,
        }
    }

    pub fn start_request(&mut self) {
        self.timed_out_at = None;
        self.slow = Duration::ZERO;
        self.hold.take_if(|hold| !matches!(hold.error.cause, Cause::Timeout | Cause::Rejected));
    }

    /// Asks for leave to connect. The answer holds a shorter timeout, if one applies.
    pub fn admit(&mut self) -> Result<Option<Duration>, LinkError> {
        if let Some(hold) = self.hold.as_ref().filter(|hold| Instant::now() < hold.until) {
            return Err(hold.error.suspended());
        }
        let shared = self.shared_until();
        if shared.is_some_and(is_ahead) {
            let error = Self::shared_error();
            self.hold = Some(Hold { until: Instant::now() + AFTER_REFUSAL, error: error.clone() });
            return Err(error);
        }
        if shared.and_then(|until| until.elapsed().ok()).is_some_and(|lapsed| lapsed < SUSPICION) {
            self.share();
        }
        Ok(self.timed_out_at.filter(|at| at.elapsed() < ALLOWANCE_PERIOD).map(|_| SHORT_PATIENCE))
    }

    /// Notes how long the server was silent during a round trip.
    pub fn note_wait(&mut self, silence: Duration, timeout: Duration) {
        self.slow = if silence > timeout / 4 { self.slow + silence } else { Duration::ZERO };
    }

    /// A server that answers just in time, again and again, would hold a page for longer than a dead one.
    pub fn check_pace(&mut self, timeout: Duration) -> Result<(), LinkError> {
        if self.slow <= timeout.saturating_mul(SLOW_ALLOWANCE) {
            return Ok(());
        }
        let seconds = std::mem::take(&mut self.slow).as_secs_f64();
        let problem = format!("Redis is too slow: its last few replies took {seconds:.1} s together");
        Err(LinkError::new(Cause::Timeout, problem))
    }

    pub fn succeeded(&mut self) {
        self.hold = None;
        self.unshare();
    }

    pub fn failed(&mut self, error: &LinkError) {
        let now = Instant::now();
        let pause = match error.cause {
            Cause::Timeout => AFTER_TIMEOUT,
            Cause::Rejected => AFTER_REJECTION,
            _ => AFTER_REFUSAL,
        };
        match error.cause {
            Cause::Timeout => {
                self.timed_out_at = self.timed_out_at.filter(|at| now - *at < ALLOWANCE_PERIOD).or(Some(now));
                self.share();
            }
            Cause::Suspended => {}
            _ => self.unshare(),
        }
        self.hold = Some(Hold { until: now + pause, error: error.clone() });
    }

    pub fn is_open_on_host(&self) -> bool {
        self.shared_until().is_some_and(is_ahead)
    }

    pub fn shared_error() -> LinkError {
        LinkError::new(
            Cause::Suspended,
            "Redis timed out on this host a moment ago and will be tried again shortly",
        )
    }

    fn shared_until(&self) -> Option<SystemTime> {
        fs::symlink_metadata(self.file.as_ref()?).ok().filter(is_ours)?.modified().ok()
    }

    /// Without a usable file the breaker still works, for this process alone.
    fn share(&self) {
        let Some(path) = &self.file else { return };
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let opened = File::options().append(true).create(true).mode(0o600).custom_flags(flags).open(path);
        if let Some(file) = opened.ok().filter(|file| file.metadata().is_ok_and(|found| is_ours(&found))) {
            let _ = file.set_modified(SystemTime::now() + AFTER_TIMEOUT);
        }
    }

    fn unshare(&self) {
        if let (Some(path), Some(_)) = (&self.file, self.shared_until()) {
            let _ = fs::remove_file(path);
        }
    }
}

/// The directory may be open to all users: a file or link that another one planted is ignored.
fn is_ours(file: &Metadata) -> bool {
    file.is_file() && file.uid() == sys::user_id() && file.nlink() == 1
}

/// A time too far ahead comes from a clock that was set back, and must not keep the cache off.
fn is_ahead(until: SystemTime) -> bool {
    until.duration_since(SystemTime::now()).is_ok_and(|left| left <= AFTER_TIMEOUT)
}
