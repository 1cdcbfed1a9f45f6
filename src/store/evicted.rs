//! What remains of the misses that request memory has evicted, so that their fills are still guarded.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::RandomState;

use super::{Known, Seen, Space, Store};
use crate::record::Identity;

const WORDS_PER_LAYER: usize = 1 << 18;
/// At 16 bits per key, a full layer has a false positive rate of 0.06%.
const KEYS_PER_LAYER: usize = WORDS_PER_LAYER * 4;
const BITS_SET_PER_KEY: u64 = 8;
/// With this many layers, further keys raise the false positive rate instead of the size.
const MAX_LAYERS: usize = 8;

/// A Bloom filter that grows in layers of 2 MiB. A false positive can only make a write's guard stricter.
#[derive(Default)]
pub struct KeyFilter {
    layers: Vec<Vec<u64>>,
    key_count: usize,
    hasher: RandomState,
}

impl KeyFilter {
    /// Adds `key`.
    pub fn insert(&mut self, key: impl Hash) {
        let index = (self.key_count / KEYS_PER_LAYER).min(MAX_LAYERS - 1);
        if index == self.layers.len() {
            self.layers.push(vec![0; WORDS_PER_LAYER]);
        }
        self.key_count += 1;
        locate_bits(self.hasher.hash_one(key)).for_each(|(word, mask)| self.layers[index][word] |= mask);
    }

    /// Whether `key` may have been added.
    pub fn contains(&self, key: impl Hash) -> bool {
        let hash = self.hasher.hash_one(key);
        self.layers.iter().any(|layer| locate_bits(hash).all(|(word, mask)| layer[word] & mask != 0))
    }

    /// The allocated size in bytes.
    pub fn get_size(&self) -> usize {
        self.layers.len() * WORDS_PER_LAYER * size_of::<u64>()
    }
}

/// The word index and the mask of each bit for `hash`.
fn locate_bits(hash: u64) -> impl Iterator<Item = (usize, u64)> {
    (0..BITS_SET_PER_KEY).map(move |index| {
        let bit = hash.wrapping_add(index * (hash >> 32 | 1));
        ((bit / 64) as usize % WORDS_PER_LAYER, 1 << (bit % 64))
    })
}

/// A summary of evicted reads that guards a write at least as strictly as any of them would.
#[derive(Clone, Copy, Default)]
pub struct EvictedReads {
    oldest_miss: Option<Seen>,
    /// Whether a miss saw a record, such as a tombstone, instead of an absent key.
    has_records: bool,
    /// Whether a read cannot be represented by `oldest_miss`, so that no fill may follow.
    is_outdated: bool,
}

impl EvictedReads {
    /// Adds the state of an evicted key.
    pub fn add(&mut self, known: Known) {
        match known {
            Known::Seen(seen) if !seen.live => {
                self.has_records |= seen.identity != Identity::ABSENT;
                if self.oldest_miss.is_none_or(|oldest| seen.at < oldest.at) {
                    self.oldest_miss = Some(Seen { identity: Identity::ABSENT, ..seen });
                }
            }
            _ => self.is_outdated = true,
        }
    }

    /// Adds the summary of another group, whose generations say nothing about this one's.
    pub fn add_other_group(&mut self, other: &Self) {
        self.oldest_miss = self.oldest_miss.or(other.oldest_miss);
        self.is_outdated = true;
    }
}

impl Seen {
    /// Whether the key was read before `time`, on Redis's clock.
    pub fn is_older_than(&self, time: crate::clock::Micros) -> bool {
        self.at < time
    }
}

impl Store {
    /// The state with which to write `redis_key`, whose read is among the `evicted`. May take a round trip.
    pub fn restore_key_state(&mut self, space: &Space, redis_key: Vec<u8>, evicted: &EvictedReads) -> Known {
        match evicted.oldest_miss {
            _ if evicted.is_outdated && space.is_database_backed => Known::Outdated,
            None => Known::Nothing,
            // A miss at time 0 is too old for any fill.
            Some(miss) if evicted.is_outdated => Known::Seen(Seen { at: 0, ..miss }),
            Some(miss) if evicted.has_records => {
                let identity = self.find_unchanged_record(space, redis_key).unwrap_or(miss.identity);
                Known::Seen(Seen { identity, ..miss })
            }
            Some(miss) => Known::Seen(miss),
        }
    }

    /// The identity of the tombstone or dead record under `redis_key`, unless another process wrote it during
    /// this request.
    fn find_unchanged_record(&mut self, space: &Space, redis_key: Vec<u8>) -> Option<Identity> {
        let reading = self.fetch(space, &[redis_key], &[], true).ok()?.pop()?;
        let header = reading.record.header.as_ref().filter(|_| !reading.seen.live)?;
        (self.tokens.contains(header.token) || header.written_at < self.request_start())
            .then_some(reading.seen.identity)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filter_has_no_false_negatives_and_few_false_positives() {
        let (mut filter, key_count) = (KeyFilter::default(), KEYS_PER_LAYER + 1000);
        (0..key_count).for_each(|key| filter.insert(key));
        assert_eq!(filter.get_size(), 4 << 20);
        assert!((0..key_count).all(|key| filter.contains(key)));
        assert!((key_count..key_count + 100_000).filter(|key| filter.contains(key)).count() < 150);
    }
}
