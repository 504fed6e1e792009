//! The settings of a spectrum's calibration: its background, resampling curve, window and dispersion.

use std::sync::Arc;

use super::calibration_keys::{ListKeys, ListKind};
use crate::error::{Result, bail};

use crate::settings::store::Settings;
use crate::settings::table::Key;
use crate::settings::value::Value;

/// What is taken off each record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Background {
    /// Nothing is taken off.
    None,
    /// The record's own mean.
    Mean,
    /// The mean record of the record's line.
    Line,
    /// The record that the background's list gives.
    Given,
}

/// What the numbers of the resampling curve are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CurveMeaning {
    /// The positions to resample at, in samples from 0.
    Positions,
    /// Each sample's own wavenumber.
    Wavenumbers,
    /// Each sample's own wavelength.
    Wavelengths,
}

impl CurveMeaning {
    /// The word that `resample_meaning` has for this meaning.
    pub fn name(self) -> &'static str {
        match self {
            CurveMeaning::Positions => "positions",
            CurveMeaning::Wavenumbers => "wavenumbers",
            CurveMeaning::Wavelengths => "wavelengths",
        }
    }
}

/// How a value between two samples is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    /// On the straight line between the two.
    Linear,
    /// On the Catmull-Rom spline through the nearest four.
    Cubic,
}

/// The window that a record is multiplied by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    /// Every point has the weight 1.
    None,
    /// The Hann window.
    Hann,
    /// The Hamming window.
    Hamming,
    /// The Blackman window.
    Blackman,
    /// The numbers that the window's list gives.
    Given,
}

/// How a calibration file stores its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListFormat {
    /// The file is text or .npy.
    Auto,
    /// Raw little-endian float32.
    F32,
    /// Raw little-endian float64.
    F64,
    /// Raw little-endian int16.
    I16,
    /// Raw little-endian uint16.
    U16,
}

impl ListFormat {
    /// The word that `calibration_format` has for this format.
    pub fn name(self) -> &'static str {
        match self {
            ListFormat::Auto => "auto",
            ListFormat::F32 => "f32",
            ListFormat::F64 => "f64",
            ListFormat::I16 => "i16",
            ListFormat::U16 => "u16",
        }
    }
}

/// Where the numbers of a list come from.
#[derive(Clone, Debug)]
pub enum ListSource {
    /// A file holds the numbers.
    File {
        /// The file's path.
        path: String,
        /// How the file stores its numbers.
        format: ListFormat,
    },
    /// The numbers themselves.
    Values(Arc<Vec<f64>>),
    /// The coefficients of a polynomial, the constant one first.
    Polynomial(Arc<Vec<f64>>),
}

/// A list as the user gave it.
#[derive(Clone, Debug)]
pub struct GivenList {
    /// The name of the key that gives the list, for messages.
    pub key_name: &'static str,
    /// Where the numbers come from.
    pub source: ListSource,
}

/// The settings of one calibration.
///
/// It completes a stage's keys as the calibration is worked out. A recording's index stores the completed keys, and
/// the next calibration starts from them.
pub struct CalibrationSettings<'a> {
    keys: &'a mut Settings,
}

