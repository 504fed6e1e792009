//! The simulator's ramp, whose every sample can be predicted.

/// The ramp's length in samples. It is a prime, so that no geometry lines up with it.
pub const PERIOD: u64 = 65521;
/// The samples by which the ramp moves on with each buffer.
pub const STEP: u64 = 32;
/// The ramp's first value, which centres it on 0.
const LOWEST: i32 = -32760;

/// Sample `index` of the ramp in the buffer with this `sequence`.
pub fn sample(sequence: u64, index: u64) -> i16 {
    let shift = sequence % PERIOD * STEP;
    let position = (index % PERIOD + shift) % PERIOD;
    (position as i32 + LOWEST) as i16
}

/// Fills `samples` with the ramp of the first buffer.
pub fn fill(samples: &mut [i16]) {
    for (index, to) in samples.iter_mut().enumerate() {
        *to = sample(0, index as u64);
    }
}
