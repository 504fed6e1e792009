//! What one kind of reduction provides: how elements become a state, how states are joined, and what becomes of them.

use crate::codegen::{Loaded, Value};
use crate::pipeline::gpu::step_kernel::StepKernel;

/// One valid element of the input.
#[derive(Clone, Copy)]
pub struct Term<'k> {
    /// The element.
    pub element: Loaded<'k>,
    /// Its index in C order among the elements of this buffer that go into the same result.
    pub index: Value<'k>,
}

/// The state of one result.
#[derive(Clone)]
pub struct Total<'k> {
    /// The index of the result, in C order through the axes that are kept.
    pub index: Value<'k>,
    /// The fields that the [`Reducer`] keeps.
    pub fields: Vec<Value<'k>>,
    /// The number of valid elements that have gone into the fields, as an `I64`.
    pub count: Value<'k>,
}

/// One kind of reduction. Its state is a list of numbers, each of a fixed type.
pub trait Reducer {
    /// The state of no elements, as constants. Joining it to another state changes nothing.
    fn empty<'k>(&self, kernel: &'k StepKernel<'k>) -> Vec<Value<'k>>;

    /// The state of some `terms`. There are from 1 to 512 of them.
    fn summarise<'k>(&'k self, kernel: &'k StepKernel<'k>, terms: &[Term<'k>]) -> Vec<Value<'k>>;

    /// The state of the elements of two states together.
    fn join<'k>(&self, first: &[Value<'k>], second: &[Value<'k>]) -> Vec<Value<'k>>;

    /// Writes the results of these `totals`.
    fn finish<'k>(&'k self, kernel: &'k StepKernel<'k>, totals: &[Total<'k>]);
}

/// Joins two states that each have their count as one more field.
pub(super) fn join_counted<'k>(
    reducer: &dyn Reducer,
    first: &[Value<'k>],
    second: &[Value<'k>],
) -> Vec<Value<'k>> {
    let count = first.len() - 1;
    let mut joined = reducer.join(&first[..count], &second[..count]);
    joined.push(first[count] + second[count]);
    joined
}