impl<'a> CalibrationSettings<'a> {
    /// The calibration that the `keys` of a stage give.
    pub fn new(keys: &'a mut Settings) -> CalibrationSettings<'a> {
        CalibrationSettings { keys }
    }

    /// Whether `changes` give a resampling curve, or say what the curve means.
    pub fn changes_curve(changes: &Settings) -> bool {
        ListKind::Resample.keys().is_given(changes) || changes.given(Key::ResampleMeaning).is_some()
    }

    /// The length of the FFT, if one is asked for.
    pub fn fft_len(&self) -> Option<usize> {
        let fft_len = self.keys.count(Key::FftLen);
        (fft_len > 0).then_some(fft_len)
    }

    /// What is taken off each record. A list alone counts only once [`Self::select_list`] has seen it.
    pub fn background(&self) -> Background {
        match &*self.keys.text(Key::Background) {
            "mean" => Background::Mean,
            "line" => Background::Line,
            "given" => Background::Given,
            _ => Background::None,
        }
    }

    /// The code that stands for 0 in a given background, if it is known.
    pub fn background_zero(&self) -> Option<f64> {
        self.keys.given(Key::BackgroundZero).and_then(Value::real)
    }

    /// Stores the zero that was worked out for the background.
    pub fn supply_background_zero(&mut self, zero: f64) -> Result<()> {
        self.keys.supply(Key::BackgroundZero, Value::Real(zero))
    }

    /// Whether a resampling curve is given point by point, and so may have fewer points than the record.
    pub fn curve_is_a_list(&self) -> bool {
        let list = ListKind::Resample.keys();
        self.keys.given(list.file).is_some() || self.keys.given(list.values).is_some()
    }

    /// Makes `none` the window, unless a window is given in any way.
    pub fn default_to_no_window(&mut self) -> Result<()> {
        if ListKind::Window.keys().is_given(self.keys) {
            return Ok(());
        }
        self.keys.set_key(Key::Window, "none")
    }

    /// What the numbers of the resampling curve are.
    pub fn curve_meaning(&self) -> CurveMeaning {
        match &*self.keys.text(Key::ResampleMeaning) {
            "wavenumbers" => CurveMeaning::Wavenumbers,
            "wavelengths" => CurveMeaning::Wavelengths,
            _ => CurveMeaning::Positions,
        }
    }

    /// How records are resampled.
    pub fn interpolation(&self) -> Interpolation {
        match &*self.keys.text(Key::Interpolation) {
            "cubic" => Interpolation::Cubic,
            _ => Interpolation::Linear,
        }
    }

    /// The window. A list alone counts only once [`Self::select_list`] has seen it.
    pub fn window(&self) -> Window {
        match &*self.keys.text(Key::Window) {
            "hann" => Window::Hann,
            "hamming" => Window::Hamming,
            "blackman" => Window::Blackman,
            "given" => Window::Given,
            _ => Window::None,
        }
    }

    /// The list of this kind, if one is given. Giving a background or a window also sets its choice to `given`.
    /// Keys that contradict each other are an error.
    pub fn select_list(&mut self, kind: ListKind) -> Result<Option<GivenList>> {
        let list = kind.keys();
        let key = self.key_with_numbers(&list)?;
        self.reconcile_choice(&list, key)?;
        let Some(key) = key else {
            return Ok(None);
        };
        let source = match self.keys.get(key) {
            Value::Array(coefficients) if key == list.poly => ListSource::Polynomial(coefficients),
            Value::Array(numbers) => ListSource::Values(numbers),
            path => ListSource::File {
                path: path.to_string(),
                format: self.file_format(&list),
            },
        };
        Ok(Some(GivenList {
            key_name: key.name(),
            source,
        }))
    }

    /// Puts the `numbers` of a list's file in place of its name, so that no later calibration needs the file.
    pub fn replace_file(&mut self, kind: ListKind, numbers: &[f64]) -> Result<()> {
        let list = kind.keys();
        self.keys.set(list.file.name(), "")?;
        self.keys
            .set(list.values.name(), Value::from_numbers(numbers)?)
    }

    /// The one key that has the numbers of `list`, if any has.
    fn key_with_numbers(&self, list: &ListKeys) -> Result<Option<Key>> {
        let mut given = [list.file, list.values, list.poly]
            .into_iter()
            .filter(|&key| self.keys.given(key).is_some());
        let Some(first) = given.next() else {
            return Ok(None);
        };
        if let Some(second) = given.next() {
            bail!(
                Value,
                "{} and {} are both set; leave one out",
                first.name(),
                second.name()
            );
        }
        Ok(Some(first))
    }

    /// Makes sure that the choice of `list` is `given` exactly when a key has its numbers.
    fn reconcile_choice(&mut self, list: &ListKeys, key_with_numbers: Option<Key>) -> Result<()> {
        let Some(choice) = list.choice else {
            return Ok(());
        };
        if let Some(key) = key_with_numbers {
            self.keys.supply(choice, "given")?;
            let word = self.keys.text(choice);
            if word != "given" {
                bail!(
                    Value,
                    "{}={word} contradicts {}; leave one out",
                    choice.name(),
                    key.name()
                );
            }
        } else if self.keys.text(choice) == "given" {
            bail!(
                Value,
                "{}=given needs numbers; set {}",
                choice.name(),
                list.file.name()
            );
        }
        Ok(())
    }

    fn file_format(&self, list: &ListKeys) -> ListFormat {
        let key = match self.keys.given(list.format) {
            Some(_) => list.format,
            None => Key::CalibrationFormat,
        };
        match &*self.keys.text(key) {
            "f32" => ListFormat::F32,
            "f64" => ListFormat::F64,
            "i16" => ListFormat::I16,
            "u16" => ListFormat::U16,
            _ => ListFormat::Auto,
        }
    }
}
