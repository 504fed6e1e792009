//! Describes the arrays that stages read and write: their shapes, where they lie, and which of their lines are valid.

mod conversion;
mod floats;
mod input;
mod output;
mod shape;

pub use conversion::{Conversion, LOWEST_DECIBELS};
pub use floats::{least_float_from, split_into_floats};
pub use input::{ArrayId, Input, Layout, LineParity, Slice, Validity};
pub use output::{COUNT_BYTES, Omitted, Output, StepArrays};
pub use shape::{Axis, BIN, CHANNEL, Element, LINE, RECORD, SAMPLE, Shape, Unit};
