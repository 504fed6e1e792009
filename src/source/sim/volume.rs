//! The signal `volume`: swept-source OCT of a volume of tissue, in which two vessels cast shadows.
//!
//! Even lines are scanned forwards, and odd lines backwards. Each line begins and ends with flyback records, in which
//! the scanner turns and the beam is off the tissue.

use std::f32::consts::TAU;

use rustfft::num_complex::Complex32;

use super::limits::lines_that_fit;
use super::random::Random;
use super::swept_source::SweptSource;
use super::tissue::{scattering, surface_depth};
use crate::error::{Result, bail};
use crate::protocol::Geometry;

/// The flyback records at each end of a line.
const FLYBACK_RECORDS: usize = 8;
/// The lines in the volume, if so many fit.
const MOST_LINES: usize = 64;
/// How far below the surface the vessels' shadows begin, as a fraction of the depths.
const SHADOW_TOP: f32 = 0.14;
/// The fraction of an echo's amplitude that is left in a shadow.
const SHADOW_STRENGTH: f32 = 0.15;

/// The number of records after which the signal repeats. They make one volume.
pub fn period_records(geometry: Geometry) -> Result<usize> {
    SweptSource::check("volume", geometry)?;
    if geometry.records <= 2 * FLYBACK_RECORDS {
        bail!(
            Value,
            "sim_signal=volume has {FLYBACK_RECORDS} flyback records at each end of a line, which leaves none of \
             nof_rec_line {}; use {} or more",
            geometry.records,
            2 * FLYBACK_RECORDS + 1
        );
    }
    let lines = lines_that_fit("volume", geometry)?.min(MOST_LINES);
    // With an even number of lines, the odd lines run backwards in every volume.
    let even_lines = lines - lines % 2;
    Ok(even_lines * geometry.records)
}

/// Where the beam is across the tissue, from 0 to 1, in a `record` of a `line`. It is `None` in the flyback.
fn beam_position(line: usize, record: usize, geometry: Geometry) -> Option<f32> {
    let positions = geometry.records - 2 * FLYBACK_RECORDS;
    let step = record.checked_sub(FLYBACK_RECORDS)?;
    if step >= positions {
        return None;
    }
    let position = if line.is_multiple_of(2) {
        step
    } else {
        positions - 1 - step
    };
    Some(position as f32 / positions as f32)
}

/// Whether a vessel lies at a position `across` the line and `along` the volume. Both run from 0 to 1.
fn has_vessel(across: f32, along: f32) -> bool {
    let trunk_across = 0.2 + 0.15 * along + 0.05 * (TAU * along).sin();
    let is_in_trunk = (across - trunk_across).abs() < 0.04;
    let branch_along = 0.15 + 0.6 * across + 0.04 * (2.0 * TAU * across).sin();
    let is_in_branch = across > trunk_across && (along - branch_along).abs() < 0.04;
    is_in_trunk || is_in_branch
}

/// Sets `echoes` to those of the tissue at a position `across` the line and `along` the volume.
fn set_tissue(echoes: &mut [Complex32], across: f32, along: f32, random: &mut Random) {
    let depths = echoes.len() as f32;
    let surface = surface_depth(across);
    let is_under_vessel = has_vessel(across, along);
    for (index, echo) in echoes.iter_mut().enumerate() {
        let below_surface = index as f32 / depths - surface;
        let mut strength = scattering(below_surface);
        if is_under_vessel && below_surface > SHADOW_TOP {
            strength *= SHADOW_STRENGTH;
        }
        *echo = strength * random.speckle();
    }
}

/// Fills `samples`, which is a whole number of lines, with one volume.
pub fn fill(samples: &mut [i16], geometry: Geometry) {
    let lines = samples.len() / geometry.line_samples();
    let mut source = SweptSource::new(geometry);
    let mut echoes = vec![Complex32::ZERO; source.depths()];
    let mut random = Random::new(1);
    let records = samples.chunks_exact_mut(geometry.record_samples());
    for (number, record) in records.enumerate() {
        let line = number / geometry.records;
        let along = line as f32 / lines as f32;
        match beam_position(line, number % geometry.records, geometry) {
            Some(across) => set_tissue(&mut echoes, across, along, &mut random),
            None => echoes.fill(Complex32::ZERO),
        }
        source.sweep(&echoes, record);
    }
}
