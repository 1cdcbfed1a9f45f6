//! RESP2 and RESP3 on the wire.
//!
//! The decoder takes bytes as they arrive, which a socket that is never read blocking needs, and
//! lifts out pushes that Redis 6 sends in the middle of another reply.

use core::fmt::NumBuffer;
use std::io;

use redis::Value;

/// The longest line (a header, status or error) that a reply may hold.
pub const MAX_LINE: usize = 32 * 1024;
/// The most memory that one decoded reply may take.
const MAX_REPLY: usize = 1 << 30;
const MAX_DEPTH: usize = 32;
/// What is allocated on a header's word alone, before the bytes have arrived.
const MAX_RESERVED: usize = 16 << 20;
const PREFAULTED_FROM: usize = 64 << 10;

/// Appends one command.
pub fn encode(out: &mut Vec<u8>, args: &[&[u8]]) {
    encode_length(out, b'*', args.len());
    args.iter().for_each(|arg| encode_argument(out, arg));
}

/// Appends one argument of a command.
#[inline]
pub fn encode_argument(out: &mut Vec<u8>, arg: &[u8]) {
    out.reserve(arg.len() + 16);
    encode_length(out, b'$', arg.len());
    out.extend_from_slice(arg);
    out.extend_from_slice(b"\r\n");
}

/// Appends the line that starts a command (`*`) or an argument (`$`).
#[inline]
pub fn encode_length(out: &mut Vec<u8>, marker: u8, length: usize) {
    out.push(marker);
    out.extend_from_slice(length.format_into(&mut NumBuffer::new()).as_bytes());
    out.extend_from_slice(b"\r\n");
}

/// A string reply as text.
pub fn text(value: &Value) -> Option<&str> {
    match value {
        Value::BulkString(bytes) => str::from_utf8(bytes).ok(),
        Value::SimpleString(text) => Some(text),
        _ => None,
    }
}

/// An integer reply, or a string that holds one.
pub fn number(value: &Value) -> Option<i64> {
    match value {
        Value::Int(number) => Some(*number),
        other => text(other)?.parse().ok(),
    }
}

/// The value of `name` in a map, which RESP2 sends as a flat array.
pub fn field<'a>(map: &'a Value, name: &str) -> Option<&'a Value> {
    map.as_map_iter()?.find(|(key, _)| text(key) == Some(name)).map(|(_, value)| value)
}

/// Whether the server refused the command.
pub fn is_error(value: &Value) -> bool {
    matches!(value, Value::ServerError(_))
}

/// One complete message from the server.
#[derive(Debug, PartialEq)]
pub enum Frame {
    /// The answer to a command. Verbatim strings arrive as bulk strings, as they do in RESP2.
    Reply(Value),
    /// A message that no command asked for.
    Push {
        /// Its kind, then its arguments.
        items: Vec<Value>,
        /// Whether it interrupted a reply, which is then the next one to complete.
        inside_reply: bool,
    },
}

struct Aggregate {
    marker: u8,
    length: usize,
    items: Vec<Value>,
}

struct Blob {
    marker: u8,
    length: usize,
    bytes: Vec<u8>,
}

/// A resumable reply decoder.
#[derive(Default)]
pub struct Decoder {
    open: Vec<Aggregate>,
    blob: Option<Blob>,
    size: usize,
}

impl Decoder {
    /// Decodes what it can and returns how many bytes it used. The rest, at most [`MAX_LINE`] bytes,
    /// must be offered again with more. After an error the stream is lost.
    pub fn feed(&mut self, input: &[u8], emit: &mut impl FnMut(Frame)) -> io::Result<usize> {
        let mut rest = input;
        loop {
            if let Some(mut blob) = self.blob.take() {
                let (bytes, after) = rest.split_at(rest.len().min(blob.length - blob.bytes.len()));
                blob.bytes.extend_from_slice(bytes);
                rest = after;
                if rest.len() < 2 {
                    self.blob = Some(blob);
                    break;
                }
                rest = rest.strip_prefix(b"\r\n").ok_or_else(malformed)?;
                let value = blob.into_value()?;
                self.complete(value, emit);
                continue;
            }
            let Some(end) = rest.iter().take(MAX_LINE).position(|&byte| byte == b'\n') else {
                if rest.len() >= MAX_LINE {
                    return Err(malformed());
                }
                break;
            };
            let [marker, line @ .., b'\r'] = &rest[..end] else { return Err(malformed()) };
            rest = &rest[end + 1..];
            self.line(*marker, line, emit)?;
        }
        Ok(input.len() - rest.len())
    }

