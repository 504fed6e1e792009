//! What is fixed about a card: its inputs, its firmware and the sizes that it allows.

use super::parameters::{ParameterSet, SetId, of_input};
use crate::error::{Result, bail};
use crate::protocol::Geometry;
use crate::source::teledyne::card::Card;

/// The firmware whose records are plain samples.
const FIRMWARE: &str = "FWDAQ";

/// The card's constant parameters.
pub struct Constants {
    set: ParameterSet,
}

impl Constants {
    /// Fetches the constants, and refuses a card with the wrong firmware.
    pub fn fetch(card: &Card) -> Result<Constants> {
        let set = ParameterSet::current(card, SetId::Constant)?;
        // The second key is that of SDKs before API 10.
        let firmware = set.text("/firmware/type").or(set.text("/firmware_name"));
        if let Some(firmware) = firmware
            && !firmware.contains(FIRMWARE)
        {
            bail!(
                Card,
                "the card runs the firmware {firmware}, whose records are not plain samples; load {FIRMWARE} with the \
                 vendor's ADQAssist or adqupdater"
            );
        }
        Ok(Constants { set })
    }

    /// The number of the card's inputs.
    pub fn inputs(&self) -> Result<usize> {
        let count = self.set.whole("/nof_channels").unwrap_or(0);
        if !(1..=Geometry::MAX_CHANNELS as i64).contains(&count) {
            bail!(
                Library,
                "the SDK says that the card has {count} channels; try another version of the SDK"
            );
        }
        Ok(count as usize)
    }

    /// What the size of a transfer buffer must be a multiple of. It is 1 if the SDK does not say.
    pub fn transfer_step(&self) -> usize {
        let step = self.set.whole("/record_buffer_size_step").unwrap_or(1);
        step.max(1) as usize
    }

    /// The samples a second of an `input`, before any are skipped.
    pub fn base_sample_rate(&self, input: usize) -> Option<f64> {
        self.set
            .value(&of_input(input, "base_sampling_rate"))
            .as_f64()
    }

    /// Refuses an `input` whose samples do not have two bytes.
    pub fn check_sample_size(&self, input: usize) -> Result<()> {
        match self.set.whole(&of_input(input, "nof_bytes_per_sample")) {
            None | Some(2) => Ok(()),
            Some(bytes) => bail!(
                Card,
                "the card's samples have {bytes} bytes, and gpustream takes 2; load the {FIRMWARE} firmware"
            ),
        }
    }
}
