//! Bypasses the card's gain and offset block for a while. The test pattern passes through that block.

use std::sync::Arc;

use crate::error::Result;
use crate::source::teledyne::card::{CARD_GONE, Card, call_sdk_checked};

/// Added to a core's number, this chooses the absolute gain and offset, which override the factory's calibration.
const ABSOLUTE: u8 = 128;
/// The gain that changes no sample.
const UNITY_GAIN: i32 = 1024;

/// What one ADC core had before the bypass.
struct CoreSetting {
    core: u8,
    gain: i32,
    offset: i32,
}

/// While this lives, the test pattern comes out exactly. Dropping it restores the calibration.
pub struct CalibrationBypass {
    card: Arc<Card>,
    changed: Vec<CoreSetting>,
}

impl CalibrationBypass {
    /// Bypasses the calibration of every core of an ADQ7.
    pub fn new(card: &Arc<Card>) -> Result<CalibrationBypass> {
        let mut cores = 0;
        call_sdk_checked!(card, ADQ_GetNofAdcCores(&mut cores), CARD_GONE)?;
        // From here on, a failure restores the cores that have been changed by dropping `bypass`.
        let mut bypass = CalibrationBypass {
            card: card.clone(),
            changed: Vec::new(),
        };
        for core in (ABSOLUTE + 1..=u8::MAX).take(cores as usize) {
            let mut gain = 0;
            let mut offset = 0;
            call_sdk_checked!(
                card,
                ADQ_GetGainAndOffset(core, &mut gain, &mut offset),
                CARD_GONE
            )?;
            bypass.changed.push(CoreSetting { core, gain, offset });
            call_sdk_checked!(card, ADQ_SetGainAndOffset(core, UNITY_GAIN, 0), CARD_GONE)?;
        }
        Ok(bypass)
    }

    /// Restores the calibration of every core. It gives the first failure.
    pub fn restore(&mut self) -> Result<()> {
        let cure = "the card has lost its calibration until it is opened again";
        let mut outcome = Ok(());
        for CoreSetting { core, gain, offset } in self.changed.drain(..) {
            let restored =
                call_sdk_checked!(self.card, ADQ_SetGainAndOffset(core, gain, offset), cure);
            outcome = outcome.and(restored);
        }
        outcome
    }
}

impl Drop for CalibrationBypass {
    fn drop(&mut self) {
        let _ = self.restore();
    }
}
