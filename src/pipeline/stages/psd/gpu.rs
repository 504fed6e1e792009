//! `psd` on CUDA and OpenCL. Kernels write sums of the powers of some segments each, and a reduction adds those up.
//!
//! If a segment fits in one group, `gpu_slabs` sums many segments in registers. Otherwise each segment's powers are written.

use num_complex::Complex64;

use super::gpu_slabs::add_slab_kernel;
use super::plan::Psd;
use crate::codegen::{Complex, Item, Type, Value};
use crate::error::Result;
use crate::pipeline::arrays::{Element, Output, StepArrays};
use crate::pipeline::gpu::fft::{Endpoints, Recipe, Transform, add_transform};
use crate::pipeline::gpu::reduction::Total;
use crate::pipeline::gpu::{
    GpuOperation, GpuProgram, InputRecords, OwnId, Reader, ScratchArray, StepKernel, Writer,
};
use crate::pipeline::stages::reduce::{SumWriter, Sums, add_sums};

impl GpuOperation for Psd {
    fn on_gpu(&self, arrays: &StepArrays, program: &GpuProgram) -> Result<()> {
        Reader::check_type(&arrays.input, program.limits().has_doubles)?;
        let records = InputRecords::along(&arrays.input, self.sample_axis);
        let powers = match add_slab_kernel(self, &records, program)? {
            Some(powers) => powers,
            None => add_segment_kernels(self, &records, program)?,
        };
        let densities = DensityWriter {
            bins: self.bins(),
            bin_factors: program
                .add_table(self.bin_factors().map(|factor| (factor as f32).to_bits())),
            output: &arrays.output,
        };
        let sums_per_record = powers.input.shape.axes[1].len;
        add_sums(program, &powers.input, &[1, sums_per_record, 1], &densities)
    }
}

/// Adds the kernels that write the power in each bin of each segment of each record.
fn add_segment_kernels(
    psd: &Psd,
    records: &InputRecords,
    program: &GpuProgram,
) -> Result<ScratchArray> {
    let powers =
        program.add_scratch_array(Element::F32, &[records.count(), psd.segments, psd.bins()]);
    let transform = Transform {
        fft_len: psd.segment_len,
        points: psd.segment_len,
        weight: Some(&|index| Complex64::from(psd.window(index))),
        first_bin: 0,
        bins: psd.bins(),
        needs_phase: false,
    };
    let segments = Segments {
        psd,
        records,
        powers: powers.memory,
    };
    add_transform(program, &Recipe::new(program, &transform)?, &segments)?;
    Ok(powers)
}

/// The segments of all records, one record after another.
struct Segments<'a> {
    psd: &'a Psd,
    records: &'a InputRecords<'a>,
    powers: OwnId,
}

impl Endpoints for Segments<'_> {
    fn transforms(&self) -> usize {
        self.records.count() * self.psd.segments
    }

    fn lies_across(&self) -> bool {
        false
    }

    fn point<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        number: Value<'k>,
        index: Value<'k>,
    ) -> Complex<'k> {
        let (record, segment) = number.divide(self.psd.segments);
        let mut point =
            self.records
                .element(kernel, record, segment * self.psd.segment_step + index);
        point.re = point
            .re
            .or_nan_unless(self.records.is_valid(kernel, record));
        point
    }

    fn store_bin<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        number: Value<'k>,
        bin: Value<'k>,
        value: Complex<'k>,
    ) {
        let powers = kernel.write_own(self.powers, Item::Number(Type::F32));
        powers.store(number * self.psd.bins() + bin, value.power());
    }
}

/// Adds up the powers of each bin of a record, and writes them as a density.
struct DensityWriter<'a> {
    bins: usize,
    bin_factors: OwnId,
    output: &'a Output,
}

impl SumWriter for DensityWriter<'_> {
    fn write<'k>(&'k self, kernel: &'k StepKernel<'k>, _sums: &Sums, totals: &[Total<'k>]) {
        let factors = kernel.read_own(self.bin_factors, Item::Number(Type::F32));
        for total in totals {
            let density =
                total.fields[0].to(Type::F32) * factors.load(total.index % self.bins).to(Type::F32);
            Writer::new(kernel, self.output).store(total.index, Complex::real(density));
        }
    }
}
