//! Levels on the host. Only integers are summed, so the order of the threads does not change the result.

use std::ops::Range;

use super::plan::{LEVELS, LevelLimits, Levels};
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::host::{
    HostInput, HostJob, HostOperation, HostStage, TASK_ELEMENTS, Workspaces, deinterleave, ranges,
    vectorised,
};

// The counts of a task fit in 16 bits, and so its sum fits in 32.
const _: () = assert!(TASK_ELEMENTS <= u16::MAX as usize);

/// What is known of some samples of one channel.
#[derive(Clone, Copy)]
struct Summary {
    samples: u64,
    least: i16,
    greatest: i16,
    clipped: u64,
    beyond_threshold: u64,
    sum: i64,
    sum_of_squares: u128,
}

impl Summary {
    /// The summary of no samples.
    const EMPTY: Summary = Summary {
        samples: 0,
        least: i16::MAX,
        greatest: i16::MIN,
        clipped: 0,
        beyond_threshold: 0,
        sum: 0,
        sum_of_squares: 0,
    };

    /// Summarises at most [`TASK_ELEMENTS`] samples. Each field has a loop of its own in the narrowest type that holds it, so
    /// that the compiler can vectorise it.
    #[inline(always)]
    fn of(samples: &[i16], limits: LevelLimits) -> Summary {
        let is_clipped = |sample: i16| sample <= limits.clip_low || sample >= limits.clip_high;
        let is_beyond = |sample: i16| sample.unsigned_abs() >= limits.threshold as u16;
        let square = |sample: i16| u64::from(i32::from(sample).pow(2).cast_unsigned());

        let least = samples
            .iter()
            .fold(i16::MAX, |least, &sample| least.min(sample));
        let greatest = samples
            .iter()
            .fold(i16::MIN, |greatest, &sample| greatest.max(sample));
        let clipped: u16 = samples
            .iter()
            .map(|&sample| u16::from(is_clipped(sample)))
            .sum();
        let beyond_threshold: u16 = samples
            .iter()
            .map(|&sample| u16::from(is_beyond(sample)))
            .sum();
        let sum: i32 = samples.iter().map(|&sample| i32::from(sample)).sum();
        let sum_of_squares: u64 = samples.iter().map(|&sample| square(sample)).sum();
        Summary {
            samples: samples.len() as u64,
            least,
            greatest,
            clipped: clipped.into(),
            beyond_threshold: beyond_threshold.into(),
            sum: sum.into(),
            sum_of_squares: sum_of_squares.into(),
        }
    }

    fn join(self, other: Summary) -> Summary {
        Summary {
            samples: self.samples + other.samples,
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
            clipped: self.clipped + other.clipped,
            beyond_threshold: self.beyond_threshold + other.beyond_threshold,
            sum: self.sum + other.sum,
            sum_of_squares: self.sum_of_squares + other.sum_of_squares,
        }
    }

    /// The result for a channel, in the order of the header's `GPUSTREAM_LEVEL_` constants.
    fn to_result(self) -> [f64; LEVELS] {
        let count = self.samples as f64;
        let nan_if_empty = |value: f64| if self.samples == 0 { f64::NAN } else { value };
        let mean = self.sum as f64 / count;
        let rms = (self.sum_of_squares as f64 / count).sqrt();
        let squares_high = (self.sum_of_squares >> 32) as f64;
        let squares_low = f64::from(self.sum_of_squares as u32);
        [
            nan_if_empty(self.least.into()),
            nan_if_empty(self.greatest.into()),
            nan_if_empty(mean),
            nan_if_empty(rms),
            self.clipped as f64,
            self.beyond_threshold as f64,
            count,
            self.sum as f64,
            squares_high,
            squares_low,
        ]
    }
}

/// One thread's working memory. A frame is one sample of each channel.
struct Workspace {
    frames: Vec<i16>,
    one_channel: Vec<i16>,
    /// For each channel, the summary of the tasks that this thread has done in the present job.
    summaries: Vec<Summary>,
}

impl Workspace {
    /// Adds these `frames` of the input to the summaries.
    fn add_frames(&mut self, input: &HostInput, frames: Range<usize>, limits: LevelLimits) {
        let channels = self.summaries.len();
        let samples = &mut self.frames[..frames.len() * channels];
        let one_channel = &mut self.one_channel[..frames.len()];
        input.read(frames.start * channels, samples);
        for (channel, summary) in self.summaries.iter_mut().enumerate() {
            let added = vectorised(
                #[inline(always)]
                || {
                    if channels == 1 {
                        return Summary::of(samples, limits);
                    }
                    deinterleave(samples, channels, channel, one_channel);
                    Summary::of(one_channel, limits)
                },
            );
            *summary = summary.join(added);
        }
    }
}

/// The levels of each buffer, on the host.
struct HostLevels {
    limits: LevelLimits,
    lines: usize,
    channels: usize,
    frames_per_line: usize,
    frames_per_task: usize,
    workspaces: Workspaces<Workspace>,
}

impl HostOperation for Levels {
    fn on_host(&self, arrays: &StepArrays, threads: usize) -> Result<Box<dyn HostStage>> {
        let shape = &arrays.input.shape;
        // An input of int16 is the samples or a select of them, so its first axis is the lines and its last the channels.
        assert_eq!(arrays.input.line_axis(), Some(0));
        assert_eq!(self.channel_axis, shape.axes.len() - 1);
        let lines = shape.axes[0].len;
        let channels = shape.axes[self.channel_axis].len;
        let frames_per_line = shape.elements() / lines / channels;
        let frames_per_task = (TASK_ELEMENTS / channels).max(1);

        let tasks = lines * frames_per_line.div_ceil(frames_per_task);
        let bytes = frames_per_task * (channels + 1) * size_of::<i16>();
        let workspaces = Workspaces::new(threads, tasks, bytes, || {
            Ok(Workspace {
                frames: filled(0, frames_per_task * channels)?,
                one_channel: filled(0, frames_per_task)?,
                summaries: filled(Summary::EMPTY, channels)?,
            })
        })?;
        Ok(Box::new(HostLevels {
            limits: self.limits,
            lines,
            channels,
            frames_per_line,
            frames_per_task,
            workspaces,
        }))
    }
}

impl HostStage for HostLevels {
    fn run(&mut self, job: &HostJob) {
        for workspace in self.workspaces.iter_mut() {
            workspace.summaries.fill(Summary::EMPTY);
        }
        let valid_lines = (0..self.lines).filter(|&line| job.input.is_valid(line));
        let tasks = valid_lines.flat_map(|line| {
            let first = line * self.frames_per_line;
            ranges(self.frames_per_line, self.frames_per_task)
                .map(move |frames| first + frames.start..first + frames.end)
        });
        self.workspaces.share(tasks, |workspace, frames| {
            workspace.add_frames(&job.input, frames, self.limits);
        });

        for channel in 0..self.channels {
            let mut summary = Summary::EMPTY;
            for workspace in self.workspaces.iter_mut() {
                summary = summary.join(workspace.summaries[channel]);
            }
            job.output.write(channel * LEVELS, &summary.to_result());
        }
    }
}
