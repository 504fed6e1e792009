//! From the settings of a spectrum to the tables that every device works from.

mod background;
mod curve;
mod lists;

use std::f64::consts::TAU;

use curve::LONGEST_FFT;
use lists::{BACKGROUND, DISPERSION, LISTS, WINDOW};

use crate::error::{Result, bail};
use crate::os::filled;
use crate::protocol::{Geometry, KnownSamples};
use crate::settings::{Key, SETTINGS, Settings, Value, may_change};

const SHORTEST_FFT: usize = 64;

/// What is taken off each record. The numbers are those of the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Background {
    /// Nothing.
    None,
    /// The record's own mean.
    Mean,
    /// The mean record of its line.
    Line,
    /// [`Tables::given`].
    Given,
}

/// A position in a record.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Point {
    /// A sample that is not the record's last.
    pub sample: u32,
    /// The fraction beyond that sample.
    pub beyond: f32,
}

impl Point {
    fn at(position: f64, record_len: usize) -> Point {
        let position = position.clamp(0.0, (record_len - 1) as f64);
        let sample = (position as usize).min(record_len.saturating_sub(2));
        Point {
            sample: sample as u32,
            beyond: (position - sample as f64) as f32,
        }
    }
}

/// One calibration.
#[derive(Debug)]
pub struct Tables {
    /// Its number, which is 0 for the one at open.
    pub number: u64,
    /// The settings that make it again, with numbers in place of files.
    pub settings: Settings,
    /// What is taken off each record.
    pub background: Background,
    /// A given background as an integer and a fraction, for each sample and channel.
    pub given: Vec<[f32; 2]>,
    /// Where each point of the FFT comes from.
    pub curve: Vec<Point>,
    /// Whether the curve is anything but the record as it is.
    pub resampled: bool,
    /// Whether to interpolate cubically.
    pub cubic: bool,
    /// For each point, the window times exp(-i phase). It is zero in the padding.
    pub weights: Vec<[f32; 2]>,
    /// The number of points before the padding.
    pub length: usize,
    /// The level that a byte shows as 0, and a byte's steps to a decibel.
    pub display: [f32; 2],
    /// What the user should know about it.
    pub warnings: Vec<String>,
    samples: KnownSamples,
    /// Whether `background_zero` in the settings was worked out for this background, rather than given.
    zero_was_found: bool,
}

/// A value as an integer and a fraction, which keeps the digits that one float would lose.
pub fn split(value: f64) -> [f32; 2] {
    [value.round() as f32, (value - value.round()) as f32]
}

/// A window that is a sum of cosines, symmetric as NumPy's.
fn named_window(name: &str, length: usize) -> Vec<f64> {
    let terms: &[f64] = match name {
        _ if length == 1 => &[1.0],
        "hann" => &[0.5, -0.5],
        "hamming" => &[0.54, -0.46],
        "blackman" => &[0.42, -0.5, 0.08],
        _ => &[1.0],
    };
    let last = (length - 1).max(1) as f64;
    let value_at = |point: usize| {
        let cosine =
            |(order, term): (usize, &f64)| term * (TAU * order as f64 * point as f64 / last).cos();
        terms.iter().enumerate().map(cosine).sum()
    };
    (0..length).map(value_at).collect()
}

fn choose_fft_len(settings: &Settings, points: usize) -> Result<usize> {
    let least = points.next_power_of_two().max(SHORTEST_FFT);
    match settings.count(Key::FftLen) {
        0 => Ok(least),
        given if given.is_power_of_two() && given >= least => Ok(given),
        given => bail!(
            Value,
            "fft_len {given} does not suit {points} points; use a power of two from {least} to {LONGEST_FFT}"
        ),
    }
}

/// A given background for each sample and channel. This sets `background_zero` if that is not given.
fn read_background(
    settings: &mut Settings,
    geometry: Geometry,
    samples: KnownSamples,
    warnings: &mut Vec<String>,
) -> Result<Vec<[f32; 2]>> {
    let Some(list) = BACKGROUND.read(settings, geometry.record_len, geometry.channels > 1)? else {
        return Ok(Vec::new());
    };
    list.check_length(&[geometry.record_len, geometry.record_samples()])?;
    if settings.given(Key::BackgroundZero).is_none() {
        settings.supply(
            Key::BackgroundZero,
            Value::Real(background::find_zero(&list, samples, warnings)),
        )?;
    }
    let zero = settings.real(Key::BackgroundZero);
    let copies = geometry.record_samples() / list.numbers.len();
    let mut given = filled([0.0; 2], geometry.record_samples())?;
    for (channels, value) in given.chunks_mut(copies).zip(list.numbers) {
        channels.fill(split(value - zero));
    }
    Ok(given)
}

