//! The ADQ7 as a [`Source`]: an open card, joined to a route to the GPU.

use std::sync::Arc;
use std::time::Duration;

use super::card::Card;
use super::sdk::Sdk;
use crate::device::{Device, MemoryKind};
use crate::error::{Kind, Result, bail};
use crate::protocol::{CodeRange, Geometry, Marker};
use crate::settings::{Adq7Flags, Adq7Settings, Settings};
use crate::source::capabilities::{Capabilities, Flags, Pace};
use crate::source::context::SourceContext;
use crate::source::interface::{Notification, Source};
use crate::source::metadata::SourceMetadata;
use crate::source::peer::{Route, has_marker_words, open_route};
use crate::source::slots::Slots;

/// The codes that the card can give. Its samples have 14 bits, at the top of each word.
pub const CODE_RANGE: CodeRange = CodeRange {
    highest: 32764,
    ..CodeRange::INT16
};

/// The number of inputs that the card has.
const CARD_CHANNELS: usize = 2;

/// Loads the SDK, checks the channels and the record length, and adopts or opens the card.
pub fn prepare(settings: &Settings) -> Result<Arc<Card>> {
    let adq7 = Adq7Settings::new(settings);
    check_channels(adq7.channels)?;
    let sdk = Sdk::load(&adq7.library)?;
    check_record_len(adq7.record_len, adq7.record_multiple)?;
    Card::open(sdk, settings)
}

/// Refuses more channels than the card has.
pub fn check_channels(channels: usize) -> Result<()> {
    if channels > CARD_CHANNELS {
        bail!(
            Value,
            "stream_channels {channels} is more than the {CARD_CHANNELS} channels that the ADQ7 has; use 1 or 2"
        );
    }
    Ok(())
}

fn check_record_len(length: usize, multiple: usize) -> Result<()> {
    if length.is_multiple_of(multiple) {
        return Ok(());
    }
    let below = length / multiple * multiple;
    let above = length.next_multiple_of(multiple);
    let choices = if below > 0 {
        format!("{below} or {above}")
    } else {
        above.to_string()
    };
    bail!(
        Value,
        "record_len {length} is not a multiple of {multiple}, as the ADQ7 needs; use {choices}"
    )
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
pub fn open(
    card: Arc<Card>,
    settings: &Settings,
    context: &SourceContext,
) -> Result<Box<dyn Source>> {
    let adq7 = Adq7Settings::new(settings);
    let device = context.device.clone();
    let geometry = settings.geometry()?;
    let route = open_route(&adq7.peer, geometry, adq7.first_marker, context)?;
    card.attach(&context.heartbeat);
    if uses_sdk_wait(&device) {
        card.check_wait()?;
    }
    card.configure(settings)?;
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
        self.card.set_up(targets, self.geometry)?;
        Ok((slots, self.first_marker))
    }

    fn start(&mut self) -> Result<()> {
        self.route.before_start()?;
        // Even a start that fails may have armed the card.
        self.armed = true;
        self.card.start()
    }

    fn wait(&mut self, expected: Marker, timeout: Duration) -> Result<Notification> {
        self.route.wait(&*self.card, expected, timeout)
    }

    fn overflowed(&mut self) -> Result<bool> {
        self.card.overflowed()
    }

    fn stop(&mut self) -> Result<()> {
        if !self.armed {
            return Ok(());
        }
        let mut stopped = self.card.stop();
        if stopped.is_err() {
            stopped = self.card.stop();
        }
        if let Err(mut cause) = stopped {
            cause.text += ". The card may still write, so unless a later stop succeeds, the stream's GPU memory is leaked \
                           rather than freed";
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
