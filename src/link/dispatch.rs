//! Runs a batch: splits it by node, follows redirects, and decides what may be sent again.

use std::ops::Range;
use std::time::{Duration, Instant};

use redis::Value;

use super::batch::{Batch, Kind, Replies, Route};
use super::cluster::{Redirect, slot};
use super::error::{Cause, LinkError};
use super::resp::is_error;
use super::{Event, Link};
use crate::config::Address;

/// After this many, a command keeps its redirect as its reply.
const MAX_REDIRECTS: usize = 5;
const TRY_AGAIN_PAUSE: Duration = Duration::from_millis(5);
/// A connection that is refused service this soon after opening is not reopened straight away.
const YOUNG_CONNECTION: Duration = Duration::from_secs(1);

/// Commands that travel together: a single one, or a whole transaction.
struct Parcel {
    commands: Range<usize>,
    node: usize,
    asking: bool,
}

impl Link {
    /// Sends a batch, to all its nodes in parallel, and waits for the replies. It connects first if
    /// needed. Only a batch of plain reads is sent a second time after an error.
    pub fn run(&mut self, batch: &Batch) -> Result<Replies, LinkError> {
        if batch.is_empty() {
            return Ok(Replies::default());
        }
        if batch.writes {
            // A write cannot be repeated, so a hang-up has to be noticed before it leaves.
            self.poll();
        }
        if batch.continuing {
            self.leave_parents_connections();
            if self.nodes.is_empty() || self.watched != Some(self.generation) {
                return Err(LinkError::new(
                    Cause::Closed,
                    "the connection to Redis changed during a transaction",
                ));
            }
            return self.attempt(batch);
        }
        self.ensure(batch.writes || !self.is_standalone())?;
        match self.attempt(batch) {
            Err(first) if !batch.writes && self.nodes.is_empty() && first.cause != Cause::Timeout => {
                self.connect().and_then(|()| self.attempt(batch)).map_err(|_| first)
            }
            result => result,
        }
    }

    fn attempt(&mut self, batch: &Batch) -> Result<Replies, LinkError> {
        if batch
            .commands
            .iter()
            .any(|command| matches!(command.route, Route::Primary(index) if index >= self.primaries))
        {
            return Err(LinkError::new(Cause::Unavailable, "the set of Redis primaries has changed"));
        }
        if batch.watch.is_some() {
            self.watched = Some(self.generation);
        }
        self.eviction.activity_count += batch.len();
        let write = batch.has_changes.then(|| self.describe_write()).flatten();
        let result = if self.clustered { self.run_on_cluster(batch) } else { self.run_on_primary(batch) };
        if write.is_some() && result.is_ok() {
            self.late_writes.last_acknowledged = write;
        }
        result.inspect_err(|error| match error.cause {
            Cause::Timeout | Cause::Suspended => self.give_up(error),
            Cause::Unavailable | Cause::Rejected
                if self.connected_at.elapsed() < YOUNG_CONNECTION && self.is_standalone() =>
            {
                self.give_up(error);
            }
            _ => self.disconnect(),
        })
    }

    fn run_on_primary(&mut self, batch: &Batch) -> Result<Replies, LinkError> {
        let sent_at = Instant::now();
        self.network.round_trips += 1;
        self.nodes[0].connection.queue_packed(&mut batch.pieces(0..batch.len()), batch.len());
        let checks_role = self.is_standalone() && self.append_checks();
        if batch.writes && self.witnesses.is_some() {
            // A replaced primary still accepts writes, and they are lost. The witnesses tell.
            self.nodes[0].connection.flush();
            self.ask_witnesses();
        }
        self.await_replies(!batch.writes).map_err(|error| error.with_uncertainty(batch.writes))?;
        if batch.writes {
            self.confirm_primary().map_err(|error| error.with_uncertainty(true))?;
        }
        let mut values = std::mem::take(&mut self.nodes[0].connection.replies);
        self.nodes[0].connection.replies = values.split_off(batch.len().min(values.len()));
        let mut replies = Replies { values, ..Replies::default() };
        self.note_invalidations(0, &mut replies, |position| position);
        let address = self.nodes[0].address();
        if let Some(error) = replies.values.iter().find_map(|reply| LinkError::from_reply(address, reply)) {
            return Err(error.with_uncertainty(wrote(batch, &replies.values)));
        }
        if !self.is_standalone() {
            return Ok(replies);
        }
        self.read_appended_checks(sent_at, checks_role)
            .map_err(|error| error.with_uncertainty(wrote(batch, &replies.values)))?;
        let address = self.nodes[0].address();
        if replies.values.iter().any(|reply| Redirect::from_reply(reply, address).is_some()) {
            // A cluster node that the handshake could not recognise as one.
            let mut parcels = self.parcels(batch);
            parcels.iter_mut().for_each(|parcel| parcel.node = 0);
            self.follow_redirects(batch, parcels, &mut replies)?;
        }
        Ok(replies)
    }

