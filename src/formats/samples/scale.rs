//! Checks at open that a file of wide integers or floats makes int16 codes, and advises a scale if it does not.

use super::description::Description;
use super::encoding::{Encoding, to_code};
use super::stored::StoredSamples;
use crate::error::{Result, bail};
use crate::formats::number_type::NumberType;

const BLOCK_SAMPLES: u64 = 1 << 16;
/// Of a longer file, so many blocks are looked at, evenly spread. The replay checks every value as it comes.
const MOST_BLOCKS: u64 = 256;

/// What was found in a file's values.
struct Found {
    least: f64,
    greatest: f64,
    all_fit: bool,
    all_whole: bool,
    /// Whether every value was looked at.
    complete: bool,
}

fn look_at_values(
    stored: &mut StoredSamples,
    file: &Description,
    number: NumberType,
    scale: Option<f64>,
) -> Result<Found> {
    let blocks = file.samples.div_ceil(BLOCK_SAMPLES);
    let step = blocks.div_ceil(MOST_BLOCKS);
    let mut found = Found {
        least: f64::MAX,
        greatest: f64::MIN,
        all_fit: true,
        all_whole: true,
        complete: step == 1,
    };
    let name = stored.name().to_owned();
    for block in (0..blocks).step_by(step as usize) {
        let first = block * BLOCK_SAMPLES;
        let count = (file.samples - first).min(BLOCK_SAMPLES) as usize;
        let bytes = stored.read_bytes(file.offset, first, count)?;
        for value in (0..count).map(|index| number.read(bytes, index)) {
            if !value.is_finite() {
                bail!(
                    File,
                    "\"{name}\" has the value {value}, which no sample can have; replace it with numpy.nan_to_num"
                );
            }
            found.least = found.least.min(value);
            found.greatest = found.greatest.max(value);
            found.all_fit &= to_code(value, scale).is_ok();
            found.all_whole &= value.fract() == 0.0;
        }
    }
    Ok(found)
}

/// The greatest scale of the form 1, 2 or 5 times a power of ten at which a value of this size fits in an int16.
fn fitting_scale(size: f64) -> String {
    let most = f64::from(i16::MAX) / size;
    let exponent = most.log10().floor();
    let power = 10f64.powf(exponent);
    let digit = [5.0, 2.0]
        .into_iter()
        .find(|digit| digit * power <= most)
        .unwrap_or(1.0);
    format!("{digit}e{exponent}")
}

/// Refuses a file whose values make no codes. It gives a warning if they make only tiny ones.
pub fn check(stored: &mut StoredSamples, file: &Description) -> Result<Option<String>> {
    let Encoding::Wide { number, scale } = file.encoding else {
        return Ok(None);
    };
    let Found {
        least,
        greatest,
        all_fit,
        all_whole,
        complete,
    } = look_at_values(stored, file, number, scale)?;
    let size = least.abs().max(greatest.abs());
    let extent = if complete {
        ""
    } else {
        " in the parts that were looked at"
    };
    let range = format!(
        "\"{}\" has values from {least} to {greatest}{extent}",
        stored.name()
    );
    let advice = format!(
        "file_scale={} fits them, as each code is a value times that scale",
        fitting_scale(size)
    );
    match scale {
        None if !all_whole => bail!(File, "{range}, and samples are whole numbers; {advice}"),
        None if !all_fit => bail!(
            File,
            "{range}, and samples run from -32768 to 32767; {advice}"
        ),
        Some(scale) if !all_fit => bail!(
            File,
            "{range}, which file_scale={scale} takes beyond an int16; {advice}"
        ),
        Some(scale) if size > 0.0 && size * scale.abs() < 16.0 => Ok(Some(format!(
            "{range}, of which file_scale={scale} keeps under 5 bits; {advice}"
        ))),
        _ => Ok(None),
    }
}
