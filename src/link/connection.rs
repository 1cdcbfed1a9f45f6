//! One pipelined connection: commands out, replies and invalidations in.

use std::io::{self, IoSlice};
use std::time::Instant;

use redis::Value;

use super::batch::LARGE_BYTES;
use super::error::{Cause, LinkError};
use super::resp::{self, Decoder, Frame};
use super::transport::Transport;
use crate::config::{Address, Credentials};

const INPUT_BUFFER: usize = 2 * resp::MAX_LINE;
/// An output buffer that grew past this is freed once it has been sent.
const KEPT_OUTPUT: usize = 256 * 1024;
/// Reads per step, so that a server that never stops talking cannot outrun the deadline.
const MAX_READS: usize = 256;
/// More pending invalidations than this count as one for every key.
pub const MAX_INVALIDATIONS: usize = 100_000;

/// Redis's notice that a tracked key has changed.
pub struct Invalidation {
    /// `None` stands for every key.
    pub key: Option<Vec<u8>>,
    /// How many of the connection's uncollected replies came before it.
    pub after: usize,
}

/// A connection is lost at its first error, which it keeps; every later step does nothing.
pub struct Connection {
    pub address: Address,
    pub replies: Vec<Value>,
    pub invalidations: Vec<Invalidation>,
    pub error: Option<LinkError>,
    /// When bytes last moved, or the wait for them began.
    pub active_at: Instant,
    transport: Transport,
    decoder: Decoder,
    input: Box<[u8]>,
    buffered: usize,
    output: Vec<u8>,
    sent: usize,
    awaited: usize,
}

impl Connection {
    /// Commands can be queued at once; they leave when the transport is open.
    pub fn new(address: &Address, transport: Result<Transport, LinkError>) -> Self {
        Self {
            address: address.clone(),
            replies: Vec::new(),
            invalidations: Vec::new(),
            error: transport.as_ref().err().cloned(),
            active_at: Instant::now(),
            transport: transport.unwrap_or_else(|_| Transport::closed()),
            decoder: Decoder::default(),
            input: vec![0; INPUT_BUFFER].into(),
            buffered: 0,
            output: Vec::new(),
            sent: 0,
            awaited: 0,
        }
    }

    pub fn queue(&mut self, args: &[&[u8]]) {
        resp::encode(&mut self.output, args);
        self.awaited += 1;
    }