    fn run_on_cluster(&mut self, batch: &Batch) -> Result<Replies, LinkError> {
        let mut replies = Replies { values: vec![Value::Nil; batch.len()], ..Replies::default() };
        let parcels = self.parcels(batch);
        self.deliver(batch, &parcels, &mut replies)?;
        self.follow_redirects(batch, parcels, &mut replies)?;
        Ok(replies)
    }

    fn parcels(&self, batch: &Batch) -> Vec<Parcel> {
        let mut parcels: Vec<Parcel> = Vec::with_capacity(batch.len());
        let mut in_transaction = false;
        for (index, command) in batch.commands.iter().enumerate() {
            match parcels.last_mut() {
                Some(open) if in_transaction => open.commands.end = index + 1,
                _ => parcels.push(Parcel {
                    commands: index..index + 1,
                    node: self.node_for(batch, index),
                    asking: false,
                }),
            }
            in_transaction = command.kind == Kind::Multi || (in_transaction && command.kind != Kind::Exec);
        }
        parcels
    }

    fn node_for(&self, batch: &Batch, command: usize) -> usize {
        match &batch.commands[command].route {
            Route::Key(key) => self.view.owner(slot(&batch.keys[key.clone()])),
            Route::Primary(index) => *index,
        }
    }

    /// One parallel round trip that puts each parcel's replies in their places.
    fn deliver(&mut self, batch: &Batch, parcels: &[Parcel], replies: &mut Replies) -> Result<(), LinkError> {
        // Per node, the command that each reply belongs to; `None` for ASKING.
        let mut order: Vec<Vec<Option<usize>>> = vec![Vec::new(); self.nodes.len()];
        for parcel in parcels {
            let (connection, order) = (&mut self.nodes[parcel.node].connection, &mut order[parcel.node]);
            if parcel.asking {
                connection.queue(&[b"ASKING"]);
                order.push(None);
            }
            connection.queue_packed(&mut batch.pieces(parcel.commands.clone()), parcel.commands.len());
            order.extend(parcel.commands.clone().map(Some));
        }
        self.network.round_trips += 1;
        self.await_replies(!batch.writes).map_err(|error| error.with_uncertainty(batch.writes))?;
        let mut failure = None;
        for (node, order) in order.iter().enumerate() {
            let connection = &mut self.nodes[node].connection;
            for (reply, index) in std::mem::take(&mut connection.replies).into_iter().zip(order) {
                failure = failure.or_else(|| LinkError::from_reply(&connection.address, &reply));
                if let Some(index) = *index {
                    replies.values[index] = reply;
                }
            }
            let last_before = |position: usize| order.iter().take(position).rev().flatten().next().copied();
            self.note_invalidations(node, replies, |position| {
                last_before(position).map_or(0, |index| index + 1)
            });
        }
        failure.map_or(Ok(()), |error| Err(error.with_uncertainty(wrote(batch, &replies.values))))
    }

