//! Spectra on the host. A thread takes one record through all the steps, so that the record stays in its cache.

use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftPlanner};

use super::host_background::{HostBackground, Sample};
use super::host_steps::{PADDING, pad, resample, unpadded};
use super::plan::Spectrum;
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::arrays::{Element, Input, StepArrays};
use crate::pipeline::host::{
    HostJob, HostOperation, HostStage, Records, TASK_ELEMENTS, Workspaces, check_room_for_fft,
    ranges, vectorised,
};

impl HostOperation for Spectrum {
    fn on_host(&self, arrays: &StepArrays, threads: usize) -> Result<Box<dyn HostStage>> {
        let input = &arrays.input;
        Ok(match input.shape.element {
            Element::U8 | Element::I16 => Box::new(HostSpectrum::<i16>::new(self, input, threads)?),
            Element::F32 | Element::F64 => {
                Box::new(HostSpectrum::<f32>::new(self, input, threads)?)
            }
            Element::I64 => unreachable!("no stage reads record headers"),
            Element::Complex => Box::new(HostSpectrum::<Complex32>::new(self, input, threads)?),
        })
    }
}

/// The FFT of the weighted points.
enum Transform {
    /// For real samples and real weights. It takes half the work.
    Real(Arc<dyn RealToComplex<f32>>),
    Complex(Arc<dyn Fft<f32>>),
}

/// One thread's memory for the work on one record.
struct RecordMemory {
    /// One part of the record minus its background, with [`PADDING`] more samples at its ends.
    padded: Vec<f32>,
    /// The points of the real parts, and then either those of the imaginary parts or the zeros for a real FFT.
    points: Vec<f32>,
    bins: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

/// One thread's working memory.
struct Workspace<T> {
    batch: Vec<T>,
    record: RecordMemory,
}

/// What all threads share in the work on records whose samples are read as `T`.
struct Steps<T: Sample> {
    spectrum: Spectrum,
    records: Records,
    background: HostBackground<T>,
    transform: Transform,
}

/// The spectrum of each record, on the host.
struct HostSpectrum<T: Sample> {
    steps: Steps<T>,
    records_per_task: usize,
    workspaces: Workspaces<Workspace<T>>,
}

impl<T: Sample> HostSpectrum<T> {
    /// Plans the FFT, and allocates the memory for a pool of so many `threads`.
    fn new(spectrum: &Spectrum, input: &Input, threads: usize) -> Result<HostSpectrum<T>> {
        let tables = &spectrum.tables;
        let fft_len = tables.fft_len();
        check_room_for_fft(fft_len)?;
        let is_real = T::PARTS == 1 && tables.weights().iter().all(|weight| weight.im == 0.0);
        let transform = if is_real {
            Transform::Real(RealFftPlanner::new().plan_fft_forward(fft_len))
        } else {
            Transform::Complex(FftPlanner::new().plan_fft_forward(fft_len))
        };
        let (points_len, bins_len, scratch_len) = match &transform {
            Transform::Real(fft) => (fft_len, fft.complex_len(), fft.get_scratch_len()),
            Transform::Complex(fft) => (
                tables.points() * T::PARTS,
                fft_len,
                fft.get_inplace_scratch_len(),
            ),
        };

        let records = Records::along(&input.shape, spectrum.sample_axis);
        // Long FFTs of few records are shared out singly, since they take far longer than reading a record twice does.
        let worth_a_task = TASK_ELEMENTS
            .div_ceil(fft_len)
            .max(records.count() / threads);
        let records_per_task = records.batch_len().min(worth_a_task);
        let batch_len = records_per_task * records.len();
        let padded_len = records.len() + PADDING;
        let bytes = batch_len * size_of::<T>()
            + (padded_len + points_len) * size_of::<f32>()
            + (bins_len + scratch_len) * size_of::<Complex32>();
        let tasks = records.count().div_ceil(records_per_task);
        let workspaces = Workspaces::new(threads, tasks, bytes, || {
            Ok(Workspace {
                batch: filled(T::zeroed(), batch_len)?,
                record: RecordMemory {
                    padded: filled(0.0, padded_len)?,
                    points: filled(0.0, points_len)?,
                    bins: filled(Complex32::ZERO, bins_len)?,
                    scratch: filled(Complex32::ZERO, scratch_len)?,
                },
            })
        })?;
        Ok(HostSpectrum {
            steps: Steps {
                spectrum: spectrum.clone(),
                records,
                background: HostBackground::new(tables, input, spectrum.sample_axis, threads)?,
                transform,
            },
            records_per_task,
            workspaces,
        })
    }
}

impl<T: Sample> HostStage for HostSpectrum<T> {
    fn run(&mut self, job: &HostJob) {
        self.steps.background.prepare(&job.input);
        let batches = ranges(self.steps.records.count(), self.records_per_task);
        self.workspaces.share(batches, |workspace, batch| {
            self.steps.process_batch(job, batch, workspace);
        });
    }
}

impl<T: Sample> Steps<T> {
    /// Writes the spectrum of each record with one of these `numbers`.
    fn process_batch(&self, job: &HostJob, numbers: Range<usize>, workspace: &mut Workspace<T>) {
        let Spectrum {
            first_bin, bins, ..
        } = self.spectrum;
        let memory = &mut workspace.record;
        let batch = &mut workspace.batch[..numbers.len() * self.records.len()];
        self.records.read(&job.input, numbers.start, batch);
        for (number, samples) in numbers.zip(batch.chunks(self.records.len())) {
            let line = job.input.line_of(self.records.first_element(number));
            if job.input.is_valid(line) {
                vectorised(
                    #[inline(always)]
                    || {
                        self.find_points(number, samples, memory);
                        self.transform_points(memory);
                    },
                );
            } else {
                memory.bins.fill(Complex32::new(f32::NAN, f32::NAN));
            }
            job.output
                .write(number * bins, &memory.bins[first_bin..][..bins]);
        }
    }

