//! Sums on CUDA and OpenCL for other kinds of stage, each of which stores them in its own way.

use super::gpu::Sums;
use crate::codegen::Value;
use crate::error::Result;
use crate::pipeline::arrays::Input;
use crate::pipeline::gpu::reduction::{Reducer, Term, Total, add_reduction};
use crate::pipeline::gpu::{GpuProgram, StepKernel};

/// What a stage does with its sums.
pub trait SumWriter {
    /// Stores these `totals`. `sums` can turn them into means.
    fn write<'k>(&'k self, kernel: &'k StepKernel<'k>, sums: &Sums, totals: &[Total<'k>]);
}

/// Adds the kernels that sum `input` over these `runs` of its axes, and that give the totals to `writer`.
pub fn add_sums(
    program: &GpuProgram,
    input: &Input,
    runs: &[usize],
    writer: &dyn SumWriter,
) -> Result<()> {
    let reducer = SumReducer {
        sums: Sums::new(input, program),
        writer,
    };
    add_reduction(program, input, runs, false, &reducer)
}

struct SumReducer<'a> {
    sums: Sums<'a>,
    writer: &'a dyn SumWriter,
}

impl Reducer for SumReducer<'_> {
    fn empty<'k>(&self, kernel: &'k StepKernel<'k>) -> Vec<Value<'k>> {
        self.sums.empty(kernel)
    }

    fn summarise<'k>(&'k self, kernel: &'k StepKernel<'k>, terms: &[Term<'k>]) -> Vec<Value<'k>> {
        self.sums.of(kernel, terms)
    }

    fn join<'k>(&self, first: &[Value<'k>], second: &[Value<'k>]) -> Vec<Value<'k>> {
        Sums::join(first, second)
    }

    fn finish<'k>(&'k self, kernel: &'k StepKernel<'k>, totals: &[Total<'k>]) {
        self.writer.write(kernel, &self.sums, totals);
    }
}
