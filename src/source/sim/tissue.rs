//! The layered tissue that the signals `sweeps` and `volume` scan. Depths and positions run from 0 to 1.

use std::f32::consts::TAU;

/// One layer of the tissue.
struct Layer {
    /// How far below the surface the layer ends.
    bottom: f32,
    /// How strongly the layer scatters.
    strength: f32,
}

/// The layers from the top down. The first is the air above the surface.
#[rustfmt::skip]
const LAYERS: [Layer; 6] = [
    Layer { bottom: 0.0, strength: 0.0 },
    Layer { bottom: 0.03, strength: 1.0 },
    Layer { bottom: 0.14, strength: 0.25 },
    Layer { bottom: 0.55, strength: 0.45 },
    Layer { bottom: 0.62, strength: 0.8 },
    Layer { bottom: 1.0, strength: 0.2 },
];

/// The depth of the surface at a position `across` the line.
pub fn surface_depth(across: f32) -> f32 {
    0.16 + 0.04 * (TAU * across).sin() + 0.01 * (3.0 * TAU * across).cos()
}

/// How strongly the tissue scatters at a distance `below_surface`, which is negative in the air.
pub fn scattering(below_surface: f32) -> f32 {
    let layer = LAYERS.iter().find(|layer| below_surface < layer.bottom);
    layer.map_or(0.0, |layer| layer.strength)
}