    /// Makes the `points` from the `samples` of the record with this `number`.
    #[inline(always)]
    fn find_points(&self, number: usize, samples: &[T], memory: &mut RecordMemory) {
        let tables = &*self.spectrum.tables;
        for part in 0..T::PARTS {
            let points = &mut memory.points[part * tables.points()..][..tables.points()];
            self.background
                .subtract(tables, number, samples, part, unpadded(&mut memory.padded));
            pad(&mut memory.padded);
            resample(&memory.padded, tables, points);
        }
    }

    /// Applies the weights to the `points`, pads them with zeros, and transforms them into `bins`.
    #[inline(always)]
    fn transform_points(&self, memory: &mut RecordMemory) {
        let weights = self.spectrum.tables.weights();
        let (real_parts, rest) = memory.points.split_at_mut(weights.len());
        match &self.transform {
            Transform::Real(fft) => {
                for (point, weight) in real_parts.iter_mut().zip(weights) {
                    *point *= weight.re;
                }
                rest.fill(0.0);
                fft.process_with_scratch(&mut memory.points, &mut memory.bins, &mut memory.scratch)
                    .expect("the lengths are the plan's");
            }
            Transform::Complex(fft) => {
                let (weighted, zeros) = memory.bins.split_at_mut(weights.len());
                for (value, (&re, weight)) in
                    weighted.iter_mut().zip(real_parts.iter().zip(weights))
                {
                    *value = Complex32::new(re * weight.re, re * weight.im);
                }
                // A real record has no imaginary parts, and so this loop does nothing for it.
                for (value, (&im, weight)) in weighted.iter_mut().zip(rest.iter().zip(weights)) {
                    *value += Complex32::new(-im * weight.im, im * weight.re);
                }
                zeros.fill(Complex32::ZERO);
                fft.process_with_scratch(&mut memory.bins, &mut memory.scratch);
            }
        }
    }
}
