//! `ocp_remember`, and its unprotected cousins.

use std::cell::Cell;
use std::rc::Rc;

use ext_php_rs::types::Zval;
use ext_php_rs::zend::ExecuteData;

use super::request::{Held, MEMORY};
use super::target::{self, Target};
use super::zend::{self, Array, Frame, Function, Key, KeyRef, Return, Shared, Throwable, Val, View, Zv};
use super::{observe, read, refresh, site, transaction, write};
use crate::clock::{self, Micros, SECOND};
use crate::random;
use crate::record::{Identity, MAX_TAG_BYTES, MAX_TAGS};
use crate::store::{Acquired, Known, Lease, Reading, RememberOptions, Space};

pub const TAG_RULE: &str = "a string of 1 to 255 bytes";

pub const FUNCTIONS: &[Function] = &[
    Function { signature: REMEMBER.signature, handler: remember_handler },
    function!(
        "wp_cache_remember(mixed $key, int $expire, callable $callback, mixed $group = ''): mixed",
        PlainRemember,
        |frame| {
            let expire = frame.argument(1).to_long();
            callback(frame, 2)
                .and_then(|callback| write::get_or_set(frame, callback, 3, expire))
                .unwrap_or(Val::NULL)
        }
    ),
    function!("wp_cache_sear(mixed $key, callable $callback, mixed $group = ''): mixed", Sear, |frame| {
        callback(frame, 1).and_then(|callback| write::get_or_set(frame, callback, 2, 0)).unwrap_or(Val::NULL)
    }),
];

const REMEMBER: Function = function!(
    "ocp_remember(mixed $key, int $expire, callable $callback, string $group = '', array $options = []): mixed",
    Remember,
    |frame| remember(frame).unwrap_or(Val::NULL)
);

/// The last constant array of options that was found valid and to have no `beta`.
static CHECKED_OPTIONS: Shared<Cell<Option<usize>>> = Shared::new(Cell::new(None));

/// Forgets what holds for one request only.
pub fn release() {
    CHECKED_OPTIONS.set(None);
}

/// A hit in request memory, with a closure and no options to check, ends here.
extern "C" fn remember_handler(data: &mut ExecuteData, result: &mut Zval) {
    let hit = || {
        let [key, expire, callback, group, rest @ ..] = Frame::new(data).arguments() else { return None };
        let checked = |options: &Zv| {
            options.array().is_some_and(|array| array.len() == 0)
                || options.constant_array().is_some_and(|address| CHECKED_OPTIONS.get() == Some(address))
        };
        let plain =
            matches!(expire.view(), View::Long(_)) && zend::is_closure(callback) && rest.iter().all(checked);
        let memory = MEMORY.try_borrow().ok().filter(|_| plain && !observe::is_active())?;
        let Held::Value(value) = memory.held(memory.current_group(group)?, KeyRef::of(key)?)? else {
            return None;
        };
        zend::copy_quietly(value).inspect(|_| memory.count_one(true))
    };
    match hit() {
        Some(value) => Return(result).set(value),
        None => (REMEMBER.handler)(data, result),
    }
}

fn callback(frame: Frame<'_>, index: usize) -> Option<&Zv> {
    let callback = Some(frame.argument(index)).filter(|callback| zend::is_callable(callback));
    if callback.is_none() {
        frame.refuse(Throwable::Type, index, "($callback) must be a valid callback");
    }
    callback
}

/// `value` as a tag, if it can be one.
pub fn tag(value: &Zv) -> Option<Vec<u8>> {
    value.bytes().filter(|name| (1..=MAX_TAG_BYTES).contains(&name.len())).map(<[u8]>::to_vec)
}

/// The options, or what is wrong with them.
pub fn parse_options(given: Array<'_>) -> Result<RememberOptions, String> {
    let mut options = RememberOptions::default();
    for (name, value) in given.entries() {
        let name = String::from_utf8_lossy(&name.to_vec()).into_owned();
        let number = value.to_number().map(|number| match number.view() {
            View::Double(double) => double,
            _ => number.to_long() as f64,
        });
        let integer = |least: u32, most: u32| {
            let valid = number
                .filter(|number| number.fract() == 0.0 && (least.into()..=most.into()).contains(number));
            valid
                .map(|number| number as u32)
                .ok_or_else(|| format!("\"{name}\" must be an integer from {least} to {most}"))
        };
        match name.as_str() {
            "lease_ms" => options.lease_ms = integer(1, 600_000)?,
            "wait_ms" => options.wait_ms = integer(0, 60_000)?,
            "poll_ms" => options.poll_ms = integer(1, 1_000)?,
            "stale" => options.stale = integer(0, 2_592_000)?,
            "beta" => {
                let beta = number.filter(|beta| (0.0..=100.0).contains(beta));
                options.beta = beta.ok_or("\"beta\" must be a number from 0 to 100")?;
            }
            "tags" => {
                let tags = value
                    .array()
                    .filter(|tags| tags.len() <= MAX_TAGS)
                    .and_then(|tags| tags.values().map(tag).collect());
                options.tags = tags.ok_or_else(|| {
                    format!("\"tags\" must be a list of 0 to {MAX_TAGS} tags, each {TAG_RULE}")
                })?;
            }
            _ => {
                let name = name.escape_debug();
                return Err(format!(
                    "\"{name}\" is unknown; the options are lease_ms, wait_ms, poll_ms, stale, beta and tags"
                ));
            }
        }
    }
    Ok(options)
}

/// One value to be remembered.
pub struct Job {
    pub target: Target,
    pub key: Key,
    pub expire: i64,
    pub callback: Val,
}

