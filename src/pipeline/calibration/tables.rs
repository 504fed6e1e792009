//! One calibration, as the tables that the host code and the kernels read.

use super::background::{self, SplitValue};
use super::curve::{self, LONGEST_FFT, Point};
use super::weights::{self, Weight};
use crate::error::{Result, bail};
use crate::protocol::KnownSamples;
use crate::settings::{Background, CalibrationSettings, Interpolation, Settings};

/// The fewest points of an FFT.
const SHORTEST_FFT: usize = 64;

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

/// How decibels become a byte.
#[derive(Clone, Copy, Debug)]
pub struct DisplayScale {
    /// The level that a byte shows as 0.
    pub floor: f32,
    /// The steps of a byte in one decibel.
    pub gain: f32,
}

/// One calibration.
#[derive(Debug)]
pub struct Tables {
    number: u64,
    settings: CalibrationSettings,
    samples: KnownSamples,
    background: Background,
    given_background: Vec<SplitValue>,
    curve: Vec<Point>,
    resampling: Resampling,
    weights: Vec<Weight>,
    points: usize,
    display: DisplayScale,
    warnings: Vec<String>,
}

impl Tables {
    /// Reads and checks all that `settings` say of the spectrum of these `samples`.
    pub(in crate::pipeline) fn new(
        mut settings: CalibrationSettings,
        samples: KnownSamples,
        number: u64,
    ) -> Result<Tables> {
        let geometry = settings.geometry()?;
        let record_len = geometry.record_len;
        let mut warnings = Vec::new();

        let positions = curve::read(&mut settings, record_len, &mut warnings)?;
        let resampling = match settings.interpolation() {
            _ if positions.is_none() => Resampling::None,
            Interpolation::Linear => Resampling::Linear,
            Interpolation::Cubic => Resampling::Cubic,
        };
        let positions =
            positions.unwrap_or_else(|| (0..record_len).map(|sample| sample as f64).collect());
        let points = positions.len();
        let fft_len = choose_fft_len(&settings, points)?;
        let mut curve = vec![Point::default(); fft_len];
        for (point, position) in curve.iter_mut().zip(positions) {
            *point = Point::at(position, record_len);
        }

        let given_background = background::read(&mut settings, geometry, samples, &mut warnings)?;
        let weights = weights::read(&mut settings, points, fft_len)?;
        let display = display_scale(&settings)?;
        Ok(Tables {
            number,
            background: settings.background(),
            settings,
            samples,
            given_background,
            curve,
            resampling,
            weights,
            points,
            display,
            warnings,
        })
    }

    /// The calibration after this one. A list that `changes` gives in any way replaces that list whole.
    pub fn revise(&self, changes: &Settings) -> Result<Tables> {
        let settings = self.settings.revise(changes, self.fft_len())?;
        let mut revised = Tables::new(settings, self.samples, self.number + 1)?;
        if !CalibrationSettings::changes_curve(changes) {
            // The user has already been told of any doubt about this curve. Each such warning names this key.
            revised
                .warnings
                .retain(|warning| !warning.contains("resample_meaning"));
        }
        Ok(revised)
    }

    /// The calibration's number, which is 0 for the one at open.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The settings that make this calibration again, with numbers in place of files.
    pub fn settings(&self) -> &Settings {
        self.settings.keys()
    }

    /// What the user should know about this calibration.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The length of the FFT, padding included.
    pub fn fft_len(&self) -> usize {
        self.curve.len()
    }

    /// The number of the FFT's points before the padding.
    pub fn points(&self) -> usize {
        self.points
    }

    /// What is taken off each record.
    pub fn background(&self) -> Background {
        self.background
    }

    /// The given background for each sample and channel. It is empty unless the background is [`Background::Given`].
    pub fn given_background(&self) -> &[SplitValue] {
        &self.given_background
    }

    /// Where in the record each point of the FFT comes from.
    pub fn curve(&self) -> &[Point] {
        &self.curve
    }

    /// How the points of the FFT are taken from a record.
    pub fn resampling(&self) -> Resampling {
        self.resampling
    }

    /// For each point of the FFT, the window times exp(-i phase). The weights in the padding are zero.
    pub fn weights(&self) -> &[Weight] {
        &self.weights
    }

    /// How decibels become a byte.
    pub fn display(&self) -> DisplayScale {
        self.display
    }
}

fn choose_fft_len(settings: &CalibrationSettings, points: usize) -> Result<usize> {
    let least = points.next_power_of_two().max(SHORTEST_FFT);
    let Some(given) = settings.fft_len() else {
        return Ok(least);
    };
    if !given.is_power_of_two() || given < least {
        bail!(
            Value,
            "fft_len {given} does not suit {points} points; use a power of two from {least} to {LONGEST_FFT}"
        );
    }
    Ok(given)
}

fn display_scale(settings: &CalibrationSettings) -> Result<DisplayScale> {
    let floor = settings.display_min_db();
    let ceiling = settings.display_max_db();
    if ceiling - floor < 1e-3 {
        bail!(
            Value,
            "display_max_db {ceiling} is not above display_min_db {floor}; raise it"
        );
    }
    Ok(DisplayScale {
        floor: floor as f32,
        gain: (255.0 / (ceiling - floor)) as f32,
    })
}
