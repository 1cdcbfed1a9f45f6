//! Finds out what a server allows by trying each command on a key of its own.

use super::acl::{Need, rule_name};
use super::{Error, Namespace, has_code, refusal};
use crate::link::{Batch, Value, resp};
use crate::random;

/// A need that is not met, with its denied commands as ACL rules name them.
pub(super) struct Denial {
    pub need: &'static Need,
    pub commands: Vec<String>,
}

impl Denial {
    /// The commands as Redis's manual names them.
    pub fn names(&self) -> String {
        self.commands.join(", ").to_uppercase().replace('|', " ")
    }
}

/// Tries `needs` on one primary. Only those that are `seeded` write anything.
pub(super) fn denials(
    namespace: &mut Namespace<'_>,
    needs: impl Iterator<Item = &'static Need>,
) -> Result<Vec<Denial>, Error> {
    let mut denials = Vec::new();
    for need in needs {
        let key = own_key(namespace);
        let (before, after): (&[_], &[_]) =
            if need.seeded { (&["SET # 1 EX 60"], &["DEL #"]) } else { (&[], &[]) };
        let denied: Vec<bool> = match send(namespace, &key, &[before, need.probes, after].concat())? {
            Some(replies) => replies[before.len()..].iter().map(is_denial).collect(),
            None => vec![true; need.probes.len()],
        };
        let probes = need.probes.iter().zip(denied).filter(|(_, denied)| *denied);
        let commands: Vec<_> = probes.map(|(probe, _)| rule_name(probe)).collect();
        if !commands.is_empty() {
            denials.push(Denial { need, commands });
        }
    }
    Ok(denials)
}

/// Why a write that is allowed fails anyway: the server is full, or cannot save or replicate.
pub(super) fn failed_write(namespace: &mut Namespace<'_>) -> Result<Option<Value>, Error> {
    let replies = send(namespace, &own_key(namespace), &["SET # 1 XX"])?;
    Ok(replies.into_iter().flatten().find(|reply| resp::is_error(reply) && !is_denial(reply)))
}

fn own_key(namespace: &Namespace<'_>) -> Vec<u8> {
    namespace.keyspace.book("probe", format!("{:x}", random::token(&mut random::generator())).as_bytes())
}

fn send(namespace: &mut Namespace<'_>, key: &[u8], probes: &[&str]) -> Result<Option<Vec<Value>>, Error> {
    let mut batch = Batch::new();
    for probe in probes {
        let words: Vec<_> =
            probe.split(' ').map(|word| if word == "#" { key } else { word.as_bytes() }).collect();
        batch.push(key, &words);
    }
    namespace.attempt(&batch)
}

fn is_denial(reply: &Value) -> bool {
    let was_tried =
        refusal(reply).is_some_and(|text| text.contains("without MULTI") || text.contains("no such key"));
    ["NOPERM", "ERR", "EXECABORT"].iter().any(|code| has_code(reply, code)) && !was_tried
}
