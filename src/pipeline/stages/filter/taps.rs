//! Reads the taps of a filter from a stage's keys.

use num_complex::Complex64;

use crate::error::{Result, bail};
use crate::formats::read_complex_numbers;
use crate::settings::{Key, Settings, Value};

/// The greatest magnitude of a tap.
const LARGEST_TAP: f64 = 1e12;
/// The most taps of a filter.
const MOST_TAPS: usize = 1 << 22;

/// The taps that `keys` give, if they give any. A file's numbers replace its name in `keys`.
pub fn read_taps(keys: &mut Settings) -> Result<Option<Vec<Complex64>>> {
    if keys.given(Key::FilterFile).is_some() {
        replace_file(keys)?;
    }
    let real_parts = keys.numbers(Key::FilterValues);
    let imaginary_parts = keys.numbers(Key::FilterImagValues);
    if !imaginary_parts.is_empty() && imaginary_parts.len() != real_parts.len() {
        bail!(
            Value,
            "filter_imag_values has {} numbers, and filter_values {}; give both parts of each tap",
            imaginary_parts.len(),
            real_parts.len()
        );
    }
    let mut taps: Vec<Complex64> = real_parts.iter().map(Complex64::from).collect();
    for (tap, &part) in taps.iter_mut().zip(imaginary_parts) {
        tap.im = part;
    }
    check_taps(&taps)?;
    Ok((!taps.is_empty()).then_some(taps))
}

fn replace_file(keys: &mut Settings) -> Result<()> {
    for key in [Key::FilterValues, Key::FilterImagValues] {
        if keys.given(key).is_some() {
            bail!(
                Value,
                "{} and filter_file are both set; leave one out",
                key.name()
            );
        }
    }
    let taps = read_complex_numbers(&keys.text(Key::FilterFile), LARGEST_TAP)?;
    check_taps(&taps)?;
    let real_parts: Vec<f64> = taps.iter().map(|tap| tap.re).collect();
    let imaginary_parts: Vec<f64> = taps.iter().map(|tap| tap.im).collect();
    keys.set_key(Key::FilterValues, Value::from_numbers(&real_parts)?)?;
    if imaginary_parts.iter().any(|&part| part != 0.0) {
        keys.set_key(
            Key::FilterImagValues,
            Value::from_numbers(&imaginary_parts)?,
        )?;
    }
    keys.set_key(Key::FilterFile, "")
}

fn check_taps(taps: &[Complex64]) -> Result<()> {
    if taps.len() > MOST_TAPS {
        bail!(
            Limit,
            "the filter has {} taps, and the limit is {MOST_TAPS}; shorten it",
            taps.len()
        );
    }
    if let Some(position) = taps
        .iter()
        .position(|tap| !tap.is_finite() || tap.norm() > LARGEST_TAP)
    {
        bail!(
            Value,
            "tap {position} of the filter is {:e}; taps must be finite, and at most {LARGEST_TAP:e} in size",
            taps[position]
        );
    }
    Ok(())
}