fn remember(frame: Frame<'_>) -> Option<Val> {
    let callback = callback(frame, 2)?;
    let parsed = frame.argument(4).array().map_or(Ok(RememberOptions::default()), parse_options);
    let options = parsed
        .inspect_err(|problem| zend::throw(Throwable::Value, &format!("ocp_remember(): option {problem}")))
        .ok()?;
    if options.beta == 0.0 {
        CHECKED_OPTIONS.set(frame.argument(4).constant_array());
    }
    let Some(key) = target::valid_key(frame.argument(0), "get") else { return observe::callback(callback) };
    let (target, expire) = (Target::of(frame, 3)?, frame.argument(1).to_long());
    Job { target, key: key.to_owned(), expire, callback: callback.to_owned() }.run(&options)
}

impl Job {
    /// The value, found or computed. `None` if the callback threw.
    pub fn run(self, options: &RememberOptions) -> Option<Val> {
        let (target, key) = (&self.target, self.key.as_ref());
        let Some(space) = target.space.clone() else {
            return read::hand_out(target, key).or_else(|| self.compute_for_request(options));
        };
        if transaction::hides(target, key) || transaction::hides_tags(&options.tags) {
            return read::hand_out(target, key).or_else(|| observe::callback(&self.callback));
        }
        let mut unreadable = None;
        if target.held(key).is_none()
            && let Some(reading) = read::recall(&space, key).flatten().filter(|reading| reading.seen.live)
            && !read::admit(target, &space, key, &reading)
        {
            unreadable = Some(reading.record.identity);
        }
        let aging = target.with_slot(key, |slot| match (&slot.watch, slot.known) {
            (Some(watch), Known::Seen(seen))
                if options.refreshes_early(watch.expires_at, watch.cost, zend::read_monotonic_clock()) =>
            {
                Some(seen.identity())
            }
            _ => None,
        });
        match aging.flatten() {
            None if target.held(key).is_some() => read::hand_out(target, key),
            aging => self.acquire(&space, options, unreadable, aging),
        }
    }

    fn acquire(
        self,
        space: &Rc<Space>,
        options: &RememberOptions,
        mut unreadable: Option<Identity>,
        aging: Option<Identity>,
    ) -> Option<Val> {
        let name = target::name_of(space, self.key.as_ref());
        site::name_request();
        // A second turn is for a record that turns out to be unreadable here.
        for _ in 0..2 {
            let acquired = site::with_store(|store| store.acquire(space, &name, options, unreadable, aging));
            match acquired.unwrap_or(Acquired::Alone) {
                Acquired::Value(reading) => match self.serve(space, &reading) {
                    None if !zend::has_exception() => unreadable = Some(reading.record.identity),
                    value => return value,
                },
                Acquired::Refresh(reading, lease) => {
                    let Some(value) = refresh::is_possible().then(|| self.serve(space, &reading)).flatten()
                    else {
                        return self.miss(Some(lease));
                    };
                    refresh::defer(self, lease);
                    return Some(value);
                }
                Acquired::Compute(lease) => return self.miss(Some(lease)),
                Acquired::Alone => break,
            }
        }
        self.miss(None)
    }

    /// An expired value stays out of request memory, where `wp_cache_get` would find it.
    fn serve(&self, space: &Space, reading: &Reading) -> Option<Val> {
        let key: KeyRef<'_> = self.key.as_ref();
        let value = read::materialize(space, key, reading)?;
        MEMORY.borrow().count_one(true);
        if !reading.seen.live {
            return Some(value);
        }
        read::keep(&self.target, key, value.clone(), reading.seen, reading.record.header.as_ref());
        Some(zend::copy_for_caller(&value))
    }

    fn miss(&self, lease: Option<Lease>) -> Option<Val> {
        MEMORY.borrow().count_one(false);
        match lease {
            Some(lease) => self.compute(&lease),
            None => observe::callback(&self.callback),
        }
    }

    /// Runs the callback and publishes its result. Whatever goes wrong, the lease is given up.
    pub fn compute(&self, lease: &Lease) -> Option<Val> {
        let started = clock::monotonic();
        let value = observe::callback(&self.callback);
        if let Some(value) = &value {
            self.publish(lease, &zend::copy_for_caller(value), clock::monotonic() - started);
        }
        site::with_store(|store| store.release(lease));
        value
    }

    fn publish(&self, lease: &Lease, value: &Val, cost: Micros) -> Option<()> {
        // In a transaction the value may rest on rows that nobody else can see yet, or ever will.
        let space =
            self.target.space.as_ref().filter(|_| !zend::has_exception() && !transaction::is_open())?;
        let payload = write::encode(space, value)?;
        let ttl = space.policy.apply(self.expire, true, &mut random::generator());
        let published = site::with_store(|store| store.publish(lease, &payload, ttl.sent, cost))?;
        observe::wrote(space, &target::name_of(space, self.key.as_ref()), Some(ttl), published.is_some());
        let (header, seen) = published?;
        read::keep(&self.target, self.key.as_ref(), value.clone(), seen, Some(&header));
        Some(())
    }

    fn compute_for_request(&self, options: &RememberOptions) -> Option<Val> {
        // Made first, so that a tag which the callback invalidates counts.
        let mut watch = read::watch(None, 0, options.tags.clone());
        let value = observe::callback(&self.callback)?;
        if self.expire > 0 {
            watch.expires_at =
                zend::read_monotonic_clock().saturating_add((self.expire as Micros).saturating_mul(SECOND));
        }
        let copy = Held::Value(zend::copy_for_caller(&value));
        self.target.put_watched(self.key.as_ref(), copy, Known::Nothing, Some(watch));
        Some(value)
    }
}
