//! Linear resampling with AVX2. Each pair of samples is one plain load, since gather instructions are slow on many processors.

use crate::pipeline::calibration::Point;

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

    assert!(record.len() >= 2);
    let (last, mut done) = (record.len() - 2, 0);
    for (to, curve) in to
        .as_chunks_mut::<8>()
        .0
        .iter_mut()
        .zip(curve.as_chunks::<8>().0)
    {
        // SAFETY: each sample is clamped, so that its pair is within the record. Four points are 32 bytes.
        unsafe {
            macro_rules! pairs {
                ($($at:literal)+) => {
                    _mm256_castpd_ps(_mm256_setr_pd($(record.as_ptr().add(last.min(curve[$at].sample as usize)).cast::<f64>().read_unaligned()),+))
                };
            }
            let (first, second) = (pairs!(0 1 2 3), pairs!(4 5 6 7));
            let (a, b) = (
                _mm256_shuffle_ps::<0x88>(first, second),
                _mm256_shuffle_ps::<0xdd>(first, second),
            );
            let (low, high) = (
                _mm256_loadu_ps(curve.as_ptr().cast()),
                _mm256_loadu_ps(curve[4..].as_ptr().cast()),
            );
            let points = _mm256_add_ps(
                a,
                _mm256_mul_ps(_mm256_shuffle_ps::<0xdd>(low, high), _mm256_sub_ps(b, a)),
            );
            // The shuffles leave the middle quarters swapped.
            _mm256_storeu_pd(
                to.as_mut_ptr().cast(),
                _mm256_permute4x64_pd::<0xd8>(_mm256_castps_pd(points)),
            );
        }
        done += 8;
    }
    done
}
