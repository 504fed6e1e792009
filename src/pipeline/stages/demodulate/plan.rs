//! Checks the settings of `demodulate`, and gives the shape of its result.

use std::f64::consts::{PI, TAU};

use num_complex::Complex64;

use crate::error::{Result, bail};
use crate::os::filled;
use crate::pipeline::arrays::{Axis, Element, SAMPLE, Unit};
use crate::pipeline::operation::{ComputedStage, PlannedStage, StageKind, StageRequest};
use crate::pipeline::stages::filter::{Convolution, Weights, read_taps};
use crate::settings::{Key, KindKeys, Settings};

/// The row of `demodulate` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "demodulate",
    keys: KindKeys {
        keys: &[
            Key::FrequencyValues,
            Key::Decimate,
            Key::FilterValues,
            Key::FilterImagValues,
            Key::FilterFile,
        ],
        takes_axes: false,
    },
    plan,
};

/// The most samples in a record times the number of tones. The tables have about so many entries at most.
const MOST_MIXED_SAMPLES: usize = 1 << 26;
/// The default filter reaches so many kept samples to each side.
const DEFAULT_REACH: usize = 4;

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let mut shape = request.input.shape.clone();
    let sample_axis = shape.require_axis(SAMPLE)?;
    let samples = shape.axes.remove(sample_axis);
    let tones = read_tones(request.keys.values(), &samples, request.warnings)?;
    let (decimation, weights) = read_filter(request.keys.values_mut(), samples.len)?;
    let convolution = Convolution {
        sample_axis,
        output_axis: shape.axes.len() + 1,
        record_len: samples.len,
        weights,
        decimation,
        tones,
    };

    shape.element = Element::Complex;
    shape.add_axis(Axis::counting("tone", convolution.tones.len()))?;
    shape.add_axis(Axis {
        len: convolution.outputs(),
        step: samples.step * decimation as f64,
        ..samples
    })?;
    Ok(PlannedStage::Computed(ComputedStage::line_by_line(
        convolution,
        shape,
    )))
}

/// The frequency of each tone, in cycles for each of the `samples`.
fn read_tones(keys: &Settings, samples: &Axis, warnings: &mut Vec<String>) -> Result<Vec<f64>> {
    let frequencies = keys.numbers(Key::FrequencyValues);
    if frequencies.is_empty() {
        bail!(
            Value,
            "demodulate has no tones; set frequency_values to their frequencies in hertz"
        );
    }
    if samples.unit != Unit::Seconds {
        bail!(
            Value,
            "frequency_values are in hertz, and the time between the input's samples is not known; set the stream's key \
             sample_rate, and demodulate before any resampling or FFT"
        );
    }
    if frequencies.len() * samples.len > MOST_MIXED_SAMPLES {
        bail!(
            Limit,
            "{} tones times {} samples are more than {MOST_MIXED_SAMPLES}; use fewer tones in one stage, or shorter records",
            frequencies.len(),
            samples.len
        );
    }
    let period = samples.step.abs();
    let sample_rate = 1.0 / period;
    // The margin keeps the rounding of the period from drawing a warning at exactly half the rate.
    let is_aliased = |frequency: &&f64| (*frequency * period).abs() > 0.5 + 1e-12;
    if let Some(frequency) = frequencies.iter().find(is_aliased) {
        let alias = frequency - (frequency * period).round() * sample_rate;
        warnings.push(format!(
            "the frequency {frequency:.6e} Hz is beyond half the sample_rate of {sample_rate:.6e}, and so is the same as \
             {alias:.6e} Hz; that is right only for band-pass sampling"
        ));
    }
    Ok(frequencies
        .iter()
        .map(|frequency| (frequency * period).fract())
        .collect())
}

/// The decimation and the weights that `keys` ask for.
fn read_filter(keys: &mut Settings, record_len: usize) -> Result<(usize, Weights)> {
    let taps = read_taps(keys)?;
    if keys
        .text(Key::Decimate)
        .trim()
        .eq_ignore_ascii_case("record")
    {
        if taps.is_some() {
            bail!(
                Value,
                "decimate=record takes the plain mean, and uses no filter; leave out the filter, or set a number"
            );
        }
        let values = filled(Complex64::from(1.0 / record_len as f64), record_len)?;
        return Ok((record_len, Weights { values, lead: 0 }));
    }
    let decimation = match keys.get(Key::Decimate).int() {
        Some(number) if (1..=record_len as i64).contains(&number) => number as usize,
        _ => bail!(
            Value,
            "decimate cannot be \"{}\"; it takes a whole number from 1 to the record's {record_len} samples, or the word record",
            keys.get(Key::Decimate).abridged()
        ),
    };
    let taps = match taps {
        Some(taps) => taps,
        None => default_taps(decimation)?,
    };
    Ok((decimation, Weights::of_taps(taps, record_len)))
}

/// The taps of SciPy's `firwin(8 * decimation + 1, 1 / decimation)`: a sinc under a Hamming window, with a sum of 1.
fn default_taps(decimation: usize) -> Result<Vec<Complex64>> {
    if decimation == 1 {
        return Ok(vec![Complex64::ONE]);
    }
    let middle = DEFAULT_REACH * decimation;
    let mut taps = filled(Complex64::ZERO, 2 * middle + 1)?;
    for (index, tap) in taps.iter_mut().enumerate() {
        let angle = PI * (index as f64 - middle as f64) / decimation as f64;
        let sinc = if index == middle {
            1.0
        } else {
            angle.sin() / angle
        };
        let window = 0.54 - 0.46 * (TAU * index as f64 / (2 * middle) as f64).cos();
        tap.re = sinc * window;
    }
    let sum: f64 = taps.iter().map(|tap| tap.re).sum();
    for tap in &mut taps {
        tap.re /= sum;
    }
    Ok(taps)
}
