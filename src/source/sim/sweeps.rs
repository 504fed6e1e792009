//! The signal `sweeps`: swept-source OCT of one cross-section of tissue, in which blood flows through a vessel.
//!
//! Every line scans the same cross-section, and the beam rests on each position for a few records. The tissue's speckle
//! is the same in all those records and lines. The blood's speckle advances in phase, and changes.

use rustfft::num_complex::Complex32;

use super::limits::lines_that_fit;
use super::random::Random;
use super::swept_source::SweptSource;
use super::tissue::{scattering, surface_depth};
use crate::error::Result;
use crate::protocol::Geometry;

/// The beam rests on each position for this many records.
const RECORDS_AT_POSITION: usize = 4;
/// The most lines before the signal repeats.
const MOST_LINES: usize = 4;
/// The vessel's centre and radii, as fractions of the line and of the depths.
const VESSEL_ACROSS: f32 = 0.625;
const VESSEL_DEPTH: f32 = 0.5;
const VESSEL_RADIUS_ACROSS: f32 = 0.1;
const VESSEL_RADIUS_DEPTH: f32 = 0.125;
/// The radians by which the phase advances from one record to the next, in the vessel's centre.
const PEAK_PHASE_STEP: f32 = 2.0;
/// The correlation of the blood's speckle between one record and the next. Between lines it is 0.
const BLOOD_CORRELATION: f32 = 0.98;
/// How strongly the blood scatters. It equals the layer around it, so that only its motion shows the vessel.
const BLOOD_STRENGTH: f32 = 0.45;

/// The number of records after which the signal repeats.
pub fn period_records(geometry: Geometry) -> Result<usize> {
    SweptSource::check("sweeps", geometry)?;
    let lines = lines_that_fit("sweeps", geometry)?;
    Ok(lines.min(MOST_LINES) * geometry.records)
}

/// The radians by which the blood's phase advances with each record. It is `None` outside the vessel.
fn phase_step(across: f32, depth: f32) -> Option<f32> {
    let sideways = (across - VESSEL_ACROSS) / VESSEL_RADIUS_ACROSS;
    let downwards = (depth - VESSEL_DEPTH) / VESSEL_RADIUS_DEPTH;
    // The flow is laminar, so its speed is a parabola that falls to 0 at the wall.
    let speed = 1.0 - sideways * sideways - downwards * downwards;
    (speed > 0.0).then_some(PEAK_PHASE_STEP * speed)
}

/// Sets `echoes` to those of the static tissue at a position `across` the line.
fn set_tissue(echoes: &mut [Complex32], across: f32, random: &mut Random) {
    let depths = echoes.len() as f32;
    let surface = surface_depth(across);
    for (index, echo) in echoes.iter_mut().enumerate() {
        let below_surface = index as f32 / depths - surface;
        *echo = scattering(below_surface) * random.speckle();
    }
}

/// Moves the blood on by one record. Its new speckle has this `correlation` with the one in `echoes`.
fn move_blood(echoes: &mut [Complex32], across: f32, correlation: f32, random: &mut Random) {
    let depths = echoes.len() as f32;
    let new_strength = BLOOD_STRENGTH * (1.0 - correlation * correlation).sqrt();
    for (index, echo) in echoes.iter_mut().enumerate() {
        if let Some(step) = phase_step(across, index as f32 / depths) {
            let advanced = *echo * Complex32::cis(step);
            *echo = correlation * advanced + new_strength * random.speckle();
        }
    }
}

/// Fills `samples`, which is a whole number of lines.
pub fn fill(samples: &mut [i16], geometry: Geometry) {
    let mut source = SweptSource::new(geometry);
    let mut echoes = vec![Complex32::ZERO; source.depths()];
    let mut blood_random = Random::new(2);
    for line in samples.chunks_exact_mut(geometry.line_samples()) {
        // Each line starts this generator afresh, and so has the same speckle in its tissue.
        let mut tissue_random = Random::new(1);
        for (index, record) in line.chunks_exact_mut(geometry.record_samples()).enumerate() {
            let first_at_position = index - index % RECORDS_AT_POSITION;
            let across = first_at_position as f32 / geometry.records as f32;
            if index == first_at_position {
                set_tissue(&mut echoes, across, &mut tissue_random);
                move_blood(&mut echoes, across, 0.0, &mut blood_random);
            } else {
                move_blood(&mut echoes, across, BLOOD_CORRELATION, &mut blood_random);
            }
            source.sweep(&echoes, record);
        }
    }
}
