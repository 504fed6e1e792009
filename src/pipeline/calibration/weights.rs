//! The weight of each point of the FFT, which joins the window and the dispersion's phase.

use std::f64::consts::TAU;

use super::lists::{List, ListRequest};
use crate::error::Result;
use crate::os::filled;
use crate::settings::{CalibrationSettings, ListKind, Window};

/// The greatest magnitude of a window's number.
const LARGEST_AMPLITUDE: f64 = 1e6;
/// The greatest magnitude of a phase, in radians.
const LARGEST_PHASE: f64 = 1e9;

/// A complex factor.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weight {
    /// The real part.
    pub re: f32,
    /// The imaginary part.
    pub im: f32,
}

/// The window times exp(-i phase), for `length` points.
pub fn read(settings: &mut CalibrationSettings, length: usize) -> Result<Vec<Weight>> {
    let amplitudes = read_window(settings, length)?;
    let phases = read_list(settings, ListKind::Dispersion, length, LARGEST_PHASE)?;
    let mut weights = filled(Weight::default(), length)?;
    for (point, weight) in weights.iter_mut().enumerate() {
        let phase = phases.as_ref().map_or(0.0, |phases| phases[point]);
        weight.re = (amplitudes[point] * phase.cos()) as f32;
        weight.im = (-amplitudes[point] * phase.sin()) as f32;
    }
    Ok(weights)
}

/// The window for `length` points.
pub fn read_window(settings: &mut CalibrationSettings, length: usize) -> Result<Vec<f64>> {
    match read_list(settings, ListKind::Window, length, LARGEST_AMPLITUDE)? {
        Some(amplitudes) => Ok(amplitudes),
        None => named_window(settings.window(), length),
    }
}

/// A list of exactly `length` numbers, if it is given.
fn read_list(
    settings: &mut CalibrationSettings,
    kind: ListKind,
    length: usize,
    largest: f64,
) -> Result<Option<Vec<f64>>> {
    let request = ListRequest {
        kind,
        length,
        largest,
        channels: 1,
    };
    let Some(list) = List::read(settings, request)? else {
        return Ok(None);
    };
    list.check_length(&[length])?;
    Ok(Some(list.numbers))
}

/// A window that is a sum of cosines. It is symmetric, as NumPy's windows are.
fn named_window(window: Window, length: usize) -> Result<Vec<f64>> {
    if length == 1 {
        return Ok(vec![1.0]);
    }
    let coefficients: &[f64] = match window {
        Window::Hann => &[0.5, -0.5],
        Window::Hamming => &[0.54, -0.46],
        Window::Blackman => &[0.42, -0.5, 0.08],
        Window::None | Window::Given => &[1.0],
    };
    let last = (length - 1) as f64;
    let mut amplitudes = filled(0.0, length)?;
    for (point, amplitude) in amplitudes.iter_mut().enumerate() {
        for (order, coefficient) in coefficients.iter().enumerate() {
            *amplitude += coefficient * (TAU * order as f64 * point as f64 / last).cos();
        }
    }
    Ok(amplitudes)
}
