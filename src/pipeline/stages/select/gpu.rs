//! Copies elements on CUDA and OpenCL. Each thread takes a few short runs of the output.

use super::plan::CopyElements;
use crate::codegen::{Complex, Loaded, Value, WIDEST_ACCESS};
use crate::error::Result;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::gpu::{
    Dimension, GpuOperation, GpuProgram, Place, Reader, StepKernel, USUAL_THREADS, Writer,
    cut_into_runs, product_of_lengths, register_limit,
};

/// The most elements in a run.
const LONGEST_RUN: usize = 8;
/// A thread loads about so many bytes before it uses the first.
const BYTES_PER_THREAD: usize = 64;
/// The most runs that a thread takes.
const MOST_RUNS_PER_THREAD: usize = 8;

impl GpuOperation for CopyElements {
    fn on_gpu(&self, arrays: &StepArrays, program: &GpuProgram) -> Result<()> {
        let input = &arrays.input;
        let converts = !arrays.output.conversions.is_empty();
        if converts {
            Reader::check_type(input, program.limits().has_doubles)?;
        }
        let input_bytes = input.shape.element.bytes();
        let element_bytes = input_bytes.max(arrays.output.shape.element.bytes());
        let longest_run = (WIDEST_ACCESS / element_bytes).min(LONGEST_RUN);
        let (dimensions, run) = cut_into_runs(input, longest_run);

        let runs_per_thread =
            (BYTES_PER_THREAD / (run.len * input_bytes)).min(MOST_RUNS_PER_THREAD);
        let items = product_of_lengths(&dimensions).div_ceil(runs_per_thread * USUAL_THREADS);
        let kernel = StepKernel::new(program, USUAL_THREADS, items)?;
        copy_runs(&kernel, arrays, &dimensions, run, runs_per_thread);
        program.add_kernel(kernel.finish("copy", register_limit(USUAL_THREADS, 2)));
        Ok(())
    }
}

/// `dimensions` lead from one run to the next.
fn copy_runs<'k>(
    kernel: &'k StepKernel<'k>,
    arrays: &'k StepArrays,
    dimensions: &[Dimension],
    run: Dimension,
    runs_per_thread: usize,
) {
    let reader = Reader::new(kernel, &arrays.input);
    let writer = Writer::new(kernel, &arrays.output);
    let index_type = kernel.program().index_type();
    let runs = product_of_lengths(dimensions);
    let first = kernel.item().to(index_type) * (runs_per_thread * USUAL_THREADS)
        + kernel.thread().to(index_type);

    // All loads come before the first store, so that they are under way together.
    let mut loaded_runs = Vec::new();
    for turn in 0..runs_per_thread {
        let number = first + turn * USUAL_THREADS;
        let places: Vec<Place> = reader
            .origin()
            .moved(number.clamp_below(runs), dimensions)
            .run(run)
            .collect();
        loaded_runs.push((number, reader.load(&places), places));
    }
    for (number, elements, places) in loaded_runs {
        kernel.when(number.is_below(runs), || {
            let value_of = |(&element, &place)| match arrays.output.conversions.as_slice() {
                [] => Loaded::unchanged(element),
                _ => reader.mark_if_invalid(reader.to_floats(element), place),
            };
            let values: Vec<Complex> = elements.iter().zip(&places).map(value_of).collect();
            let indices: Vec<Value> = (0..run.len)
                .map(|position| number * run.len + position)
                .collect();
            writer.store_many(&indices, &values);
        });
    }
}
