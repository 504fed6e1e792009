//! Sums the powers of a slab of consecutive segments in registers, for segments that fit in one group.

use std::cell::Cell;

use super::plan::Psd;
use crate::codegen::{Complex, Item, Type, Value, Variable};
use crate::error::Result;
use crate::pipeline::arrays::Element;
use crate::pipeline::gpu::fft::{Design, DesignRequest, FftSteps, GroupFft, Point};
use crate::pipeline::gpu::{
    GpuProgram, InputRecords, OwnId, ScratchArray, StepKernel, register_limit,
};

/// The most segments in a slab. A sum of so many floats keeps its digits, and is a short piece of work.
const LONGEST_SLAB: usize = 64;
/// There should be about so many threads for each compute unit, so that the last groups leave few units idle.
const THREADS_PER_UNIT: usize = 2048;

/// All that is decided before the kernel is written.
struct Slabs<'a> {
    psd: &'a Psd,
    records: &'a InputRecords<'a>,
    design: Design,
    slab_len: usize,
    slabs_per_record: usize,
    window: OwnId,
    powers: OwnId,
    keeps_twiddles: bool,
}

/// Adds the kernel, and gives the array of its sums by record, slab and bin. It adds nothing if the segments are too
/// long, or if their length has a large prime factor.
pub fn add_slab_kernel(
    psd: &Psd,
    records: &InputRecords,
    program: &GpuProgram,
) -> Result<Option<ScratchArray>> {
    let limits = program.limits();
    let Some(design) = Design::choose(DesignRequest {
        len: psd.segment_len,
        convolves: false,
        reads_across: false,
        writes_across: false,
        other_shared_bytes: 0,
        limits,
    }) else {
        return Ok(None);
    };
    let size = design.size;
    let wanted_slabs =
        (THREADS_PER_UNIT * limits.units).div_ceil(size.threads_per_transform * records.count());
    let slabs_per_record = wanted_slabs.max(psd.segments.div_ceil(LONGEST_SLAB));
    let slab_len = psd.segments.div_ceil(slabs_per_record);
    let slabs_per_record = psd.segments.div_ceil(slab_len);
    let powers = program.add_scratch_array(
        Element::F32,
        &[records.count(), slabs_per_record, psd.bins()],
    );

    // Each point has a factor of the window in a register, and at most one sum.
    let needed = design.working_registers() + 2 * design.input_points();
    let groups = if register_limit(size.threads(), 2) >= needed {
        2
    } else {
        1
    };
    let registers = register_limit(size.threads(), groups);
    let slabs = Slabs {
        psd,
        records,
        slab_len,
        slabs_per_record,
        window: program
            .add_table((0..psd.segment_len).map(|index| (psd.window(index) as f32).to_bits())),
        powers: powers.memory,
        keeps_twiddles: needed + design.twiddle_registers() <= registers,
        design,
    };
    let kernel = StepKernel::new(
        program,
        size.threads(),
        slabs.count().div_ceil(size.transforms),
    )?;
    slabs.sum_powers(&kernel);
    program.add_kernel(kernel.finish("psd", registers));
    Ok(Some(powers))
}

impl Slabs<'_> {
    fn count(&self) -> usize {
        self.records.count() * self.slabs_per_record
    }

    fn sum_powers<'k>(&'k self, kernel: &'k StepKernel<'k>) {
        let psd = self.psd;
        let exchange = kernel.shared(Item::Complex, self.design.exchanged_points());
        let fft = GroupFft::new(kernel, &self.design, exchange, self.keeps_twiddles);
        let index_type = kernel.program().index_type();
        let own_transform = fft.first_thread_position().0;
        let number = kernel.item().to(index_type) * self.design.size.transforms
            + own_transform.to(index_type);
        // A group's transforms beyond the last slab repeat it, and store nothing.
        let (record, slab) = number
            .clamp_below(self.count())
            .divide(self.slabs_per_record);

        let bins = fft.output_points();
        let sums: Vec<Variable> = bins
            .iter()
            .map(|_| kernel.variable(kernel.float(0.0)))
            .collect();
        let is_wanted = |bin: Point<'k>| bin.index.is_below(psd.bins());
        let window = kernel
            .read_own(self.window, Item::Number(Type::F32))
            .kept_in_registers(true);
        kernel.repeat(kernel.int(0), self.slab_len, 1, |turn| {
            let segment = slab.to(Type::I32) * self.slab_len + turn;
            let first_sample = segment.clamp_below(psd.segments) * psd.segment_step;
            let load = |point: Point<'k>| {
                let sample = self
                    .records
                    .element(kernel, record, first_sample + point.index);
                sample * Complex::real(window.load(point.index).to(Type::F32))
            };
            let points: Vec<Complex> = fft.input_points().into_iter().map(load).collect();
            // The last pass of the segment before may still be reading the shared memory.
            kernel.barrier();
            let next_sum = Cell::new(0);
            fft.run(&FftSteps {
                point: &|position| points[position],
                after_first_pass: &|| {},
                filter: &|_, bin| bin,
                bin: &|bin, value| {
                    let sum = sums[next_sum.replace(next_sum.get() + 1)];
                    if !is_wanted(bin).is_known_false() {
                        let before: Value = sum.get();
                        sum.set(
                            segment
                                .is_below(psd.segments)
                                .select(before + value.power(), before),
                        );
                    }
                },
            });
        });

        let powers = kernel.write_own(self.powers, Item::Number(Type::F32));
        let is_valid = self.records.is_valid(kernel, record);
        for ((bin, exists), sum) in bins.into_iter().zip(sums) {
            kernel.when(
                exists
                    .and(is_wanted(bin))
                    .and(number.is_below(self.count())),
                || {
                    let index = number * psd.bins() + bin.index.to(index_type);
                    powers.store(index, sum.get().or_nan_unless(is_valid));
                },
            );
        }
    }
}
