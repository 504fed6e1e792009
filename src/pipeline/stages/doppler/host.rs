//! `doppler` on the host. A thread gathers a batch of records along the axis, and writes the angles of their runs.

use num_complex::{Complex32, Complex64};

use super::plan::Doppler;
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::host::{HostJob, HostOperation, HostStage, Records, Workspaces, widened};

/// One thread's working memory.
struct Workspace {
    elements: Vec<Complex32>,
    angles: Vec<f32>,
}

struct HostDoppler {
    run: usize,
    is_along_lines: bool,
    inputs: Records,
    outputs: Records,
    /// For each element along the axis, whether its pair with the next element counts. If the axis is not that of the
    /// lines, all do, and an invalid line's own NaN becomes its result.
    pair_counts: Vec<bool>,
    workspaces: Workspaces<Workspace>,
}

impl HostOperation for Doppler {
    fn on_host(&self, arrays: &StepArrays, threads: usize) -> Result<Box<dyn HostStage>> {
        let inputs = Records::along(&arrays.input.shape, self.axis);
        let elements = inputs.batch_len() * inputs.len();
        let bytes = elements * size_of::<Complex32>();
        let workspaces = Workspaces::new(threads, inputs.batches().len(), bytes, || {
            Ok(Workspace {
                elements: filled(Complex32::ZERO, elements)?,
                angles: filled(0.0, elements / self.run)?,
            })
        })?;
        Ok(Box::new(HostDoppler {
            run: self.run,
            is_along_lines: arrays.input.line_axis() == Some(self.axis),
            inputs,
            outputs: Records::along(&arrays.output.shape, self.axis),
            pair_counts: filled(true, inputs.len())?,
            workspaces,
        }))
    }
}

impl HostDoppler {
    /// Finds the pairs whose lines are both valid, and writes the valid flag of each run of lines.
    fn find_valid_pairs(&mut self, job: &HostJob) {
        for (run, counts) in self.pair_counts.chunks_mut(self.run).enumerate() {
            let pairs = &mut counts[..self.run - 1];
            for (line, counts) in (run * self.run..).zip(pairs.iter_mut()) {
                *counts = job.input.is_valid(line) && job.input.is_valid(line + 1);
            }
            job.output.write_flag(run, pairs.contains(&true));
        }
    }
}

impl HostStage for HostDoppler {
    fn run(&mut self, job: &HostJob) {
        if self.is_along_lines {
            self.find_valid_pairs(job);
        }
        self.workspaces
            .share(self.inputs.batches(), |workspace, batch| {
                let elements = &mut workspace.elements[..batch.len() * self.inputs.len()];
                let angles = &mut workspace.angles[..batch.len() * self.outputs.len()];
                self.inputs.read(&job.input, batch.start, elements);
                let runs = elements
                    .chunks(self.run)
                    .zip(self.pair_counts.chunks(self.run).cycle());
                for (angle, (run, pair_counts)) in angles.iter_mut().zip(runs) {
                    *angle = mean_phase_step(run, pair_counts);
                }
                self.outputs.write(&job.output, batch.start, angles);
            });
    }
}

fn mean_phase_step(run: &[Complex32], pair_counts: &[bool]) -> f32 {
    let mut sum = Complex64::ZERO;
    let mut has_pairs = false;
    for (pair, &counts) in run.windows(2).zip(pair_counts) {
        if counts {
            sum += widened(pair[1]) * widened(pair[0]).conj();
            has_pairs = true;
        }
    }
    if has_pairs {
        sum.arg() as f32
    } else {
        f32::NAN
    }
}
