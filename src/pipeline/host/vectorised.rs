//! Lets the compiler use AVX2 for a loop, on the processors that have it.

/// Runs `work` as compiled for AVX2 where the processor has that. The results are the same either way.
///
/// Only code that is inlined here is compiled for AVX2, so `work` and the functions that hold its loops are marked
/// `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `with_avx2` needs only AVX2, which was detected just above.
        return unsafe { with_avx2(work) };
    }
    work()
}
