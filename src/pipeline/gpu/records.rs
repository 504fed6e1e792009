//! Reads an input in a kernel as its records. Here a record is all the elements along one axis.

use super::reader::{Dimension, Place, Reader, dimensions_of, product_of_lengths};
use super::step_kernel::StepKernel;
use crate::codegen::{Complex, Value};
use crate::pipeline::arrays::Input;

/// The records of an input. They are numbered in C order through the other axes.
pub struct InputRecords<'a> {
    input: &'a Input,
    /// The dimension of the elements in a record.
    pub along: Dimension,
    /// The dimensions that lead from one record to the next.
    pub others: Vec<Dimension>,
}

impl<'a> InputRecords<'a> {
    /// The records of `input` along the `axis` at this position.
    pub fn along(input: &'a Input, axis: usize) -> InputRecords<'a> {
        let mut others = dimensions_of(input);
        let along = others.remove(axis);
        InputRecords {
            input,
            along,
            others,
        }
    }

    /// The number of records.
    pub fn count(&self) -> usize {
        product_of_lengths(&self.others)
    }

    /// The number of elements in each record.
    pub fn len(&self) -> usize {
        self.along.len
    }

    /// Gives the `kernel` access to the input.
    pub fn reader<'k>(&'k self, kernel: &'k StepKernel<'k>) -> Reader<'k> {
        Reader::new(kernel, self.input)
    }

    /// The place of the first element of a `record`.
    pub fn start_of<'k>(&'k self, kernel: &'k StepKernel<'k>, record: Value<'k>) -> Place<'k> {
        self.reader(kernel).origin().moved(record, &self.others)
    }

    /// Whether a `record` lies in a valid line.
    pub fn is_valid<'k>(&'k self, kernel: &'k StepKernel<'k>, record: Value<'k>) -> Value<'k> {
        self.reader(kernel).is_valid(self.start_of(kernel, record))
    }

    /// The element at `index` of a `record`, as floats, whether its line is valid or not.
    pub fn element<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        record: Value<'k>,
        index: Value<'k>,
    ) -> Complex<'k> {
        let reader = self.reader(kernel);
        let place = self.start_of(kernel, record).moved(index, &[self.along]);
        reader.to_floats(reader.load(&[place])[0])
    }

    /// The `index` within a record that is nearest to any integer.
    pub fn nearest_index<'k>(&self, index: Value<'k>) -> Value<'k> {
        index.max(0).clamp_below(self.len())
    }
}
