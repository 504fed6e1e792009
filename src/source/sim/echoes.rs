//! The signal `echoes`: what a radar receives after each chirp, from two static targets and two moving ones.
//!
//! Even channels have I, and odd channels have Q. A target's motion advances the phase of its echo from record to
//! record, and is too slow to change its range.

use std::f32::consts::{PI, TAU};

use rustfft::num_complex::Complex32;

use super::limits::{records_that_fit, require_record_len};
use super::random::Random;
use crate::error::Result;
use crate::protocol::Geometry;

/// One thing that reflects the chirp.
struct Target {
    /// Where the middle of the echo lies, as a fraction of the record.
    range: f32,
    /// The cycles by which the echo's phase advances in `DOPPLER_PERIOD` records.
    doppler_cycles: f32,
    /// The echo's amplitude, in codes.
    amplitude: f32,
}

/// The second and third targets have the same range, so only their speeds tell them apart.
#[rustfmt::skip]
const TARGETS: [Target; 4] = [
    Target { range: 0.25, doppler_cycles: 0.0, amplitude: 4000.0 },
    Target { range: 0.5, doppler_cycles: 0.0, amplitude: 2000.0 },
    Target { range: 0.5, doppler_cycles: 8.0, amplitude: 1000.0 },
    Target { range: 0.75, doppler_cycles: -20.0, amplitude: 250.0 },
];
/// The phases of all echoes repeat after this many records.
const DOPPLER_PERIOD: usize = 64;
/// The samples in the chirp. The number is odd, so that one sample is its middle.
const CHIRP_LEN: usize = 63;
/// The span of the chirp's frequencies, as a fraction of the sample rate. It is centred on 0.
const CHIRP_BANDWIDTH: f32 = 0.5;
/// The standard deviation of the noise in each channel, in codes.
const NOISE: f32 = 1000.0;
/// In a shorter record, the first and the last echo would be cut off.
const LEAST_RECORD_LEN: usize = 128;
/// The most records before the noise repeats.
const MOST_RECORDS: usize = 61 * DOPPLER_PERIOD;

/// The number of records after which the signal repeats.
pub fn period_records(geometry: Geometry) -> Result<usize> {
    require_record_len("echoes", geometry, LEAST_RECORD_LEN)?;
    let records = records_that_fit("echoes", geometry, DOPPLER_PERIOD)?;
    let whole_periods = records.min(MOST_RECORDS) / DOPPLER_PERIOD;
    Ok(whole_periods * DOPPLER_PERIOD)
}

/// Sample `index` of the chirp, whose frequency rises evenly.
fn chirp_sample(index: usize) -> Complex32 {
    let from_middle = index as f32 - (CHIRP_LEN / 2) as f32;
    Complex32::cis(PI * CHIRP_BANDWIDTH * from_middle * from_middle / CHIRP_LEN as f32)
}

/// Fills `trace` with the echoes of the record with this `number`, without noise.
fn fill_trace(trace: &mut [Complex32], chirp: &[Complex32], number: usize) {
    trace.fill(Complex32::ZERO);
    let time = (number % DOPPLER_PERIOD) as f32 / DOPPLER_PERIOD as f32;
    for target in &TARGETS {
        let echo = Complex32::from_polar(target.amplitude, TAU * target.doppler_cycles * time);
        let middle = (target.range * trace.len() as f32) as usize;
        let start = middle - CHIRP_LEN / 2;
        for (value, sent) in trace[start..].iter_mut().zip(chirp) {
            *value += echo * sent;
        }
    }
}

/// Fills `samples`, which is a whole number of records.
pub fn fill(samples: &mut [i16], geometry: Geometry) {
    let chirp: Vec<Complex32> = (0..CHIRP_LEN).map(chirp_sample).collect();
    let mut random = Random::new(1);
    let mut trace = vec![Complex32::ZERO; geometry.record_len];
    let records = samples.chunks_exact_mut(geometry.record_samples());
    for (number, record) in records.enumerate() {
        fill_trace(&mut trace, &chirp, number);
        for (codes, value) in record.chunks_exact_mut(geometry.channels).zip(&trace) {
            for (channel, code) in codes.iter_mut().enumerate() {
                let part = if channel % 2 == 0 { value.re } else { value.im };
                *code = random.noisy_code(part, NOISE);
            }
        }
    }
}
