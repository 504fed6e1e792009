//! The records of `pulses` in a kernel, measured from their baselines in the direction of their pulses.

use super::plan::{Baseline, Pulses};
use crate::codegen::{Complex, Item, Value};
use crate::error::Result;
use crate::pipeline::arrays::{Input, split_into_floats};
use crate::pipeline::gpu::reduction::Total;
use crate::pipeline::gpu::{GpuProgram, InputRecords, OwnId, StepKernel};
use crate::pipeline::stages::reduce::{SumWriter, Sums, add_sums};

/// Where a kernel finds the baseline, as the sum of two floats.
enum BaselineSource {
    Fixed([f32; 2]),
    OfEachRecord(OwnId),
}

/// The records that pulses are sought in.
pub struct Signal<'a> {
    pub pulses: Pulses,
    pub records: InputRecords<'a>,
    baseline: BaselineSource,
}

impl<'a> Signal<'a> {
    /// Adds the kernels that find each record's baseline to `program`, if the baseline is not fixed.
    pub fn new(pulses: Pulses, input: &'a Input, program: &GpuProgram) -> Result<Signal<'a>> {
        let records = InputRecords::along(input, pulses.sample_axis);
        let baseline = match pulses.baseline {
            Baseline::Fixed(level) => BaselineSource::Fixed(split_into_floats(level)),
            Baseline::MeanOfFirst(count) => {
                let first_samples = input.part(pulses.sample_axis, 0, count);
                let mut runs = vec![1; input.shape.axes.len()];
                runs[pulses.sample_axis] = count;
                let means = MeanWriter {
                    memory: program.add_scratch(records.count() * Item::Complex.bytes()),
                };
                add_sums(program, &first_samples, &runs, &means)?;
                BaselineSource::OfEachRecord(means.memory)
            }
        };
        Ok(Signal {
            pulses,
            records,
            baseline,
        })
    }

    /// How far a `sample` of a `record` lies from the baseline, in the direction of the pulses.
    pub fn height_of<'k>(
        &self,
        kernel: &'k StepKernel<'k>,
        record: Value<'k>,
        sample: Value<'k>,
    ) -> Value<'k> {
        let [nearest, rest] = match self.baseline {
            BaselineSource::Fixed(parts) => {
                [0, 1].map(|part| kernel.float_setting(("baseline", part), parts[part]))
            }
            BaselineSource::OfEachRecord(memory) => {
                let means = kernel
                    .read_own(memory, Item::Complex)
                    .kept_in_registers(true);
                let parts = means.load(record).complex();
                [parts.re, parts.im]
            }
        };
        (sample - nearest - rest) * self.pulses.polarity
    }
}

/// Writes the mean of each record's first samples.
struct MeanWriter {
    memory: OwnId,
}

impl SumWriter for MeanWriter {
    fn write<'k>(&'k self, kernel: &'k StepKernel<'k>, sums: &Sums, totals: &[Total<'k>]) {
        let means = kernel.write_own(self.memory, Item::Complex);
        for total in totals {
            let [re, im] = sums.split_mean(total.fields[0], total.count);
            means.store_many(&[total.index], &[Complex { re, im }]);
        }
    }
}
