//! What the two ways of the ADQ7's route through host memory share: the set-up of triggered streaming.
//!
//! `host_records.rs` takes records with headers, which the SDK copies on one thread. `host_pages.rs` takes records
//! without headers, and copies them itself on several threads.

use std::sync::Arc;

use super::streaming::{self, StreamContent};
use crate::error::{Result, bail};
use crate::settings::{Adq7Controls, Adq7Settings, Settings};
use crate::source::teledyne::card::{CARD_GONE, Card, call_sdk_checked};

/// A transfer buffer is a multiple of so many bytes.
pub const TRANSFER_STEP: usize = 1024;
/// The number of the SDK's transfer buffers.
const TRANSFER_BUFFERS: u32 = 16;
/// The fewest samples in a record.
const LEAST_RECORD_LEN: usize = 64;
/// The number of records that stands for no end.
const ENDLESS: u32 = u32::MAX;

/// A card that streams triggered records to the SDK's transfer buffers.
pub struct TriggeredStreaming {
    card: Arc<Card>,
    input_mask: u8,
    record_len: u32,
    trigger_delay: u32,
    transfer_bytes: usize,
}

impl TriggeredStreaming {
    /// Chooses what the card streams. Each transfer buffer will have `transfer_bytes`.
    pub fn new(card: Arc<Card>, settings: &Settings, transfer_bytes: usize) -> Result<Self> {
        let adq7 = Adq7Settings::new(settings);
        if adq7.record_len < LEAST_RECORD_LEN {
            bail!(
                Value,
                "record_len {} is too short for an ADQ7 with adq_route=host; use {LEAST_RECORD_LEN} or more",
                adq7.record_len
            );
        }
        if u32::try_from(transfer_bytes).is_err() {
            bail!(
                Limit,
                "a transfer buffer of {transfer_bytes} bytes is more than the SDK can take; lower record_len"
            );
        }
        // A missing function should be an error of the open, and not of a running stream.
        card.sdk().ADQ_GetTransferBufferStatus.clone()?;

        let mut wanted = StreamContent::of_first_inputs(adq7.channels, adq7.host_headers);
        if card.is_adopted() {
            let found = StreamContent::of_card(&card)?;
            found.check_headers(wanted)?;
            if found.channels() == adq7.channels {
                wanted = found;
            }
        }
        wanted.send_to(&card)?;
        Ok(TriggeredStreaming {
            card,
            input_mask: wanted.input_mask as u8,
            record_len: adq7.record_len as u32,
            trigger_delay: Adq7Controls::new(settings)?.trigger_delay.unwrap_or(0),
            transfer_bytes,
        })
    }

    /// The card.
    pub fn card(&self) -> &Card {
        &self.card
    }

    /// A bit for each input that is streamed.
    pub fn input_mask(&self) -> u8 {
        self.input_mask
    }

    /// Prepares the stopped card for an epoch.
    pub fn set_up(&self) -> Result<()> {
        let card = &self.card;
        let length = self.record_len;
        let cure = format!(
            "the card needs the FWDAQ firmware, and a record_len that it allows (this is {length})"
        );
        call_sdk_checked!(
            card,
            ADQ_TriggeredStreamingSetup(ENDLESS, length, 0, self.trigger_delay, self.input_mask),
            &cure
        )?;
        call_sdk_checked!(card, ADQ_SetStreamStatus(1), CARD_GONE)?;
        // This also drops the transfer buffers that an earlier epoch has left.
        let bytes = self.transfer_bytes as u32;
        let cure = format!("set adq_transfer_bytes below {bytes}");
        call_sdk_checked!(card, ADQ_SetTransferBuffers(TRANSFER_BUFFERS, bytes), &cure)?;
        // The vendor's examples stop the stream once before they start it.
        streaming::stop(card)
    }

    /// How many transfer buffers the card has filled, that have not been read.
    pub fn filled_buffers(&self) -> Result<usize> {
        let mut filled = 0;
        call_sdk_checked!(
            self.card,
            ADQ_GetTransferBufferStatus(&mut filled),
            CARD_GONE
        )?;
        Ok(filled as usize)
    }
}
