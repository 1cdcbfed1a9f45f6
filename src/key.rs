//! The names of Redis keys.
//!
//! Every name is the prefix and exactly three more parts, none of which contains a colon:
//! `<prefix>:<site or "global">:<group>:<key>` for data, `<prefix>:_:<kind>:<name>` for bookkeeping.
//! Read from the right, a name is therefore unambiguous even if one prefix starts with another.

use core::fmt::NumBuffer;

use percent_encoding::{percent_decode, percent_encode_byte};

/// A site's id, or `None` for the groups that a network shares.
pub type Scope = Option<u64>;

/// The longest key or group name that is stored in Redis.
pub const MAX_NAME_BYTES: usize = 64 * 1024;

/// The bytes that stand for themselves: printable ASCII but for the separator, the escape, Cluster's hash
/// tags and SCAN's patterns.
static LITERAL: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], b'!');
    while byte <= b'~' {
        table[byte as usize] = !matches!(byte, b':' | b'%' | b'{' | b'}' | b'*' | b'?' | b'[' | b']' | b'\\');
        byte += 1;
    }
    table
};

/// Appends one part of a name.
#[inline]
pub fn escape_into(name: &mut Vec<u8>, mut part: &[u8]) {
    while let Some(at) = part.iter().position(|&byte| !LITERAL[usize::from(byte)]) {
        name.extend_from_slice(&part[..at]);
        name.extend_from_slice(percent_encode_byte(part[at]).as_bytes());
        part = &part[at + 1..];
    }
    name.extend_from_slice(part);
}

/// What a stamp covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cover<'a> {
    /// Everything under the prefix.
    Cache,
    /// One site, or the global groups.
    Scope(Scope),
    /// One group, on every site.
    Group(&'a [u8]),
    /// One tag, on every site.
    Tag(&'a [u8]),
}

/// A data key taken apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DataKey {
    /// The site.
    pub scope: Scope,
    /// The group, unescaped.
    pub group: Vec<u8>,
    /// The key, unescaped.
    pub key: Vec<u8>,
}

/// The names under one prefix.
#[derive(Clone, Debug)]
pub struct Keyspace {
    /// The prefix and its colon.
    start: Vec<u8>,
}

impl Keyspace {
    /// The names under `prefix`, which is taken literally.
    pub fn new(prefix: &str) -> Self {
        Self { start: [prefix.as_bytes(), b":"].concat() }
    }

    /// What all data keys of one group on one site start with.
    pub fn group_start(&self, scope: Scope, group: &[u8]) -> Vec<u8> {
        let mut name = Vec::with_capacity(self.start.len() + group.len() + 10);
        name.extend_from_slice(&self.start);
        push_scope(&mut name, scope);
        name.push(b':');
        escape_into(&mut name, group);
        name.push(b':');
        name
    }

    /// The name of a data key.
    pub fn data(&self, scope: Scope, group: &[u8], key: &[u8]) -> Vec<u8> {
        let mut name = self.group_start(scope, group);
        escape_into(&mut name, key);
        name
    }

    /// The name of a bookkeeping key. `kind` and `name` are taken literally and must hold no colon.
    pub fn book(&self, kind: &str, name: &[u8]) -> Vec<u8> {
        [&self.start, b"_:".as_slice(), kind.as_bytes(), b":", name].concat()
    }

    /// Whether `name` is one of this prefix's bookkeeping keys.
    pub fn is_book(&self, name: &[u8]) -> bool {
        name.strip_prefix(self.start.as_slice()).is_some_and(|rest| rest.starts_with(b"_:"))
    }

    /// The name of the key that holds a stamp.
    pub fn stamp(&self, cover: Cover<'_>) -> Vec<u8> {
        let kind = match cover {
            Cover::Cache => return self.book("stamp", b"cache"),
            Cover::Scope(_) => "site",
            Cover::Group(_) => "group",
            Cover::Tag(_) => "tag",
        };
        let mut name = self.book(kind, b"");
        match cover {
            Cover::Scope(scope) => push_scope(&mut name, scope),
            Cover::Group(text) | Cover::Tag(text) => escape_into(&mut name, text),
            Cover::Cache => {}
        }
        name
    }

    /// A SCAN pattern for data keys, optionally of one scope or group. It may also match bookkeeping
    /// keys and those of longer prefixes, so pass what it finds through [`Self::parse`].
    pub fn pattern(&self, scope: Option<Scope>, group: Option<&[u8]>) -> Vec<u8> {
        let mut pattern = Vec::new();
        for &byte in &self.start {
            if b"*?[]\\".contains(&byte) {
                pattern.push(b'\\');
            }
            pattern.push(byte);
        }
        match scope {
            Some(scope) => push_scope(&mut pattern, scope),
            None => pattern.push(b'*'),
        }
        pattern.push(b':');
        if let Some(group) = group {
            escape_into(&mut pattern, group);
            pattern.push(b':');
        }
        pattern.push(b'*');
        pattern
    }

    /// Takes a data key apart. `None` for bookkeeping and for anything that [`Self::data`] cannot make.
    pub fn parse(&self, name: &[u8]) -> Option<DataKey> {
        let mut parts = name.strip_prefix(self.start.as_slice())?.split(|&byte| byte == b':');
        let scope = match parts.next()? {
            b"global" => None,
            digits => Some(str::from_utf8(digits).ok()?.parse().ok()?),
        };
        let group: Vec<u8> = percent_decode(parts.next()?).collect();
        let key: Vec<u8> = percent_decode(parts.next()?).collect();
        (self.data(scope, &group, &key) == name).then_some(DataKey { scope, group, key })
    }
}

fn push_scope(name: &mut Vec<u8>, scope: Scope) {
    match scope {
        Some(site) => name.extend_from_slice(site.format_into(&mut NumBuffer::new()).as_bytes()),
        None => name.extend_from_slice(b"global"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_stay_readable() {
        let keys = Keyspace::new("shop");
        assert_eq!(keys.data(Some(1), b"post-queries", b"wp_query:9f"), b"shop:1:post-queries:wp_query%3A9f");
        assert_eq!(keys.data(None, b"users", b"7"), b"shop:global:users:7");
        assert_eq!(keys.stamp(Cover::Group(b"a*")), b"shop:_:group:a%2A");
        assert_eq!(Keyspace::new("a[1]").pattern(None, Some(b"p?st")), br"a\[1\]:*:p%3Fst:*");
    }

    #[test]
    fn foreign_names_do_not_parse() {
        let keys = Keyspace::new("shop");
        for name in
            ["shop:_:group:a", "shop:1:2:g:k", "shop:01:g:k", "shop:1:g", "shop2:1:g:k", "shop:1:g:%61"]
        {
            assert_eq!(keys.parse(name.as_bytes()), None, "{name}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_name_parses_back(scope: Scope, group: Vec<u8>, key: Vec<u8>) {
            let keys = Keyspace::new("p{x}");
            let name = keys.data(scope, &group, &key);
            prop_assert!(!keys.is_book(&name));
            prop_assert_eq!(keys.parse(&name), Some(DataKey { scope, group, key }));
        }
    }
}
