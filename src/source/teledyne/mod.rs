//! The source `adq7`: the real card, writing straight into GPU memory.
//!
//! What is only assumed of the card is a setting, and `docs/adq7.md` lists it.

mod card;
mod directgma;
mod gpudirect;
mod polled;
mod resident;
mod sdk;

use std::sync::Arc;
use std::time::Duration;

pub use card::Card;
use card::Targets;
use directgma::DirectGma;
pub use gpudirect::Gdrcopy;
use gpudirect::GpuDirect;
use polled::Polled;
pub use sdk::Sdk;

use super::{Capabilities, Flags, Notice, Pace, Slots, Source, SourceContext, SourceMetadata};
use crate::device::opencl::{DIRECT_GMA, offers_direct_gma};
use crate::device::{Device, MemoryKind};
use crate::error::{Kind, Result, bail};
use crate::protocol::{CodeRange, Geometry, Marker, Slot};
use crate::settings::{Key, Settings};

/// The card's samples have 14 bits, at the top of each word.
pub const CODE_RANGE: CodeRange = CodeRange {
    highest: 32764,
    ..CodeRange::INT16
};

/// The way from the card to one maker's GPUs.
trait Route: Send {
    /// The slots of the next epoch, and their bus addresses.
    fn slots(&mut self) -> Result<(Arc<Slots>, Targets)>;
    /// They have been preset, and the card is about to write to them.
    fn starting(&mut self) -> Result<()> {
        Ok(())
    }
    /// See [`Source::wait`].
    fn wait(&mut self, card: &Card, expected: Marker, timeout: Duration) -> Result<Notice>;
}

/// The card's lists, from the bus addresses of both slots' samples and of the control block. The `markers` go to
/// the slots' own words unless they are given.
fn targets(slots: &Slots, bus: [u64; 3], markers: Option<[u64; 2]>, destination: u32) -> Targets {
    let markers =
        markers.unwrap_or(Slot::BOTH.map(|slot| bus[2] + Slots::word_offset(slot) as u64));
    let mut targets = Targets {
        addresses: [0; 6],
        sizes: [0; 6],
        destination,
    };
    for slot in Slot::BOTH {
        let (at, (flags_offset, flags_bytes)) = (slot.index(), slots.flags_room(slot));
        targets.addresses[3 * at..][..3].copy_from_slice(&[
            bus[at],
            markers[at],
            bus[2] + flags_offset as u64,
        ]);
        targets.sizes[3 * at..][..3].copy_from_slice(&[
            slots.data[at].bytes() as u64,
            4,
            flags_bytes as u64,
        ]);
    }
    targets
}

/// Loads the SDK, checks the geometry, and adopts or opens the card.
pub fn prepare(settings: &Settings) -> Result<Arc<Card>> {
    let sdk = Sdk::load(&settings.text(Key::Adq7Library))?;
    let (length, multiple) = (
        settings.count(Key::RecordLen),
        settings.count(Key::Adq7RecordMultiple),
    );
    if !length.is_multiple_of(multiple) {
        let (below, above) = (
            length / multiple * multiple,
            length.next_multiple_of(multiple),
        );
        let choices = if below > 0 {
            format!("{below} or {above}")
        } else {
            above.to_string()
        };
        bail!(
            Value,
            "record_len {length} is not a multiple of {multiple}, as the ADQ7 needs; use {choices}"
        );
    }
    Card::open(sdk, settings)
}

struct Adq7 {
    route: Box<dyn Route>,
    card: Arc<Card>,
    device: Arc<Device>,
    geometry: Geometry,
    capabilities: Capabilities,
    first: Option<Marker>,
    armed: bool,
}

/// Refuses a device that a card cannot write to.
pub fn check_device(device: &Device) -> Result<()> {
    let info = device.info();
    match info.kind {
        MemoryKind::Cuda if cfg!(windows) => bail!(
            NoDevice,
            "the vendor's marker wait and gdrcopy exist on Linux only; on Windows, use an AMD GPU with device=opencl, or \
             read the card into host memory and use source=external"
        ),
        MemoryKind::OpenCl if !offers_direct_gma(info.id) => bail!(
            NoDevice,
            "{} ({}) does not offer {DIRECT_GMA}; on AMD, enable DirectGMA in the Pro driver (ROCm lacks it), and on \
             NVIDIA, use device=cuda",
            info.name,
            info.model
        ),
        MemoryKind::Host => bail!(
            NoDevice,
            "source=adq7 writes to a GPU, and the device is the host (`gpustream devices` says why); use device=cuda \
             (NVIDIA) or device=opencl (AMD), or read the card into host memory and use source=external"
        ),
        _ => Ok(()),
    }
}

