//! A connection to a data server, and the handshake that finds out what that server allows.

use std::time::Instant;

use redis::Value;

use super::cluster::{State, View};
use super::connection::Connection;
use super::error::{Cause, LinkError};
use super::eviction::MemoryUsage;
use super::network::Network;
use super::resp::{self, is_error};
use super::server_clock::{ClockSample, SendTime};
use crate::clock::MILLISECOND;
use crate::config::{Address, Credentials};

/// One command that the link sends by itself: in the handshake, the request-start check or after a pipeline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Login,
    Hello,
    Select,
    Tracking,
    /// Lets a command be left out of the tracking. Refused, it leaves the tracking as it was.
    OptOut,
    ServerInfo,
    ReplicationInfo,
    MemoryInfo,
    Time,
    Role,
    Slots,
    Nodes,
    /// A read inside the prefix: the server is refused here if it is loading or wants a password.
    Probe,
    Ping,
    /// CLUSTER NODES, to compare with the known view.
    ClusterState,
    /// Queued by [`Node::ask_with_arguments`].
    Touch,
}

impl Step {
    /// Whether the cache works without it.
    pub fn is_optional(self) -> bool {
        !matches!(self, Self::Login | Self::Select | Self::Slots | Self::Probe)
    }
}

/// What the handshake learned.
#[derive(Default)]
pub struct Facts {
    pub resp3: bool,
    pub tracking: bool,
    pub opt_out: bool,
    pub name: Option<String>,
    pub version: Option<String>,
    pub replication_id: Option<String>,
    pub run_id: Option<String>,
    /// False if `master_replid2` is zero. A promotion sets it, and any other change of the id clears it.
    pub may_be_promoted: bool,
    pub connection_id: Option<u64>,
    pub memory: Option<MemoryUsage>,
    /// The last reading of the clock, until the link applies it.
    pub clock_sample: Option<ClockSample>,
    pub answers_time: bool,
    pub has_time_in_info: bool,
    pub closes_on_unknown_commands: bool,
    /// Whether the last [`Step::ClusterState`] differed from `view`.
    pub has_outdated_view: bool,
    pub clustered: bool,
    pub replica: bool,
    pub writable_replica: bool,
    pub answers_role: bool,
    pub view: Option<View>,
}

pub struct Node {
    pub connection: Connection,
    pub facts: Facts,
    pub dialled_at: Instant,
    /// Whether the link chose this server although it is a replica, because it accepts writes.
    pub is_accepted_replica: bool,
    asked: Vec<Step>,
    asked_at: SendTime,
}

impl Node {
    pub fn dial(network: &mut Network, address: &Address) -> Self {
        Self {
            dialled_at: Instant::now(),
            connection: network.dial(address),
            facts: Facts::default(),
            is_accepted_replica: false,
            asked: Vec::new(),
            asked_at: SendTime::default(),
        }
    }

    pub fn address(&self) -> &Address {
        &self.connection.address
    }

    /// Queues the steps that apply. Call [`Node::learn`] once they are answered.
    pub fn ask(&mut self, steps: &[Step], network: &Network, probe_key: &[u8]) {
        let (connection, endpoint) = (&mut self.connection, &network.endpoint);
        self.asked_at = SendTime::now();
        for &step in steps {
            match step {
                Step::Login if connection.queue_login(&endpoint.credentials) => {}
                Step::Select if endpoint.database != 0 => {
                    connection.queue(&[b"SELECT", endpoint.database.to_string().as_bytes()]);
                }
                Step::Login | Step::Select | Step::Touch => continue,
                Step::Hello => connection.queue(&[b"HELLO", b"3"]),
                Step::Tracking => connection.queue(&[b"CLIENT", b"TRACKING", b"ON"]),
                Step::OptOut => connection.queue(&[b"CLIENT", b"TRACKING", b"ON", b"OPTOUT"]),
                Step::ServerInfo => connection.queue(&[b"INFO", b"server"]),
                Step::ReplicationInfo => connection.queue(&[b"INFO", b"replication"]),
                Step::MemoryInfo => connection.queue(&[b"INFO", b"memory"]),
                Step::Ping => connection.queue(&[b"PING"]),
                Step::Time => connection.queue(&[b"TIME"]),
                Step::Role => connection.queue(&[b"ROLE"]),
                Step::Slots => connection.queue(&[b"CLUSTER", b"SLOTS"]),
                Step::Nodes | Step::ClusterState => connection.queue(&[b"CLUSTER", b"NODES"]),
                Step::Probe => connection.queue(&[b"EXISTS", probe_key]),
            }
            self.asked.push(step);
        }
    }