    /// Queues so many `commands`. Of large ones, only what the socket does not take at once is copied.
    pub fn queue_packed(&mut self, mut pieces: &mut [IoSlice<'_>], commands: usize) {
        self.awaited += commands;
        if self.output.is_empty() && pieces.iter().any(|piece| piece.len() >= LARGE_BYTES) {
            // An error comes up again when the rest is flushed.
            while let Ok(count @ 1..) = self.transport.send(pieces) {
                IoSlice::advance_slices(&mut pieces, count);
            }
        }
        self.output.reserve(pieces.iter().map(|piece| piece.len()).sum());
        pieces.iter().for_each(|piece| self.output.extend_from_slice(piece));
    }

    /// Queues AUTH if there is anything to authenticate with, and says whether it did.
    pub fn queue_login(&mut self, credentials: &Credentials) -> bool {
        let password = credentials.password.as_deref().map(str::as_bytes);
        match (&credentials.username, password) {
            (Some(user), _) => self.queue(&[b"AUTH", user.as_bytes(), password.unwrap_or_default()]),
            (None, Some(password)) => self.queue(&[b"AUTH", password]),
            (None, None) => return false,
        }
        true
    }

    /// Whether replies are outstanding and can still come.
    pub fn is_busy(&self) -> bool {
        self.awaited > 0 && self.error.is_none()
    }

    /// Whether every command has been answered.
    pub fn is_done(&self) -> bool {
        self.awaited == 0 && self.error.is_none()
    }

    pub fn is_open(&self) -> bool {
        self.transport.is_open()
    }

    pub fn interest(&self) -> libc::pollfd {
        self.transport.interest(self.sent < self.output.len())
    }

    pub fn check(&self) -> Result<(), LinkError> {
        self.error.clone().map_or(Ok(()), Err)
    }

    pub fn fail(&mut self, error: LinkError) {
        self.transport = Transport::closed();
        self.error.get_or_insert(error);
    }

    /// Sends as much of the queue as the socket takes.
    pub fn flush(&mut self) {
        let Err(error) = self.try_flush() else { return };
        let error = LinkError::from_io(&self.address, &error, self.is_open());
        // A server that hangs up often says why first.
        self.drain();
        self.fail(error);
    }

    /// Reads until the outstanding replies are in, or nothing more has arrived.
    pub fn receive(&mut self) {
        self.read(false);
    }

    /// Reads all that has arrived, which includes noticing a hang-up.
    pub fn drain(&mut self) {
        self.read(true);
    }

    fn try_flush(&mut self) -> io::Result<()> {
        if self.error.is_some() {
            return Ok(());
        }
        if !self.is_open() {
            if !self.transport.establish()? {
                return Ok(());
            }
            self.active_at = Instant::now();
        }
        loop {
            let count = self.transport.send(&[IoSlice::new(&self.output[self.sent..])])?;
            if count > 0 {
                self.sent += count;
                self.active_at = Instant::now();
            }
            if self.sent == self.output.len() {
                self.sent = 0;
                self.output.clear();
                self.output.shrink_to(KEPT_OUTPUT);
                return Ok(());
            }
            if count == 0 {
                return Ok(());
            }
        }
    }

    fn read(&mut self, to_the_end: bool) {
        if let Err(error) = self.try_read(to_the_end || self.transport.buffers()) {
            let error = LinkError::from_io(&self.address, &error, true);
            let reason = self.replies.iter().find_map(|reply| LinkError::from_reply(&self.address, reply));
            self.fail(reason.filter(|_| error.cause == Cause::Closed).unwrap_or(error));
        }
    }

    fn try_read(&mut self, to_the_end: bool) -> io::Result<()> {
        for _ in 0..MAX_READS {
            let Some(count) = self.transport.receive(&mut self.input[self.buffered..])? else { break };
            self.active_at = Instant::now();
            let filled = self.buffered + count;
            self.decode(filled)?;
            if !to_the_end && filled < self.input.len() {
                break;
            }
        }
        Ok(())
    }

    fn decode(&mut self, filled: usize) -> io::Result<()> {
        let Self { replies, invalidations, awaited, .. } = self;
        let mut unasked = false;
        let used = self.decoder.feed(&self.input[..filled], &mut |frame| match frame {
            Frame::Reply(value) => {
                unasked |= *awaited == 0;
                *awaited = awaited.saturating_sub(1);
                replies.push(value);
            }
            Frame::Push { items, inside_reply } => {
                note_push(invalidations, items, replies.len() + usize::from(inside_reply));
            }
        })?;
        self.input.copy_within(used..filled, 0);
        self.buffered = filled - used;
        // Typically a proxy's farewell. Replies can no longer be matched to commands.
        if unasked { Err(io::ErrorKind::ConnectionAborted.into()) } else { Ok(()) }
    }
}

fn note_push(invalidations: &mut Vec<Invalidation>, items: Vec<Value>, after: usize) {
    let mut items = items.into_iter();
    if items.next().as_ref().and_then(resp::text) != Some("invalidate") {
        return;
    }
    match items.next() {
        Some(Value::Array(keys)) if invalidations.len() < MAX_INVALIDATIONS => {
            invalidations.extend(keys.into_iter().map(|key| match key {
                Value::BulkString(key) => Invalidation { key: Some(key), after },
                _ => Invalidation { key: None, after },
            }));
        }
        _ => {
            invalidations.clear();
            invalidations.push(Invalidation { key: None, after });
        }
    }
}
