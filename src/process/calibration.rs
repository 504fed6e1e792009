//! From the settings of a spectrum to the tables that every device works from.

use std::f64::consts::TAU;

use crate::error::{Result, bail};
use crate::formats::read_numbers;
use crate::os::filled;
use crate::settings::{Key, SETTINGS, Settings, Value};

const FFT_LENS: std::ops::RangeInclusive<usize> = 64..=16384;

/// The keys of one list: its file, its array and its polynomial, and the choice that it stands in for, if any.
struct Family {
    ways: [Key; 3],
    choice: Option<Key>,
    limit: f64,
}

const BACKGROUND: Family = Family {
    ways: [Key::BackgroundFile, Key::BackgroundValues, Key::BackgroundPoly],
    choice: Some(Key::Background),
    limit: 1e5,
};
const RESAMPLE: Family =
    Family { ways: [Key::ResampleFile, Key::ResampleValues, Key::ResamplePoly], choice: None, limit: 2e9 };
const WINDOW: Family =
    Family { ways: [Key::WindowFile, Key::WindowValues, Key::WindowPoly], choice: Some(Key::Window), limit: 1e6 };
const DISPERSION: Family =
    Family { ways: [Key::DispersionFile, Key::DispersionValues, Key::DispersionPoly], choice: None, limit: 1e9 };
const FAMILIES: [Family; 4] = [BACKGROUND, RESAMPLE, WINDOW, DISPERSION];
/// The other keys that may change while streaming.
const LIVE: [Key; 4] = [Key::Interpolation, Key::CalibrationFormat, Key::DisplayMinDb, Key::DisplayMaxDb];

fn name(key: Key) -> &'static str {
    SETTINGS[key as usize].name
}

impl Family {
    fn keys(&self) -> impl Iterator<Item = Key> {
        self.ways.into_iter().chain(self.choice)
    }

    /// The list, if one is given. A polynomial gives `length` numbers; the others must have one of the `lengths`, if any.
    /// A file's numbers replace its name in `settings`, so that a later calibration does not depend on the file.
    fn list(&self, settings: &mut Settings, length: usize, lengths: &[usize]) -> Result<Option<Vec<f64>>> {
        let given: Vec<Key> = self.ways.into_iter().filter(|&key| settings.given(key).is_some()).collect();
        if let Some(choice) = self.choice {
            given.first().map_or(Ok(()), |_| settings.supply(choice, "given"))?;
            match (settings.text(choice), given.first()) {
                (word, Some(&key)) if word != "given" => {
                    bail!(Value, "{}={word} contradicts {}; leave one out", name(choice), name(key))
                }
                (word, None) if word == "given" => {
                    bail!(Value, "{}=given needs numbers; set {}", name(choice), name(self.ways[0]))
                }
                _ => {}
            }
        }
        let (key, value) = match given[..] {
            [] => return Ok(None),
            [key] => (key, settings.get(key)),
            _ => bail!(Value, "{} and {} are both set; leave one out", name(given[0]), name(given[1])),
        };
        let numbers = match &value {
            Value::Array(terms) if key == self.ways[2] => {
                let at = |n: usize| {
                    terms.iter().rev().fold(0.0, |sum, term| sum * n as f64 / (length - 1).max(1) as f64 + term)
                };
                let mut numbers = filled(0.0, length)?;
                for (n, number) in numbers.iter_mut().enumerate() {
                    *number = at(n);
                }
                numbers
            }
            Value::Array(numbers) => numbers.to_vec(),
            path => read_numbers(
                &path.to_string(),
                &settings.text(Key::CalibrationFormat),
                self.limit,
                lengths.iter().any(|&other| other > length),
            )?,
        };
        let what = if key == self.ways[0] { format!("{} \"{value}\"", name(key)) } else { name(key).into() };
        if let Some(at) = numbers.iter().position(|number| !number.is_finite() || number.abs() > self.limit) {
            bail!(
                Value,
                "{what} gives {:e} at point {at}; values must be at most {:e} in size",
                numbers[at],
                self.limit
            );
        }
        if lengths.is_empty() && numbers.len() > *FFT_LENS.end() {
            let (has, cure) = match key == self.ways[2] {
                true => ("a value for each sample".into(), "give fewer as resample_values"),
                false => (format!("{} values", numbers.len()), "give fewer"),
            };
            bail!(Value, "{what} has {has}, and the longest FFT takes {}; {cure}", FFT_LENS.end());
        }
        if !lengths.is_empty() && !lengths.contains(&numbers.len()) {
            bail!(
                Value,
                "{what} has {} values, and the record has {length} at that step; give one for each",
                numbers.len()
            );
        }
        if key == self.ways[0] {
            settings.set(name(key), "")?;
            settings.set(name(self.ways[1]), Value::from_numbers(&numbers)?)?;
        }
        Ok(Some(numbers))
    }
}

/// What is taken off each record. The numbers are those of the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Background {
    /// Nothing.
    None,
    /// Its own mean.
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
    /// The fraction beyond it.
    pub beyond: f32,
}

/// One calibration.
#[derive(Debug)]
pub struct Tables {
    /// Its number: 0 for the one at open.
    pub number: u64,
    /// The settings that it was made from, with numbers in place of files.
    pub settings: Settings,
    /// What is taken off.
    pub background: Background,
    /// A given background as an integer and a fraction, for each sample and channel.
    pub given: Vec<[f32; 2]>,
    /// Where each point of the FFT comes from.
    pub curve: Vec<Point>,
    /// Whether the curve is anything but the record as it is.
    pub resampled: bool,
    /// Whether to interpolate cubically.
    pub cubic: bool,
    /// For each point, the window times exp(-i phase); zero in the padding.
    pub weights: Vec<[f32; 2]>,
    /// The points before the padding.
    pub length: usize,
    /// The level that a byte shows as 0, and its steps to a decibel.
    pub display: [f32; 2],
}

