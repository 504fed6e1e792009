//! The calls that both routes of the ADQ7 share: what the stream holds, and its start, stop and overflow flag.

use crate::error::{Result, bail};
use crate::source::teledyne::card::{CARD_GONE, Card, call_sdk, call_sdk_checked};

/// The option of `SetStreamConfig` that leaves out the packet headers.
const RAW_DATA: u32 = 2;
/// The option of `SetStreamConfig` that has a bit for each input that is streamed.
const CHANNEL_MASK: u32 = 3;
/// The option of `SetStreamConfig` that leaves out the record headers.
const NO_RECORD_HEADERS: u32 = 5;

/// What the card's stream holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamContent {
    /// Whether the records have headers. They do unless the card is told otherwise.
    pub has_headers: bool,
    /// A bit for each input that is streamed.
    pub input_mask: u32,
}

impl StreamContent {
    /// A stream of the card's first inputs, one for each of so many `channels`.
    pub fn of_first_inputs(channels: usize, has_headers: bool) -> StreamContent {
        StreamContent {
            has_headers,
            input_mask: (1 << channels) - 1,
        }
    }

    /// Asks the card what its stream holds.
    pub fn of_card(card: &Card) -> Result<StreamContent> {
        let option = |option: u32| {
            let mut value = 0;
            call_sdk_checked!(card, ADQ_GetStreamConfig(option, &mut value), CARD_GONE)?;
            Result::Ok(value)
        };
        Ok(StreamContent {
            has_headers: option(RAW_DATA)? == 0 && option(NO_RECORD_HEADERS)? == 0,
            // The bits of inputs that the card lacks may be set too.
            input_mask: option(CHANNEL_MASK)? & 0b11,
        })
    }

    /// Tells the card what its stream is to hold.
    pub fn send_to(self, card: &Card) -> Result<()> {
        let cure = "the card needs the FWDAQ firmware";
        let without_headers = if self.has_headers { 0 } else { 1 };
        for (option, value) in [
            (RAW_DATA, without_headers),
            (NO_RECORD_HEADERS, without_headers),
            (CHANNEL_MASK, self.input_mask),
        ] {
            call_sdk_checked!(card, ADQ_SetStreamConfig(option, value), cure)?;
        }
        Ok(())
    }

    /// The number of channels that are streamed.
    pub fn channels(self) -> usize {
        self.input_mask.count_ones() as usize
    }

    /// Refuses the stream of an adopted card if it differs from `wanted` in its headers.
    pub fn check_headers(self, wanted: StreamContent) -> Result<()> {
        match (self.has_headers, wanted.has_headers) {
            (true, false) => bail!(
                Card,
                "the adopted card's records have headers, which would be taken for samples; call ADQ_SetStreamConfig \
                 with the value 1 for the options {RAW_DATA} and {NO_RECORD_HEADERS} before you hand the card over"
            ),
            (false, true) => bail!(
                Card,
                "the adopted card's records have no headers, and adq7_host_headers=1 needs them; change that key, or call ADQ_SetStreamConfig \
                 with the value 0 for the options {RAW_DATA} and {NO_RECORD_HEADERS} before you hand the card over"
            ),
            _ => Ok(()),
        }
    }

    /// Refuses the stream of an adopted card if it has another number of channels than `wanted`.
    pub fn check_channels(self, wanted: StreamContent) -> Result<()> {
        if self.channels() != wanted.channels() {
            bail!(
                Card,
                "the adopted card streams {} channel(s), and stream_channels is {}; change that key, or call \
                 ADQ_SetStreamConfig with the value {} for the option {CHANNEL_MASK}",
                self.channels(),
                wanted.channels(),
                wanted.input_mask
            );
        }
        Ok(())
    }
}

/// Arms the card.
pub fn start(card: &Card) -> Result<()> {
    call_sdk_checked!(card, ADQ_StartStreaming(), CARD_GONE)
}

/// Stops the card. Its last writes may still be on their way when this returns.
pub fn stop(card: &Card) -> Result<()> {
    call_sdk_checked!(card, ADQ_StopStreaming(), CARD_GONE)
}

/// Whether the card has overflowed.
pub fn overflowed(card: &Card) -> Result<bool> {
    let code = call_sdk!(card, ADQ_GetStreamOverflow())?;
    if code < 0 {
        return Err(card.failure(&format!("ADQ_GetStreamOverflow gave {code}"), CARD_GONE));
    }
    Ok(code != 0)
}
