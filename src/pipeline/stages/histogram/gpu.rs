//! Histograms on CUDA and OpenCL. A group counts one chunk of the input in shared memory, and a reduction adds the
//! chunks up. If shared memory cannot hold all bins, each chunk is counted once for each window of bins.

use super::plan::Histogram;
use crate::codegen::{Buffer, Item, Type, Value, WIDEST_ACCESS};
use crate::error::Result;
use crate::pipeline::arrays::{Input, StepArrays};
use crate::pipeline::gpu::{
    Counts, Dimension, GpuOperation, GpuProgram, OwnId, Place, Reader, StepKernel, USUAL_THREADS,
    cut_into_runs, product_of_lengths, register_limit,
};

/// The most elements that a thread loads with one instruction.
const LONGEST_RUN: usize = 8;
/// The runs that a thread loads before it counts the first.
const RUNS_PER_BATCH: usize = 4;
/// So many groups should share a compute unit.
const GROUPS_PER_UNIT: usize = 4;
/// A group uses no more shared memory than this, so that it does not have a compute unit to itself.
const MOST_SHARED_BYTES: usize = 100 << 10;
/// Each bin takes its count and its edge in shared memory.
const BYTES_PER_BIN: usize = 8;
/// A chunk has at least so many elements for each bin, so that its counts take less memory than it does.
const LEAST_ELEMENTS_PER_BIN: usize = 8;
/// A chunk has no more elements than this unless its bins call for them, so that a group's work is short.
const USUAL_MOST_ELEMENTS: usize = 1 << 18;

/// How the input and the bins are divided among the groups.
struct Division {
    /// The dimensions that lead from one run of elements to the next.
    dimensions: Vec<Dimension>,
    run: Dimension,
    runs_per_chunk: usize,
    chunks: usize,
    bins_per_window: usize,
    windows: usize,
}

impl Division {
    fn new(input: &Input, bins: usize, program: &GpuProgram) -> Division {
        let limits = program.limits();
        let room = limits.shared_bytes.min(MOST_SHARED_BYTES) - 4 * WIDEST_ACCESS;
        let windows = bins.div_ceil(room / BYTES_PER_BIN);
        let (dimensions, run) = cut_into_runs(
            input,
            (WIDEST_ACCESS / input.shape.element.bytes()).min(LONGEST_RUN),
        );

        let chunk_elements = input
            .shape
            .elements()
            .div_ceil(GROUPS_PER_UNIT * limits.units)
            .min(USUAL_MOST_ELEMENTS)
            .max(LEAST_ELEMENTS_PER_BIN * bins);
        let runs = product_of_lengths(&dimensions);
        let runs_per_chunk = chunk_elements
            .div_ceil(run.len)
            .min(runs)
            .next_multiple_of(RUNS_PER_BATCH * USUAL_THREADS);
        Division {
            dimensions,
            run,
            runs_per_chunk,
            chunks: runs.div_ceil(runs_per_chunk),
            bins_per_window: bins.div_ceil(windows),
            windows,
        }
    }
}

impl GpuOperation for Histogram {
    fn on_gpu(&self, arrays: &StepArrays, program: &GpuProgram) -> Result<()> {
        Reader::check_type(&arrays.input, program.limits().has_doubles)?;
        let division = Division::new(&arrays.input, self.bins(), program);
        let counts = Counts::new(program, division.chunks, self.bins());
        let edges = program.add_table(self.edges.iter().map(|edge| edge.to_bits()));

        let kernel = StepKernel::new(program, USUAL_THREADS, division.chunks * division.windows)?;
        let window = Window::new(&kernel, self, &division, edges);
        window.count_chunk(&arrays.input);
        window.store(&counts);
        program
            .add_kernel(kernel.finish("histogram", register_limit(USUAL_THREADS, GROUPS_PER_UNIT)));
        counts.add_up_as_elements(program, &arrays.output, self.spans_buffers)
    }
}

/// The bins that one group counts in.
struct Window<'k> {
    kernel: &'k StepKernel<'k>,
    histogram: &'k Histogram,
    division: &'k Division,
    chunk: Value<'k>,
    first_bin: Value<'k>,
    counts: Buffer<'k>,
    edges: Buffer<'k>,
}

