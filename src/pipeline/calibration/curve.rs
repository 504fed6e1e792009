//! The resampling curve: the positions in a record at which the FFT's points are taken.

use super::lists::{List, ListRequest};
use crate::error::{Result, bail};
use crate::settings::{CalibrationSettings, CurveMeaning, ListKind};

/// The most points of an FFT.
pub const LONGEST_FFT: usize = 1 << 24;
/// The greatest magnitude of a position.
const LARGEST_POSITION: f64 = 2e9;
/// The greatest magnitude of a wavenumber or a wavelength. These may be in any unit, hertz included.
const LARGEST_WAVENUMBER: f64 = 1e30;

/// A position in a record. The resampling with AVX2 relies on this layout.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Point {
    /// The sample at or before the position. It is never the last of a record of two or more.
    pub sample: u32,
    /// How far the position lies from that sample towards the next, from 0 to 1.
    pub fraction: f32,
}

impl Point {
    /// The point at `position`, or at the nearer end of the record if the position lies outside it.
    pub fn at(position: f64, record_len: usize) -> Point {
        let position = position.clamp(0.0, (record_len - 1) as f64);
        let sample = (position as usize).min(record_len.saturating_sub(2));
        Point {
            sample: sample as u32,
            fraction: (position - sample as f64) as f32,
        }
    }
}

/// The positions that the settings give, if they give a curve. Doubts about the curve are added to `warnings`.
pub fn read(
    settings: &mut CalibrationSettings,
    record_len: usize,
    warnings: &mut Vec<String>,
) -> Result<Option<Vec<f64>>> {
    let meaning = settings.curve_meaning();
    let gives_positions = meaning == CurveMeaning::Positions;
    if record_len > LONGEST_FFT && (!gives_positions || !settings.curve_is_a_list()) {
        bail!(
            Value,
            "record_len {record_len} is beyond the longest FFT, {LONGEST_FFT}; use shorter records"
        );
    }
    let request = ListRequest {
        kind: ListKind::Resample,
        length: record_len,
        largest: if gives_positions {
            LARGEST_POSITION
        } else {
            LARGEST_WAVENUMBER
        },
        channels: 1,
    };
    let Some(list) = List::read(settings, request)? else {
        if !gives_positions {
            warnings
                .push("resample_meaning does nothing without a curve; set resample_file".into());
        }
        return Ok(None);
    };
    if !gives_positions {
        list.check_length(&[record_len])?;
        return Ok(Some(invert(&wavenumbers(list, meaning)?)));
    }
    if let Some(doubt) = doubt(&list.numbers, record_len) {
        warnings.push(format!(
            "{} is read as positions in samples, but {doubt}; if it gives each sample's own wavenumber or wavelength, \
             set resample_meaning",
            list.origin
        ));
    }
    Ok(Some(list.numbers))
}

/// Each sample's wavenumber, with the sign that makes them rise.
fn wavenumbers(list: List, meaning: CurveMeaning) -> Result<Vec<f64>> {
    let List {
        mut numbers,
        origin,
        ..
    } = list;
    if meaning == CurveMeaning::Wavelengths {
        if let Some(point) = numbers.iter().position(|&wavelength| wavelength < 1e-30) {
            bail!(
                Value,
                "{origin} has {} at point {point}, and wavelengths are above 0; check resample_meaning",
                numbers[point]
            );
        }
        for number in &mut numbers {
            *number = number.recip();
        }
    }
    if numbers[numbers.len() - 1] < numbers[0] {
        for number in &mut numbers {
            *number = -*number;
        }
    }
    if let Some(point) = numbers.windows(2).position(|pair| pair[1] <= pair[0]) {
        bail!(
            Value,
            "{origin} turns or stands still after point {point}, and {} must rise or fall all the way; smooth it, \
             or save it with more digits",
            meaning.name()
        );
    }
    Ok(numbers)
}

/// The positions at which rising `wavenumbers` pass even steps from their first to their last.
fn invert(wavenumbers: &[f64]) -> Vec<f64> {
    let [first, .., last] = *wavenumbers else {
        return vec![0.0];
    };
    let steps = wavenumbers.len() - 1;
    let position = |step: usize| {
        let wanted = first + (last - first) * step as f64 / steps as f64;
        let samples_passed = wavenumbers.partition_point(|&wavenumber| wavenumber <= wanted);
        let sample = samples_passed.clamp(1, steps) - 1;
        let before = wavenumbers[sample];
        let after = wavenumbers[sample + 1];
        sample as f64 + (wanted - before) / (after - before)
    };
    (0..=steps).map(position).collect()
}

/// Why these numbers make poor positions, if they do.
fn doubt(positions: &[f64], record_len: usize) -> Option<String> {
    let least = positions.iter().copied().fold(f64::MAX, f64::min);
    let greatest = positions.iter().copied().fold(f64::MIN, f64::max);
    let outside = positions
        .iter()
        .filter(|&&position| position < -1.0 || position > record_len as f64)
        .count();
    // A curve with fewer points than the record may cover only as many samples.
    let usual_span = (positions.len().min(record_len) - 1) as f64;
    if outside > positions.len() / 20 || greatest - least < 0.75 * usual_span {
        return Some(format!(
            "it runs from {least} to {greatest} in a record of {record_len}"
        ));
    }
    let steps = || positions.windows(2).map(|pair| pair[1] - pair[0]);
    if steps().any(|step| step > 0.0) && steps().any(|step| step < 0.0) {
        return Some("it is not monotonic".into());
    }
    let longest_step = steps().map(f64::abs).fold(0.0, f64::max);
    if longest_step > 1.999 {
        return Some(format!(
            "it skips samples with steps of up to {longest_step:.1}, and nothing filters them first, so noise and high frequencies alias"
        ));
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded::config(256))]

        #[test]
        fn the_wavenumbers_at_the_positions_lie_at_even_steps(steps in prop::collection::vec(0.01..5f64, 1..50), first in -1e3..1e3f64) {
            let mut wavenumbers = vec![first];
            for step in &steps {
                wavenumbers.push(wavenumbers[wavenumbers.len() - 1] + step);
            }
            let even_step = steps.iter().sum::<f64>() / steps.len() as f64;
            for (point, position) in invert(&wavenumbers).into_iter().enumerate() {
                let sample = (position as usize).min(steps.len() - 1);
                let found = wavenumbers[sample] + (position - sample as f64) * steps[sample];
                prop_assert!((found - first - point as f64 * even_step).abs() < 1e-9);
            }
        }
    }
}
