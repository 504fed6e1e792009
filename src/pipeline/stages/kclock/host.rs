//! `kclock` on the host. The threads first find the phases of all sweeps, and then resample each on the common grid.

use std::f64::consts::TAU;
use std::sync::Arc;

use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::host_grid::{Grid, Landmarks};
use super::plan::{Kclock, NODES, NODES_BEFORE, node_divisor};
use crate::error::Result;
use crate::os::{check_memory, filled};
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::host::{
    HostJob, HostOperation, HostStage, Records, Workspaces, check_room_for_fft,
};

/// One thread's working memory.
struct Workspace {
    clock: Vec<Complex32>,
    scratch: Vec<Complex32>,
    samples: Vec<f32>,
    points: Vec<f32>,
}

/// What a job has found of one sweep's clock.
#[derive(Clone)]
struct Sweep {
    /// The unwrapped phase at each used sample, in turns.
    phases: Vec<f64>,
    /// Whether that phase rises from each sample to the next.
    is_good: bool,
}

impl Sweep {
    fn landmarks(&self) -> Option<Landmarks> {
        let len = self.phases.len();
        self.is_good.then(|| Landmarks {
            first: self.phases[0],
            middle: self.phases[len / 2],
            last: self.phases[len - 1],
        })
    }
}

/// The parts of the stage that no job changes.
struct Resampler {
    kclock: Kclock,
    inputs: Records,
    outputs: Records,
    channels: usize,
    /// How many records of the input lie from one channel to the next.
    channel_step: usize,
    transform: Arc<dyn Fft<f32>>,
    node_divisors: [f64; NODES],
}

struct HostKclock {
    resampler: Resampler,
    sweeps: Vec<Sweep>,
    grid: Option<Grid>,
    workspaces: Workspaces<Workspace>,
}

impl HostOperation for Kclock {
    fn on_host(&self, arrays: &StepArrays, threads: usize) -> Result<Box<dyn HostStage>> {
        check_room_for_fft(self.record_len)?;
        let transform = FftPlanner::new().plan_fft_forward(self.record_len);
        let scratch_len = transform.get_inplace_scratch_len();
        let outputs = Records::along(&arrays.output.shape, self.sample_axis);
        let bytes = (2 * self.record_len + scratch_len + self.points) * size_of::<Complex32>();
        let workspaces = Workspaces::new(threads, outputs.count(), bytes, || {
            Ok(Workspace {
                clock: filled(Complex32::ZERO, self.record_len)?,
                scratch: filled(Complex32::ZERO, scratch_len)?,
                samples: filled(0.0, self.record_len)?,
                points: filled(0.0, self.points)?,
            })
        })?;

        check_memory(outputs.count() * self.record_len * size_of::<f64>())?;
        let sweep = Sweep {
            phases: filled(0.0, self.used_samples().len())?,
            is_good: false,
        };
        let mut lengths = arrays.input.shape.lengths();
        lengths[self.sample_axis] = 1;
        Ok(Box::new(HostKclock {
            resampler: Resampler {
                kclock: *self,
                inputs: Records::along(&arrays.input.shape, self.sample_axis),
                outputs,
                channels: lengths[self.channel_axis],
                channel_step: lengths[self.channel_axis + 1..].iter().product(),
                transform,
                node_divisors: std::array::from_fn(node_divisor),
            },
            sweeps: filled(sweep, outputs.count())?,
            grid: None,
            workspaces,
        }))
    }
}

