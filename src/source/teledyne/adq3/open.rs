//! Joins a configured card to a device, by either route.

use super::configure::ConfiguredCard;
use super::host::HostFeed;
use super::peer::PeerFeed;
use super::transfer::{MOST_BUFFERS, TransferBuffers};
use crate::error::Result;
use crate::settings::{Adq3Settings, CardRoute, CardSettings, HoldingSettings, Settings};
use crate::source::context::SourceContext;
use crate::source::held::{HOST_TRANSFER_BYTES, RecordFeed, TransferSize};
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
        let size = TransferSize {
            buffer_records: geometry.buffer_records(),
            record_bytes: geometry.record_len * size_of::<i16>(),
            most_bytes: HoldingSettings::new(settings)
                .transfer_bytes
                .unwrap_or(default_bytes),
            step: card.transfer_step(),
        };
        TransferBuffers {
            count: MOST_BUFFERS,
            records: size.records(&context.diagnostics),
            record_len: geometry.record_len,
        }
    };
    if CardRoute::of_stream(settings) == Some(CardRoute::Host) {
        let buffers = choose_buffers(HOST_TRANSFER_BYTES);
        return Ok(Box::new(HostFeed::new(card, buffers, device)?));
    }

    let gdrcopy = Gdrcopy::open(&CardSettings::new(settings).gdrcopy)?;
    let channel_bytes = PEER_BYTES / geometry.channels;
    let mut buffers = choose_buffers(channel_bytes / MOST_BUFFERS);
    buffers.count = (channel_bytes / buffers.bytes()).clamp(FEWEST_BUFFERS, MOST_BUFFERS);
    let adq3 = Adq3Settings::new(settings);
    Ok(Box::new(PeerFeed::new(
        card, buffers, gdrcopy, &adq3, device,
    )?))
}
