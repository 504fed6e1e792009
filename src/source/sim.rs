//! The simulator's samples. They move on with each buffer, so that a stale or mixed one can be told.

use std::f32::consts::TAU;

use rustfft::FftPlanner;
use rustfft::num_complex::Complex32;

use super::emulator::{Feed, Next};
use super::{SourceContext, SourceMetadata};
use crate::device::Pinned;
use crate::error::{Result, bail};
use crate::protocol::Geometry;
use crate::settings::{SimSettings, SimSignal};

/// The ramp's length: a prime, so that no geometry lines up with it.
const PERIOD: u64 = 65521;
/// How far it moves with each buffer.
const STEP: u64 = 32;
const LONGEST_PIECE: usize = 16 << 20;
/// The most samples in the fringes' scene.
const LONGEST_SCENE: usize = 4 << 20;

/// Sample `index` of the ramp in the buffer with this `sequence`.
pub fn sample(sequence: u64, index: u64) -> i16 {
    (((index % PERIOD + sequence % PERIOD * STEP) % PERIOD) as i32 - 32760) as i16
}

/// How strongly the scene scatters, at a depth and a place across it, both from 0 to 1: layers under a wavy surface,
/// with a vessel in them, over noise.
fn scattering(depth: f32, across: f32) -> f32 {
    let below = depth - 0.22 - 0.05 * (TAU * across).sin() - 0.015 * (3.0 * TAU * across).cos();
    let layers = [
        (0.0, 0.0),
        (0.012, 1.0),
        (0.09, 0.12),
        (0.14, 0.5),
        (0.24, 0.1),
        (0.27, 0.7),
        (0.55, 0.25),
    ];
    let layer = layers
        .iter()
        .find(|layer| below < layer.0)
        .map_or(0.0, |layer| layer.1);
    let in_vessel = ((across - 0.62) / 0.06).hypot((below - 0.36) / 0.05) < 1.0;
    0.002
        + if in_vessel {
            0.0
        } else {
            layer * (-4.0 * below.max(0.0)).exp()
        }
}

/// One sweep across the scene, with speckle, on the light source's spectrum.
fn fringes(scene: &mut [i16], geometry: Geometry) {
    let (length, channels) = (geometry.record_len, geometry.channels);
    let (fft, records, mut state) = (
        FftPlanner::new().plan_fft_inverse(length),
        scene.len() / (length * channels),
        1u64,
    );
    let mut random = || {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        ((state >> 40) as f32 + 0.5) / (1 << 24) as f32
    };
    for (record, channel) in
        (0..records).flat_map(|record| (0..channels).map(move |channel| (record, channel)))
    {
        let echo = |bin: usize| {
            let strength = if 2 * bin < length {
                scattering(
                    2.0 * bin as f32 / length as f32,
                    record as f32 / records as f32,
                )
            } else {
                0.0
            };
            Complex32::from_polar(
                strength * (-random().ln() / length as f32).sqrt(),
                TAU * random(),
            )
        };
        let mut echoes: Vec<Complex32> = (0..length).map(echo).collect();
        fft.process(&mut echoes);
        for (at, fringe) in echoes.iter().enumerate() {
            let light = (-4.0 * (at as f32 / length as f32 - 0.5).powi(2)).exp();
            scene[(record * length + at) * channels + channel] =
                (light * (9000.0 + 25000.0 * fringe.re)) as i16;
        }
    }
}

/// Every piece is a part of one signal that repeats, so making a buffer costs the host nothing.
pub struct Sim {
    signal: Pinned,
    period: u64,
    step: u64,
    /// How many periods a piece may start in. DMA is fastest when both sides are aligned alike.
    periods: u64,
    sequence: u64,
}

impl Sim {
    /// Makes the signal.
    pub fn new(settings: &SimSettings, context: &SourceContext) -> Result<Sim> {
        let (geometry, ramp) = (settings.geometry, settings.signal == SimSignal::Ramp);
        let (piece, record) = (
            geometry.bytes().min(LONGEST_PIECE),
            geometry.record_samples(),
        );
        let (period, step, periods) = match (LONGEST_SCENE / record).min(geometry.records.max(2)) {
            _ if ramp => (PERIOD, STEP, if piece >= 1 << 20 { STEP } else { 1 }),
            0 | 1 => {
                bail!(
                    Value,
                    "sim_signal=fringes takes records of up to {} samples; shorten them",
                    LONGEST_SCENE / 2
                )
            }
            records => ((records * record) as u64, record as u64, 1),
        };
        let signal = context
            .device
            .pinned(piece + (periods * period) as usize * 2)?;
        // SAFETY: the memory is new.
        let (first, rest) = unsafe { signal.samples_mut() }.split_at_mut(period as usize);
        if ramp {
            first
                .iter_mut()
                .zip(0..)
                .for_each(|(to, index)| *to = sample(0, index));
        } else {
            fringes(first, geometry);
        }
        rest.chunks_mut(first.len())
            .for_each(|again| again.copy_from_slice(&first[..again.len()]));
        Ok(Sim {
            signal,
            period,
            step,
            periods,
            sequence: 0,
        })
    }
}

impl Feed for Sim {
    fn rewind(&mut self) -> Result<()> {
        Ok(())
    }

    fn resume(&mut self, sequence: u64, _: usize) {
        self.sequence = sequence;
    }

    fn next(&mut self, offset: usize, most: usize) -> Next {
        let index = offset as u64 / 2;
        let first = (index + self.sequence % self.period * self.step) % self.period;
        let mut starts = (0..self.periods).map(|period| first + period * self.period);
        let start = starts
            .find(|start| start % STEP == index % STEP)
            .unwrap_or(first);
        Next::Piece(
            self.signal
                .span()
                .part(start as usize * 2, most.min(LONGEST_PIECE))
                .owned(),
        )
    }

    fn note(&mut self) -> Option<SourceMetadata> {
        self.sequence += 1;
        Some(SourceMetadata::default())
    }
}
