//! Describes the arrays that stages read and write: their shapes, where they lie, and which of their lines are valid.

mod conversion;
mod input;
mod output;
mod shape;

pub use conversion::{Conversion, LOWEST_DECIBELS};
pub use input::{ArrayId, Input, Layout, LineParity, Slice, Validity};
pub use output::{Output, StepArrays};
pub use shape::{Axis, CHANNEL, Element, LINE, RECORD, SAMPLE, Shape, Unit};
