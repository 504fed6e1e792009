//! Checks the settings of a conversion.

use super::pair_channels::PairChannels;
use crate::error::{Result, bail};
use crate::pipeline::arrays::{Conversion, Element, Shape, Unit};
use crate::pipeline::operation::{PlannedStage, StageKind, StageRequest};
use crate::settings::{Key, KindKeys, Settings};

/// The keys that only a conversion to `u8` uses.
const BYTE_KEYS: [Key; 4] = [Key::DisplayMinDb, Key::DisplayMaxDb, Key::Min, Key::Max];

/// The row of `convert` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "convert",
    keys: KindKeys {
        keys: &[
            Key::To,
            Key::DisplayMinDb,
            Key::DisplayMaxDb,
            Key::Min,
            Key::Max,
        ],
        takes_axes: false,
    },
    plan,
};

/// The least difference between the levels that a byte shows as 0 and as 255, in decibels.
const NARROWEST_DISPLAY: f64 = 1e-3;

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let keys = request.keys.values();
    let shape = &request.input.shape;
    let target = keys.text(Key::To);
    for key in BYTE_KEYS {
        if target != "u8" && keys.given(key).is_some() {
            request
                .warnings
                .push(format!("{} does nothing without to=u8", key.name()));
        }
    }
    let conversions = match target.as_str() {
        "complex" => return Ok(PlannedStage::Computed(PairChannels::plan(shape)?)),
        "magnitude" => vec![Conversion::Magnitude],
        "power" => vec![Conversion::Power],
        "db" => vec![Conversion::Decibels],
        "phase" => vec![Conversion::Phase],
        "volts" => vec![to_volts(request)?],
        "u8" => to_byte(keys, shape)?,
        _ => bail!(
            Value,
            "convert needs the key to; set it to {}",
            Key::To.setting().kind
        ),
    };
    if target == "volts" && !matches!(shape.unit, Unit::Codes | Unit::None) {
        request.warnings.push(format!(
            "to=volts takes its input for codes, and that is in {}; convert the samples to volts first",
            shape.unit.symbol()
        ));
    }
    Ok(PlannedStage::Conversions(conversions))
}

fn to_volts(request: &StageRequest) -> Result<Conversion> {
    let signal = request.stream.signal;
    let Some(volts_per_code) = signal.volts_per_code else {
        bail!(
            Value,
            "to=volts needs to know the volts of a code; set the stream's key volts_per_code"
        );
    };
    if request.input.shape.element == Element::Complex {
        bail!(
            Value,
            "to=volts takes real numbers, and the input is complex; convert the samples to volts before the FFT"
        );
    }
    Ok(Conversion::Volts {
        gain: volts_per_code as f32,
        offset: signal.volts_offset as f32,
    })
}

/// The conversions to a byte: on a linear scale if `min` and `max` are given, and otherwise in decibels.
fn to_byte(keys: &Settings, shape: &Shape) -> Result<Vec<Conversion>> {
    let mut conversions = Vec::new();
    if keys.given(Key::Min).is_none() && keys.given(Key::Max).is_none() {
        if shape.unit != Unit::Decibels || shape.element == Element::Complex {
            conversions.push(Conversion::Decibels);
        }
        conversions.push(decibels_to_byte(keys)?);
        return Ok(conversions);
    }

    let lowest = keys.real(Key::Min);
    let highest = keys.real(Key::Max);
    if keys.given(Key::Min).is_none()
        || keys.given(Key::Max).is_none()
        || highest as f32 <= lowest as f32
    {
        bail!(
            Value,
            "a linear scale for to=u8 needs a max that is above its min; set both"
        );
    }
    if shape.element == Element::Complex {
        conversions.push(Conversion::Magnitude);
    }
    conversions.push(Conversion::byte_between(lowest, highest));
    Ok(conversions)
}

/// The conversion of decibels to a byte that `display_min_db` and `display_max_db` ask for.
pub fn decibels_to_byte(keys: &Settings) -> Result<Conversion> {
    let lowest = keys.real(Key::DisplayMinDb);
    let highest = keys.real(Key::DisplayMaxDb);
    if highest - lowest < NARROWEST_DISPLAY {
        bail!(
            Value,
            "display_max_db {highest} is not above display_min_db {lowest}; raise it"
        );
    }
    Ok(Conversion::byte_between(lowest, highest))
}
