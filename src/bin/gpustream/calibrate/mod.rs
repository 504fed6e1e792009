//! `gpustream calibrate`: finds the resampling curve and the dispersion from recordings of a mirror.
//!
//! The fringe of a mirror has the phase `depth * wavenumber + dispersion`, where the wavenumber and the dispersion are
//! functions of the position in the record. The phases at two depths therefore give both functions.
//!
//! | File | Step |
//! |---|---|
//! | `records.rs` | Reads a bounded number of records from each file |
//! | `search.rs` | Looks for a mirror in blocks of records, with `spectrogram.rs` and `ridge.rs` |
//! | `fringe.rs` | Measures the phase of one block's mirror, with `background.rs` and `baseband.rs` |
//! | `candidates.rs` | Keeps the best fringe at each depth |
//! | `consensus.rs` | Finds the depths that agree with each other, with `model.rs` |
//! | `curves.rs` | Turns the model into the numbers of the two files |
//! | `peaks.rs` | Measures each peak before and after, with the library's own spectrum |
//! | `report.rs`, `folder.rs` | Print, draw and write the results |
//!
//! Throughout, a position `x` runs from -1 to 1 along the record, and a frequency is in cycles in a record.

mod background;
mod baseband;
mod candidates;
mod consensus;
mod curves;
mod folder;
mod fringe;
mod least_squares;
mod model;
mod numbers;
mod peaks;
mod polynomial;
mod records;
mod report;
mod ridge;
mod search;
mod spectrogram;
mod subcommand;

pub use subcommand::{command, run};
