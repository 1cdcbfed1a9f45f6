//! A byte stream over TCP or a unix socket, with or without TLS. No call here ever blocks.
//!
//! Dropping a transport only closes its descriptor: no shutdown and no TLS goodbye, which would
//! also end the connection for a process that shares it after a fork.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use rustls::ClientConnection;
use socket2::{SockAddr, Socket, TcpKeepalive, Type};

use super::resolve::{self, Lookup};
use crate::config::Address;

/// How long one of a host's addresses is tried while others are waiting.
const ATTEMPT: Duration = Duration::from_millis(300);
/// Keeps NAT and load-balancer entries alive, which would otherwise vanish without a word.
const KEEPALIVE: Duration = Duration::from_secs(60);
/// The kernel's limit for one call.
const MOST_PIECES: usize = 1024;

enum State {
    Resolving(Lookup),
    Connecting { socket: Socket, since: Instant, untried: Vec<SockAddr> },
    Open(Socket),
    Closed,
}

pub struct Transport {
    state: State,
    tls: Option<Box<ClientConnection>>,
}

impl Transport {
    pub fn open(address: &Address, tls: Option<ClientConnection>) -> io::Result<Self> {
        let state = match address {
            Address::Unix(path) => connect(vec![SockAddr::unix(path)?])?,
            Address::Tcp { host, port } => match resolve::literal(host, *port) {
                Some(addresses) => connect(candidates(addresses))?,
                None => State::Resolving(Lookup::start(host, *port)?),
            },
        };
        Ok(Self { state, tls: tls.map(Box::new) })
    }

    pub fn closed() -> Self {
        Self { state: State::Closed, tls: None }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Open(_))
    }

    /// Takes the next step towards an open socket, and says whether there is one.
    pub fn establish(&mut self) -> io::Result<bool> {
        while !self.is_open() {
            self.state = match std::mem::replace(&mut self.state, State::Closed) {
                State::Resolving(lookup) => match lookup.finish()? {
                    Some(addresses) => connect(candidates(addresses))?,
                    None => {
                        self.state = State::Resolving(lookup);
                        return Ok(false);
                    }
                },
                State::Connecting { socket, since, untried } => match socket.take_error()? {
                    Some(error) if untried.is_empty() => return Err(error),
                    Some(_) => connect(untried)?,
                    None if socket.peer_addr().is_ok() => State::Open(socket),
                    None if !untried.is_empty() && since.elapsed() > ATTEMPT => connect(untried)?,
                    None => {
                        self.state = State::Connecting { socket, since, untried };
                        return Ok(false);
                    }
                },
                State::Open(_) | State::Closed => return Err(ErrorKind::NotConnected.into()),
            };
        }
        Ok(true)
    }

    /// What to wait for before the next call can make progress.
    pub fn interest(&self, has_output: bool) -> libc::pollfd {
        let (fd, events) = match &self.state {
            State::Resolving(lookup) => (lookup.descriptor(), libc::POLLIN),
            State::Connecting { socket, .. } => (socket.as_raw_fd(), libc::POLLOUT),
            State::Open(socket) => {
                let writing = match &self.tls {
                    Some(tls) => tls.wants_write() || (has_output && !tls.is_handshaking()),
                    None => has_output,
                };
                (socket.as_raw_fd(), if writing { libc::POLLIN | libc::POLLOUT } else { libc::POLLIN })
            }
            State::Closed => (-1, 0),
        };
        libc::pollfd { fd, events, revents: 0 }
    }

    /// Whether received bytes can wait inside the transport, where `poll` does not see them.
    pub fn buffers(&self) -> bool {
        self.tls.is_some()
    }

    /// Sends what fits and returns how much that was. With no bytes, it only flushes.
    pub fn send(&mut self, pieces: &[IoSlice<'_>]) -> io::Result<usize> {
        let State::Open(socket) = &self.state else { return Ok(0) };
        let Some(tls) = &mut self.tls else {
            let sent = match pieces {
                _ if pieces.iter().all(|piece| piece.is_empty()) => return Ok(0),
                [piece] => Wire(socket).write(piece),
                _ => Wire(socket).write_vectored(&pieces[..pieces.len().min(MOST_PIECES)]),
            };
            return Ok(ready(sent)?.unwrap_or(0));
        };
        flush(tls, socket)?;
        let taken = tls.writer().write_vectored(pieces)?;
        flush(tls, socket)?;
        Ok(taken)
    }

    /// Reads what has arrived, `None` if nothing has. The end of the stream is an error.
    pub fn receive(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        let State::Open(socket) = &self.state else { return Ok(None) };
        let received = match &mut self.tls {
            None => ready((&*socket).read(buffer))?,
            Some(tls) => loop {
                if let Some(count) = ready(tls.reader().read(buffer))? {
                    break Some(count);
                }
                if ready(tls.read_tls(&mut &*socket))?.is_none() {
                    break None;
                }
                tls.process_new_packets().map_err(|error| {
                    io::Error::new(ErrorKind::InvalidData, format!("TLS failed: {error}"))
                })?;
                flush(tls, socket)?;
            },
        };
        if received == Some(0) { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(received) }
    }
}

/// Last first, so that `pop` follows the resolver's order.
fn candidates(addresses: Vec<SocketAddr>) -> Vec<SockAddr> {
    addresses.into_iter().rev().map(SockAddr::from).collect()
}

fn connect(mut untried: Vec<SockAddr>) -> io::Result<State> {
    let mut first_error = None;
    while let Some(address) = untried.pop() {
        match start_connecting(&address) {
            Ok(socket) => return Ok(State::Connecting { socket, since: Instant::now(), untried }),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or_else(|| io::Error::other("its name has no address")))
}

fn start_connecting(address: &SockAddr) -> io::Result<Socket> {
    // `Socket::new` sets close-on-exec.
    let socket = Socket::new(address.domain(), Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    if !address.is_unix() {
        socket.set_tcp_nodelay(true)?;
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    }
    match socket.connect(address) {
        Err(error) if !matches!(error.raw_os_error(), Some(libc::EINPROGRESS | libc::EINTR)) => Err(error),
        _ => Ok(socket),
    }
}

fn flush(tls: &mut ClientConnection, socket: &Socket) -> io::Result<()> {
    while tls.wants_write() && ready(tls.write_tls(&mut Wire(socket)))?.is_some_and(|count| count > 0) {}
    Ok(())
}

/// Turns "try again later" into `None`.
fn ready(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(None),
        other => other.map(Some),
    }
}

/// Writes without raising SIGPIPE, whatever the process has done with that signal.
struct Wire<'a>(&'a Socket);

impl Write for Wire<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send_with_flags(bytes, libc::MSG_NOSIGNAL)
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        self.0.send_vectored_with_flags(slices, libc::MSG_NOSIGNAL)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
