//! The arithmetic of the spectrum on the host, apart from the FFT. Each function is inlined into `vectorised`.

use std::f32::consts::{FRAC_1_SQRT_2, LOG10_2, LOG10_E};

#[cfg(target_arch = "x86_64")]
use super::linear_avx2;
use crate::pipeline::calibration::{Point, Resampling, SplitValue, Tables};
use crate::settings::Background;

/// A padded record has its first sample once more before it, and its last sample twice more after it. Every point of a
/// curve then has four samples around it.
pub const PADDING: usize = 3;
/// Samples are summed in blocks of so many, which is few enough for a sum to fit in 32 bits.
const BLOCK_SAMPLES: usize = 1 << 15;

/// Fills the `padded` record with one channel of `samples`, minus the background. `background_record` has the channels
/// interleaved as `samples` has, and is used only for a background that is a record.
#[inline(always)]
pub fn subtract_background(
    samples: &[i16],
    channel: usize,
    background: Background,
    background_record: &[SplitValue],
    padded: &mut [f32],
) {
    let record_len = padded.len() - PADDING;
    let record = &mut padded[1..=record_len];
    // Each call is compiled for a constant stride and channel, so that its loops vectorise.
    if samples.len() == record_len {
        subtract_from_channel::<1>(samples, 0, background, background_record, record);
    } else if channel == 0 {
        subtract_from_channel::<2>(samples, 0, background, background_record, record);
    } else {
        subtract_from_channel::<2>(samples, 1, background, background_record, record);
    }
    padded[0] = padded[1];
    padded[record_len + 1] = padded[record_len];
    padded[record_len + 2] = padded[record_len];
}

#[inline(always)]
fn subtract_from_channel<const CHANNELS: usize>(
    samples: &[i16],
    channel: usize,
    background: Background,
    background_record: &[SplitValue],
    record: &mut [f32],
) {
    // A frame is one sample of each channel.
    let frames = samples.as_chunks::<CHANNELS>().0;
    if matches!(background, Background::Line | Background::Given) {
        let background_frames = background_record.as_chunks::<CHANNELS>().0;
        for (value, (frame, offsets)) in record.iter_mut().zip(frames.iter().zip(background_frames))
        {
            *value = offsets[channel].subtract_from(frame[channel]);
        }
        return;
    }
    let mut sum = 0;
    if background == Background::Mean {
        for block in frames.chunks(BLOCK_SAMPLES) {
            let block_sum: i32 = block.iter().map(|frame| i32::from(frame[channel])).sum();
            sum += i64::from(block_sum);
        }
    }
    let offset = SplitValue::new(sum as f64 / record.len() as f64);
    for (value, frame) in record.iter_mut().zip(frames) {
        *value = offset.subtract_from(frame[channel]);
    }
}

/// Fills `to` with the values of the `padded` record at the points of the calibration's curve.
#[inline(always)]
pub fn resample(padded: &[f32], tables: &Tables, to: &mut [f32]) {
    match tables.resampling() {
        Resampling::None => to.copy_from_slice(&padded[1..][..to.len()]),
        Resampling::Linear => resample_linear(padded, tables.curve(), to),
        Resampling::Cubic => resample_cubic(padded, tables.curve(), to),
    }
}

/// The two samples before `point` and the two after it.
#[inline(always)]
fn samples_around(padded: &[f32], point: &Point) -> [f32; 4] {
    padded[point.sample as usize..]
        .first_chunk::<4>()
        .copied()
        .unwrap_or_default()
}

#[inline(always)]
fn resample_linear(padded: &[f32], curve: &[Point], to: &mut [f32]) {
    #[cfg(target_arch = "x86_64")]
    let done = linear_avx2::resample(&padded[1..], curve, to);
    #[cfg(not(target_arch = "x86_64"))]
    let done = 0;
    for (value, point) in to[done..].iter_mut().zip(&curve[done..]) {
        let [_, before, after, _] = samples_around(padded, point);
        *value = before + point.fraction * (after - before);
    }
}

/// Interpolates with a Catmull-Rom spline. Differences are taken first, so that an offset costs no digits.
#[inline(always)]
fn resample_cubic(padded: &[f32], curve: &[Point], to: &mut [f32]) {
    for (value, point) in to.iter_mut().zip(curve) {
        let [a, b, c, d] = samples_around(padded, point);
        let before = a - b;
        let next = c - b;
        let after = d - b;
        let t = point.fraction;
        let linear = next - before;
        let quadratic = 2.0 * before + 4.0 * next - after;
        let cubic = after - before - 3.0 * next;
        *value = b + 0.5 * t * (linear + t * (quadratic + t * cubic));
    }
}

/// 10 log10 of a power, to within 1e-5 and no lower than -200, in operations that vectorise.
#[inline(always)]
pub fn decibels(power: f32) -> f32 {
    const MANTISSA_BITS: u32 = 23;
    // The power is split into 2^exponent and a mantissa between the square roots of 1/2 and 2.
    let bits = power.max(1e-30).to_bits().cast_signed();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits().cast_signed()) >> MANTISSA_BITS;
    let mantissa = f32::from_bits((bits - (exponent << MANTISSA_BITS)).cast_unsigned());
    // ln(mantissa) is 2 artanh(ratio), and in that range the series of artanh is short.
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let artanh = ratio * (1.0 + square * (1.0 / 3.0 + square * (1.0 / 5.0 + square * (1.0 / 7.0))));
    let level = 10.0 * LOG10_2 * exponent as f32 + 20.0 * LOG10_E * artanh;
    level.max(-200.0)
}
