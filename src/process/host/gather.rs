//! Linear resampling with AVX2's gathers, which the compiler does not use by itself.

use crate::process::calibration::Point;

/// Fills a leading part of `to`, and says how long that is. `record` has two samples or more.
#[inline(always)]
pub fn linear(record: &[f32], curve: &[Point], to: &mut [f32]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has it.
        return unsafe { by_eights(record, curve, to) };
    }
    let _ = (record, curve, to);
    0
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn by_eights(record: &[f32], curve: &[Point], to: &mut [f32]) -> usize {
    use std::arch::x86_64::*;

    assert!((2..1 << 31).contains(&record.len()));
    let last = _mm256_set1_epi64x(record.len() as i64 - 2);
    let eights = to.as_chunks_mut::<8>().0.iter_mut().zip(curve.as_chunks::<8>().0);
    let each = |(to, curve): (&mut [f32; 8], &[Point; 8])| {
        // SAFETY: four points are 32 bytes. Each index is cut to its low word and clamped, so both samples of its
        // pair are within the record.
        unsafe {
            let [low, high] = [0, 4].map(|at| _mm256_loadu_si256(curve[at..].as_ptr().cast()));
            let pairs =
                |four| _mm256_castpd_ps(_mm256_i64gather_pd::<4>(record.as_ptr().cast(), _mm256_min_epu32(four, last)));
            let (first, second) = (pairs(low), pairs(high));
            let (a, b) = (_mm256_shuffle_ps::<0x88>(first, second), _mm256_shuffle_ps::<0xdd>(first, second));
            let beyond = _mm256_shuffle_ps::<0xdd>(_mm256_castsi256_ps(low), _mm256_castsi256_ps(high));
            let points = _mm256_add_ps(a, _mm256_mul_ps(beyond, _mm256_sub_ps(b, a)));
            // The shuffles leave the middle quarters swapped.
            _mm256_storeu_pd(to.as_mut_ptr().cast(), _mm256_permute4x64_pd::<0xd8>(_mm256_castps_pd(points)));
        }
    };
    eights.map(each).count() * 8
}
