//! The signal `tones`: four tones over white noise.
//!
//! Every record begins with the same phases. Every channel has the same tones, and noise of its own.

use std::f32::consts::TAU;

use super::limits::records_that_fit;
use super::random::Random;
use crate::error::Result;
use crate::protocol::Geometry;

/// One cosine.
struct Tone {
    /// The number of cycles in `COMMON_PERIOD` samples.
    cycles: usize,
    /// The amplitude, in codes.
    amplitude: f32,
    /// The phase at a record's first sample, in radians.
    phase: f32,
}

/// The last tone is far below the noise, so only a long FFT shows it.
#[rustfmt::skip]
const TONES: [Tone; 4] = [
    Tone { cycles: 50, amplitude: 8000.0, phase: 0.5 },
    Tone { cycles: 120, amplitude: 2000.0, phase: -1.0 },
    Tone { cycles: 310, amplitude: 500.0, phase: 2.0 },
    Tone { cycles: 400, amplitude: 4.0, phase: 0.0 },
];
/// Every tone has a whole number of cycles in this many samples.
const COMMON_PERIOD: usize = 1000;
/// The standard deviation of the noise, in codes.
const NOISE: f32 = 100.0;
/// The most records before the noise repeats. It is a prime, so that one buffer differs from the next.
const MOST_RECORDS: usize = 4093;

/// The number of records after which the signal repeats.
pub fn period_records(geometry: Geometry) -> Result<usize> {
    let records = records_that_fit("tones", geometry, 1)?;
    Ok(records.min(MOST_RECORDS))
}

/// The sum of the tones at sample `index` of a record.
fn sum_of_tones(index: usize) -> f32 {
    let mut sum = 0.0;
    for tone in &TONES {
        // Whole cycles are left out, so that the angle stays small and exact.
        let part_of_cycle = (index * tone.cycles % COMMON_PERIOD) as f32 / COMMON_PERIOD as f32;
        sum += tone.amplitude * (TAU * part_of_cycle + tone.phase).cos();
    }
    sum
}

/// Fills `samples`, which is a whole number of records.
pub fn fill(samples: &mut [i16], geometry: Geometry) {
    let sums: Vec<f32> = (0..COMMON_PERIOD).map(sum_of_tones).collect();
    let mut random = Random::new(1);
    for record in samples.chunks_exact_mut(geometry.record_samples()) {
        for (index, codes) in record.chunks_exact_mut(geometry.channels).enumerate() {
            for code in codes {
                *code = random.noisy_code(sums[index % COMMON_PERIOD], NOISE);
            }
        }
    }
}
