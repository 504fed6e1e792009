//! Reduces an input over any of its axes, in one kernel or in two.
//!
//! The input is taken as a table, with a column for each result. A group of threads takes a tile of that table. If
//! there are too few tiles for the device, the rows are cut into slabs, and a second kernel joins the slabs' states.

mod group;
mod kernels;
mod reducer;
mod tiling;

pub use kernels::add_reduction;
pub use reducer::{Reducer, Term, Total};
