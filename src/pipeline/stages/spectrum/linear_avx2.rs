//! Linear resampling with AVX2.
//!
//! Each pair of neighbouring samples is one plain load, since gather instructions are slow on many processors.

use std::arch::x86_64::*;

use crate::pipeline::calibration::Point;

/// The selector with which `_mm256_shuffle_ps` takes the first float of each pair.
const FIRST_OF_EACH_PAIR: i32 = 0b10_00_10_00;
/// The selector with which `_mm256_shuffle_ps` takes the second float of each pair.
const SECOND_OF_EACH_PAIR: i32 = 0b11_01_11_01;
/// The selector with which `_mm256_permute4x64_pd` swaps the two middle quarters of a vector.
const SWAP_MIDDLE_QUARTERS: i32 = 0b11_01_10_00;

/// Resamples as many whole runs of eight points as `to` has, and returns how many points that is. It returns 0 on a
/// processor without AVX2. `record` must have two samples or more.
#[inline(always)]
pub fn resample(record: &[f32], curve: &[Point], to: &mut [f32]) -> usize {
    if !is_x86_feature_detected!("avx2") {
        return 0;
    }
    // SAFETY: `resample_by_eights` needs only AVX2, which was detected just above.
    unsafe { resample_by_eights(record, curve, to) }
}

#[target_feature(enable = "avx2")]
fn resample_by_eights(record: &[f32], curve: &[Point], to: &mut [f32]) -> usize {
    assert!(record.len() >= 2);
    let last_pair = record.len() - 2;
    // The sample before a point and the sample after it, as the bits of one double.
    let load_pair = |point: Point| {
        let sample = last_pair.min(point.sample as usize);
        // SAFETY: `sample` is at most `record.len() - 2`, so both floats lie within the record.
        unsafe { record.as_ptr().add(sample).cast::<f64>().read_unaligned() }
    };
    let load_four_pairs = |points: &[Point]| {
        _mm256_castpd_ps(_mm256_setr_pd(
            load_pair(points[0]),
            load_pair(points[1]),
            load_pair(points[2]),
            load_pair(points[3]),
        ))
    };

    let mut done = 0;
    let outputs = to.as_chunks_mut::<8>().0;
    for (output, points) in outputs.iter_mut().zip(curve.as_chunks::<8>().0) {
        let low_pairs = load_four_pairs(&points[..4]);
        let high_pairs = load_four_pairs(&points[4..]);
        let before = _mm256_shuffle_ps::<FIRST_OF_EACH_PAIR>(low_pairs, high_pairs);
        let after = _mm256_shuffle_ps::<SECOND_OF_EACH_PAIR>(low_pairs, high_pairs);

        // SAFETY: a `Point` is 8 bytes without padding, so the first four points are the 32 bytes that are read.
        let low_points = unsafe { _mm256_loadu_ps(points.as_ptr().cast()) };
        // SAFETY: the last four of the eight points are the 32 bytes that are read.
        let high_points = unsafe { _mm256_loadu_ps(points[4..].as_ptr().cast()) };
        let fractions = _mm256_shuffle_ps::<SECOND_OF_EACH_PAIR>(low_points, high_points);

        let rises = _mm256_mul_ps(fractions, _mm256_sub_ps(after, before));
        let values = _mm256_add_ps(before, rises);
        // The shuffles work within each half of a vector, which leaves the middle quarters swapped.
        let in_order = _mm256_permute4x64_pd::<SWAP_MIDDLE_QUARTERS>(_mm256_castps_pd(values));
        // SAFETY: `output` is eight floats, which are the 32 bytes that are written.
        unsafe { _mm256_storeu_pd(output.as_mut_ptr().cast(), in_order) };
        done += 8;
    }
    done
}
