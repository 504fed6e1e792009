//! Takes an ADQ7's records through host memory without headers. The SDK lends one transfer buffer at a time, which it
//! calls a page. Its channels are interleaved already, and several threads copy it to our pinned blocks.

use std::sync::Arc;

use super::host::{TRANSFER_STEP, TriggeredStreaming};
use super::streaming;
use crate::device::as_room;
use crate::error::Result;
use crate::os::{CopyThreads, copy_uncached};
use crate::settings::{HoldingSettings, Settings};
use crate::source::context::SourceContext;
use crate::source::held::{HostBlocks, Inbox, RecordFeed, TransferSize};
use crate::source::piece::Piece;
use crate::source::teledyne::card::{CARD_GONE, Card, call_sdk, call_sdk_checked};

/// The default size of a page. The threads are woken for each page, so it is as large as the SDK safely allows.
const PAGE_BYTES: usize = 2 << 20;

/// Takes the card's pages.
pub struct PageFeed {
    stream: TriggeredStreaming,
    page_records: usize,
    page_samples: usize,
    blocks: HostBlocks,
    copy_threads: CopyThreads,
}

impl PageFeed {
    /// Chooses what the card streams, and allocates the blocks.
    pub fn new(card: Arc<Card>, settings: &Settings, context: &SourceContext) -> Result<PageFeed> {
        // A missing function should be an error of the open, and not of a running stream.
        card.sdk().ADQ_CollectDataNextPage.clone()?;
        card.sdk().ADQ_GetPtrStream.clone()?;

        let geometry = settings.geometry()?;
        let size = TransferSize {
            buffer_records: geometry.buffer_records(),
            record_bytes: geometry.record_samples() * size_of::<i16>(),
            most_bytes: HoldingSettings::new(settings)
                .transfer_bytes
                .unwrap_or(PAGE_BYTES),
            step: TRANSFER_STEP,
        };
        let page_records = size.records(&context.diagnostics);
        let page_bytes = page_records * size.record_bytes;
        Ok(PageFeed {
            stream: TriggeredStreaming::new(card, settings, page_bytes)?,
            page_records,
            page_samples: page_records * geometry.record_samples(),
            blocks: HostBlocks::new(&context.device, page_bytes, 0)?,
            copy_threads: CopyThreads::new(context.device.timeout()),
        })
    }

    /// Refuses an SDK whose pages do not have the size that was asked for.
    fn check_page_size(&self) -> Result<()> {
        let card = self.stream.card();
        let found = call_sdk!(card, ADQ_GetSamplesPerPage())? as usize;
        // It is not known whether the SDK counts the samples of all channels, or of one.
        let channels = self.stream.input_mask().count_ones() as usize;
        if found != self.page_samples && found * channels != self.page_samples {
            let mismatch = format!(
                "ADQ_GetSamplesPerPage gave {found}, and {} was asked for",
                self.page_samples
            );
            return Err(card.failure(&mismatch, "set adq7_host_headers=1"));
        }
        Ok(())
    }

    /// Copies the oldest filled page to `to`, which has a page's length.
    fn read_page(&self, to: &mut [i16]) -> Result<()> {
        let card = self.stream.card();
        call_sdk_checked!(card, ADQ_CollectDataNextPage(), CARD_GONE)?;
        let start = call_sdk!(card, ADQ_GetPtrStream())?;
        if start.is_null() {
            return Err(card.failure("ADQ_GetPtrStream failed", CARD_GONE));
        }
        // SAFETY: the page is a whole transfer buffer, since none is ever flushed, and it lasts until the next is collected.
        let page = unsafe { std::slice::from_raw_parts(start, self.page_samples) };
        self.copy_threads.fill(to, |part| {
            let from = &page[part.start..][..part.elements.len()];
            // Only the device reads the block, so it need not pass through the caches.
            copy_uncached(as_room(part.elements), bytemuck::cast_slice(from));
            Ok(())
        })
    }
}

impl RecordFeed for PageFeed {
    fn blocks(&self, _channel: usize) -> Vec<Piece> {
        self.blocks.pieces()
    }

    fn has_headers(&self) -> bool {
        false
    }

    fn is_interleaved(&self) -> bool {
        true
    }

    fn set_up(&mut self) -> Result<()> {
        self.stream.set_up()?;
        self.check_page_size()
    }

    fn start(&mut self) -> Result<()> {
        streaming::start(self.stream.card())
    }

    fn collect(&mut self, inboxes: &mut [Inbox]) -> Result<bool> {
        let inbox = &mut inboxes[0];
        let Some(block) = inbox.free_block() else {
            return Ok(false);
        };
        let pages_per_block = self.blocks.block_samples() / self.page_samples;
        let pages = self.stream.filled_buffers()?.min(pages_per_block);
        if pages == 0 {
            return Ok(false);
        }
        // SAFETY: the block is free, so the device does not read it, and no other reference to it exists.
        let samples = unsafe { self.blocks.block(block).samples_mut() };
        for destination in samples.chunks_exact_mut(self.page_samples).take(pages) {
            self.read_page(destination)?;
        }
        inbox.add_plain_records(pages * self.page_records);
        inbox.finish_block();
        Ok(true)
    }

    fn overflowed(&mut self) -> Result<bool> {
        streaming::overflowed(self.stream.card())
    }

    fn stop(&mut self) -> Result<()> {
        streaming::stop(self.stream.card())
    }
}