    /// A redirected command was not executed, so sending it on repeats nothing.
    fn follow_redirects(
        &mut self,
        batch: &Batch,
        mut parcels: Vec<Parcel>,
        replies: &mut Replies,
    ) -> Result<(), LinkError> {
        for _ in 0..MAX_REDIRECTS {
            let redirect = |parcel: Parcel| {
                let source = self.nodes[parcel.node].address();
                let mut answers = replies.values[parcel.commands.clone()].iter();
                let executed = !answers.clone().next_back().is_some_and(is_error);
                let redirect = answers.find_map(|reply| Redirect::from_reply(reply, source));
                Some((parcel.commands, redirect.filter(|_| !executed)?))
            };
            let mut redirected: Vec<_> = parcels.into_iter().filter_map(redirect).collect();
            if redirected.is_empty() {
                break;
            }
            replies.all_invalidated = batch.len();
            let uncertain = wrote(batch, &replies.values);
            if redirected.iter().any(|(_, redirect)| matches!(redirect, Redirect::Moved(_)))
                || !self.clustered
            {
                self.remap().map_err(|error| error.with_uncertainty(uncertain))?;
            }
            // A transaction must not leave the connection that holds its WATCH.
            redirected.retain(|(commands, _)| {
                let by_key = matches!(batch.commands[commands.start].route, Route::Key(_));
                by_key && !batch.continuing && !(batch.watch.is_some() && commands.len() > 1)
            });
            if batch.watch.is_some() {
                self.watched = None;
            }
            if redirected.is_empty() {
                break;
            }
            parcels = self.readdress(batch, redirected).map_err(|error| error.with_uncertainty(uncertain))?;
            let at_home = |parcel: &Parcel| {
                !parcel.asking && parcel.node == self.node_for(batch, parcel.commands.start)
            };
            if parcels.iter().any(|parcel| Some(parcel.commands.start) == batch.watch)
                && parcels.iter().all(at_home)
            {
                self.watched = Some(self.generation);
            }
            self.deliver(batch, &parcels, replies)?;
        }
        Ok(())
    }

    fn readdress(
        &mut self,
        batch: &Batch,
        redirected: Vec<(Range<usize>, Redirect)>,
    ) -> Result<Vec<Parcel>, LinkError> {
        if redirected.iter().any(|(_, redirect)| *redirect == Redirect::TryAgain) {
            std::thread::sleep(TRY_AGAIN_PAUSE);
        }
        // Connections to nodes without slots are not proved, and may have been closed while idle.
        self.nodes.truncate(self.primaries);
        let parcel = |(commands, redirect): (Range<usize>, Redirect)| {
            let node = match &redirect {
                Redirect::Moved(address) | Redirect::Ask(address) => self.node_at(address)?,
                Redirect::TryAgain => self.node_for(batch, commands.start),
            };
            Ok(Parcel { commands, node, asking: matches!(redirect, Redirect::Ask(_)) })
        };
        redirected.into_iter().map(parcel).collect()
    }

    fn node_at(&mut self, address: &Address) -> Result<usize, LinkError> {
        if let Some(index) = self.nodes.iter().position(|node| node.address() == address) {
            return Ok(index);
        }
        let guest = self.open_guest(address)?;
        self.nodes.push(guest);
        Ok(self.nodes.len() - 1)
    }

    /// Moves a node's invalidations to the events, and notes which replies they followed.
    /// `boundary` turns a count of that node's replies into an index of the batch.
    fn note_invalidations(&mut self, node: usize, replies: &mut Replies, boundary: impl Fn(usize) -> usize) {
        for invalidation in std::mem::take(&mut self.nodes[node].connection.invalidations) {
            let boundary = boundary(invalidation.after);
            match &invalidation.key {
                Some(key) if boundary > 0 => drop(replies.invalidated.insert(key.clone(), boundary)),
                Some(_) => {}
                None if self.clustered => replies.all_invalidated = replies.values.len(),
                None => replies.all_invalidated = boundary,
            }
            self.eviction.activity_count += 1;
            self.events.add(invalidation.key.map_or(Event::Reset, Event::Invalidated));
        }
    }
}

/// Whether any command that can change data was accepted. A queued one counts through its EXEC.
fn wrote(batch: &Batch, replies: &[Value]) -> bool {
    batch.commands.iter().zip(replies).any(|(command, reply)| {
        let queued = matches!(reply, Value::SimpleString(status) if status == "QUEUED");
        matches!(command.kind, Kind::Write | Kind::Exec) && !queued && !is_error(reply)
    })
}
