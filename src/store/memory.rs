//! Worker memory: records and known misses that are kept from one request to the next.

use std::any::Any;
use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use quick_cache::Weighter;
use quick_cache::unsync::{Cache, DefaultLifecycle};
use smallvec::SmallVec;

use super::Store;
use crate::clock::Micros;
use crate::record::{Header, Identity, Kind, Seal};

/// What an entry costs beyond its name and value: the record, its place in the table, the allocator's share.
const OVERHEAD_BYTES: usize = 512;
/// Arrivals may take this fraction of the budget beyond the room that is left.
const ARRIVALS_SHARE: usize = 32;
/// Entering more than this many takes longer than sending the response first does.
const FEW_ARRIVALS: usize = 32;

thread_local! {
    static RETIRED_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// The size of the decoded values that have left worker memory but that the request may still be using.
pub fn retired_bytes() -> usize {
    RETIRED_BYTES.get()
}

/// Sets [`retired_bytes`], which count against the budget.
pub fn set_retired_bytes(bytes: usize) {
    RETIRED_BYTES.set(bytes);
}

/// What a key held when it was read.
pub struct Record {
    /// Tells it from anything else that the key may hold later.
    pub identity: Identity,
    /// `None` if the key was absent or unreadable.
    pub header: Option<Header>,
    /// The whole record; `None` once a decoded form has replaced it.
    bytes: Option<Vec<u8>>,
}

impl Record {
    /// Parses what Redis returned for a key.
    pub(super) fn read(bytes: Vec<u8>) -> Self {
        let (identity, header) = (Identity::of(&bytes), Header::parse(&bytes));
        Self { identity, bytes: header.is_some().then_some(bytes), header }
    }

    pub(super) fn written(header: Header, bytes: Vec<u8>) -> Self {
        Self { identity: Identity::of(&bytes), header: Some(header), bytes: Some(bytes) }
    }

    /// What it takes of worker memory, without its name and decoded form.
    pub(super) fn weight(&self) -> usize {
        let tags = self.header.iter().flat_map(|header| &header.tags).map(|tag| 64 + tag.name.len());
        OVERHEAD_BYTES + tags.sum::<usize>() + self.bytes.as_ref().map_or(0, Vec::capacity)
    }

    /// The encoded value, unless there is none or only the decoded form was kept.
    pub fn payload(&self) -> Option<&[u8]> {
        self.bytes.as_ref()?.get(self.header.as_ref()?.size()..)
    }
}

/// A value in whatever form the caller gave to [`Store::keep_decoded`].
pub type Decoded = Rc<dyn Any>;

/// A record in worker memory. A first read mostly waits for the processor's caches, so what it needs is
/// repeated here, beside the name, and the record itself is not touched.
pub(super) struct Entry {
    pub(super) identity: Identity,
    /// The seal of a value, and all zero for anything else.
    pub(super) seal: Seal,
    /// [`Micros::MAX`] for never.
    pub(super) expires_at: Micros,
    /// Whether the fields above tell all: there are no tags, and `ocp_remember` had no part in it.
    pub(super) plain: bool,
    weight: u32,
    pub(super) decoded: Option<Decoded>,
    pub(super) record: Rc<Record>,
}

/// Nearly every name fits without a further allocation.
type Name = SmallVec<u8, 88>;

#[derive(Clone)]
struct Scales;

impl Weighter<Name, Entry> for Scales {
    fn weight(&self, _: &Name, entry: &Entry) -> u64 {
        entry.weight.into()
    }
}

type Entries = Cache<Name, Entry, Scales, foldhash::fast::RandomState>;

fn create_entries(budget: usize) -> Entries {
    Cache::with(budget as u64, Scales, <_>::default(), DefaultLifecycle::default())
}

pub(super) struct Memory {
    entries: Entries,
    /// What records may take; the rest of the setting is for stamps, spaces and prefetch profiles.
    budget: usize,
    /// What this request has read or written, and what has changed since, in order. The request has its own
    /// copy of these, so entering them can wait until its response has left.
    arrivals: Vec<(Range<usize>, Option<Rc<Record>>)>,
    /// Their names, end to end.
    arrived_names: Vec<u8>,
    arrived_bytes: usize,
    /// The number of spaces and stamps that this request has dropped to make room for others.
    pub(super) shed_count: usize,
    /// What every absent key holds.
    pub(super) nothing: Rc<Record>,
    /// A buffer for names, so that a hit allocates nothing.
    pub(super) scratch: Vec<u8>,
}

impl Memory {
    pub(super) fn new(setting: usize) -> Self {
        let budget = setting / 16 * 13;
        let nothing = Rc::new(Record::read(Vec::new()));
        Self {
            entries: create_entries(budget),
            budget,
            arrivals: Vec::new(),
            arrived_names: Vec::new(),
            arrived_bytes: 0,
            shed_count: 0,
            nothing,
            scratch: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn get(&self, name: &[u8]) -> Option<&Entry> {
        self.entries.get(name)
    }

    pub(super) fn contains(&self, name: &[u8]) -> bool {
        self.entries.contains_key(name)
    }

    /// Whether a value of this size is worth the room it would take from the others.
    pub(super) fn admits(&self, bytes: usize) -> bool {
        bytes <= (self.budget.saturating_sub(retired_bytes()) / 3).min(1 << 30)
    }

    pub(super) fn insert(&mut self, name: &[u8], record: Rc<Record>) {
        self.insert_decoded(name, record, None, 0);
    }

    /// [`Self::insert`], once [`Self::settle`] is called.
    pub(super) fn insert_later(&mut self, name: &[u8], record: Rc<Record>) {
        self.arrive(name, Some(record));
    }

    fn arrive(&mut self, name: &[u8], record: Option<Rc<Record>>) {
        self.arrived_bytes += name.len() + record.as_ref().map_or(OVERHEAD_BYTES, |record| record.weight());
        let start = self.arrived_names.len();
        self.arrived_names.extend_from_slice(name);
        self.arrivals.push((start..start + name.len(), record));
        let room = self.budget.saturating_sub(self.entries.weight() as usize + retired_bytes());
        if self.arrived_bytes > room + self.budget / ARRIVALS_SHARE {
            self.settle();
        }
    }

    /// Enters the arrivals.
    pub(super) fn settle(&mut self) {
        self.arrived_bytes = 0;
        let names = std::mem::take(&mut self.arrived_names);
        for (name, record) in std::mem::take(&mut self.arrivals) {
            match record {
                Some(record) => self.insert(&names[name], record),
                None => self.remove(&names[name]),
            }
        }
    }

    fn insert_decoded(
        &mut self,
        name: &[u8],
        record: Rc<Record>,
        decoded: Option<Decoded>,
        decoded_bytes: usize,
    ) {
        let header = record.header.as_ref();
        let weight = name.len() + record.weight() + decoded_bytes;
        if !self.admits(weight) {
            return self.remove(name);
        }
        let room = self.budget.saturating_sub(retired_bytes()) as u64;
        if room != self.entries.capacity() {
            self.entries.set_capacity(room);
        }
        let value = header.filter(|header| header.kind == Kind::Value);
        let entry = Entry {
            identity: record.identity,
            seal: value.map(|header| header.seal).unwrap_or_default(),
            expires_at: value.map(|header| header.expires_at).filter(|&at| at != 0).unwrap_or(Micros::MAX),
            plain: value.is_none_or(|header| header.tags.is_empty() && !header.remembered),
            weight: weight as u32,
            decoded,
            record,
        };
        self.entries.insert(name.into(), entry);
    }

    pub(super) fn remove(&mut self, name: &[u8]) {
        self.entries.remove(name);
        if !self.arrivals.is_empty() {
            self.arrive(name, None);
        }
    }

    pub(super) fn clear(&mut self) {
        self.entries = create_entries(self.budget);
        (self.arrivals, self.arrived_names, self.arrived_bytes) = Default::default();
    }
}

impl Store {
    /// Whether [`Self::settle_memory`] is worth sending the response first.
    pub fn has_much_to_settle(&self) -> bool {
        self.memory.arrivals.len() > FEW_ARRIVALS
    }

    /// Enters what this request has read and written into worker memory.
    pub fn settle_memory(&mut self) {
        self.memory.settle();
    }

    /// The bytes and entries in worker memory.
    pub fn memory_used(&mut self) -> (usize, usize) {
        self.memory.settle();
        (self.memory.entries.weight() as usize, self.memory.entries.len())
    }

    /// Whether [`Self::keep_decoded`] would keep `bytes` for this record.
    pub fn would_keep(&self, name: &[u8], identity: Identity, bytes: usize, complete: bool) -> bool {
        let fits = |entry: &Entry| {
            self.memory
                .admits(bytes + if complete { OVERHEAD_BYTES + name.len() } else { entry.weight as usize })
        };
        self.memory.entries.peek(name).is_some_and(|entry| entry.identity == identity && fits(entry))
    }

    /// Adds a decoded form of `bytes` to a record that worker memory still holds. If that form is
    /// `complete`, the encoded one is dropped.
    pub fn keep_decoded(
        &mut self,
        name: &[u8],
        identity: Identity,
        decoded: Decoded,
        bytes: usize,
        complete: bool,
    ) {
        if let Some(Entry { record, .. }) =
            self.memory.entries.peek(name).filter(|entry| entry.identity == identity)
        {
            let bare = || Rc::new(Record { identity, header: record.header.clone(), bytes: None });
            let record = if complete { bare() } else { Rc::clone(record) };
            self.memory.insert_decoded(name, record, Some(decoded), bytes);
        }
    }
}
