//! The ADQ7's peer-to-peer route as a [`Source`]: the card overwrites two slots in the GPU's memory.

use std::sync::Arc;
use std::time::Duration;

use super::streaming::{self, StreamContent};
use crate::device::{Device, MemoryKind};
use crate::error::{Kind, Result};
use crate::protocol::{Geometry, Marker};
use crate::settings::{Adq7Flags, Adq7Settings, Settings};
use crate::source::capabilities::{Capabilities, Flags, Pace};
use crate::source::context::SourceContext;
use crate::source::interface::{MAY_STILL_WRITE, Notification, Source};
use crate::source::metadata::SourceMetadata;
use crate::source::peer::{
    DriverWait, GpuMaker, MarkerDriver, Route, Targets, has_marker_words, naming_host_route,
    open_route,
};
use crate::source::slots::Slots;
use crate::source::teledyne::card::{Card, call_sdk_checked};
use crate::source::teledyne::sdk::Sdk;

/// Refuses an SDK that cannot set the route up.
pub fn check_peer_functions(sdk: &Sdk) -> Result<()> {
    sdk.ADQ_SetupDMAP2p2D.clone().map_err(naming_host_route)?;
    Ok(())
}

/// Refuses an adopted card whose stream has headers, or another number of channels than the `geometry`.
pub fn check_adopted_stream(card: &Card, geometry: Geometry) -> Result<()> {
    if !card.is_adopted() {
        return Ok(());
    }
    let wanted = StreamContent::of_first_inputs(geometry.channels, false);
    let found = StreamContent::of_card(card)?;
    found.check_headers(wanted)?;
    found.check_channels(wanted)
}

/// Whether the card's markers go to words that can be read.
pub fn has_words(device: &Device, settings: &Settings) -> bool {
    has_marker_words(device, &Adq7Settings::new(settings).peer)
}

/// Tries whether the bus has room for both slots, and gives the bytes of one.
pub fn check_room(settings: &Settings, context: &SourceContext) -> Result<usize> {
    let peer = Adq7Settings::new(settings).peer;
    let mut route = open_route(&peer, settings.geometry()?, Some(Marker::FIRST), context)?;
    let (slots, _) = route.slots_for_epoch()?;
    Ok(slots.slot_bytes())
}

/// Connects the card to the context's device. The card stays unarmed.
pub fn open_peer(
    card: Arc<Card>,
    settings: &Settings,
    context: &SourceContext,
) -> Result<Box<dyn Source>> {
    let adq7 = Adq7Settings::new(settings);
    let device = context.device.clone();
    let geometry = settings.geometry()?;
    check_peer_functions(card.sdk())?;
    let route = open_route(&adq7.peer, geometry, adq7.first_marker, context)?;
    if uses_sdk_wait(&device) {
        card.sdk().ADQ_WaitforGPUMarker.clone()?;
    }
    let mut source = Adq7Source {
        route,
        card,
        capabilities: capabilities(&adq7, &device),
        device,
        geometry,
        first_marker: adq7.first_marker,
        armed: false,
    };
    // The SDK may refuse the geometry. That should be an error of the open, and not of the first start.
    source.set_up(0)?;
    Ok(Box::new(source))
}

/// Whether the markers are reported by the SDK's own wait, which serves NVIDIA GPUs only.
fn uses_sdk_wait(device: &Device) -> bool {
    device.info().kind == MemoryKind::Cuda
}

fn capabilities(settings: &Adq7Settings, device: &Device) -> Capabilities {
    Capabilities {
        pace: Pace::Free,
        flags: match settings.flags {
            Adq7Flags::Off => Flags::Off,
            Adq7Flags::MarksInvalid => Flags::MarksInvalid,
            Adq7Flags::MarksValid => Flags::MarksValid,
            Adq7Flags::Unknown => Flags::Unknown,
        },
        writes_marker_words: has_marker_words(device, &settings.peer) && settings.verify,
        stale_notifications: uses_sdk_wait(device),
        quiet: settings.quiet,
        backlog: 0,
        has_headers: false,
    }
}

