//! The resampling of a record on the host. Each function is inlined into `vectorised`.

#[cfg(target_arch = "x86_64")]
use super::linear_avx2;
use crate::pipeline::calibration::{Point, Resampling, Tables};

/// A padded record has its first sample once more before it, and its last sample twice more after it. Every point of a
/// curve then has four samples around it.
pub const PADDING: usize = 3;

/// The samples of a `padded` record, without the padding.
#[inline(always)]
pub fn unpadded(padded: &mut [f32]) -> &mut [f32] {
    let record_len = padded.len() - PADDING;
    &mut padded[1..=record_len]
}

/// Fills the padding of a record from its samples.
#[inline(always)]
pub fn pad(padded: &mut [f32]) {
    let record_len = padded.len() - PADDING;
    padded[0] = padded[1];
    padded[record_len + 1] = padded[record_len];
    padded[record_len + 2] = padded[record_len];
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
