//! A given background, and whether it is in a source's own unsigned codes or in the int16 codes that the stream delivers.
//!
//! Unsigned samples lose their midpoint. A background in their codes must lose it too, and one that was taken from
//! delivered samples has lost it already.

use super::lists::{List, ListRequest};
use crate::error::Result;
use crate::os::filled;
use crate::protocol::{Geometry, KnownSamples};
use crate::settings::{CalibrationSettings, ListKind};

/// The greatest magnitude of a background's number.
const LARGEST_VALUE: f64 = 1e5;
/// The midpoint of uint16, which signed samples may have lost before they were saved.
const UINT16_MIDPOINT: f64 = 32768.0;

/// A value as an integer and a fraction, which keeps the digits that one float would lose. Kernels read it as a `float2`.
#[derive(Clone, Copy, Debug, Default)]
pub struct SplitValue {
    whole: f32,
    fraction: f32,
}

impl SplitValue {
    /// Splits `value` at the nearest integer.
    pub fn new(value: f64) -> SplitValue {
        SplitValue {
            whole: value.round() as f32,
            fraction: (value - value.round()) as f32,
        }
    }

    /// The value as it lies in a device's memory.
    pub fn to_words(self) -> [u32; 2] {
        [self.whole.to_bits(), self.fraction.to_bits()]
    }

    /// `sample` minus this value.
    #[inline(always)]
    pub fn subtract_from(self, sample: i16) -> f32 {
        (f32::from(sample) - self.whole) - self.fraction
    }
}

/// The given background for each sample and channel, or nothing if none is given. This sets `background_zero` if that
/// is not given, and adds any doubt about it to `warnings`.
pub fn read(
    settings: &mut CalibrationSettings,
    geometry: Geometry,
    samples: KnownSamples,
    warnings: &mut Vec<String>,
) -> Result<Vec<SplitValue>> {
    let request = ListRequest {
        kind: ListKind::Background,
        length: geometry.record_len,
        largest: LARGEST_VALUE,
        channels: geometry.channels,
    };
    let Some(list) = List::read(settings, request)? else {
        return Ok(Vec::new());
    };
    list.check_length(&[geometry.record_len, geometry.record_samples()])?;
    let zero = match settings.background_zero() {
        Some(zero) => zero,
        None => find_zero(&list, samples, warnings),
    };
    settings.supply_background_zero(zero)?;
    // A list with one number for each sample serves every channel.
    let copies = geometry.record_samples() / list.numbers.len();
    let mut background = filled(SplitValue::default(), geometry.record_samples())?;
    for (channels, value) in background.chunks_mut(copies).zip(list.numbers) {
        channels.fill(SplitValue::new(value - zero));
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