/// Tells the card where to write, and the shape of its buffers.
fn send_targets(card: &Card, targets: Targets, geometry: Geometry) -> Result<()> {
    let [first, second] = targets.slots;
    let ranges = [
        first.samples,
        first.marker,
        first.flags,
        second.samples,
        second.marker,
        second.flags,
    ];
    let mut addresses = ranges.map(|range| range.address);
    let mut sizes = ranges.map(|range| range.bytes);
    let destination = match targets.maker {
        GpuMaker::Nvidia => 0,
        GpuMaker::Amd => 1,
    };
    let cure = format!(
        "peer-to-peer needs the two-channel FWDAQ firmware, a stopped card, and a geometry that it allows (this is \
         record_len {}, nof_rec_line {}, nof_lines_buf {}); `gpustream check` tells which",
        geometry.record_len, geometry.records, geometry.lines
    );
    call_sdk_checked!(
        card,
        ADQ_SetupDMAP2p2D(
            &mut addresses,
            &mut sizes,
            geometry.record_len as u32,
            geometry.records as u32,
            geometry.lines as u32,
            geometry.channels as u32,
            destination,
            None
        ),
        &cure
    )
}

/// Waits in the SDK for the marker `expected`. Gives the SDK's status and the marker that it reported.
/// Gives `None` if the application keeps the card locked, or the SDK has no such wait.
pub fn wait_for_marker(card: &Card, expected: Marker, timeout: Duration) -> Option<(u32, Marker)> {
    // The SDK is said to ignore the size of the list, so the list has room to spare.
    // If the SDK writes nothing, the list shows the previous marker, which is no news.
    let mut markers = [expected.previous().0; 16];
    let timeout_ms = timeout.as_micros().div_ceil(1000) as u32;
    let function = &card.sdk().ADQ_WaitforGPUMarker;
    let status = card.call_within(timeout, function, |wait, unit, number| {
        // SAFETY: the card is open, the gate keeps other calls out, and the list is longer than the SDK is told.
        unsafe { wait(unit, number, &mut markers, 1, expected.0, timeout_ms) }
    });
    Some((status.ok()??, Marker(markers[0])))
}

impl MarkerDriver for Card {
    fn wait_for_marker(&self, expected: Marker, timeout: Duration) -> DriverWait {
        match wait_for_marker(self, expected, timeout) {
            Some((1, marker)) => DriverWait::Reported(marker),
            // A timeout gives the status 0 or 2, and so does a failure.
            Some(_) => DriverWait::TimedOutOrFailed,
            None => DriverWait::Unavailable,
        }
    }
}

struct Adq7Source {
    route: Box<dyn Route>,
    card: Arc<Card>,
    device: Arc<Device>,
    geometry: Geometry,
    capabilities: Capabilities,
    first_marker: Option<Marker>,
    /// Set from a start until a stop succeeds, so that every later stop, start, close or exit tries to stop again.
    armed: bool,
}

impl Source for Adq7Source {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn set_up(&mut self, _sequence: u64) -> Result<(Arc<Slots>, Option<Marker>)> {
        // An earlier stop may have failed.
        self.stop()?;
        let (slots, mut targets) = self.route.slots_for_epoch()?;
        if self.capabilities.flags == Flags::Off {
            targets.disable_flags();
        }
        if !self.card.is_adopted() {
            StreamContent::of_first_inputs(self.geometry.channels, false).send_to(&self.card)?;
        }
        send_targets(&self.card, targets, self.geometry)?;
        // The set-up may choose the stream's content itself, so an adopted card is asked only now.
        check_adopted_stream(&self.card, self.geometry)?;
        Ok((slots, self.first_marker))
    }

    fn start(&mut self) -> Result<()> {
        self.route.before_start()?;
        // Even a start that fails may have armed the card.
        self.armed = true;
        streaming::start(&self.card)
    }

    fn wait(&mut self, expected: Marker, timeout: Duration) -> Result<Notification> {
        self.route.wait(&*self.card, expected, timeout)
    }

    fn overflowed(&mut self) -> Result<bool> {
        streaming::overflowed(&self.card)
    }

    fn stop(&mut self) -> Result<()> {
        if !self.armed {
            return Ok(());
        }
        let stop = || streaming::stop(&self.card);
        if let Err(mut cause) = stop().or_else(|_| stop()) {
            cause.text += MAY_STILL_WRITE;
            return Err(cause);
        }
        self.armed = false;
        // The card's last writes may still be on their way.
        std::thread::sleep(self.capabilities.quiet);
        Ok(())
    }

    /// The card says all that it knows of a buffer through the valid flags, so the metadata is empty.
    fn take_metadata(&mut self, _marker: Marker) -> Option<SourceMetadata> {
        Some(SourceMetadata::default())
    }
}

impl Drop for Adq7Source {
    fn drop(&mut self) {
        if self.stop().is_err() {
            self.device
                .abandon(Kind::Card, "the card could not be stopped");
        }
    }
}
