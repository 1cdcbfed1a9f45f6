//! Oxide Cache: WordPress's persistent object cache.
//!
//! Everything outside `php` is free of PHP types, so it links into test and fuzz binaries.

pub mod admin;
pub mod clock;
pub mod codec;
pub mod config;
pub mod database;
pub mod insights;
pub mod installation;
pub mod invalidation_log;
pub mod key;
pub mod link;
pub mod random;
pub mod record;
pub mod store;
pub mod ttl;

#[cfg(all(feature = "extension", not(test)))]
mod php;

/// The settings of every property test: the same few cases on each run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, cases: 128, failure_persistence: None, ..<_>::default() }
}
