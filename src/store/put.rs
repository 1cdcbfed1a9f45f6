//! One record on its way to Redis.

use core::fmt::NumBuffer;

use super::deletions::DeletionCheck;
use super::guard::{Guard, Head};
use super::{Error, Record};
use crate::link::{Batch, LARGE_BYTES};
use crate::record::{Header, Identity, Kind, Seal};

/// What became of a [`Put`].
#[derive(Clone, Debug)]
pub(super) enum Landing {
    /// It is yet to be sent.
    Pending,
    /// It was written; [`Guard::Report`] also says over what.
    Written(Option<Head>),
    /// Its guard does not allow what the key holds.
    Refused(Head),
    /// The deletion table shows a newer delete of its key, or cannot rule one out.
    Stale {
        /// Whether it was written before that was known, and must be removed.
        is_written: bool,
    },
    /// The server would not write it.
    Rejected(Error),
}

pub(super) struct Put<'a> {
    pub(super) name: &'a [u8],
    /// A part of its seal that is 0 takes the token that is current when it is written.
    pub(super) header: Header,
    pub(super) payload: &'a [u8],
    /// In milliseconds; 0 for none.
    pub(super) ttl: u64,
    pub(super) guard: Guard,
    /// Whether its key is known to hold something, so that SET NX is no use.
    pub(super) occupied: bool,
    /// Whether it retires what its key held, so that fills under way must be refused.
    pub(super) invalidates: bool,
    /// Whether it is a tombstone that an absent key does not get.
    pub(super) only_if_present: bool,
    pub(super) deletion_check: Option<DeletionCheck>,
    pub(super) landing: Landing,
}

impl<'a> Put<'a> {
    pub(super) fn new(name: &'a [u8], mut header: Header, payload: &'a [u8], ttl: u64, guard: Guard) -> Self {
        header.describe(payload);
        Self {
            name,
            header,
            payload,
            ttl,
            guard,
            occupied: false,
            invalidates: false,
            only_if_present: false,
            deletion_check: None,
            landing: Landing::Pending,
        }
    }

    pub(super) fn identity(&self) -> Identity {
        self.header.identity()
    }

    pub(super) fn is_pending(&self) -> bool {
        matches!(self.landing, Landing::Pending)
    }

    pub(super) fn is_written(&self) -> bool {
        matches!(self.landing, Landing::Written(_))
    }

    /// The header of the record that it replaced, or that refused it, if Redis said.
    pub(super) fn get_old_header(&self) -> Option<&Header> {
        match &self.landing {
            Landing::Written(Some(old)) | Landing::Refused(old) => old.header.as_ref(),
            _ => None,
        }
    }

    pub(super) fn is_large(&self) -> bool {
        self.payload.len() >= LARGE_BYTES
    }

    /// Whether to keep it in worker memory, which adds to the write to spare a read. A `replace` is dear
    /// enough as it is.
    pub(super) fn is_worth_keeping(&self) -> bool {
        self.header.kind == Kind::Value && !self.is_large() && !matches!(self.guard, Guard::Live { .. })
    }

    pub(super) fn needs_seal(&self) -> bool {
        self.header.kind != Kind::Tombstone && self.header.seal.contains(&0)
    }

    /// Fills in the parts of its seal that are open.
    pub(super) fn complete_seal(&mut self, current: Seal) {
        for (part, token) in self.header.seal.iter_mut().zip(current).filter(|(part, _)| **part == 0) {
            *part = token;
        }
    }

    /// Adds the record as an argument of the last command.
    pub(super) fn push_record(&self, batch: &mut Batch<'a>) {
        batch.joined_argument(&self.header.to_bytes(), self.payload);
    }

    pub(super) fn push_set(&self, batch: &mut Batch<'a>, only_if_absent: bool) -> usize {
        let more = 1 + if self.ttl > 0 { 2 } else { 0 } + usize::from(only_if_absent || self.only_if_present);
        let index = batch.begin(self.name, &[b"SET", self.name], more);
        self.push_record(batch);
        if self.ttl > 0 {
            batch.argument(b"PX");
            batch.argument(self.ttl.format_into(&mut NumBuffer::new()).as_bytes());
        }
        if only_if_absent {
            batch.argument(b"NX");
        } else if self.only_if_present {
            batch.argument(b"XX");
        }
        index
    }

    /// What a read of its key gives once it is written.
    pub(super) fn to_record(&self) -> Record {
        Record::written(self.header.clone(), [&self.header.to_bytes(), self.payload].concat())
    }
}
