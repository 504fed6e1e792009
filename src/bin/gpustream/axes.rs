//! The names of the axes that the command treats specially, and the positions of an axis's elements.

use gpustream::internal::Axis;

pub const LINE: &str = "line";
pub const RECORD: &str = "record";
pub const CHANNEL: &str = "channel";
pub const BIN: &str = "bin";

/// Where the element with this index lies along `axis`. After a `select`, this is its index in the input.
pub fn position(axis: &Axis, index: usize) -> f64 {
    axis.start + axis.step * index as f64
}
