//! An array as a step writes it. A `convert` only adds to this description, and so costs no pass over memory.

use super::conversion::Conversion;
use super::input::{ArrayId, Input};
use super::shape::{Element, Shape};

/// The size of a step's count of what it has left out.
pub const COUNT_BYTES: usize = size_of::<u64>();

/// What a step may have to leave out of its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omitted {
    /// Pulses that a record has no room for.
    Pulses,
    /// Sweeps whose clock cannot be used.
    Sweeps,
}

/// The array that a step writes, in C order.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    /// The memory that the elements go to.
    pub array: ArrayId,
    /// The type of the elements that the step computes, before the conversions.
    pub computed: Element,
    /// What is done to each element before it is written, in order.
    pub conversions: Vec<Conversion>,
    /// The shape of what is written, after the conversions.
    pub shape: Shape,
    /// Where the step must write a valid flag for each line of its output, if it has to. An output without an axis
    /// of lines has one flag.
    pub flags: Option<ArrayId>,
    /// Where the step must write how many things it has left out, if it can leave out any.
    pub count: Option<ArrayId>,
}

impl Output {
    /// Whether what is written depends on the phase of a complex element, and not only on its magnitude.
    pub fn needs_phase(&self) -> bool {
        matches!(self.conversions.first(), None | Some(Conversion::Phase))
    }

    /// Adds `conversions` to those that the output already has.
    pub fn convert(&mut self, conversions: &[Conversion]) {
        for &conversion in conversions {
            conversion.change_shape(&mut self.shape);
            self.conversions.push(conversion);
        }
    }
}

/// The arrays of one step.
#[derive(Clone, Debug, PartialEq)]
pub struct StepArrays {
    /// The array that the step reads.
    pub input: Input,
    /// The second array that a user's kernel reads, if it has one.
    pub second_input: Option<Input>,
    /// The array that the step writes.
    pub output: Output,
}
