//! The configuration of the property tests.

use proptest::test_runner::{Config, RngSeed};

/// Makes a property test draw so many cases, and the same ones on every run.
pub fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}
