//! `select`: a part of the input, as NumPy's slices choose it.
//!
//! Other stages read that part where it lies. Only a `select` that is delivered is copied, and the same copy does a
//! `convert` that no stage before it can do.

mod gpu;
mod host;
mod plan;
mod slices;

pub use plan::{CopyElements, KIND};
