//! Whole calls, on a host in memory.

use proptest::test_runner::{Config, RngSeed};

/// The same `cases` in every run.
pub(super) fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
