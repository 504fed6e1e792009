//! Joins a configured card to a device, by either route.

use super::configure::ConfiguredCard;
use super::host::HostFeed;
use super::peer::PeerFeed;
use super::transfer::{MOST_BUFFERS, TransferBuffers};
use crate::error::Result;
use crate::settings::{Adq3Settings, CardRoute, CardSettings, HoldingSettings, Settings};
use crate::source::context::SourceContext;
use crate::source::held::{HOST_TRANSFER_BYTES, RecordFeed};
use crate::source::peer::Gdrcopy;

/// The GPU memory that the card writes to, over all channels. It fits in the smallest BAR1 of a professional GPU.
const PEER_BYTES: usize = 128 << 20;
/// The fewest transfer buffers that a channel can have.
const FEWEST_BUFFERS: usize = 2;

/// Allocates the transfer buffers of the route that `settings` have chosen.
pub fn open_feed(
    card: &ConfiguredCard,
    settings: &Settings,
    context: &SourceContext,
) -> Result<Box<dyn RecordFeed>> {
    let geometry = settings.geometry()?;
    let device = &context.device;
    let choose_buffers = |default_bytes: usize| {
        let most_bytes = HoldingSettings::new(settings).transfer_bytes;
        TransferBuffers::choose(
            geometry,
            most_bytes.unwrap_or(default_bytes),
            card.transfer_step(),
        )
    };

    let buffers;
    let feed: Box<dyn RecordFeed>;
    if CardRoute::of_stream(settings) == Some(CardRoute::Host) {
        buffers = choose_buffers(HOST_TRANSFER_BYTES);
        feed = Box::new(HostFeed::new(card, buffers, device)?);
    } else {
        let gdrcopy = Gdrcopy::open(&CardSettings::new(settings).gdrcopy)?;
        let channel_bytes = PEER_BYTES / geometry.channels;
        let chosen = choose_buffers(channel_bytes / MOST_BUFFERS);
        buffers = TransferBuffers {
            count: (channel_bytes / chosen.bytes()).clamp(FEWEST_BUFFERS, MOST_BUFFERS),
            ..chosen
        };
        let adq3 = Adq3Settings::new(settings);
        feed = Box::new(PeerFeed::new(card, buffers, gdrcopy, &adq3, device)?);
    }

    if !geometry.buffer_records().is_multiple_of(buffers.records) {
        context.diagnostics.add_warning(format!(
            "the card hands over {0} records at a time, so the end of a buffer of {1} records may wait for triggers of \
             the next; make nof_rec_line x nof_lines_buf a multiple of {0}",
            buffers.records,
            geometry.buffer_records()
        ));
    }
    Ok(feed)
}
