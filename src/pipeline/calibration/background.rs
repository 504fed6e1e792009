//! A given background, and whether it is in a source's own unsigned codes or in the int16 codes that the stream delivers.
//!
//! Unsigned samples lose their midpoint. A background in their codes must lose it too, and one that was taken from
//! delivered samples has lost it already.

use super::lists::{List, ListRequest};
use crate::error::Result;
use crate::os::filled;
use crate::protocol::KnownSamples;
use crate::settings::{CalibrationSettings, ListKind};

/// The greatest magnitude of a background's number.
const LARGEST_VALUE: f64 = 1e5;
/// The midpoint of uint16, which signed samples may have lost before they were saved.
const UINT16_MIDPOINT: f64 = 32768.0;

/// What a calibration needs to know of the records that it is for.
#[derive(Clone, Copy, Debug)]
pub struct RecordFacts {
    /// The samples in a record, for each channel.
    pub len: usize,
    /// The number of channels.
    pub channels: usize,
    /// What is known of the samples' codes.
    pub samples: KnownSamples,
}

/// A value as the nearest float and the remainder. Taking off both keeps the digits of a small signal on a large offset.
#[derive(Clone, Copy, Debug, Default)]
pub struct SplitValue {
    nearest: f32,
    remainder: f32,
}

impl SplitValue {
    /// Splits `value` at the nearest float.
    pub fn new(value: f64) -> SplitValue {
        let nearest = value as f32;
        SplitValue {
            nearest,
            remainder: (value - f64::from(nearest)) as f32,
        }
    }

    /// The nearest float, and then the remainder.
    pub fn parts(self) -> [f32; 2] {
        [self.nearest, self.remainder]
    }

    /// `sample` minus this value.
    #[inline(always)]
    pub fn subtract_from(self, sample: f32) -> f32 {
        (sample - self.nearest) - self.remainder
    }
}

/// The given background of each sample, one whole channel after another, or nothing if none is given. This sets
/// `background_zero` if that is not given, and adds any doubt about it to `warnings`.
pub fn read(
    settings: &mut CalibrationSettings,
    record: RecordFacts,
    warnings: &mut Vec<String>,
) -> Result<Vec<SplitValue>> {
    let request = ListRequest {
        kind: ListKind::Background,
        length: record.len,
        largest: LARGEST_VALUE,
        channels: record.channels,
    };
    let Some(list) = List::read(settings, request)? else {
        return Ok(Vec::new());
    };
    list.check_length(&[record.len, record.len * record.channels])?;
    let zero = match settings.background_zero() {
        Some(zero) => zero,
        None => find_zero(&list, record.samples, warnings),
    };
    settings.supply_background_zero(zero)?;
    // The list has the channels interleaved. A list with one number for each sample serves every channel.
    let listed_channels = list.numbers.len() / record.len;
    let mut background = filled(SplitValue::default(), record.len * record.channels)?;
    for (channel, values) in background.chunks_mut(record.len).enumerate() {
        for (sample, value) in values.iter_mut().enumerate() {
            let listed = list.numbers[sample * listed_channels + channel % listed_channels];
            *value = SplitValue::new(listed - zero);
        }
    }
    Ok(background)
}

/// The code that stands for 0 in a background for which `background_zero` is not given. Any doubt is added to `warnings`.
fn find_zero(background: &List, samples: KnownSamples, warnings: &mut Vec<String>) -> f64 {
    let List {
        numbers,
        origin,
        unsigned,
    } = background;
    if numbers.iter().any(|&number| number < 0.0) {
        return 0.0;
    }
    let source_is_unsigned = samples.range.midpoint > 0;
    let midpoint = if source_is_unsigned {
        samples.range.midpoint.into()
    } else {
        UINT16_MIDPOINT
    };
    let exceeds_signed_codes = numbers.iter().any(|&number| number >= midpoint);
    if source_is_unsigned && (*unsigned || exceeds_signed_codes) {
        return midpoint;
    }
    let mean = numbers.iter().sum::<f64>() / numbers.len() as f64;
    // This is `None` for a source whose samples are not known at open.
    let is_a_midpoint_higher = samples
        .mean
        .map(|mean_of_samples| (mean - mean_of_samples - midpoint).abs() < midpoint / 4.0);
    let cure = format!(
        "set background_zero={midpoint} if it is in unsigned codes, or 0 if it is in the stream's own"
    );
    match (source_is_unsigned, is_a_midpoint_higher) {
        (true, Some(true)) => {
            warnings.push(format!(
                "{origin} lies about {midpoint} above the samples, so that much is taken off it; {cure}"
            ));
            return midpoint;
        }
        (true, None) => warnings.push(format!(
            "the samples lose {midpoint}, and {origin} is used as it is; {cure}"
        )),
        (false, Some(true)) => warnings.push(format!(
            "{origin} lies about {midpoint} above the samples; {cure}"
        )),
        (false, None) if exceeds_signed_codes => {
            warnings.push(format!("{origin} exceeds an int16; {cure}"))
        }
        _ => {}
    }
    0.0
}
