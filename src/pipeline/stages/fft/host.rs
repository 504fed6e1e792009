//! FFTs on the host. A thread gathers a batch of records along the axis, transforms them, and writes them back.

use std::sync::Arc;

use num_complex::Complex32;
use rustfft::FftPlanner;

use super::plan::Fft;
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::host::{
    HostJob, HostOperation, HostStage, Records, Workspaces, check_room_for_fft, vectorised,
};

/// One thread's working memory.
struct Workspace {
    batch: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

/// The FFT along one axis, on the host.
struct HostFft {
    settings: Fft,
    records: Records,
    transform: Arc<dyn rustfft::Fft<f32>>,
    workspaces: Workspaces<Workspace>,
}

impl HostOperation for Fft {
    fn on_host(&self, arrays: &StepArrays, threads: usize) -> Result<Box<dyn HostStage>> {
        let records = Records::along(&arrays.input.shape, self.axis);
        check_room_for_fft(records.len())?;
        let transform = FftPlanner::new().plan_fft_forward(records.len());
        let batch_elements = records.batch_len() * records.len();
        let scratch_len = transform.get_inplace_scratch_len();
        let bytes = (batch_elements + scratch_len) * size_of::<Complex32>();
        let workspaces = Workspaces::new(threads, records.batches().len(), bytes, || {
            Ok(Workspace {
                batch: filled(Complex32::ZERO, batch_elements)?,
                scratch: filled(Complex32::ZERO, scratch_len)?,
            })
        })?;
        Ok(Box::new(HostFft {
            settings: self.clone(),
            records,
            transform,
            workspaces,
        }))
    }
}

impl HostStage for HostFft {
    fn run(&mut self, job: &HostJob) {
        let records = self.records;
        self.workspaces
            .share(records.batches(), |workspace, batch| {
                let values = &mut workspace.batch[..batch.len() * records.len()];
                records.read(&job.input, batch.start, values);
                if let Some(window) = &self.settings.window {
                    vectorised(
                        #[inline(always)]
                        || apply_window(window, values),
                    );
                }
                self.transform
                    .process_with_scratch(values, &mut workspace.scratch);
                for bins in values.chunks_mut(records.len()) {
                    bins.rotate_right(self.settings.shift);
                }
                records.write(&job.output, batch.start, values);
            });
    }
}

#[inline(always)]
fn apply_window(window: &[f32], records: &mut [Complex32]) {
    for record in records.chunks_mut(window.len()) {
        for (value, factor) in record.iter_mut().zip(window) {
            *value *= factor;
        }
    }
}
