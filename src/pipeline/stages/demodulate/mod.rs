//! `demodulate`: I and Q of each of some tones. `filter` does the work.

mod plan;

pub use plan::KIND;
