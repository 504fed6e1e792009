//! The calibration of a spectrum, as the tables that the host code and the kernels read.

use super::background::{self, RecordFacts, SplitValue};
use super::curve::{self, LONGEST_FFT, Point};
use super::weights::{self, Weight};
use crate::error::{Result, bail};
use crate::settings::{Background, CalibrationSettings, Interpolation};

/// An FFT whose length is not given has at least so many points.
const SHORTEST_DEFAULT_FFT: usize = 64;

/// How the points of the FFT are taken from a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resampling {
    /// There is no curve, so each point is a sample.
    None,
    /// The points are interpolated linearly.
    Linear,
    /// The points are interpolated with a Catmull-Rom spline.
    Cubic,
}

/// The calibration of one spectrum.
#[derive(Debug)]
pub struct Tables {
    background: Background,
    given_background: Vec<SplitValue>,
    curve: Vec<Point>,
    resampling: Resampling,
    weights: Vec<Weight>,
    fft_len: usize,
}

impl Tables {
    /// Reads and checks all that `settings` say of the spectrum of such a `record`. Doubts are added to `warnings`,
    /// those about the curve only if `curve_is_new`.
    pub fn new(
        settings: &mut CalibrationSettings,
        record: RecordFacts,
        curve_is_new: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Tables> {
        let mut curve_warnings = Vec::new();
        let positions = curve::read(settings, record.len, &mut curve_warnings)?;
        if curve_is_new {
            warnings.append(&mut curve_warnings);
        }
        let resampling = match settings.interpolation() {
            _ if positions.is_none() => Resampling::None,
            Interpolation::Linear => Resampling::Linear,
            Interpolation::Cubic => Resampling::Cubic,
        };
        let points = positions.as_ref().map_or(record.len, Vec::len);
        let fft_len = choose_fft_len(settings, points)?;
        let curve = positions
            .unwrap_or_default()
            .into_iter()
            .map(|position| Point::at(position, record.len))
            .collect();

        let given_background = background::read(settings, record, warnings)?;
        Ok(Tables {
            background: settings.background(),
            given_background,
            curve,
            resampling,
            weights: weights::read(settings, points)?,
            fft_len,
        })
    }

    /// The length of the FFT, padding included.
    pub fn fft_len(&self) -> usize {
        self.fft_len
    }

    /// The number of the FFT's points before the padding.
    pub fn points(&self) -> usize {
        self.weights.len()
    }

    /// What is taken off each record.
    pub fn background(&self) -> Background {
        self.background
    }

    /// The given background of each sample, one whole channel after another. It is empty unless the background is
    /// [`Background::Given`]. It is taken off the real part of a complex input.
    pub fn given_background(&self) -> &[SplitValue] {
        &self.given_background
    }

    /// Where in the record each point comes from. It is empty if there is no resampling.
    pub fn curve(&self) -> &[Point] {
        &self.curve
    }

    /// How the points of the FFT are taken from a record.
    pub fn resampling(&self) -> Resampling {
        self.resampling
    }

    /// For each point before the padding, the window times exp(-i phase).
    pub fn weights(&self) -> &[Weight] {
        &self.weights
    }
}

fn choose_fft_len(settings: &CalibrationSettings, points: usize) -> Result<usize> {
    let Some(given) = settings.fft_len() else {
        return Ok(points.next_power_of_two().max(SHORTEST_DEFAULT_FFT));
    };
    let least = points.max(2);
    if given < least {
        bail!(
            Value,
            "fft_len {given} does not suit {points} points; use a length from {least} to {LONGEST_FFT}"
        );
    }
    Ok(given)
}
