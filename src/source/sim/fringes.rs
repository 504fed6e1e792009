//! The simulator's OCT fringes. The scene has layers under a wavy surface, with a vessel in them, over noise.

use std::f32::consts::TAU;

use rustfft::FftPlanner;
use rustfft::num_complex::Complex32;

use super::random::Random;
use crate::protocol::Geometry;

/// One layer of the scene.
struct Layer {
    /// How far below the surface the layer ends.
    bottom: f32,
    /// How strongly the layer scatters.
    strength: f32,
}

/// The layers from the top down. The first is the air above the surface.
#[rustfmt::skip]
const LAYERS: [Layer; 7] = [
    Layer { bottom: 0.0, strength: 0.0 },
    Layer { bottom: 0.012, strength: 1.0 },
    Layer { bottom: 0.09, strength: 0.12 },
    Layer { bottom: 0.14, strength: 0.5 },
    Layer { bottom: 0.24, strength: 0.1 },
    Layer { bottom: 0.27, strength: 0.7 },
    Layer { bottom: 0.55, strength: 0.25 },
];
/// How strongly the scene scatters where it is empty.
const NOISE_FLOOR: f32 = 0.002;

/// How strongly the scene scatters at a depth and a position across it. Both run from 0 to 1.
fn scattering(depth: f32, across: f32) -> f32 {
    let below_surface =
        depth - 0.22 - 0.05 * (TAU * across).sin() - 0.015 * (3.0 * TAU * across).cos();
    let in_vessel = ((across - 0.62) / 0.06).hypot((below_surface - 0.36) / 0.05) < 1.0;
    if in_vessel {
        return NOISE_FLOOR;
    }
    let layer = LAYERS.iter().find(|layer| below_surface < layer.bottom);
    let strength = layer.map_or(0.0, |layer| layer.strength);
    let attenuation = (-4.0 * below_surface.max(0.0)).exp();
    NOISE_FLOOR + strength * attenuation
}

/// The echo from each depth of one record, with speckle. Only the first half of the bins has any.
fn echoes(record_len: usize, across: f32, random: &mut Random) -> Vec<Complex32> {
    let mut echoes = Vec::with_capacity(record_len);
    for bin in 0..record_len {
        let strength = if 2 * bin < record_len {
            scattering(2.0 * bin as f32 / record_len as f32, across)
        } else {
            0.0
        };
        let speckle = (-random.uniform().ln() / record_len as f32).sqrt();
        let phase = TAU * random.uniform();
        echoes.push(Complex32::from_polar(strength * speckle, phase));
    }
    echoes
}

/// The light source's spectrum, at a position from 0 to 1 along the record.
fn light(position: f32) -> f32 {
    (-4.0 * (position - 0.5).powi(2)).exp()
}

/// Fills `samples`, a whole number of records, with one sweep across the scene.
pub fn fill(samples: &mut [i16], geometry: Geometry) {
    let record_len = geometry.record_len;
    let records = samples.len() / geometry.record_samples();
    let inverse_fft = FftPlanner::new().plan_fft_inverse(record_len);
    let mut random = Random::new(1);
    for (index, record) in samples
        .chunks_exact_mut(geometry.record_samples())
        .enumerate()
    {
        let across = index as f32 / records as f32;
        for channel in 0..geometry.channels {
            let mut fringes = echoes(record_len, across, &mut random);
            inverse_fft.process(&mut fringes);
            for (at, fringe) in fringes.iter().enumerate() {
                let code = light(at as f32 / record_len as f32) * (9000.0 + 25000.0 * fringe.re);
                record[at * geometry.channels + channel] = code as i16;
            }
        }
    }
}
