//! Random numbers that differ between a process and its forks.

use std::cell::Cell;

use rand::Rng;

use crate::link::fork_count;

thread_local! {
    static SEEDED_FOR: Cell<Option<u64>> = const { Cell::new(None) };
}

/// The generator, reseeded if this process has not used it yet.
pub fn generator() -> impl Rng {
    let mut generator = rand::rng();
    let process = Some(fork_count());
    if SEEDED_FOR.get() != process && generator.reseed().is_ok() {
        SEEDED_FOR.set(process);
    }
    generator
}

/// A token that no other write will share. Never 0, which stands for "none".
pub fn token(generator: &mut impl Rng) -> u64 {
    generator.next_u64().max(1)
}

/// The tokens of one request's writes. They count up from a random start, so that the request knows its own
/// records without remembering each.
#[derive(Default)]
pub struct Tokens {
    process: Cell<Option<u64>>,
    first: Cell<u64>,
    end: Cell<u64>,
}

impl Tokens {
    /// The first of `count` consecutive tokens. A forked process gets a range of its own.
    pub fn take(&self, count: usize) -> u64 {
        let process = Some(fork_count());
        if self.process.replace(process) != process {
            self.first.set((token(&mut generator()) >> 1) + 1);
            self.end.set(self.first.get());
        }
        self.end.replace(self.end.get() + count as u64)
    }

    /// Whether `token` is one that was taken.
    pub fn contains(&self, token: u64) -> bool {
        (self.first.get()..self.end.get()).contains(&token)
    }
}
