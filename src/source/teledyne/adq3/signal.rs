//! Works out the sample rate, the volts and the trigger delay from a card's parameters.

use super::constants::Constants;
use super::parameters::{ParameterSet, SetId, of_input};
use crate::settings::CardSignal;
use crate::source::teledyne::card::Card;

/// The codes that span an input's range.
const CODES: f64 = 65536.0;

/// What a configured card says of the signal of its `inputs`.
pub fn signal(
    card: &Card,
    constants: &Constants,
    acquisition: &ParameterSet,
    sample_skip: &ParameterSet,
    inputs: &[usize],
) -> CardSignal {
    // The number of this set is only assumed. Without it the volts stay unknown, which is no reason to refuse the card.
    let front_end = ParameterSet::current(card, SetId::AnalogFrontEnd).ok();
    let whole = |set: &ParameterSet, key: &str| {
        common_value(inputs, |input| {
            Some(set.whole(&of_input(input, key))? as f64)
        })
    };
    let volts = |key: &str| {
        let millivolts = |input| front_end.as_ref()?.value(&of_input(input, key)).as_f64();
        common_value(inputs, millivolts).map(|millivolts| millivolts / 1000.0)
    };

    let mut signal = CardSignal {
        volts_per_code: volts("input_range").map(|range| range / CODES),
        // The card adds its offset to the signal.
        volts_offset: volts("dc_offset").map(|offset| -offset),
        ..CardSignal::default()
    };
    let base_rate = common_value(inputs, |input| constants.base_sample_rate(input));
    if let (Some(base_rate), Some(skip)) = (base_rate, whole(sample_skip, "skip_factor")) {
        signal.sample_rate = Some(base_rate / skip);
        // It is not known whether the offset counts skipped samples, so it gives a time only where none are skipped.
        if skip == 1.0 {
            let offset = whole(acquisition, "horizontal_offset");
            signal.trigger_delay = offset.map(|samples| samples / base_rate);
        }
    }
    signal
}

/// The value that all `inputs` have, if they have the same.
fn common_value(inputs: &[usize], value_of: impl Fn(usize) -> Option<f64>) -> Option<f64> {
    let first = value_of(inputs[0]);
    let is_common = inputs.iter().all(|&input| value_of(input) == first);
    if is_common { first } else { None }
}
