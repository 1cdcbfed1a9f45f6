//! Bulk reads that fill worker memory only once the response has been sent.
//!
//! Tracking a key costs Redis more than reading it does. So the visitor's read leaves the tracking out, and the
//! worker reads the keys again afterwards. Of a scan that worker memory has no room for, the rest is left.

use std::rc::Rc;

use super::memory::Memory;
use super::{Record, Store};
use crate::link::{Batch, Value};

/// Up to this many keys, tracking them adds too little to a round trip to be worth a second one.
const FEW_KEYS: usize = 16;

/// The keys that are yet to be read with tracking.
#[derive(Default)]
pub(super) struct Postponed {
    /// Whether this process can work on after sending a response.
    possible: bool,
    /// Their names, each followed by a newline, which no name holds.
    names: Vec<u8>,
    weight: usize,
}

impl Postponed {
    pub(super) fn clear(&mut self) {
        (self.names, self.weight) = (Vec::new(), 0);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.names.is_empty()
    }
}

/// Leaves the next command, or transaction, on the key `route` out of the tracking.
pub(super) fn opt_out(batch: &mut Batch, route: &[u8]) -> usize {
    batch.push(route, &[b"CLIENT", b"CACHING", b"NO"])
}

impl Store {
    /// Says that [`Self::finish_request`] keeps no visitor waiting.
    pub fn allow_postponing(&mut self) {
        self.postponed.possible = true;
    }

    pub(super) fn can_opt_out(&self) -> bool {
        self.link.can_opt_out() && !self.denied.opting_out
    }

    /// Takes in the reply to [`opt_out`]. If it was refused, the keys were merely tracked.
    pub(super) fn learn_opt_out(&mut self, reply: &Value) {
        self.denied.opting_out |= *reply != Value::Okay;
    }

    /// Whether a read of so many `keys` should leave the tracking out.
    pub(super) fn postpones(&self, keys: usize) -> bool {
        keys > FEW_KEYS && self.postponed.possible && self.can_opt_out()
    }

    pub(super) fn postpone(&mut self, names: &[Vec<u8>], records: &[Rc<Record>]) {
        for (name, record) in names.iter().zip(records) {
            let weight = self.postponed.weight + name.len() + record.weight();
            if self.memory.admits(weight) {
                self.postponed.weight = weight;
                self.postponed.names.extend_from_slice(name);
                self.postponed.names.push(b'\n');
            }
        }
    }

    /// A failure is recorded, and the keys are then read when they are next asked for.
    pub(super) fn read_postponed(&mut self) {
        let lines = std::mem::take(&mut self.postponed.names);
        if lines.is_empty() || self.connect().is_err() || !self.link.is_tracking() {
            return;
        }
        self.memory.settle();
        let names = lines.split(|&byte| byte == b'\n');
        let names: Vec<_> = names.filter(|name| !name.is_empty() && !self.memory.contains(name)).collect();
        let mut batch = Batch::new();
        let request = self.ask_for_records(&mut batch, &names, true);
        let _ = self
            .run(&batch)
            .and_then(|mut replies| self.take_records(&request, &mut replies, Memory::insert));
    }
}