impl HostStage for HostKclock {
    fn run(&mut self, job: &HostJob) {
        let resampler = &self.resampler;
        self.workspaces.share(
            self.sweeps.iter_mut().enumerate(),
            |workspace, (number, sweep)| {
                resampler.find_phases(job, number, workspace, sweep);
            },
        );

        let earlier = self.grid.filter(|_| job.block.follows_job);
        let good_sweeps = self.sweeps.iter().filter_map(Sweep::landmarks);
        self.grid = Grid::after(earlier, good_sweeps, resampler.kclock.points);

        self.workspaces.share(
            self.sweeps.iter().enumerate(),
            |workspace, (number, sweep)| {
                match (self.grid, sweep.landmarks()) {
                    (Some(grid), Some(landmarks)) => {
                        let record = resampler.record_of(number, resampler.kclock.channel);
                        resampler
                            .inputs
                            .read(&job.input, record, &mut workspace.samples);
                        resampler.resample(
                            sweep,
                            |point| grid.phase_of(point, landmarks),
                            workspace,
                        );
                    }
                    _ => workspace.points.fill(f32::NAN),
                }
                resampler
                    .outputs
                    .write(&job.output, number, &workspace.points);
            },
        );

        let is_bad = |&(number, sweep): &(usize, &Sweep)| {
            let first_sample = resampler
                .inputs
                .first_element(resampler.record_of(number, 0));
            !sweep.is_good && job.input.is_valid(job.input.line_of(first_sample))
        };
        job.output
            .write_count(self.sweeps.iter().enumerate().filter(is_bad).count() as u64);
    }
}

impl Resampler {
    /// The record of the input that is one `channel` of the sweep with this `number`.
    fn record_of(&self, number: usize, channel: usize) -> usize {
        (number / self.channel_step * self.channels + channel) * self.channel_step
            + number % self.channel_step
    }

    fn find_phases(
        &self,
        job: &HostJob,
        number: usize,
        workspace: &mut Workspace,
        sweep: &mut Sweep,
    ) {
        let clock = &mut workspace.clock;
        self.inputs.read(
            &job.input,
            self.record_of(number, self.kclock.clock_channel),
            clock,
        );
        // The second forward FFT is of the conjugate, and so gives the conjugate of the analytic signal.
        self.transform
            .process_with_scratch(clock, &mut workspace.scratch);
        for (index, bin) in clock.iter_mut().enumerate() {
            *bin = bin.conj() * self.kclock.analytic_factor(index) as f32;
        }
        self.transform
            .process_with_scratch(clock, &mut workspace.scratch);

        for (phase, point) in sweep
            .phases
            .iter_mut()
            .zip(&clock[self.kclock.used_samples()])
        {
            *phase = f64::from(point.conj().arg()) / TAU;
        }
        sweep.is_good = true;
        for index in 1..sweep.phases.len() {
            let before = sweep.phases[index - 1];
            let step = (sweep.phases[index] - before).rem_euclid(1.0);
            sweep.is_good &= step > 0.0 && step < 0.5;
            sweep.phases[index] = before + step;
        }
    }

    /// Fills the workspace's points from its samples.
    fn resample(&self, sweep: &Sweep, phase_of: impl Fn(usize) -> f64, workspace: &mut Workspace) {
        let phases = &sweep.phases;
        let mut index = 0;
        for (point, value) in workspace.points.iter_mut().enumerate() {
            let phase = phase_of(point);
            while index + 2 < phases.len() && phases[index + 1] <= phase {
                index += 1;
            }
            let fraction = (phase - phases[index]) / (phases[index + 1] - phases[index]);
            let position = (self.kclock.used_samples().start + index) as f64 + fraction;
            *value = self.interpolate(&workspace.samples, position);
        }
    }

    /// The value of `samples` at any `position`. Beyond their ends, the first and the last sample repeat.
    fn interpolate(&self, samples: &[f32], position: f64) -> f32 {
        let last = samples.len() - 1;
        let position = position.clamp(0.0, last as f64);
        let from_first_node = position.fract() + NODES_BEFORE as f64;
        let mut value = 0.0;
        for (node, divisor) in self.node_divisors.iter().enumerate() {
            let others = (0..NODES).filter(|&other| other != node);
            let weight: f64 = others.map(|other| from_first_node - other as f64).product();
            let index = (position as usize + node)
                .saturating_sub(NODES_BEFORE)
                .min(last);
            value += weight / divisor * f64::from(samples[index]);
        }
        value as f32
    }
}
