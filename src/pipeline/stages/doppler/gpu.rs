//! `doppler` on CUDA and OpenCL. A team of threads takes each run, and most teams are a single thread.

use super::plan::Doppler;
use crate::codegen::{Complex, Value};
use crate::error::Result;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::gpu::{
    GpuOperation, GpuProgram, Place, Reader, RunningSum, StepKernel, Team, TeamSize, USUAL_THREADS,
    Writer, dimensions_of, register_limit,
};

/// The most pairs that a thread loads at once.
const PAIRS_PER_BATCH: usize = 4;
/// With so many runs side by side, neighbouring threads read neighbouring elements if each takes a run of its own.
const FEWEST_NEIGHBOURS: usize = 32;
/// A thread takes about so many pairs at most, unless a whole group shares its run.
const MOST_PAIRS_PER_THREAD: usize = 256;

impl GpuOperation for Doppler {
    fn on_gpu(&self, arrays: &StepArrays, program: &GpuProgram) -> Result<()> {
        let shape = &arrays.output.shape;
        let neighbours: usize = shape.lengths()[self.axis + 1..].iter().product();
        let pairs_per_thread = if neighbours >= FEWEST_NEIGHBOURS {
            MOST_PAIRS_PER_THREAD
        } else {
            2 * PAIRS_PER_BATCH
        };
        let size = TeamSize::new(shape.elements(), self.run / pairs_per_thread);
        let kernel = size.new_kernel(program)?;
        self.compare_phases(&kernel, arrays, size);
        program.add_kernel(kernel.finish("doppler", register_limit(USUAL_THREADS, 4)));
        Ok(())
    }
}

impl Doppler {
    fn compare_phases<'k>(
        &self,
        kernel: &'k StepKernel<'k>,
        arrays: &'k StepArrays,
        size: TeamSize,
    ) {
        let team = Team::own(kernel, size);
        let reader = Reader::new(kernel, &arrays.input);
        let mut dimensions = dimensions_of(&arrays.input);
        let (runs, run) = dimensions[self.axis].split(self.run);
        dimensions[self.axis] = runs;
        let start = reader.origin().moved(team.task(), &dimensions);

        let pairs = self.run - 1;
        let batch = pairs.min(PAIRS_PER_BATCH);
        let step = batch * size.lanes();
        let sum = RunningSum::new(kernel, true, pairs.div_ceil(step));
        let valid_pairs = kernel.variable(kernel.int(0));
        kernel.repeat(team.lane() * batch, pairs, step, |first| {
            let place_of =
                |offset: usize| start.moved((first + offset).clamp_below(self.run), &[run]);
            let places: Vec<Place> = (0..=batch).map(place_of).collect();
            let elements = reader.load(&places);
            let mut products = Complex::real(kernel.float(0.0));
            let mut count = valid_pairs.get();
            for pair in 0..batch {
                let both_are_valid = reader
                    .is_valid(places[pair])
                    .and(reader.is_valid(places[pair + 1]));
                let counts = (first + pair).is_below(pairs).and(both_are_valid);
                let product = elements[pair + 1].complex() * elements[pair].complex().conjugate();
                products = products + product.or_zero_unless(counts);
                count = counts.select(count + 1, count);
            }
            sum.add(products);
            valid_pairs.set(count);
        });

        let total = sum.get().map(|part: Value<'k>| team.sum(part));
        let is_valid = team.sum(valid_pairs.get()).is_at_least(1);
        kernel.when(team.leads(), || {
            let writer = Writer::new(kernel, &arrays.output);
            writer.store_or_nan(team.task(), Complex::real(total.phase()), is_valid);
            writer.store_flag(team.task(), is_valid);
        });
    }
}
