//! The four lists of numbers in a calibration. Each comes from a file, an array or a polynomial.

use crate::error::{Result, bail};
use crate::formats::{Wanted, read_numbers};
use crate::os::filled;
use crate::settings::{Key, ListFormat, Settings, Value};

/// The keys of one list.
pub struct ListKeys {
    file: Key,
    values: Key,
    poly: Key,
    /// The key whose word `given` stands for this list, if there is one.
    choice: Option<Key>,
    /// The key that says how the file is stored.
    format: Key,
    /// The greatest size of a number.
    largest: f64,
}

pub const BACKGROUND: ListKeys = ListKeys {
    file: Key::BackgroundFile,
    values: Key::BackgroundValues,
    poly: Key::BackgroundPoly,
    choice: Some(Key::Background),
    format: Key::BackgroundFormat,
    largest: 1e5,
};
pub const RESAMPLE: ListKeys = ListKeys {
    file: Key::ResampleFile,
    values: Key::ResampleValues,
    poly: Key::ResamplePoly,
    choice: None,
    format: Key::ResampleFormat,
    largest: 2e9,
};
pub const WINDOW: ListKeys = ListKeys {
    file: Key::WindowFile,
    values: Key::WindowValues,
    poly: Key::WindowPoly,
    choice: Some(Key::Window),
    format: Key::WindowFormat,
    largest: 1e6,
};
pub const DISPERSION: ListKeys = ListKeys {
    file: Key::DispersionFile,
    values: Key::DispersionValues,
    poly: Key::DispersionPoly,
    choice: None,
    format: Key::DispersionFormat,
    largest: 1e9,
};
pub const LISTS: [ListKeys; 4] = [BACKGROUND, RESAMPLE, WINDOW, DISPERSION];
/// A sample's wavenumber or wavelength may be in any unit, hertz included.
pub const SAMPLE_VALUES: ListKeys = ListKeys {
    largest: 1e30,
    ..RESAMPLE
};

/// A list that was given.
pub struct List {
    pub numbers: Vec<f64>,
    /// Its key and its file, for messages.
    pub origin: String,
    /// Whether its file stores unsigned integers.
    pub unsigned: bool,
}

impl List {
    /// Refuses a list that has none of the `lengths`, the first of which is the record's.
    pub fn check_length(&self, lengths: &[usize]) -> Result<()> {
        let count = self.numbers.len();
        if !lengths.contains(&count) {
            bail!(
                Value,
                "{} has {count} values, and the record has {} at that step; give one for each",
                self.origin,
                lengths[0]
            );
        }
        Ok(())
    }
}

impl ListKeys {
    /// The keys that give the list. Giving one of them replaces them all.
    pub fn sources(&self) -> impl Iterator<Item = Key> + use<> {
        [self.file, self.values, self.poly]
            .into_iter()
            .chain(self.choice)
    }

    /// Whether `settings` give it in any way.
    pub fn is_given(&self, settings: &Settings) -> bool {
        self.sources().any(|key| settings.given(key).is_some())
    }

    /// The one key that has the numbers, if any has.
    fn given_key(&self, settings: &mut Settings) -> Result<Option<Key>> {
        let mut given = [self.file, self.values, self.poly]
            .into_iter()
            .filter(|&key| settings.given(key).is_some());
        let first = given.next();
        if let (Some(first), Some(second)) = (first, given.next()) {
            bail!(
                Value,
                "{} and {} are both set; leave one out",
                first.name(),
                second.name()
            );
        }
        let Some(choice) = self.choice else {
            return Ok(first);
        };
        if first.is_some() {
            settings.supply(choice, "given")?;
        }
        let word = settings.text(choice);
        match first {
            Some(key) if word != "given" => {
                bail!(
                    Value,
                    "{}={word} contradicts {}; leave one out",
                    choice.name(),
                    key.name()
                )
            }
            None if word == "given" => bail!(
                Value,
                "{}=given needs numbers; set {}",
                choice.name(),
                self.file.name()
            ),
            _ => Ok(first),
        }
    }

    /// Reads the list, if one is given. A polynomial gives `length` numbers. With `pairs`, a file may have a column for
    /// each of two channels. A file's numbers replace its name in `settings`, so that no later calibration needs the file.
    pub fn read(
        &self,
        settings: &mut Settings,
        length: usize,
        pairs: bool,
    ) -> Result<Option<List>> {
        let Some(key) = self.given_key(settings)? else {
            return Ok(None);
        };
        let mut list = List {
            numbers: Vec::new(),
            origin: key.name().into(),
            unsigned: false,
        };
        match settings.get(key) {
            Value::Array(terms) if key == self.poly => list.numbers = evaluate(&terms, length)?,
            Value::Array(numbers) => list.numbers = numbers.to_vec(),
            path => {
                let format_key = if settings.given(self.format).is_some() {
                    self.format
                } else {
                    Key::CalibrationFormat
                };
                let format = settings.text(format_key);
                let format = [
                    ListFormat::F32,
                    ListFormat::F64,
                    ListFormat::I16,
                    ListFormat::U16,
                ]
                .into_iter()
                .find(|known| known.name() == format)
                .unwrap_or(ListFormat::Auto);
                let file = read_numbers(
                    &path.to_string(),
                    format,
                    Wanted {
                        largest: self.largest,
                        pairs,
                    },
                )?;
                let values = file.values;
                let unsigned = file.unsigned;
                settings.set(self.file.name(), "")?;
                settings.set(self.values.name(), Value::from_numbers(&values)?)?;
                list = List {
                    numbers: values,
                    origin: format!("{} \"{path}\"", key.name()),
                    unsigned,
                };
            }
        }
        if let Some(point) = list
            .numbers
            .iter()
            .position(|number| !number.is_finite() || number.abs() > self.largest)
        {
            let number = list.numbers[point];
            bail!(
                Value,
                "{} gives {number:e} at point {point}; values must be at most {:e} in size",
                list.origin,
                self.largest
            );
        }
        Ok(Some(list))
    }
}

/// The polynomial with these `terms`, at `length` even steps from 0 to 1.
fn evaluate(terms: &[f64], length: usize) -> Result<Vec<f64>> {
    let last = (length - 1).max(1) as f64;
    let mut numbers = filled(0.0, length)?;
    for (point, number) in numbers.iter_mut().enumerate() {
        *number = terms
            .iter()
            .rev()
            .fold(0.0, |sum, term| sum * point as f64 / last + term);
    }
    Ok(numbers)
}
