//! Spectra on the host. A thread takes one record through all the steps, so that the record stays in its cache.

use std::sync::Arc;

use rayon::prelude::*;
use realfft::{RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::host_steps::{PADDING, decibels, resample, subtract_background};
use super::plan::Transform;
use crate::error::Result;
use crate::os::{Mutex, filled};
use crate::pipeline::calibration::{SplitValue, Tables, Weight};
use crate::pipeline::host::{HostJob, HostStage, vectorised};
use crate::pipeline::stages::average::{STRIP, line_means};
use crate::protocol::Geometry;
use crate::settings::{Background, SpectrumOutput};

/// The fewest records that a thread takes at once.
const FEWEST_RECORDS_PER_TASK: usize = 16;

/// One thread's working memory.
struct Workspace {
    /// One record, with its channels interleaved.
    samples: Vec<i16>,
    /// One channel minus its background, with [`PADDING`] more samples at its ends.
    padded: Vec<f32>,
    /// The points before the FFT, and the result as floats after it.
    floats: Vec<f32>,
    bins: Vec<Complex32>,
    fft_scratch: Vec<Complex32>,
    /// The result, if that is bytes.
    bytes: Vec<u8>,
}

/// The spectrum of each record, on the host.
pub struct HostSpectrum {
    transform: Transform,
    tables: Arc<Tables>,
    /// Whether any weight has an imaginary part, as it has with dispersion.
    has_complex_weights: bool,
    complex_fft: Arc<dyn Fft<f32>>,
    /// The FFT for real weights, which takes half the work.
    real_fft: Arc<dyn RealToComplex<f32>>,
    /// One workspace for each thread of the pool.
    workspaces: Vec<Mutex<Workspace>>,
    /// The mean record of each line, if those are the background.
    line_means: Vec<SplitValue>,
}

impl HostSpectrum {
    /// Plans the FFTs, and allocates the memory for a pool of so many `threads`.
    pub fn new(
        transform: Transform,
        tables: &Arc<Tables>,
        geometry: Geometry,
        threads: usize,
    ) -> Result<HostSpectrum> {
        let fft_len = transform.fft_len;
        let complex_fft = FftPlanner::new().plan_fft_forward(fft_len);
        let real_fft = RealFftPlanner::new().plan_fft_forward(fft_len);
        let scratch_len = complex_fft
            .get_inplace_scratch_len()
            .max(real_fft.get_scratch_len());
        let line_means = filled(
            SplitValue::default(),
            geometry.lines * geometry.record_samples(),
        )?;
        let mut workspaces = Vec::new();
        for _ in 0..threads {
            workspaces.push(Mutex::new(Workspace {
                samples: filled(0, geometry.record_samples())?,
                padded: filled(0.0, geometry.record_len + PADDING)?,
                floats: vec![0.0; fft_len],
                bins: vec![Complex32::ZERO; fft_len],
                fft_scratch: vec![Complex32::ZERO; scratch_len],
                bytes: vec![0; fft_len],
            }));
        }
        Ok(HostSpectrum {
            transform,
            tables: tables.clone(),
            has_complex_weights: any_is_complex(tables.weights()),
            complex_fft,
            real_fft,
            workspaces,
            line_means,
        })
    }

    fn find_line_means(&mut self, job: &HostJob) {
        let width = job.geometry().record_samples();
        let lines = self.line_means.par_chunks_mut(width).enumerate();
        lines.for_each(|(line, mean_record)| {
            let strips = mean_record.par_chunks_mut(STRIP).enumerate();
            strips.for_each(|(strip, values)| {
                let means = line_means(job, line, strip * STRIP);
                for (value, mean) in values.iter_mut().zip(means) {
                    *value = SplitValue::new(mean);
                }
            });
        });
    }

    /// Writes the spectrum of each channel of one record. Records are counted through the whole buffer.
    fn process_record(&self, job: &HostJob, record: usize) {
        let geometry = job.geometry();
        let width = geometry.record_samples();
        let line = record / geometry.records;
        let background_record = match self.tables.background() {
            Background::Line => &self.line_means[line * width..][..width],
            _ => self.tables.given_background(),
        };
        let thread = rayon::current_thread_index().unwrap_or(0);
        let workspace = &mut *self.workspaces[thread].lock();

        let is_valid = job.is_valid(line);
        job.read_samples(record * width, &mut workspace.samples);
        for channel in 0..geometry.channels {
            vectorised(
                #[inline(always)]
                || {
                    if is_valid {
                        self.find_points(workspace, channel, background_record);
                        self.transform_points(workspace);
                        self.convert_bins(workspace);
                    } else {
                        workspace.floats[..self.floats_per_spectrum()].fill(f32::NAN);
                    }
                    self.write_spectrum(job, workspace, record * geometry.channels + channel);
                },
            );
        }
    }

    /// Makes the FFT's points in `floats`, from one channel of `samples`.
    #[inline(always)]
    fn find_points(
        &self,
        workspace: &mut Workspace,
        channel: usize,
        background_record: &[SplitValue],
    ) {
        let tables = &*self.tables;
        subtract_background(
            &workspace.samples,
            channel,
            tables.background(),
            background_record,
            &mut workspace.padded,
        );
        resample(
            &workspace.padded,
            tables,
            &mut workspace.floats[..tables.points()],
        );
        workspace.floats[tables.points()..].fill(0.0);
    }

    /// Applies the weights to the points in `floats`, and transforms them into `bins`.
    #[inline(always)]
    fn transform_points(&self, workspace: &mut Workspace) {
        let points = workspace.floats.as_mut_slice();
        let bins = workspace.bins.as_mut_slice();
        let weights = self.tables.weights();
        if self.has_complex_weights {
            for (bin, (point, weight)) in bins.iter_mut().zip(points.iter().zip(weights)) {
                *bin = Complex32::new(point * weight.re, point * weight.im);
            }
            self.complex_fft
                .process_with_scratch(bins, &mut workspace.fft_scratch);
        } else {
            for (point, weight) in points.iter_mut().zip(weights) {
                *point *= weight.re;
            }
            let first_half = &mut bins[..=self.transform.fft_len / 2];
            self.real_fft
                .process_with_scratch(points, first_half, &mut workspace.fft_scratch)
                .expect("the lengths are the plan's");
        }
    }

    #[inline(always)]
    fn floats_per_spectrum(&self) -> usize {
        match self.transform.output {
            SpectrumOutput::Complex => 2 * self.transform.bins,
            _ => self.transform.bins,
        }
    }

    /// Converts the chosen `bins` into `floats`. For an output of bytes, those are decibels.
    #[inline(always)]
    fn convert_bins(&self, workspace: &mut Workspace) {
        let bins = &workspace.bins[self.transform.first_bin..][..self.transform.bins];
        let floats = &mut workspace.floats[..self.floats_per_spectrum()];
        match self.transform.output {
            SpectrumOutput::Complex => {
                for (pair, bin) in floats.as_chunks_mut::<2>().0.iter_mut().zip(bins) {
                    *pair = [bin.re, bin.im];
                }
            }
            SpectrumOutput::Magnitude => {
                for (magnitude, bin) in floats.iter_mut().zip(bins) {
                    *magnitude = bin.norm_sqr().sqrt();
                }
            }
            SpectrumOutput::Decibels | SpectrumOutput::Display => {
                for (level, bin) in floats.iter_mut().zip(bins) {
                    *level = decibels(bin.norm_sqr());
                }
            }
        }
    }

    /// Writes `floats` to the result as its spectrum number `index`, scaled to bytes if the output is bytes.
    #[inline(always)]
    fn write_spectrum(&self, job: &HostJob, workspace: &mut Workspace, index: usize) {
        let length = self.floats_per_spectrum();
        let floats = &workspace.floats[..length];
        if self.transform.output != SpectrumOutput::Display {
            job.write_result(index * length, floats);
            return;
        }
        let display = self.tables.display();
        let bytes = &mut workspace.bytes[..length];
        for (byte, level) in bytes.iter_mut().zip(floats) {
            // The cast saturates, and turns NaN into 0.
            *byte = ((level - display.floor) * display.gain + 0.5) as u8;
        }
        job.write_result(index * length, bytes);
    }
}

fn any_is_complex(weights: &[Weight]) -> bool {
    weights.iter().any(|weight| weight.im != 0.0)
}

impl HostStage for HostSpectrum {
    fn run(&mut self, job: &HostJob) {
        if self.tables.background() == Background::Line {
            self.find_line_means(job);
        }
        let geometry = job.geometry();
        (0..geometry.lines * geometry.records)
            .into_par_iter()
            .with_min_len(FEWEST_RECORDS_PER_TASK)
            .for_each(|record| self.process_record(job, record));
    }

    fn calibrate(&mut self, tables: Arc<Tables>) {
        self.has_complex_weights = any_is_complex(tables.weights());
        self.tables = tables;
    }
}
