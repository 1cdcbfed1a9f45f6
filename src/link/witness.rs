//! The servers that say which one is the primary: the sentinels, or a primary and its replicas.
//!
//! A primary that has been replaced goes on calling itself one until it is told, so its own word
//! is not enough. All witnesses are asked in parallel. One that is slow is waited for once, briefly,
//! and after that only when it has caught up.

use std::time::{Duration, Instant};

use redis::Value;

use super::connection::Connection;
use super::error::{Cause, LinkError};
use super::network::Network;
use super::{node, resp};
use crate::config::{Address, Credentials, Endpoint, Topology};

/// How long a witness that failed is left alone.
const PAUSE: Duration = Duration::from_secs(2);

struct Witness {
    address: Address,
    connection: Option<Connection>,
    /// Whether the reply to AUTH comes before the answer.
    logging_in: bool,
    /// Whether it has been asked the current question.
    asked: bool,
    /// Whether it answered the last question in time.
    prompt: bool,
    retry_at: Option<Instant>,
    /// Whom it named last.
    named: Option<Address>,
}

struct Answer {
    primary: Option<Address>,
    epoch: i64,
    is_new: bool,
}

pub struct Witnesses {
    all: Vec<Witness>,
    /// The sentinels' name for the primary; `None` when the witnesses are the data servers.
    service: Option<String>,
    credentials: Credentials,
}

impl Witnesses {
    pub fn new(endpoint: &Endpoint) -> Option<Self> {
        let (addresses, service, credentials) = match &endpoint.topology {
            Topology::Sentinel { sentinels, service, credentials } => {
                (sentinels, Some(service.clone()), credentials)
            }
            Topology::Replicated(servers) if servers.len() > 1 => (servers, None, &endpoint.credentials),
            _ => return None,
        };
        let witness = |address: &Address| Witness {
            address: address.clone(),
            connection: None,
            logging_in: false,
            asked: false,
            prompt: true,
            retry_at: None,
            named: None,
        };
        Some(Self { all: addresses.iter().map(witness).collect(), service, credentials: credentials.clone() })
    }

    pub fn disconnect(&mut self) {
        for witness in &mut self.all {
            witness.connection = None;
            witness.asked = false;
        }
    }

    /// The witnesses that did not answer their last question.
    pub fn silent(&self) -> impl Iterator<Item = &Address> {
        self.all.iter().filter(|witness| !witness.prompt).map(|witness| &witness.address)
    }

    /// Finds the primary, in one round trip.
    pub fn discover(&mut self, network: &mut Network) -> Result<Address, LinkError> {
        for witness in &mut self.all {
            witness.prompt = true;
            witness.retry_at = None;
        }
        self.ask(network, None);
        network.round_trips += 1;
        let answers = self.collect(network, true)?;
        let mut named: Vec<_> =
            answers.iter().filter_map(|answer| Some((answer.epoch, answer.primary.as_ref()?))).collect();
        if self.service.is_some() {
            let votes =
                |address| answers.iter().filter(|answer| answer.primary.as_ref() == Some(address)).count();
            named.sort_by_key(|&(epoch, address)| std::cmp::Reverse((epoch, votes(address))));
        } else if let [(_, one), (_, other), ..] = named[..] {
            let problem = format!("both {one} and {other} in `servers` are primaries; make one a replica");
            return Err(LinkError::new(Cause::Unavailable, problem));
        }
        // With no claim (ROLE may be denied), the handshake tells whether the declared primary is one.
        let chosen = named.first().map(|&(_, address)| address).or(network.configured().first());
        chosen.cloned().ok_or_else(|| LinkError::new(Cause::Rejected, "no Redis server is configured"))
    }

    /// Sends the question without waiting. `primary` is the one in use, if any.
    pub fn ask(&mut self, network: &mut Network, primary: Option<&Address>) {
        for witness in &mut self.all {
            witness.asked = false;
            if Some(&witness.address) == primary {
                witness.connection = None;
                continue;
            }
            let Some(connection) = witness.free_connection(network, &self.credentials) else { continue };
            match &self.service {
                None => connection.queue(&[b"ROLE"]),
                Some(service) => {
                    connection.queue(&[b"SENTINEL", b"get-master-addr-by-name", service.as_bytes()]);
                    if primary.is_none() {
                        connection.queue(&[b"SENTINEL", b"master", service.as_bytes()]);
                    }
                }
            }
            connection.flush();
            witness.asked = true;
        }
    }

    /// Collects the answers to [`Witnesses::ask`], and fails if one has newly named another primary.
    pub fn confirm(&mut self, network: &Network, primary: &Address) -> Result<(), LinkError> {
        let answers = self.collect(network, self.service.is_some())?;
        let mut news = answers.into_iter().filter(|answer| answer.is_new).filter_map(|answer| answer.primary);
        match news.find(|named| named != primary) {
            Some(named) => {
                Err(LinkError::at(primary, Cause::Unavailable, format_args!("was replaced by {named}")))
            }
            None => Ok(()),
        }
    }

