//! A pipeline of commands, and its replies.

use std::io::IoSlice;
use std::ops::Range;

use foldhash::HashMap;
use redis::Value;
use smallvec::SmallVec;

use super::resp;

/// From this size on, bytes are sent from where they lie instead of being copied first.
pub const LARGE_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Read,
    Write,
    Multi,
    /// EXEC or DISCARD.
    Exec,
}

impl Kind {
    /// Reads are the only commands that are ever sent a second time. A new connection starts with no watch,
    /// so repeating WATCH together with the reads that follow it is safe as well.
    fn of(args: &[&[u8]]) -> Self {
        match args {
            [b"GET" | b"MGET" | b"GETRANGE" | b"STRLEN" | b"EXISTS" | b"TTL" | b"PTTL" | b"TYPE", ..]
            | [b"TOUCH" | b"SCAN" | b"WATCH" | b"UNWATCH" | b"PING" | b"PFCOUNT", ..]
            | [b"HGET" | b"HMGET" | b"HGETALL" | b"HLEN" | b"HSCAN" | b"LRANGE" | b"LLEN", ..]
            | [b"SMEMBERS" | b"SCARD" | b"ZRANGE" | b"ZREVRANGE" | b"ZCARD" | b"ZSCORE", ..]
            | [b"INFO" | b"TIME" | b"DBSIZE" | b"ROLE", ..]
            | [b"MEMORY", b"USAGE", ..]
            | [b"CLIENT", b"CACHING", ..]
            | [b"CONFIG", b"GET", ..] => Self::Read,
            [b"MULTI", ..] => Self::Multi,
            [b"EXEC" | b"DISCARD", ..] => Self::Exec,
            _ => Self::Write,
        }
    }
}

pub(super) enum Route {
    /// Where the key lies in `Batch::keys`. It is hashed only on a cluster.
    Key(Range<usize>),
    Primary(usize),
}

pub(super) struct Command {
    /// Where it starts in `Batch::bytes`.
    start: usize,
    pub route: Route,
    pub kind: Kind,
}

/// A pipeline, packed as it is built. Commands for one node keep their order.
#[derive(Default)]
pub struct Batch<'a> {
    bytes: Vec<u8>,
    /// Large payloads, each with the place in `bytes` where it belongs.
    attached: Vec<(usize, &'a [u8])>,
    pub(super) keys: Vec<u8>,
    pub(super) commands: Vec<Command>,
    pub(super) writes: bool,
    /// Whether losing its writes in a failover could leave a stale value, as losing bookkeeping cannot.
    pub(super) has_changes: bool,
    /// The index of the last WATCH.
    pub(super) watch: Option<usize>,
    pub(super) continuing: bool,
}

impl<'a> Batch<'a> {
    /// An empty pipeline.
    pub fn new() -> Self {
        Self { bytes: Vec::with_capacity(1000), keys: Vec::with_capacity(250), ..Self::default() }
    }

    /// A pipeline that follows a WATCH. It runs on the same connections or fails: it never
    /// reconnects, is never sent again and follows no redirect.
    pub fn continuing() -> Self {
        Self { continuing: true, ..Self::default() }
    }

    /// Adds a command, named in capitals, for the node that holds the key `route`, and returns the index of
    /// its reply. MULTI and EXEC take the route of the commands between them.
    pub fn push(&mut self, route: &[u8], args: &[&[u8]]) -> usize {
        self.begin(route, args, 0)
    }

    /// [`Self::push`] for a command that has `more` arguments, which are to be added next.
    pub fn begin(&mut self, route: &[u8], args: &[&[u8]], more: usize) -> usize {
        let start = self.keys.len();
        self.keys.extend_from_slice(route);
        self.add(Route::Key(start..self.keys.len()), args, more)
    }

    /// Adds an argument to the last command.
    #[inline]
    pub fn argument(&mut self, bytes: &[u8]) {
        resp::encode_argument(&mut self.bytes, bytes);
    }

    /// Adds an argument that is `head` followed by `payload`.
    pub fn joined_argument(&mut self, head: &[u8], payload: &'a [u8]) {
        resp::encode_length(&mut self.bytes, b'$', head.len() + payload.len());
        self.bytes.extend_from_slice(head);
        match payload.len() {
            ..LARGE_BYTES => self.bytes.extend_from_slice(payload),
            _ => self.attached.push((self.bytes.len(), payload)),
        }
        self.bytes.extend_from_slice(b"\r\n");
    }

    /// Adds a command for one of [`Link::primaries`](super::Link::primaries).
    pub fn push_to(&mut self, primary: usize, args: &[&[u8]]) -> usize {
        self.add(Route::Primary(primary), args, 0)
    }

    /// Says that it changes or invalidates cache entries, so that the link remembers which primary got it.
    pub fn mark_as_change(&mut self) {
        self.has_changes = true;
    }

    /// The number of commands.
    pub fn len(&self) -> usize {
        self.commands.len()
    }

    /// Whether there is no command.
    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    /// The bytes of some commands.
    pub(super) fn pieces(&self, commands: Range<usize>) -> SmallVec<IoSlice<'_>, 3> {
        let start_of = |index: usize| self.commands.get(index).map_or(self.bytes.len(), |next| next.start);
        let (mut start, end) = (start_of(commands.start), start_of(commands.end));
        let first = self.attached.partition_point(|&(at, _)| at < start);
        let mut pieces = SmallVec::new();
        for &(at, payload) in self.attached[first..].iter().take_while(|&&(at, _)| at < end) {
            pieces.extend([&self.bytes[start..at], payload].map(IoSlice::new));
            start = at;
        }
        pieces.push(IoSlice::new(&self.bytes[start..end]));
        pieces
    }

    fn add(&mut self, route: Route, args: &[&[u8]], more: usize) -> usize {
        let kind = Kind::of(args);
        self.writes |= kind != Kind::Read;
        if let [b"WATCH", ..] = args {
            self.watch = Some(self.len());
        }
        self.commands.push(Command { start: self.bytes.len(), route, kind });
        resp::encode_length(&mut self.bytes, b'*', args.len() + more);
        args.iter().for_each(|arg| self.argument(arg));
        self.commands.len() - 1
    }
}

/// The answers to a [`Batch`].
#[derive(Debug, Default)]
pub struct Replies {
    /// One per command. A command that the server refused has a `Value::ServerError`.
    pub values: Vec<Value>,
    /// Per key, the replies with a lower index than this were followed by its invalidation.
    pub(super) invalidated: HashMap<Vec<u8>, usize>,
    /// The same for all keys at once.
    pub(super) all_invalidated: usize,
}

impl Replies {
    /// Whether what reply `index` said about `key` must not be kept, because an invalidation
    /// followed it or a redirect left it untracked.
    pub fn invalidated_after(&self, index: usize, key: &[u8]) -> bool {
        index < self.all_invalidated || self.invalidated.get(key).is_some_and(|&before| index < before)
    }
}