    /// Queues `command`, whose reply is that of `step`.
    pub fn ask_with_arguments(&mut self, step: Step, command: &[&[u8]]) {
        self.connection.queue(command);
        self.asked.push(step);
    }

    /// Reads the answers to [`Node::ask`].
    pub fn learn(&mut self, credentials: &Credentials) -> Result<(), LinkError> {
        let asked = std::mem::take(&mut self.asked);
        let replies = std::mem::take(&mut self.connection.replies);
        // A server may hang up after a failed login, and the login is then the better explanation.
        if let (Some(Step::Login), Some(reply)) = (asked.first(), replies.first()) {
            check_login(self.address(), reply, credentials)?;
        }
        self.connection.check()?;
        if let Some(error) =
            replies.iter().rev().find_map(|reply| LinkError::from_reply(self.address(), reply))
        {
            return Err(error);
        }
        asked.into_iter().zip(&replies).try_for_each(|(step, reply)| self.note(step, reply))
    }

    /// The cheapest allowed command that tells the role.
    pub fn get_role_step(&self) -> Option<Step> {
        match &self.facts {
            Facts { answers_role: true, .. } => Some(Step::Role),
            Facts { resp3: true, .. } => Some(Step::Hello),
            Facts { replication_id: Some(_), .. } => Some(Step::ReplicationInfo),
            _ => None,
        }
    }

    /// The cheapest allowed command that tells the time.
    pub fn get_clock_step(&self) -> Option<Step> {
        match &self.facts {
            Facts { answers_time: true, .. } => Some(Step::Time),
            Facts { has_time_in_info: true, .. } => Some(Step::ServerInfo),
            _ => None,
        }
    }

    /// Fails if the server last reported that it has been demoted.
    pub fn check_role(&self) -> Result<(), LinkError> {
        if self.facts.replica && !self.is_accepted_replica {
            return Err(LinkError::at(self.address(), Cause::Unavailable, "has become a replica"));
        }
        Ok(())
    }

    fn note(&mut self, step: Step, reply: &Value) -> Result<(), LinkError> {
        let (facts, address) = (&mut self.facts, &self.connection.address);
        if let Value::ServerError(error) = reply {
            // An ACL can change while the connection lasts.
            match step {
                Step::Role => facts.answers_role = false,
                Step::Time => facts.answers_time = false,
                Step::ServerInfo => facts.has_time_in_info = false,
                Step::MemoryInfo => facts.memory = None,
                Step::ClusterState => facts.has_outdated_view = true,
                Step::Touch => return Ok(()),
                _ => {}
            }
            let refused = match step {
                Step::Select => "the database number",
                Step::Slots => "CLUSTER SLOTS",
                _ => {
                    facts.clustered |= matches!(error.code(), "MOVED" | "ASK");
                    return Ok(());
                }
            };
            let problem =
                format!("refused {refused}: {} {:.200}", error.code(), error.details().unwrap_or_default());
            return Err(LinkError::at(address, Cause::Rejected, problem));
        }
        let hello = |name| resp::field(reply, name).and_then(resp::text);
        let info = |name| info_field(reply, name);
        match step {
            Step::Hello => {
                facts.resp3 = resp::field(reply, "proto").and_then(resp::number) == Some(3);
                facts.connection_id = resp::field(reply, "id").and_then(resp::number).map(i64::unsigned_abs);
                facts.name = hello("server").map(str::to_owned);
                facts.version = hello("version").map(str::to_owned);
                facts.clustered |= hello("mode") == Some("cluster");
                facts.replica = is_replica(reply);
                refuse_sentinel(address, hello("mode"))?;
            }
            Step::Tracking => facts.tracking = true,
            Step::OptOut => facts.opt_out = true,
            Step::ServerInfo => {
                let mode = info("redis_mode").or(info("server_mode"));
                facts.clustered |= mode == Some("cluster");
                if let Some(version) = info("valkey_version").or(info("redis_version")) {
                    facts.name = Some(info("server_name").unwrap_or("redis").to_owned());
                    facts.version = Some(version.to_owned());
                }
                facts.run_id = info("run_id").map(str::to_owned);
                let time = info("server_time_usec").and_then(|time| time.parse().ok());
                facts.has_time_in_info = time.is_some();
                facts.clock_sample = time.map(|time| ClockSample::new(time, MILLISECOND, self.asked_at));
                refuse_sentinel(address, mode)?;
            }
            Step::ReplicationInfo => {
                facts.replication_id = info("master_replid").map(str::to_owned);
                facts.may_be_promoted =
                    info("master_replid2").is_none_or(|id| id.bytes().any(|digit| digit != b'0'));
                facts.replica = is_replica(reply);
                facts.writable_replica = info("slave_read_only") == Some("0");
            }
            Step::MemoryInfo => facts.memory = parse_memory_usage(reply),
            Step::Time => {
                let sample = parse_time(reply).map(|time| ClockSample::new(time, 1, self.asked_at));
                facts.answers_time = sample.is_some();
                facts.clock_sample = sample.or(facts.clock_sample.take());
            }
            Step::ClusterState => {
                facts.has_outdated_view =
                    State::from_nodes(reply) != facts.view.as_ref().and_then(|view| view.state);
            }
            Step::Role => {
                facts.answers_role = true;
                facts.replica = is_replica(reply);
            }
            Step::Slots => facts.view = Some(View::from_slots(reply, address)?),
            Step::Nodes => {
                if let Some(view) = &mut facts.view {
                    view.add_nodes(reply);
                }
            }
            Step::Login | Step::Select | Step::Probe | Step::Ping | Step::Touch => {}
        }
        Ok(())
    }
}

