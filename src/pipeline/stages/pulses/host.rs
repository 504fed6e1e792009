//! `pulses` on the host. A thread gathers a batch of records, and goes through each from its start.

use std::ops::Range;

use super::plan::{Baseline, FIELDS, Pulses};
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::host::{HostJob, HostOperation, HostStage, Records, Workspaces};

/// One thread's working memory.
struct Workspace {
    samples: Vec<f32>,
    /// The result of one record.
    fields: Vec<f32>,
    /// The pulses of this job that the thread has had no room for.
    dropped: u64,
}

struct HostPulses {
    pulses: Pulses,
    records: Records,
    workspaces: Workspaces<Workspace>,
}

impl HostOperation for Pulses {
    fn on_host(&self, arrays: &StepArrays, threads: usize) -> Result<Box<dyn HostStage>> {
        let records = Records::along(&arrays.input.shape, self.sample_axis);
        let samples = records.batch_len() * records.len();
        let fields = self.max_pulses * FIELDS;
        let bytes = (samples + fields) * size_of::<f32>();
        let workspaces = Workspaces::new(threads, records.batches().len(), bytes, || {
            Ok(Workspace {
                samples: filled(0.0, samples)?,
                fields: filled(0.0, fields)?,
                dropped: 0,
            })
        })?;
        Ok(Box::new(HostPulses {
            pulses: *self,
            records,
            workspaces,
        }))
    }
}

impl HostStage for HostPulses {
    fn run(&mut self, job: &HostJob) {
        let records = self.records;
        self.workspaces
            .share(records.batches(), |workspace, batch| {
                let samples = &mut workspace.samples[..batch.len() * records.len()];
                records.read(&job.input, batch.start, samples);
                for (number, record) in batch.zip(samples.chunks(records.len())) {
                    let found = Signal::new(self.pulses, record).measure_all(&mut workspace.fields);
                    workspace.dropped += found.saturating_sub(self.pulses.max_pulses) as u64;
                    job.output
                        .write(number * workspace.fields.len(), &workspace.fields);
                }
            });
        let dropped = self
            .workspaces
            .iter_mut()
            .map(|workspace| std::mem::take(&mut workspace.dropped));
        job.output.write_count(dropped.sum());
    }
}

/// One record, measured from its baseline in the direction of its pulses.
struct Signal<'a> {
    pulses: Pulses,
    samples: &'a [f32],
    baseline: f64,
}

impl Signal<'_> {
    fn new(pulses: Pulses, samples: &[f32]) -> Signal<'_> {
        let baseline = match pulses.baseline {
            Baseline::Fixed(level) => level,
            Baseline::MeanOfFirst(count) => {
                let sum: f64 = samples[..count].iter().copied().map(f64::from).sum();
                sum / count as f64
            }
        };
        Signal {
            pulses,
            samples,
            baseline,
        }
    }

    fn height_at(&self, index: usize) -> f64 {
        (f64::from(self.samples[index]) - self.baseline) * self.pulses.polarity
    }

    /// The samples of the first pulse from the index `from` on.
    fn next_pulse(&self, from: usize) -> Option<Range<usize>> {
        let len = self.samples.len();
        let is_in_pulse = |index: usize| self.height_at(index) >= self.pulses.threshold;
        let start = (from..len).find(|&index| is_in_pulse(index))?;
        let end = (start..len).find(|&index| !is_in_pulse(index));
        Some(start..end.unwrap_or(len))
    }

    /// Fills `fields` with as many pulses as fit, and then with NaN. It gives the number of all pulses.
    fn measure_all(&self, fields: &mut [f32]) -> usize {
        fields.fill(f32::NAN);
        let mut rows = fields.chunks_mut(FIELDS);
        let mut found = 0;
        let mut from = 0;
        while let Some(pulse) = self.next_pulse(from) {
            found += 1;
            from = pulse.end;
            if let Some(row) = rows.next() {
                row.copy_from_slice(&self.measure(pulse));
            }
        }
        found
    }

    fn measure(&self, pulse: Range<usize>) -> [f32; FIELDS] {
        let mut peak = pulse.start;
        let mut area = 0.0;
        for index in pulse.clone() {
            area += self.height_at(index);
            if self.height_at(index) > self.height_at(peak) {
                peak = index;
            }
        }
        let height = self.height_at(peak);
        let mut time = peak as f64;
        if peak > 0 && peak + 1 < self.samples.len() {
            let rise = height - self.height_at(peak - 1);
            let fall = height - self.height_at(peak + 1);
            time += 0.5 * (rise - fall) / (rise + fall);
        }
        [time as f32, height as f32, area as f32, pulse.len() as f32]
    }
}
