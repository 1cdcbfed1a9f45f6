//! Name resolution that can be abandoned. `getaddrinfo` takes no timeout, so it runs on a thread.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, TryRecvError};

use super::sys;

/// The addresses of a host that needs no lookup.
pub fn literal(host: &str, port: u16) -> Option<Vec<SocketAddr>> {
    if host.eq_ignore_ascii_case("localhost") {
        return Some(vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]);
    }
    host.parse::<IpAddr>().ok().map(|ip| vec![(ip, port).into()])
}

/// A lookup under way.
pub struct Lookup {
    result: Receiver<io::Result<Vec<SocketAddr>>>,
    /// Becomes readable when the thread drops the other end.
    finished: UnixStream,
}

impl Lookup {
    pub fn start(host: &str, port: u16) -> io::Result<Self> {
        let (finished, signal) = UnixStream::pair()?;
        let (sender, result) = mpsc::channel();
        let target = (host.to_owned(), port);
        sys::without_signals(|| {
            std::thread::Builder::new().name("ocp-resolve".into()).spawn(move || {
                // Nobody listens any more if the lookup timed out.
                let _ = sender.send(target.to_socket_addrs().map(Iterator::collect));
                drop(signal);
            })
        })?;
        Ok(Self { result, finished })
    }

    /// The addresses, or `None` while the resolver is still working.
    pub fn finish(&self) -> io::Result<Option<Vec<SocketAddr>>> {
        match self.result.try_recv() {
            Ok(addresses) => addresses.map(Some),
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => {
                Err(io::Error::other("the name lookup ended without a result"))
            }
        }
    }

    pub fn descriptor(&self) -> RawFd {
        self.finished.as_raw_fd()
    }
}
