//! The signal `pulses`: the negative pulses of a detector in a time-of-flight experiment.
//!
//! Most pulses arrive near one of three times, and some arrive at any time. Every channel has pulses of its own.

use super::limits::{records_that_fit, require_record_len};
use super::random::Random;
use crate::error::Result;
use crate::protocol::Geometry;

/// A time near which pulses arrive.
struct Arrival {
    /// The mean time, as a fraction of the record.
    time: f32,
    /// The fraction of the records that have this pulse.
    probability: f32,
}

#[rustfmt::skip]
const ARRIVALS: [Arrival; 3] = [
    Arrival { time: 0.25, probability: 0.9 },
    Arrival { time: 0.375, probability: 0.3 },
    Arrival { time: 0.75, probability: 0.6 },
];
/// The standard deviation of each arrival time, as a fraction of the record.
const TIME_SPREAD: f32 = 1.0 / 256.0;
/// The fraction of the records that also have one pulse at a random time.
const STRAY_PROBABILITY: f32 = 0.5;
/// The heights of the pulses are uniform between this and `GREATEST_HEIGHT`, in codes.
const LEAST_HEIGHT: f32 = 4000.0;
const GREATEST_HEIGHT: f32 = 12000.0;
/// The standard deviation of a pulse's Gaussian shape, in samples.
const PULSE_WIDTH: f32 = 2.0;
/// A pulse is less than half a code at this many samples from its peak.
const PULSE_REACH: usize = 10;
/// The level between the pulses, in codes.
const BASELINE: f32 = 200.0;
/// The standard deviation of the noise, in codes.
const NOISE: f32 = 50.0;
/// In a shorter record, the pulses would overlap.
const LEAST_RECORD_LEN: usize = 128;
/// The most records before the signal repeats. It is a prime, so that one buffer differs from the next.
const MOST_RECORDS: usize = 4093;

/// The number of records after which the signal repeats.
pub fn period_records(geometry: Geometry) -> Result<usize> {
    require_record_len("pulses", geometry, LEAST_RECORD_LEN)?;
    let records = records_that_fit("pulses", geometry, 1)?;
    Ok(records.min(MOST_RECORDS))
}

/// Adds a pulse of a random height to `trace`. Its `time` is a fraction of the trace.
fn add_pulse(trace: &mut [f32], time: f32, random: &mut Random) {
    let height = LEAST_HEIGHT + (GREATEST_HEIGHT - LEAST_HEIGHT) * random.uniform();
    let peak = time * trace.len() as f32;
    let start = (peak as usize).saturating_sub(PULSE_REACH);
    let end = (peak as usize + PULSE_REACH + 1).min(trace.len());
    for (value, index) in trace[start..end].iter_mut().zip(start..) {
        let distance = (index as f32 - peak) / PULSE_WIDTH;
        *value -= height * (-0.5 * distance * distance).exp();
    }
}

/// Fills `trace` with one channel of one record, without noise.
fn fill_trace(trace: &mut [f32], random: &mut Random) {
    trace.fill(BASELINE);
    for arrival in &ARRIVALS {
        if random.uniform() < arrival.probability {
            let time = arrival.time + TIME_SPREAD * random.normal();
            add_pulse(trace, time, random);
        }
    }
    if random.uniform() < STRAY_PROBABILITY {
        let time = random.uniform();
        add_pulse(trace, time, random);
    }
}

/// Fills `samples`, which is a whole number of records.
pub fn fill(samples: &mut [i16], geometry: Geometry) {
    let mut random = Random::new(1);
    let mut trace = vec![0.0; geometry.record_len];
    for record in samples.chunks_exact_mut(geometry.record_samples()) {
        for channel in 0..geometry.channels {
            fill_trace(&mut trace, &mut random);
            for (index, &value) in trace.iter().enumerate() {
                record[index * geometry.channels + channel] = random.noisy_code(value, NOISE);
            }
        }
    }
}