/// Whether a reply to ROLE, HELLO or INFO comes from a replica.
fn is_replica(reply: &Value) -> bool {
    let role = match reply {
        Value::Array(items) => items.first().and_then(resp::text),
        Value::Map(_) => resp::field(reply, "role").and_then(resp::text),
        _ => info_field(reply, "role"),
    };
    matches!(role, Some("slave" | "replica"))
}

/// Turns a refused AUTH into an error. The server's words are left out: they can quote the password.
pub fn check_login(address: &Address, reply: &Value, credentials: &Credentials) -> Result<(), LinkError> {
    if !is_error(reply) {
        return Ok(());
    }
    let details =
        if let Value::ServerError(error) = reply { error.details() } else { None }.unwrap_or_default();
    let problem = if details.contains("without any password") || details.contains("no password is set") {
        "has no password, but one is configured"
    } else if details.starts_with("wrong number of arguments") {
        "is too old for a username"
    } else if credentials.username.is_some() {
        "refused the username or password"
    } else {
        "refused the password"
    };
    Err(LinkError::from_reply(address, reply)
        .unwrap_or_else(|| LinkError::at(address, Cause::Rejected, problem)))
}

fn refuse_sentinel(address: &Address, mode: Option<&str>) -> Result<(), LinkError> {
    if mode == Some("sentinel") {
        return Err(LinkError::at(
            address,
            Cause::Rejected,
            "is a sentinel: list it in `sentinels` and set `service`",
        ));
    }
    Ok(())
}

fn info_field<'a>(reply: &'a Value, name: &str) -> Option<&'a str> {
    let Value::BulkString(bytes) = reply else { return None };
    // Split as bytes: one line with a path that is not UTF-8 must not hide the others.
    let mut lines = bytes.split(|&byte| byte == b'\n');
    let value = lines.find_map(|line| line.strip_prefix(name.as_bytes())?.strip_prefix(b":"))?;
    str::from_utf8(value.trim_ascii_end()).ok()
}

/// A reply to TIME in microseconds.
fn parse_time(reply: &Value) -> Option<i64> {
    let [seconds, micros] = reply.as_sequence()? else { return None };
    resp::number(seconds)?.checked_mul(1_000_000)?.checked_add(resp::number(micros)?)
}

fn parse_memory_usage(reply: &Value) -> Option<MemoryUsage> {
    Some(MemoryUsage {
        used_bytes: info_field(reply, "used_memory")?.parse().ok()?,
        max_bytes: info_field(reply, "maxmemory")?.parse().ok()?,
        policy: info_field(reply, "maxmemory_policy")?.to_owned(),
    })
}
