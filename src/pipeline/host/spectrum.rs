//! The spectrum chain on the host, a record at a time, so that it stays in the cache.

use std::sync::Arc;

use crate::os::Mutex;
use rayon::prelude::*;
use realfft::{RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::reduce::{STRIP, line_means};
use super::{Task, gather, vectorised};
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::calibration::{Background, Point, split};
use crate::pipeline::{Output, Tables, Transform};
use crate::protocol::Geometry;

/// One thread's working memory.
struct Desk {
    raw: Vec<i16>,
    /// One channel less its background, with its first sample once more before it and its last twice after.
    record: Vec<f32>,
    points: Vec<f32>,
    bins: Vec<Complex32>,
    scratch: Vec<Complex32>,
    bytes: Vec<u8>,
}

pub(super) struct Spectra {
    transform: Transform,
    complex: Arc<dyn Fft<f32>>,
    /// Half the work, when there is no dispersion.
    real: Arc<dyn RealToComplex<f32>>,
    desks: Vec<Mutex<Desk>>,
    line_means: Mutex<Vec<[f32; 2]>>,
}

/// 10 log10 of a power, to within 1e-5, in operations that vectorise.
#[inline(always)]
fn decibels(power: f32) -> f32 {
    // The mantissa lies between the roots of 1/2 and 2, where the series of the inverse hyperbolic tangent is short.
    let bits = power.max(1e-30).to_bits().cast_signed();
    let exponent = (bits - 0x3f35_04f3) >> 23;
    let mantissa = f32::from_bits((bits - (exponent << 23)).cast_unsigned());
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series = ratio * (1.0 + square * (1.0 / 3.0 + square * (1.0 / 5.0 + square * (1.0 / 7.0))));
    (10.0 * std::f32::consts::LOG10_2 * exponent as f32 + 20.0 * std::f32::consts::LOG10_E * series)
        .max(-200.0)
}

/// Takes the background off one of `CHANNELS`.
#[inline(always)]
fn level<const CHANNELS: usize>(
    raw: &[i16],
    channel: usize,
    kind: Background,
    under: &[[f32; 2]],
    to: &mut [f32],
) {
    let samples = raw
        .as_chunks::<CHANNELS>()
        .0
        .iter()
        .map(|frame| frame[channel]);
    if matches!(kind, Background::Line | Background::Given) {
        let under = under
            .as_chunks::<CHANNELS>()
            .0
            .iter()
            .map(|frame| frame[channel]);
        return to
            .iter_mut()
            .zip(samples.zip(under))
            .for_each(|(to, (sample, less))| *to = (f32::from(sample) - less[0]) - less[1]);
    }
    let part = |frames: &[[i16; CHANNELS]]| {
        i64::from(
            frames
                .iter()
                .map(|frame| i32::from(frame[channel]))
                .sum::<i32>(),
        )
    };
    let sum: i64 = if kind == Background::Mean {
        raw.as_chunks::<CHANNELS>()
            .0
            .chunks(1 << 15)
            .map(part)
            .sum()
    } else {
        0
    };
    let less = split(sum as f64 / to.len() as f64);
    to.iter_mut()
        .zip(samples)
        .for_each(|(to, sample)| *to = (f32::from(sample) - less[0]) - less[1]);
}

#[inline(always)]
fn resample(record: &[f32], tables: &Tables, to: &mut [f32]) {
    let near = |sample: u32| {
        record[sample as usize..]
            .first_chunk::<4>()
            .copied()
            .unwrap_or_default()
    };
    if tables.cubic {
        to.iter_mut()
            .zip(&tables.curve)
            .for_each(|(to, &Point { sample, beyond: t })| {
                let [a, b, c, d] = near(sample);
                let (before, next, after) = (a - b, c - b, d - b);
                *to = b + 0.5
                    * t
                    * (next - before
                        + t * (2.0 * before + 4.0 * next - after
                            + t * (after - before - 3.0 * next)));
            });
    } else if tables.resampled {
        let done = gather::linear(&record[1..], &tables.curve, to);
        to.iter_mut()
            .zip(&tables.curve)
            .skip(done)
            .for_each(|(to, point)| {
                let [_, b, c, _] = near(point.sample);
                *to = b + point.beyond * (c - b);
            });
    } else {
        to.copy_from_slice(&record[1..][..to.len()]);
    }
}

impl Spectra {
    pub fn new(transform: Transform, geometry: Geometry, threads: usize) -> Result<Spectra> {
        let length = transform.fft_len;
        let (complex, real) = (
            FftPlanner::new().plan_fft_forward(length),
            RealFftPlanner::new().plan_fft_forward(length),
        );
        let scratch = complex
            .get_inplace_scratch_len()
            .max(real.get_scratch_len());
        let desk = |_| {
            let (raw, record) = (
                filled(0, geometry.record_samples())?,
                filled(0.0, geometry.record_len + 3)?,
            );
            let [bins, scratch] = [length, scratch].map(|count| vec![Complex32::ZERO; count]);
            Ok(Mutex::new(Desk {
                raw,
                record,
                points: vec![0.0; length],
                bins,
                scratch,
                bytes: vec![0; length],
            }))
        };
        let line_means = Mutex::new(filled(
            [0.0; 2],
            geometry.lines * geometry.record_samples(),
        )?);
        Ok(Spectra {
            transform,
            complex,
            real,
            desks: (0..threads).map(desk).collect::<Result<_>>()?,
            line_means,
        })
    }

    pub fn run(&self, task: &Task, tables: &Tables) {
        let (geometry, width) = (task.geometry, task.geometry.record_samples());
        if tables.background == Background::Line {
            self.line_means
                .lock()
                .par_chunks_mut(width)
                .enumerate()
                .for_each(|(line, record)| {
                    record
                        .par_chunks_mut(STRIP)
                        .enumerate()
                        .for_each(|(strip, to)| {
                            line_means(task, line, strip * STRIP, |means| {
                                to.iter_mut()
                                    .zip(means)
                                    .for_each(|(to, &mean)| *to = split(mean))
                            });
                        });
                });
        }
        let locked_means = self.line_means.lock();
        let means = locked_means.as_slice();
        let dispersed = tables.weights.iter().any(|weight| weight[1] != 0.0);
        (0..geometry.lines * geometry.records)
            .into_par_iter()
            .with_min_len(16)
            .for_each(|record| {
                let (desk, line) = (
                    &mut *self.desks[rayon::current_thread_index().unwrap_or(0)].lock(),
                    record / geometry.records,
                );
                let under = if tables.background == Background::Line {
                    &means[line * width..][..width]
                } else {
                    &tables.given
                };
                let valid = task.valid(line);
                task.read(record * width, &mut desk.raw);
                for channel in 0..geometry.channels {
                    vectorised(
                        #[inline(always)]
                        || {
                            if valid {
                                self.transform(desk, tables, under, channel, dispersed);
                            }
                            self.put(
                                task,
                                desk,
                                tables,
                                record * geometry.channels + channel,
                                valid,
                            );
                        },
                    );
                }
            });
    }

    #[inline(always)]
    fn transform(
        &self,
        desk: &mut Desk,
        tables: &Tables,
        under: &[[f32; 2]],
        channel: usize,
        dispersed: bool,
    ) {
        let Desk {
            raw,
            record,
            points,
            bins,
            scratch,
            ..
        } = desk;
        let length = record.len() - 3;
        match (raw.len() / length, channel) {
            (1, _) => level::<1>(raw, 0, tables.background, under, &mut record[1..=length]),
            (_, 0) => level::<2>(raw, 0, tables.background, under, &mut record[1..=length]),
            _ => level::<2>(raw, 1, tables.background, under, &mut record[1..=length]),
        }
        (record[0], record[length + 1], record[length + 2]) =
            (record[1], record[length], record[length]);
        resample(record, tables, &mut points[..tables.length]);
        points[tables.length..].fill(0.0);
        if dispersed {
            let weighted = points
                .iter()
                .zip(&tables.weights)
                .map(|(point, weight)| Complex32::new(point * weight[0], point * weight[1]));
            bins.iter_mut()
                .zip(weighted)
                .for_each(|(to, point)| *to = point);
            self.complex.process_with_scratch(bins, scratch);
        } else {
            points
                .iter_mut()
                .zip(&tables.weights)
                .for_each(|(point, weight)| *point *= weight[0]);
            let half = &mut bins[..=self.transform.fft_len / 2];
            self.real
                .process_with_scratch(points, half, scratch)
                .expect("the lengths are the plan's");
        }
    }

    #[inline(always)]
    fn put(&self, task: &Task, desk: &mut Desk, tables: &Tables, item: usize, valid: bool) {
        let Transform {
            first_bin,
            bins: count,
            output,
            ..
        } = self.transform;
        let (bins, floats) = (
            &desk.bins[first_bin..][..count],
            &mut desk.points[..count * if output == Output::Complex { 2 } else { 1 }],
        );
        match output {
            _ if !valid => floats.fill(f32::NAN),
            Output::Complex => floats
                .as_chunks_mut::<2>()
                .0
                .iter_mut()
                .zip(bins)
                .for_each(|(to, bin)| *to = [bin.re, bin.im]),
            Output::Magnitude => floats
                .iter_mut()
                .zip(bins)
                .for_each(|(to, bin)| *to = bin.norm_sqr().sqrt()),
            _ => floats
                .iter_mut()
                .zip(bins)
                .for_each(|(to, bin)| *to = decibels(bin.norm_sqr())),
        }
        if output == Output::Display {
            // The cast saturates, and makes 0 of NaN.
            let [floor, gain] = tables.display;
            desk.bytes
                .iter_mut()
                .zip(&*floats)
                .for_each(|(to, level)| *to = ((level - floor) * gain + 0.5) as u8);
            task.write(item * count, &desk.bytes[..count]);
        } else {
            task.write(item * floats.len(), floats);
        }
    }
}