impl<'k> Window<'k> {
    /// Clears the group's counts, and copies its edges from the table of `all_edges`.
    fn new(
        kernel: &'k StepKernel<'k>,
        histogram: &'k Histogram,
        division: &'k Division,
        all_edges: OwnId,
    ) -> Window<'k> {
        let (chunk, number) = kernel.item().divide(division.windows);
        let edge_count = division.bins_per_window + 1;
        let window = Window {
            kernel,
            histogram,
            division,
            chunk: chunk.to(kernel.program().index_type()),
            first_bin: number * division.bins_per_window,
            counts: kernel.shared(Item::Number(Type::I32), edge_count),
            edges: kernel.shared(Item::Number(Type::F32), edge_count),
        };
        let all_edges = kernel.read_own(all_edges, Item::Number(Type::F32));
        kernel.repeat(kernel.thread(), edge_count, USUAL_THREADS, |position| {
            let edge = (window.first_bin + position).clamp_below(histogram.edges.len());
            window
                .edges
                .store(position, all_edges.load(edge).to(Type::F32));
            window.counts.store(position, kernel.int(0));
        });
        kernel.barrier();
        window
    }

    fn count_chunk(&self, input: &'k Input) {
        let kernel = self.kernel;
        let division = self.division;
        let reader = Reader::new(kernel, input);
        let runs = product_of_lengths(&division.dimensions);
        let step = RUNS_PER_BATCH * USUAL_THREADS;
        kernel.repeat(
            kernel.thread(),
            division.runs_per_chunk,
            step,
            |within_chunk| {
                let first =
                    self.chunk * division.runs_per_chunk + within_chunk.to(self.chunk.kind());
                let mut batch = Vec::new();
                for turn in 0..RUNS_PER_BATCH {
                    let number = first + turn * USUAL_THREADS;
                    let start = reader
                        .origin()
                        .moved(number.clamp_below(runs), &division.dimensions);
                    let places: Vec<Place> = start.run(division.run).collect();
                    for (element, &place) in reader.load(&places).into_iter().zip(&places) {
                        batch.push((element, number.is_below(runs).and(reader.is_valid(place))));
                    }
                }
                for (element, counts) in batch {
                    self.count(reader.to_floats(element).re, counts);
                }
            },
        );
        kernel.barrier();
    }

    /// Adds 1 to the bin of an `element`, if it `counts` and if that bin lies in the window.
    fn count(&self, element: Value<'k>, counts: Value<'k>) {
        let kernel = self.kernel;
        let bins = self.division.bins_per_window;
        let lowest =
            [0, 1].map(|part| kernel.float_setting(("lowest", part), self.histogram.lowest[part]));
        let bins_per_unit =
            kernel.float_setting(("bins_per_unit", 0), self.histogram.bins_per_unit);
        let position = (element - lowest[0] - lowest[1]) * bins_per_unit
            + (-self.first_bin.to(Type::F32) + 0.5);
        // `max` turns NaN into 0, and NaN then reaches no edge.
        let nearest_edge = position.max(0.0).min(bins as f64).to(Type::I32);
        let reaches_edge = element.is_at_least(self.edges.load(nearest_edge).to(Type::F32));
        let bin = reaches_edge.select(nearest_edge, nearest_edge - 1);
        let lies_in_window = bin.is_at_least(0).and(bin.is_below(bins));
        kernel.when(counts.and(lies_in_window), || {
            self.counts.add_atomically(bin, kernel.int(1))
        });
    }

    /// Copies the window's counts to the chunk's row of the table.
    fn store(&self, table: &Counts) {
        let kernel = self.kernel;
        let bins = self.histogram.bins();
        let end = (-self.first_bin + bins).min(self.division.bins_per_window);
        kernel.repeat(kernel.thread(), end, USUAL_THREADS, |position| {
            let index = self.chunk * bins + (self.first_bin + position).to(self.chunk.kind());
            table
                .writable(kernel)
                .store(index, self.counts.load(position).to(Type::I32));
        });
    }
}