    fn collect(&mut self, network: &Network, need_one: bool) -> Result<Vec<Answer>, LinkError> {
        let asked = self.all.iter_mut().filter(|witness| witness.asked);
        let (prompt, mut connections): (Vec<_>, Vec<_>) =
            asked.filter_map(|witness| Some((witness.prompt, witness.connection.as_mut()?))).unzip();
        connections.iter_mut().for_each(|connection| connection.receive());
        let grace = network.endpoint.read_timeout / 4;
        network.wait(&mut connections, |connections, waited| {
            let expected =
                connections.iter().zip(&prompt).any(|(connection, &prompt)| prompt && connection.is_busy());
            (!need_one || connections.iter().any(|connection| connection.is_done()))
                && (!expected || waited > grace)
        });
        let (mut answers, mut errors) = (Vec::new(), Vec::new());
        for witness in self.all.iter_mut().filter(|witness| witness.asked) {
            match witness.answer(self.service.as_deref(), &self.credentials) {
                Ok(answer) => answers.extend(answer),
                Err(error) => errors.push(error),
            }
        }
        if answers.is_empty() && need_one {
            let worst = errors
                .into_iter()
                .min_by_key(|error| (error.cause != Cause::Timeout, error.cause != Cause::Rejected));
            let error = worst.unwrap_or_else(|| LinkError::new(Cause::Unreachable, "none is connected"));
            let who = if self.service.is_some() { "sentinel" } else { "server" };
            return Err(LinkError::new(error.cause, format_args!("no {who} named the primary: {error}")));
        }
        Ok(answers)
    }
}

impl Witness {
    /// The connection, unless it still owes an older answer or failed a moment ago.
    fn free_connection(
        &mut self,
        network: &mut Network,
        credentials: &Credentials,
    ) -> Option<&mut Connection> {
        if let Some(connection) = &mut self.connection {
            connection.flush();
            connection.drain();
            if connection.is_busy() && connection.active_at.elapsed() < network.timeout(connection) {
                return None;
            }
            if connection.is_done() {
                connection.replies.clear();
                self.logging_in = false;
                self.prompt = true;
            } else {
                self.connection = None;
            }
        }
        if self.connection.is_none() && self.retry_at.is_none_or(|at| at <= Instant::now()) {
            let connection = self.connection.insert(network.dial(&self.address));
            self.logging_in = connection.queue_login(credentials);
        }
        self.connection.as_mut()
    }

    /// `None` while the answer is outstanding.
    fn answer(
        &mut self,
        service: Option<&str>,
        credentials: &Credentials,
    ) -> Result<Option<Answer>, LinkError> {
        self.prompt = false;
        let Some(connection) = self.connection.as_mut().filter(|connection| !connection.is_busy()) else {
            return Ok(None);
        };
        let replies = std::mem::take(&mut connection.replies);
        let (login, replies) = replies.split_at(usize::from(self.logging_in).min(replies.len()));
        let read = login
            .iter()
            .try_for_each(|reply| node::check_login(&self.address, reply, credentials))
            .and_then(|()| connection.check())
            .and_then(|()| named_primary(&self.address, replies.first().unwrap_or(&Value::Nil), service));
        let primary = read.inspect_err(|_| {
            self.connection = None;
            self.retry_at = Some(Instant::now() + PAUSE);
        })?;
        self.prompt = true;
        let epoch = replies.get(1).and_then(|state| resp::number(resp::field(state, "config-epoch")?));
        let is_new = std::mem::replace(&mut self.named, primary.clone()) != primary;
        Ok(Some(Answer { primary, epoch: epoch.unwrap_or(0), is_new }))
    }
}

fn named_primary(
    witness: &Address,
    reply: &Value,
    service: Option<&str>,
) -> Result<Option<Address>, LinkError> {
    if let Some(error) = LinkError::from_reply(witness, reply) {
        return Err(error);
    }
    let first = reply.as_sequence().and_then(<[Value]>::first).and_then(resp::text);
    let Some(service) = service else { return Ok((first == Some("master")).then(|| witness.clone())) };
    let port = reply.as_sequence().and_then(|items| u16::try_from(resp::number(items.get(1)?)?).ok());
    let problem = match (first, port, reply) {
        (Some(host), Some(port), _) => return Ok(Some(Address::Tcp { host: host.to_owned(), port })),
        (_, _, Value::ServerError(error)) => {
            format!("refused SENTINEL: {} {:.200}", error.code(), error.details().unwrap_or_default())
        }
        _ => format!("does not know the service {service:?}"),
    };
    Err(LinkError::at(witness, Cause::Rejected, problem))
}