fn route(
    settings: &Settings,
    context: &SourceContext,
    first: Option<Marker>,
) -> Result<Box<dyn Route>> {
    let (device, geometry) = (&context.device, settings.geometry()?);
    check_device(device)?;
    Ok(match device.info().kind {
        MemoryKind::Cuda => Box::new(GpuDirect::new(
            Gdrcopy::open(&settings.text(Key::Adq7Gdrcopy))?,
            settings,
            context,
        )?),
        _ if has_words(device, settings) => Box::new(Polled::new(device, geometry)?),
        _ => Box::new(DirectGma::new(device, geometry, first)?),
    })
}

/// Whether the card's markers go to words that can be read.
pub fn has_words(device: &Device, settings: &Settings) -> bool {
    device.info().kind == MemoryKind::Cuda || settings.text(Key::Adq7DirectGma) == "words"
}

/// Tries whether the bus has room for both slots, and gives the bytes of one.
pub fn check_room(settings: &Settings, context: &SourceContext) -> Result<usize> {
    Ok(route(settings, context, Some(Marker::FIRST))?
        .slots()?
        .0
        .data[0]
        .bytes())
}

/// Connects the card to the device. It stays unarmed.
pub fn open(
    card: Arc<Card>,
    settings: &Settings,
    context: &SourceContext,
) -> Result<Box<dyn Source>> {
    let (device, geometry) = (context.device.clone(), settings.geometry()?);
    let first = u32::try_from(settings.int(Key::Adq7FirstMarker))
        .ok()
        .map(Marker);
    let route = route(settings, context, first)?;
    let flags = match &*settings.text(Key::Adq7Flags) {
        _ if !settings.on(Key::ValidFlags) => Flags::Off,
        "marks_invalid" => Flags::MarksInvalid,
        "marks_valid" => Flags::MarksValid,
        _ => Flags::Unknown,
    };
    let nvidia = device.info().kind == MemoryKind::Cuda;
    let (words, quiet) = (
        has_words(&device, settings) && settings.on(Key::Adq7Verify),
        settings.millis(Key::Adq7QuietMs),
    );
    let capabilities = Capabilities {
        pace: Pace::Free,
        flags,
        words,
        stale_notices: nvidia,
        quiet,
        backlog: 0,
    };
    card.attach(&context.heartbeat);
    if nvidia {
        card.check_wait()?;
    }
    card.configure(settings)?;
    let mut source = Adq7 {
        route,
        card,
        device,
        geometry,
        capabilities,
        first,
        armed: false,
    };
    // The SDK has the last word on the geometry, and should have it now.
    source.set_up(0)?;
    Ok(Box::new(source))
}

impl Source for Adq7 {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn set_up(&mut self, _: u64) -> Result<(Arc<Slots>, Option<Marker>)> {
        // An earlier stop may have failed.
        self.stop()?;
        let (slots, mut targets) = self.route.slots()?;
        if self.capabilities.flags == Flags::Off {
            (targets.sizes[2], targets.sizes[5]) = (0, 0);
        }
        self.card.set_up(targets, self.geometry)?;
        Ok((slots, self.first))
    }

    fn start(&mut self) -> Result<()> {
        self.route.starting()?;
        // Even a start that fails may have armed it.
        self.armed = true;
        self.card.start()
    }

    fn wait(&mut self, expected: Marker, timeout: Duration) -> Result<Notice> {
        self.route.wait(&self.card, expected, timeout)
    }

    fn overflowed(&mut self) -> Result<bool> {
        self.card.overflowed()
    }

    /// The card counts as armed until a stop succeeds, so every later stop, start, close or exit tries again.
    fn stop(&mut self) -> Result<()> {
        if !self.armed {
            return Ok(());
        }
        if let Err(mut cause) = self.card.stop().or_else(|_| self.card.stop()) {
            cause.text += ". The card may still write, so unless a later stop succeeds, the stream's GPU memory is leaked \
                           rather than freed";
            return Err(cause);
        }
        self.armed = false;
        std::thread::sleep(self.capabilities.quiet);
        Ok(())
    }

    /// The card says all that there is to know through its flags.
    fn take_metadata(&mut self, _: Marker) -> Option<SourceMetadata> {
        Some(SourceMetadata::default())
    }
}

impl Drop for Adq7 {
    fn drop(&mut self) {
        if self.stop().is_err() {
            self.device
                .abandon(Kind::Card, "the card could not be stopped");
        }
    }
}
