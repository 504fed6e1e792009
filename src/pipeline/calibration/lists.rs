//! Reads one of a calibration's lists of numbers from its file, its array or its polynomial.

use crate::error::{Result, bail};
use crate::formats::{Wanted, read_numbers};
use crate::os::filled;
use crate::settings::{CalibrationSettings, ListFormat, ListKind, ListSource};

/// Which list to read, and what is expected of it.
#[derive(Clone, Copy)]
pub struct ListRequest {
    pub kind: ListKind,
    /// How many numbers a polynomial gives.
    pub length: usize,
    /// The greatest magnitude that a number may have.
    pub largest: f64,
    /// The number of channels that may each have a column in a file.
    pub channels: usize,
}

/// A list that was given.
pub struct List {
    pub numbers: Vec<f64>,
    /// The list's key and its file, for messages.
    pub origin: String,
    /// Whether the list comes from a file that stores unsigned integers.
    pub unsigned: bool,
}

impl List {
    /// Reads a list, if it is given. A file's numbers replace its name in `settings`.
    pub fn read(settings: &mut CalibrationSettings, request: ListRequest) -> Result<Option<List>> {
        let Some(given) = settings.select_list(request.kind)? else {
            return Ok(None);
        };
        let without_file = |numbers| List {
            numbers,
            origin: given.key_name.into(),
            unsigned: false,
        };
        let list = match given.source {
            ListSource::Polynomial(coefficients) => {
                without_file(evaluate(&coefficients, request.length)?)
            }
            ListSource::Values(numbers) => without_file(numbers.to_vec()),
            ListSource::File { path, format } => {
                let wanted = Wanted {
                    largest: request.largest,
                    channels: request.channels,
                };
                let file = read_numbers(&path, format, wanted)?;
                let origin = format!("{} \"{path}\"", given.key_name);
                // A table with too few rows can hold as many numbers as one list for all channels does.
                if request.channels > 1
                    && file.values.len() == request.length
                    && !is_one_list(&path, format, request)
                {
                    bail!(
                        Value,
                        "{origin} has a column for each of the {} channels, but only {} rows, and the record has {} \
                         samples; give a row for each sample",
                        request.channels,
                        request.length / request.channels,
                        request.length
                    );
                }
                settings.replace_file(request.kind, &file.values)?;
                List {
                    numbers: file.values,
                    origin,
                    unsigned: file.unsigned,
                }
            }
        };
        list.check_magnitudes(request.largest)?;
        Ok(Some(list))
    }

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

    fn check_magnitudes(&self, largest: f64) -> Result<()> {
        for (point, number) in self.numbers.iter().enumerate() {
            if !number.is_finite() || number.abs() > largest {
                bail!(
                    Value,
                    "{} gives {number:e} at point {point}; values must be at most {largest:e} in size",
                    self.origin
                );
            }
        }
        Ok(())
    }
}

/// Whether a file holds a single row or column of the requested length.
fn is_one_list(path: &str, format: ListFormat, request: ListRequest) -> bool {
    let wanted = Wanted {
        largest: request.largest,
        channels: 1,
    };
    read_numbers(path, format, wanted).is_ok_and(|file| file.values.len() == request.length)
}

/// The polynomial with these `coefficients`, at `length` even steps from 0 to 1.
fn evaluate(coefficients: &[f64], length: usize) -> Result<Vec<f64>> {
    let last = (length - 1).max(1) as f64;
    let mut numbers = filled(0.0, length)?;
    for (point, number) in numbers.iter_mut().enumerate() {
        for coefficient in coefficients.iter().rev() {
            *number = *number * point as f64 / last + coefficient;
        }
    }
    Ok(numbers)
}
