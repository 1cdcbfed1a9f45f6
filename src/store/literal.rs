//! Plain JSON under a key of the user's choosing, for services in other languages.
//!
//! Such a key has no header to hold a lease, so a permit in a key beside it does: a load takes the permit
//! before it reads the database, and may write only while it still has it. An invalidation deletes the
//! permit and then the key. Both lie in one Cluster slot, which makes the write atomic there too.

use super::{Error, Store, refusal};
use crate::link::{Batch, Value};
use crate::random;

const PUBLISH: &[u8] = b"if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[2], ARGV[2], 'EX', ARGV[3])
return redis.call('DEL', KEYS[1])";

/// The right to write one literal key.
pub(super) struct Permit {
    name: Vec<u8>,
    literal: Vec<u8>,
    token: Vec<u8>,
}

impl Store {
    /// No literal key holds a space or a brace. Without the braces, an ACL for the literal covers its permit.
    pub(super) fn permit_name(&self, literal: &[u8]) -> Vec<u8> {
        if self.link.is_cluster() {
            [b"{", literal, b"} loading"].concat()
        } else {
            [literal, b" loading"].concat()
        }
    }

    /// Whether `literal` still holds `json`. If not, another service has deleted or changed it.
    pub(super) fn literal_holds(&mut self, literal: &str, json: &str) -> Result<bool, Error> {
        let mut batch = Batch::new();
        batch.push(literal.as_bytes(), &[b"GET", literal.as_bytes()]);
        Ok(matches!(&self.run(&batch)?.values[..], [Value::BulkString(bytes)] if bytes == json.as_bytes()))
    }

    /// Also removes what the key holds, which is no longer known to be right.
    pub(super) fn take_permit(&mut self, literal: &str, lease_ms: u32) -> Option<Permit> {
        let (literal, token) = (literal.as_bytes(), random::token(&mut random::generator()));
        let permit = Permit {
            name: self.permit_name(literal),
            literal: literal.into(),
            token: token.to_string().into(),
        };
        let mut batch = Batch::new();
        batch.push(literal, &[b"SET", &permit.name, &permit.token, b"PX", lease_ms.to_string().as_bytes()]);
        batch.push(literal, &[b"DEL", literal]);
        self.run_accepted(&batch).map(|_| permit)
    }

    /// True if the permit still held and Redis confirmed the write. One that lands late is guarded all the same.
    pub(super) fn publish_literal(&mut self, permit: &Permit, json: &str, ttl: u32) -> bool {
        let Permit { name, literal, token } = permit;
        let (json, ttl) = (json.as_bytes(), ttl.to_string());
        if !self.denied.scripts {
            let mut batch = Batch::new();
            batch.push(literal, &[b"EVAL", PUBLISH, b"2", name, literal, token, json, ttl.as_bytes()]);
            let Some(reply) = self.run(&batch).ok().and_then(|mut replies| replies.values.pop()) else {
                return false;
            };
            if !self.learn_denial(&reply) {
                return reply == Value::Int(1);
            }
        }

        // The empty transaction shows that MULTI is allowed, without which the SET would run unguarded.
        let mut look = Batch::new();
        look.push(literal, &[b"MULTI"]);
        look.push(literal, &[b"EXEC"]);
        look.push(literal, &[b"WATCH", name]);
        look.push(literal, &[b"GET", name]);
        let held = self
            .run_accepted(&look)
            .is_some_and(|last| matches!(last, Value::BulkString(bytes) if bytes == *token));
        let mut write = Batch::continuing();
        let commands: &[&[&[u8]]] = match held {
            true => {
                &[&[b"MULTI"], &[b"SET", literal, json, b"EX", ttl.as_bytes()], &[b"DEL", name], &[b"EXEC"]]
            }
            false => &[&[b"UNWATCH"]],
        };
        commands.iter().for_each(|command| _ = write.push(literal, command));
        matches!(self.run_accepted(&write), Some(Value::Array(_)))
    }

    /// The last reply, unless anything failed, which is then recorded.
    fn run_accepted(&mut self, batch: &Batch) -> Option<Value> {
        let mut replies = self.run(batch).ok()?.values;
        if let Some(error) = replies.iter().find_map(refusal) {
            self.fail(error);
            return None;
        }
        replies.pop()
    }
}
