//! `SweptSource`: the OCT instrument that the signals `sweeps` and `volume` share.
//!
//! Its laser sweeps the wavenumber unevenly, and each sweep begins a little early or late. Channel 1 has the clock, whose
//! phase follows the wavenumber. Every other channel has the fringes, with noise of its own.

use std::f32::consts::TAU;
use std::sync::Arc;

use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::limits::require_record_len;
use super::random::Random;
use crate::error::{Result, bail};
use crate::protocol::Geometry;

const CLOCK_CHANNEL: usize = 1;
/// The clock's mean period, in samples.
const CLOCK_PERIOD: f64 = 4.0;
/// The clock's amplitude, in codes.
const CLOCK_AMPLITUDE: f32 = 12000.0;
/// A sweep begins up to this many samples early or late.
const JITTER: f64 = 0.5;
/// The sweep is slower than its mean by this fraction at its start, and faster by as much at its end.
const NONLINEARITY: f64 = 0.15;
/// The level of the reference light in the middle of a sweep, in codes.
const REFERENCE_LEVEL: f32 = 2000.0;
/// The amplitude of the fringes, in codes, if every depth has an echo of power 1.
const FRINGE_AMPLITUDE: f32 = 10000.0;
/// The standard deviation of the noise, in codes.
const NOISE: f32 = 20.0;
/// A shorter record has too few depths to show the tissue.
const LEAST_RECORD_LEN: usize = 64;

/// Turns the echoes from each depth into the samples of a record.
pub struct SweptSource {
    geometry: Geometry,
    inverse_fft: Arc<dyn Fft<f32>>,
    scratch: Vec<Complex32>,
    /// The fringes at even steps of the wavenumber. Their number is a power of two, and at least twice the samples'.
    even_fringes: Vec<Complex32>,
    random: Random,
}

impl SweptSource {
    /// Refuses a geometry that has no room for the sweeps of this `signal`.
    pub fn check(signal: &str, geometry: Geometry) -> Result<()> {
        if geometry.channels <= CLOCK_CHANNEL {
            bail!(
                Value,
                "sim_signal={signal} has its clock in a second channel, and stream_channels is {}; set \
                 stream_channels=2, or use sim_signal=fringes",
                geometry.channels
            );
        }
        require_record_len(signal, geometry, LEAST_RECORD_LEN)
    }

    pub fn new(geometry: Geometry) -> SweptSource {
        let points = (2 * geometry.record_len).next_power_of_two();
        let inverse_fft = FftPlanner::new().plan_fft_inverse(points);
        SweptSource {
            geometry,
            scratch: vec![Complex32::ZERO; inverse_fft.get_inplace_scratch_len()],
            inverse_fft,
            even_fringes: vec![Complex32::ZERO; points],
            random: Random::new(3),
        }
    }

    /// The number of depths that can have an echo. The echo from depth d makes fringes of d cycles in a sweep.
    pub fn depths(&self) -> usize {
        self.geometry.record_len / 4
    }

    /// Fills `record` with one sweep. `echoes` has one echo for each depth.
    pub fn sweep(&mut self, echoes: &[Complex32], record: &mut [i16]) {
        self.even_fringes.fill(Complex32::ZERO);
        self.even_fringes[..echoes.len()].copy_from_slice(echoes);
        self.inverse_fft
            .process_with_scratch(&mut self.even_fringes, &mut self.scratch);

        let record_len = self.geometry.record_len as f64;
        let fringe_scale = FRINGE_AMPLITUDE / (echoes.len() as f32).sqrt();
        let jitter = JITTER * f64::from(2.0 * self.random.uniform() - 1.0);
        for (index, codes) in record.chunks_exact_mut(self.geometry.channels).enumerate() {
            let wavenumber = wavenumber_at((index as f64 + jitter) / record_len);
            let clock = clock_after(wavenumber * record_len / CLOCK_PERIOD);
            let fringe = fringe_scale * self.fringe_at(wavenumber);
            let detected = light(wavenumber as f32) * (REFERENCE_LEVEL + fringe);
            for (channel, code) in codes.iter_mut().enumerate() {
                let value = match channel {
                    CLOCK_CHANNEL => clock,
                    _ => detected,
                };
                *code = self.random.noisy_code(value, NOISE);
            }
        }
    }

    /// The fringes at any `wavenumber`, by Catmull-Rom interpolation.
    fn fringe_at(&self, wavenumber: f64) -> f32 {
        let points = self.even_fringes.len();
        // The fringes are periodic. One period is added, since an early sweep begins below 0.
        let position = (wavenumber + 1.0) * points as f64;
        let index = position as usize;
        let fraction = (position - index as f64) as f32;
        let point = |index: usize| self.even_fringes[index & (points - 1)].re;
        let before = point(index - 1);
        let left = point(index);
        let right = point(index + 1);
        let after = point(index + 2);

        let linear = right - before;
        let quadratic = 2.0 * before - 5.0 * left + 4.0 * right - after;
        let cubic = 3.0 * (left - right) + after - before;
        left + 0.5 * fraction * (linear + fraction * (quadratic + fraction * cubic))
    }
}

/// The wavenumber at a `time`. Both run from 0 to 1 in a sweep.
fn wavenumber_at(time: f64) -> f64 {
    time + NONLINEARITY * time * (time - 1.0)
}

/// The clock's value after so many `cycles`, in codes.
fn clock_after(cycles: f64) -> f32 {
    // Whole cycles are left out, so that the angle stays exact as an f32.
    let part_of_cycle = cycles - cycles as i64 as f64;
    CLOCK_AMPLITUDE * (TAU * part_of_cycle as f32).cos()
}

/// The laser's power at a `wavenumber`, as a fraction of its power in the middle of the sweep.
fn light(wavenumber: f32) -> f32 {
    let from_middle = wavenumber - 0.5;
    1.0 - 2.0 * from_middle * from_middle
}
