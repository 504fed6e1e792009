//! Adds up counts that many groups have made, since no kernel may use a global atomic.

use super::program::{GpuProgram, ScratchArray};
use super::reduction::{Reducer, Term, Total, add_reduction};
use super::step_kernel::StepKernel;
use super::writer::Writer;
use crate::codegen::{Buffer, Complex, Item, Type, Value};
use crate::error::Result;
use crate::pipeline::arrays::{Element, Output};

/// A table of `I32`, in C order, whose rows are to be added up.
pub struct Counts {
    /// No input has integers of 32 bits, so the counts pass through the reduction as the bits of floats.
    table: ScratchArray,
}

impl Counts {
    /// Adds a table with so many `rows` and `columns` to `program`.
    pub fn new(program: &GpuProgram, rows: usize, columns: usize) -> Counts {
        Counts {
            table: program.add_scratch_array(Element::F32, &[rows, columns]),
        }
    }

    /// The table, for the `kernel` that fills it.
    pub fn writable<'k>(&self, kernel: &'k StepKernel<'k>) -> Buffer<'k> {
        kernel.write_own(self.table.memory, Item::Number(Type::I32))
    }

    /// The table, for a later `kernel`.
    pub fn readable<'k>(&self, kernel: &'k StepKernel<'k>) -> Buffer<'k> {
        kernel.read_own(self.table.memory, Item::Number(Type::I32))
    }

    /// Adds the kernels that write the sum of the table's one column as the count of what `output` lacks.
    pub fn add_up_as_count(&self, program: &GpuProgram, output: &Output) -> Result<()> {
        self.add_up(program, false, Destination::Count(output))
    }

    /// Adds the kernels that write the sum of each column as a double in `output`. With `spans_buffers`, the sums
    /// include those of the earlier jobs of the block.
    pub fn add_up_as_elements(
        &self,
        program: &GpuProgram,
        output: &Output,
        spans_buffers: bool,
    ) -> Result<()> {
        self.add_up(program, spans_buffers, Destination::Elements(output))
    }

    fn add_up(
        &self,
        program: &GpuProgram,
        spans_buffers: bool,
        destination: Destination,
    ) -> Result<()> {
        let input = &self.table.input;
        let rows = input.shape.axes[0].len;
        add_reduction(program, input, &[rows, 1], spans_buffers, &destination)
    }
}

/// Where the sums go.
enum Destination<'a> {
    Count(&'a Output),
    Elements(&'a Output),
}

impl Reducer for Destination<'_> {
    fn empty<'k>(&self, kernel: &'k StepKernel<'k>) -> Vec<Value<'k>> {
        vec![kernel.constant(0.0, Type::I64)]
    }

    fn summarise<'k>(&'k self, kernel: &'k StepKernel<'k>, terms: &[Term<'k>]) -> Vec<Value<'k>> {
        let mut sum = kernel.constant(0.0, Type::I64);
        for term in terms {
            let count = term.element.to(Type::F32).reinterpret(Type::I32);
            sum = sum + count.to(Type::I64);
        }
        vec![sum]
    }

    fn join<'k>(&self, first: &[Value<'k>], second: &[Value<'k>]) -> Vec<Value<'k>> {
        vec![first[0] + second[0]]
    }

    fn finish<'k>(&'k self, kernel: &'k StepKernel<'k>, totals: &[Total<'k>]) {
        for total in totals {
            let sum = total.fields[0];
            match self {
                Destination::Count(output) => {
                    let array = output.count.expect("the step can leave things out");
                    let count = kernel.write_array(array, Item::Number(Type::I64), 1);
                    count.store(kernel.int(0), sum);
                }
                Destination::Elements(output) => {
                    Writer::new(kernel, output)
                        .store(total.index, Complex::real(sum.bits_of_double()));
                }
            }
        }
    }
}
