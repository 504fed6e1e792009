//! Takes an ADQ7's records through host memory with their headers. The SDK copies each transfer buffer's samples
//! straight into our pinned blocks.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::host::{TRANSFER_STEP, TriggeredStreaming};
use super::host_channel::HostChannel;
use super::limits::INPUTS;
use super::streaming;
use crate::error::Result;
use crate::settings::{Adq7Settings, HoldingSettings, Settings};
use crate::source::context::SourceContext;
use crate::source::held::{HOST_TRANSFER_BYTES, Inbox, RecordFeed};
use crate::source::piece::Piece;
use crate::source::teledyne::card::{CARD_GONE, Card, call_sdk_checked};

/// The SDK's arrays have an entry for each input. They are given the most entries that any card needs.
const ARRAY_ENTRIES: usize = 8;

/// Takes the card's records and headers.
pub struct HeaderFeed {
    stream: TriggeredStreaming,
    channels: Vec<HostChannel>,
    flush_after: Option<Duration>,
    /// When a transfer buffer last came, or was last asked for.
    active_at: Instant,
}

impl HeaderFeed {
    /// Chooses what the card streams, and allocates the blocks.
    pub fn new(
        card: Arc<Card>,
        settings: &Settings,
        context: &SourceContext,
    ) -> Result<HeaderFeed> {
        // A missing function should be an error of the open, and not of a running stream.
        card.sdk().ADQ_GetDataStreaming.clone()?;
        card.sdk().ADQ_FlushDMA.clone()?;

        let geometry = settings.geometry()?;
        let limit = HoldingSettings::new(settings).transfer_bytes;
        let wanted_bytes = limit.unwrap_or(HOST_TRANSFER_BYTES).min(geometry.bytes());
        let transfer_bytes = (wanted_bytes / TRANSFER_STEP).max(1) * TRANSFER_STEP;
        let stream = TriggeredStreaming::new(card, settings, transfer_bytes)?;
        let mut channels = Vec::new();
        for input in (0..INPUTS).filter(|input| stream.input_mask() & (1 << input) != 0) {
            let device = &context.device;
            channels.push(HostChannel::new(
                device,
                input,
                geometry.record_len,
                transfer_bytes,
            )?);
        }
        Ok(HeaderFeed {
            stream,
            channels,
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
        self.flush().map(drop)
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
        let card = self.stream.card();
        let status = card.call(&card.sdk().ADQ_GetDataStreaming, |get, unit, number| {
            // SAFETY: the card is open, and the gate keeps other calls out. Each array has an entry for every input.
            // The targets of each input in the mask have room for a whole transfer buffer, and nothing else uses them.
            unsafe {
                get(
                    unit,
                    number,
                    samples.as_mut_ptr(),
                    headers.as_mut_ptr(),
                    self.stream.input_mask(),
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

impl RecordFeed for HeaderFeed {
    fn blocks(&self, channel: usize) -> Vec<Piece> {
        self.channels[channel].pieces()
    }

    fn has_headers(&self) -> bool {
        true
    }

    fn set_up(&mut self) -> Result<()> {
        for channel in &mut self.channels {
            channel.begin_epoch();
        }
        self.stream.set_up()
    }

    fn start(&mut self) -> Result<()> {
        self.active_at = Instant::now();
        streaming::start(self.stream.card())
    }

    fn collect(&mut self, inboxes: &mut [Inbox]) -> Result<bool> {
        let mut filled = self.stream.filled_buffers()?;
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

    fn flush(&mut self) -> Result<bool> {
        if self.flush_after.is_none() {
            return Ok(false);
        }
        self.active_at = Instant::now();
        let cure = "set adq7_flush_ms=0 if the card is still there";
        call_sdk_checked!(self.stream.card(), ADQ_FlushDMA(), cure)?;
        Ok(true)
    }

    fn overflowed(&mut self) -> Result<bool> {
        streaming::overflowed(self.stream.card())
    }

    fn stop(&mut self) -> Result<()> {
        streaming::stop(self.stream.card())
    }
}
