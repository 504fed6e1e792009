//! The card's protocol as plain logic, with no I/O, no threads and no `unsafe`.
//!
//! Start at `rules.rs`, which decides whether a buffer is intact.

mod code_range;
pub mod flags;
mod geometry;
mod marker;
mod marker_tracker;
mod rules;

pub use code_range::{CodeRange, KnownSamples};
pub use geometry::Geometry;
pub use marker::{Marker, Slot, Snapshot};
pub use marker_tracker::{Action, MarkerTracker, SnapshotFinding};
pub use rules::{Rules, Verdict};