    fn line(&mut self, marker: u8, line: &[u8], emit: &mut impl FnMut(Frame)) -> io::Result<()> {
        self.spend(line.len() + size_of::<Value>())?;
        let value = match (marker, line) {
            (b'_', _) | (b'$' | b'*', b"-1") => Value::Nil,
            (b'$' | b'=' | b'!', _) => {
                let length: usize = parse(line)?;
                self.spend(length)?;
                let mut bytes = Vec::with_capacity(length.min(MAX_RESERVED));
                if length >= PREFAULTED_FROM {
                    super::sys::prefault(&mut bytes);
                }
                self.blob = Some(Blob { marker, length, bytes });
                return Ok(());
            }
            (b'+', b"OK") => Value::Okay,
            (b'+', _) => Value::SimpleString(String::from_utf8_lossy(line).into_owned()),
            (b':', _) => Value::Int(parse(line)?),
            (b'-', _) => server_error(line)?,
            (b'*' | b'~' | b'>' | b'%' | b'|', _) => {
                let per_entry = if matches!(marker, b'%' | b'|') { 2 } else { 1 };
                let length = parse::<usize>(line)?.saturating_mul(per_entry);
                if self.open.len() == MAX_DEPTH || length > MAX_REPLY / size_of::<Value>() {
                    return Err(too_large());
                }
                self.open.push(Aggregate { marker, length, items: Vec::with_capacity(length.min(16_384)) });
                self.close_finished(emit);
                return Ok(());
            }
            (b',', _) => Value::Double(parse(line)?),
            (b'#', b"t" | b"f") => Value::Boolean(line == b"t"),
            (b'(', _) => Value::BulkString(line.to_vec()),
            _ => return Err(malformed()),
        };
        self.complete(value, emit);
        Ok(())
    }

    fn spend(&mut self, bytes: usize) -> io::Result<()> {
        self.size = self.size.saturating_add(bytes);
        if self.size > MAX_REPLY { Err(too_large()) } else { Ok(()) }
    }

    fn complete(&mut self, value: Value, emit: &mut impl FnMut(Frame)) {
        self.deliver(value, emit);
        self.close_finished(emit);
    }

    fn deliver(&mut self, value: Value, emit: &mut impl FnMut(Frame)) {
        match self.open.last_mut() {
            Some(parent) => parent.items.push(value),
            None => emit(Frame::Reply(value)),
        }
    }

    fn close_finished(&mut self, emit: &mut impl FnMut(Frame)) {
        while let Some(Aggregate { marker, items, .. }) =
            self.open.pop_if(|top| top.items.len() == top.length)
        {
            match marker {
                b'>' => emit(Frame::Push { items, inside_reply: !self.open.is_empty() }),
                b'|' => {}
                b'~' => self.deliver(Value::Set(items), emit),
                b'%' => {
                    let mut items = items.into_iter();
                    let pairs = std::iter::from_fn(|| items.next().zip(items.next())).collect();
                    self.deliver(Value::Map(pairs), emit);
                }
                _ => self.deliver(Value::Array(items), emit),
            }
        }
        if self.open.is_empty() {
            self.size = 0;
        }
    }
}

impl Blob {
    fn into_value(mut self) -> io::Result<Value> {
        match self.marker {
            b'!' => return server_error(&self.bytes),
            b'=' => drop(self.bytes.drain(..self.length.min("txt:".len()))),
            _ => {}
        }
        Ok(Value::BulkString(self.bytes))
    }
}

/// The `redis` crate builds its error values only by parsing them.
fn server_error(message: &[u8]) -> io::Result<Value> {
    let line = format!("-{}\r\n", String::from_utf8_lossy(message).replace(['\r', '\n'], " "));
    redis::parse_redis_value(line.as_bytes()).map_err(|_| malformed())
}

fn parse<T: std::str::FromStr>(line: &[u8]) -> io::Result<T> {
    str::from_utf8(line).ok().and_then(|text| text.parse().ok()).ok_or_else(malformed)
}

fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its reply is not in the Redis protocol")
}

fn too_large() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its reply is over 1 GiB or 32 levels deep")
}
