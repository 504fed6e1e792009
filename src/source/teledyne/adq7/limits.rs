//! Refuses settings that no ADQ7 can follow, before a card is opened.

use crate::error::{Result, bail};
use crate::settings::{Adq7Controls, Adq7Settings, Settings};

/// The number of inputs that the card has.
pub const INPUTS: usize = 2;

/// Refuses more channels than the card has.
pub fn check_channels(settings: &Settings) -> Result<()> {
    let channels = Adq7Settings::new(settings).channels;
    if channels > INPUTS {
        bail!(
            Value,
            "stream_channels {channels} is more than the {INPUTS} channels that the ADQ7 has; use 1 or 2"
        );
    }
    Ok(())
}

/// Refuses settings that the card would refuse or change.
pub fn check_settings(settings: &Settings) -> Result<()> {
    let adq7 = Adq7Settings::new(settings);
    check_record_len(adq7.record_len, adq7.record_multiple)?;
    Adq7Controls::new(settings)?;
    Ok(())
}

fn check_record_len(length: usize, multiple: usize) -> Result<()> {
    if length.is_multiple_of(multiple) {
        return Ok(());
    }
    let below = length / multiple * multiple;
    let above = length.next_multiple_of(multiple);
    let choices = if below > 0 {
        format!("{below} or {above}")
    } else {
        above.to_string()
    };
    bail!(
        Value,
        "record_len {length} is not a multiple of {multiple}, as the ADQ7 needs; use {choices}"
    )
}
