//! Decides whether a background is in a source's own unsigned codes, or in the int16 codes that the stream delivers.
//!
//! Unsigned samples lose their midpoint. A background in their codes must lose it too, and one that was taken from
//! delivered samples has lost it already.

use super::lists::List;
use crate::protocol::KnownSamples;

/// The midpoint of uint16, which signed samples may have lost before they were saved.
const UINT16_MIDPOINT: f64 = 32768.0;

/// The code that stands for 0 in a background for which `background_zero` is not given. Any doubt is added to `warnings`.
pub fn find_zero(background: &List, samples: KnownSamples, warnings: &mut Vec<String>) -> f64 {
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
    let is_a_midpoint_higher = samples
        .mean
        .map(|samples| (mean - samples - midpoint).abs() < midpoint / 4.0);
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
