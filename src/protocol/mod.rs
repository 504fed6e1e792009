//! The card's protocol as plain logic: no I/O, no threads, no `unsafe`. Start at [`rules`].

mod code_range;
pub mod flags;
mod geometry;
mod marker;
pub mod rules;

pub use code_range::{CodeRange, KnownSamples};
pub use geometry::Geometry;
pub use marker::{Epoch, Marker, Slot, Snapshot};
