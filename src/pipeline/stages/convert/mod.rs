//! `convert`: a function of each element. The stage before it does the work as it writes, or else a copy does.

mod pair_channels;
mod plan;

pub use plan::{KIND, decibels_to_byte};
