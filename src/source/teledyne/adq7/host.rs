//! The ADQ7's route through host memory. The SDK copies each transfer buffer's samples straight into our pinned blocks.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::host_channel::HostChannel;
use super::limits::INPUTS;
use super::streaming::{self, StreamContent};
use crate::error::{Result, bail};
use crate::settings::{Adq7Controls, Adq7Settings, HoldingSettings, Settings};
use crate::source::context::SourceContext;
use crate::source::held::{HOST_TRANSFER_BYTES, Inbox, RecordFeed};
use crate::source::piece::Piece;
use crate::source::teledyne::card::{CARD_GONE, Card, call_sdk_checked};

/// The number of the SDK's transfer buffers.
const TRANSFER_BUFFERS: u32 = 16;
/// A transfer buffer is a multiple of so many bytes.
const TRANSFER_STEP: usize = 1024;
/// The fewest samples in a record.
const LEAST_RECORD_LEN: usize = 64;
/// The number of records that stands for no end.
const ENDLESS: u32 = u32::MAX;
/// The SDK's arrays have an entry for each input. They are given the most entries that any card needs.
const ARRAY_ENTRIES: usize = 8;

/// Takes an ADQ7's records by triggered streaming.
pub struct HostFeed {
    card: Arc<Card>,
    channels: Vec<HostChannel>,
    input_mask: u8,
    record_len: u32,
    trigger_delay: u32,
    transfer_bytes: usize,
    flush_after: Option<Duration>,
    /// When a transfer buffer last came, or was last asked for.
    active_at: Instant,
}

impl HostFeed {
    /// Chooses what the card streams, and allocates the blocks.
    pub fn new(card: Arc<Card>, settings: &Settings, context: &SourceContext) -> Result<HostFeed> {
        // A missing function should be an error of the open, and not of a running stream.
        card.sdk().ADQ_GetTransferBufferStatus.clone()?;
        card.sdk().ADQ_GetDataStreaming.clone()?;
        card.sdk().ADQ_FlushDMA.clone()?;

        let geometry = settings.geometry()?;
        if geometry.record_len < LEAST_RECORD_LEN {
            bail!(
                Value,
                "record_len {} is too short for an ADQ7 with adq_route=host; use {LEAST_RECORD_LEN} or more",
                geometry.record_len
            );
        }
        let input_mask = choose_inputs(&card, geometry.channels)?;
        let limit = HoldingSettings::new(settings).transfer_bytes;
        let wanted_bytes = limit.unwrap_or(HOST_TRANSFER_BYTES).min(geometry.bytes());
        let transfer_bytes = (wanted_bytes / TRANSFER_STEP).max(1) * TRANSFER_STEP;
        let mut channels = Vec::new();
        for input in (0..INPUTS).filter(|input| input_mask & (1 << input) != 0) {
            let device = &context.device;
            channels.push(HostChannel::new(
                device,
                input,
                geometry.record_len,
                transfer_bytes,
            )?);
        }
        Ok(HostFeed {
            card,
            channels,
            input_mask,
            record_len: geometry.record_len as u32,
            trigger_delay: Adq7Controls::new(settings)?.trigger_delay.unwrap_or(0),
            transfer_bytes,
            flush_after: Adq7Settings::new(settings).flush_after,
            active_at: Instant::now(),
        })
    }

    /// Asks for the transfer buffer that is partly filled, if none has come for a while. Otherwise the last records of
    /// a scan would stay in the card.
    fn flush_if_idle(&mut self) -> Result<()> {
        let idle_for = self.active_at.elapsed();
        if self.flush_after.is_none_or(|limit| idle_for < limit) {
            return Ok(());
        }
        self.active_at = Instant::now();
        let cure = "set adq7_flush_ms=0 if the card is still there";
        call_sdk_checked!(self.card, ADQ_FlushDMA(), cure)
    }

    /// Has the SDK sort one transfer buffer into the channels' open blocks, each of which has room for it.
    fn read_transfer_buffer(&mut self, inboxes: &mut [Inbox]) -> Result<()> {
        let mut samples = [null_mut::<c_void>(); ARRAY_ENTRIES];
        let mut headers = [null_mut::<c_void>(); ARRAY_ENTRIES];
        for channel in &mut self.channels {
            samples[channel.input()] = channel.sample_target();
            headers[channel.input()] = channel.header_target();
        }
        let mut samples_added = [0; ARRAY_ENTRIES];
        let mut headers_added = [0; ARRAY_ENTRIES];
        let mut last_is_complete = [0; ARRAY_ENTRIES];
        let card = &self.card;
        let status = card.call(&card.sdk().ADQ_GetDataStreaming, |get, unit, number| {
            // SAFETY: the card is open, and the gate keeps other calls out. Each array has an entry for every input.
            // The targets of each input in the mask have room for a whole transfer buffer, and nothing else uses them.
            unsafe {
                get(
                    unit,
                    number,
                    samples.as_mut_ptr(),
                    headers.as_mut_ptr(),
                    self.input_mask,
                    samples_added.as_mut_ptr(),
                    headers_added.as_mut_ptr(),
                    last_is_complete.as_mut_ptr(),
                )
            }
        })?;
        if status != 1 {
            return Err(card.failure("ADQ_GetDataStreaming failed", CARD_GONE));
        }
        for (channel, inbox) in self.channels.iter_mut().zip(inboxes) {
            let input = channel.input();
            channel.note_added(
                samples_added[input] as usize,
                headers_added[input] as usize,
                last_is_complete[input] != 0,
                inbox,
            )?;
        }
        Ok(())
    }
}

/// Makes the card's stream have headers, and gives the mask of the inputs that are to be streamed.
fn choose_inputs(card: &Card, channels: usize) -> Result<u8> {
    let mut wanted = StreamContent::of_first_inputs(channels, true);
    if card.is_adopted() {
        let found = StreamContent::of_card(card)?;
        found.check_headers(wanted)?;
        if found.channels() == channels {
            wanted = found;
        }
    }
    wanted.send_to(card)?;
    Ok(wanted.input_mask as u8)
}

impl RecordFeed for HostFeed {
    fn blocks(&self, channel: usize) -> Vec<Piece> {
        self.channels[channel].pieces()
    }

    fn has_headers(&self) -> bool {
        true
    }

    fn set_up(&mut self) -> Result<()> {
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
        for channel in &mut self.channels {
            channel.begin_epoch();
        }
        // The vendor's examples stop the stream once before they start it.
        streaming::stop(card)
    }

    fn start(&mut self) -> Result<()> {
        self.active_at = Instant::now();
        streaming::start(&self.card)
    }

    fn collect(&mut self, inboxes: &mut [Inbox]) -> Result<bool> {
        let mut filled = 0;
        call_sdk_checked!(
            self.card,
            ADQ_GetTransferBufferStatus(&mut filled),
            CARD_GONE
        )?;
        if filled == 0 {
            self.flush_if_idle()?;
            return Ok(false);
        }
        self.active_at = Instant::now();
        for (channel, inbox) in self.channels.iter_mut().zip(&*inboxes) {
            if !channel.open_block(inbox) {
                return Ok(false);
            }
        }
        while filled > 0 && self.channels.iter().all(HostChannel::has_room) {
            self.read_transfer_buffer(inboxes)?;
            filled -= 1;
        }
        for (channel, inbox) in self.channels.iter_mut().zip(inboxes) {
            channel.close_block(inbox);
        }
        Ok(true)
    }

    fn overflowed(&mut self) -> Result<bool> {
        streaming::overflowed(&self.card)
    }

    fn stop(&mut self) -> Result<()> {
        streaming::stop(&self.card)
    }
}
