//! `psd` on the host. A thread gathers a batch of records, and transforms one segment after another.

use std::sync::Arc;

use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::plan::Psd;
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::host::{
    HostJob, HostOperation, HostStage, Records, Workspaces, check_room_for_fft,
};

/// One thread's working memory.
struct Workspace {
    records: Vec<Complex32>,
    segment: Vec<Complex32>,
    scratch: Vec<Complex32>,
    /// For each bin of one record, the sum of its powers.
    sums: Vec<f64>,
    densities: Vec<f32>,
}

struct HostPsd {
    psd: Psd,
    records: Records,
    window: Vec<f32>,
    bin_factors: Vec<f64>,
    transform: Arc<dyn Fft<f32>>,
    workspaces: Workspaces<Workspace>,
}

impl HostOperation for Psd {
    fn on_host(&self, arrays: &StepArrays, threads: usize) -> Result<Box<dyn HostStage>> {
        check_room_for_fft(self.segment_len)?;
        let transform = FftPlanner::new().plan_fft_forward(self.segment_len);
        let scratch_len = transform.get_inplace_scratch_len();
        let records = Records::along(&arrays.input.shape, self.sample_axis);
        let samples = records.batch_len() * records.len();
        let bytes = (samples + 2 * self.segment_len + scratch_len) * size_of::<Complex32>();
        let workspaces = Workspaces::new(threads, records.batches().len(), bytes, || {
            Ok(Workspace {
                records: filled(Complex32::ZERO, samples)?,
                segment: filled(Complex32::ZERO, self.segment_len)?,
                scratch: filled(Complex32::ZERO, scratch_len)?,
                sums: filled(0.0, self.bins())?,
                densities: filled(0.0, self.bins())?,
            })
        })?;
        Ok(Box::new(HostPsd {
            psd: *self,
            records,
            window: (0..self.segment_len)
                .map(|index| self.window(index) as f32)
                .collect(),
            bin_factors: self.bin_factors().collect(),
            transform,
            workspaces,
        }))
    }
}

impl HostStage for HostPsd {
    fn run(&mut self, job: &HostJob) {
        let psd = self.psd;
        let records = self.records;
        self.workspaces
            .share(records.batches(), |workspace, batch| {
                let samples = &mut workspace.records[..batch.len() * records.len()];
                records.read(&job.input, batch.start, samples);
                for (number, record) in batch.zip(samples.chunks(records.len())) {
                    workspace.sums.fill(0.0);
                    for segment in record.windows(psd.segment_len).step_by(psd.segment_step) {
                        for (point, (sample, factor)) in workspace
                            .segment
                            .iter_mut()
                            .zip(segment.iter().zip(&self.window))
                        {
                            *point = sample * factor;
                        }
                        self.transform
                            .process_with_scratch(&mut workspace.segment, &mut workspace.scratch);
                        for (sum, bin) in workspace.sums.iter_mut().zip(&workspace.segment) {
                            *sum += f64::from(bin.norm_sqr());
                        }
                    }
                    for (bin, density) in workspace.densities.iter_mut().enumerate() {
                        *density = (workspace.sums[bin] * self.bin_factors[bin]) as f32;
                    }
                    job.output.write(number * psd.bins(), &workspace.densities);
                }
            });
    }
}