/// A value as an integer and a fraction, which keeps the digits that one float would lose.
pub fn split(value: f64) -> [f32; 2] {
    [value.round() as f32, (value - value.round()) as f32]
}

fn window(kind: &str, length: usize) -> Vec<f64> {
    let terms: &[f64] = match kind {
        _ if length == 1 => &[1.0],
        "hann" => &[0.5, -0.5],
        "hamming" => &[0.54, -0.46],
        "blackman" => &[0.42, -0.5, 0.08],
        _ => &[1.0],
    };
    let at = |n: usize| {
        terms
            .iter()
            .zip(0..)
            .map(|(term, k)| term * (TAU * f64::from(k) * n as f64 / (length - 1).max(1) as f64).cos())
            .sum()
    };
    (0..length).map(at).collect()
}

impl Tables {
    /// Reads and checks all that `settings` say of the spectrum.
    pub fn new(settings: &Settings, number: u64) -> Result<Tables> {
        let (mut settings, geometry) = (settings.clone(), settings.geometry()?);
        let record_len = geometry.record_len;
        let positions = RESAMPLE.list(&mut settings, record_len.min(FFT_LENS.end() + 1), &[])?;
        let length = positions.as_ref().map_or(record_len, Vec::len);
        let fft_len =
            Some(settings.count(Key::FftLen)).filter(|&given| given > 0).unwrap_or(length.next_power_of_two().max(64));
        if length > *FFT_LENS.end() {
            bail!(
                Value,
                "record_len {length} is beyond the longest FFT, {}; shorten it, or resample it",
                FFT_LENS.end()
            );
        }
        if !fft_len.is_power_of_two() || !FFT_LENS.contains(&fft_len) || fft_len < length {
            let least = length.next_power_of_two().max(64);
            bail!(
                Value,
                "fft_len {fft_len} does not suit {length} points; use a power of two from {least} to {}",
                FFT_LENS.end()
            );
        }
        let given =
            BACKGROUND.list(&mut settings, record_len, &[record_len, geometry.record_samples()])?.unwrap_or_default();
        let copies = if given.len() == record_len { geometry.channels } else { 1 };
        let mut given_parts = filled([0.0; 2], given.len() * copies)?;
        for (parts, &value) in given_parts.chunks_mut(copies).zip(&given) {
            parts.fill(split(value));
        }
        let amplitudes = WINDOW
            .list(&mut settings, length, &[length])?
            .unwrap_or_else(|| window(&settings.text(Key::Window), length));
        let phases = DISPERSION.list(&mut settings, length, &[length])?.unwrap_or(vec![0.0; length]);
        let (floor, ceiling) = (settings.real(Key::DisplayMinDb), settings.real(Key::DisplayMaxDb));
        if ceiling - floor < 1e-3 {
            bail!(Value, "display_max_db {ceiling} is not above display_min_db {floor}; raise it");
        }

        let point = |n: usize| {
            let position = positions.as_ref().map_or(n as f64, |all| all[n]).clamp(0.0, (record_len - 1) as f64);
            let sample = (position as usize).min(record_len.saturating_sub(2));
            Point { sample: sample as u32, beyond: (position - sample as f64) as f32 }
        };
        let weights = amplitudes
            .iter()
            .zip(phases)
            .map(|(size, phase)| [(size * phase.cos()) as f32, (-size * phase.sin()) as f32]);
        Ok(Tables {
            number,
            background: match &*settings.text(Key::Background) {
                "mean" => Background::Mean,
                "line" => Background::Line,
                "given" => Background::Given,
                _ => Background::None,
            },
            given: given_parts,
            curve: (0..fft_len).map(|n| if n < length { point(n) } else { Point::default() }).collect(),
            resampled: positions.is_some(),
            cubic: positions.is_some() && settings.text(Key::Interpolation) == "cubic",
            weights: weights.chain(std::iter::repeat([0.0; 2])).take(fft_len).collect(),
            length,
            display: [floor as f32, (255.0 / (ceiling - floor)) as f32],
            settings,
        })
    }
}

/// Whether a key is part of the calibration, and so may change while streaming.
pub fn may_change(key: Key) -> bool {
    LIVE.contains(&key) || FAMILIES.iter().any(|family| family.keys().any(|member| member == key))
}

/// The keys that say the same as `key` in other ways, and `key` itself. Giving one of them replaces them all.
pub fn keys_replaced_together(key: Key) -> Vec<Key> {
    match FAMILIES.iter().find(|family| family.keys().any(|member| member == key)) {
        Some(family) => family.keys().collect(),
        None => vec![key],
    }
}

/// The calibration after `old`. What `changes` gives of a background, curve, window or phase replaces that one whole.
pub fn revise(old: &Tables, changes: &Settings) -> Result<Tables> {
    let mut settings = old.settings.clone();
    settings.set("fft_len", old.curve.len() as u64)?;
    if let Some(fixed) =
        SETTINGS.iter().find(|setting| !may_change(setting.key) && changes.given(setting.key).is_some())
    {
        bail!(
            Value,
            "{} cannot change while the stream is open; give only the calibration's keys, or open a new stream",
            fixed.name
        );
    }
    let families = FAMILIES.iter().filter(|family| family.keys().any(|key| changes.given(key).is_some()));
    let changed = families.flat_map(Family::keys).chain(LIVE.into_iter().filter(|&key| changes.given(key).is_some()));
    changed.for_each(|key| settings.copy(key, changes));
    Tables::new(&settings, old.number + 1)
}