/// The window times exp(-i phase) for `length` points, and zeros up to `fft_len`.
fn read_weights(settings: &mut Settings, length: usize, fft_len: usize) -> Result<Vec<[f32; 2]>> {
    let mut amplitudes = named_window(&settings.text(Key::Window), length);
    if let Some(list) = WINDOW.read(settings, length, false)? {
        list.check_length(&[length])?;
        amplitudes = list.numbers;
    }
    let mut phases = vec![0.0; length];
    if let Some(list) = DISPERSION.read(settings, length, false)? {
        list.check_length(&[length])?;
        phases = list.numbers;
    }
    let weight =
        |(size, phase): (f64, f64)| [(size * phase.cos()) as f32, (-size * phase.sin()) as f32];
    let mut weights: Vec<_> = amplitudes.into_iter().zip(phases).map(weight).collect();
    weights.resize(fft_len, [0.0; 2]);
    Ok(weights)
}

fn display_range(settings: &Settings) -> Result<[f32; 2]> {
    let floor = settings.real(Key::DisplayMinDb);
    let ceiling = settings.real(Key::DisplayMaxDb);
    if ceiling - floor < 1e-3 {
        bail!(
            Value,
            "display_max_db {ceiling} is not above display_min_db {floor}; raise it"
        );
    }
    Ok([floor as f32, (255.0 / (ceiling - floor)) as f32])
}

impl Tables {
    /// Reads and checks all that `settings` say of the spectrum of these `samples`.
    pub fn new(mut settings: Settings, samples: KnownSamples, number: u64) -> Result<Tables> {
        let geometry = settings.geometry()?;
        let mut warnings = Vec::new();
        let positions = curve::read(&mut settings, geometry.record_len, &mut warnings)?;
        let resampled = positions.is_some();
        let positions = positions.unwrap_or_else(|| {
            (0..geometry.record_len)
                .map(|sample| sample as f64)
                .collect()
        });
        let length = positions.len();
        let fft_len = choose_fft_len(&settings, length)?;
        let mut curve: Vec<Point> = positions
            .iter()
            .map(|&position| Point::at(position, geometry.record_len))
            .collect();
        curve.resize(fft_len, Point::default());

        let zero_was_found = settings.given(Key::BackgroundZero).is_none();
        let given = read_background(&mut settings, geometry, samples, &mut warnings)?;
        let background = match settings.text(Key::Background).as_str() {
            "mean" => Background::Mean,
            "line" => Background::Line,
            "given" => Background::Given,
            _ => Background::None,
        };
        Ok(Tables {
            number,
            background,
            given,
            curve,
            resampled,
            cubic: resampled && settings.text(Key::Interpolation) == "cubic",
            weights: read_weights(&mut settings, length, fft_len)?,
            length,
            display: display_range(&settings)?,
            warnings,
            samples,
            zero_was_found,
            settings,
        })
    }

    /// The calibration after this one. A list that `changes` gives in any way replaces that list whole.
    pub fn revise(&self, changes: &Settings) -> Result<Tables> {
        let mut settings = self.settings.clone();
        settings.set("fft_len", self.curve.len() as u64)?;
        let zero_is_given = !self.zero_was_found || changes.given(Key::BackgroundZero).is_some();
        if !zero_is_given && BACKGROUND.is_given(changes) {
            settings.copy(Key::BackgroundZero, changes);
        }
        for key in SETTINGS
            .iter()
            .map(|setting| setting.key)
            .filter(|&key| changes.given(key).is_some())
        {
            if !may_change(key) {
                bail!(
                    Value,
                    "{} cannot change while the stream is open; give only the calibration's keys, or open a new stream",
                    key.name()
                );
            }
            settings.copy(key, changes);
        }
        for list in LISTS.iter().filter(|list| list.is_given(changes)) {
            for key in list.sources() {
                settings.copy(key, changes);
            }
        }
        let mut revised = Tables::new(settings, self.samples, self.number + 1)?;
        revised.zero_was_found = !zero_is_given;
        if !lists::RESAMPLE.is_given(changes) && changes.given(Key::ResampleMeaning).is_none() {
            // The user has been told of any doubt about this curve.
            revised
                .warnings
                .retain(|warning| !warning.contains("resample_meaning"));
        }
        Ok(revised)
    }
}
