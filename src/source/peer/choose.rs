//! Chooses the route that suits a device.

use super::directgma::DirectGma;
use super::gdrcopy::Gdrcopy;
use super::gpudirect::GpuDirect;
use super::polled::PolledWords;
use super::route::Route;
use crate::device::opencl::{DIRECT_GMA, offers_direct_gma};
use crate::device::{Device, MemoryKind};
use crate::error::{Error, Kind, Result, bail};
use crate::protocol::{Geometry, Marker};
use crate::settings::{DirectGmaMarkers, PeerSettings};
use crate::source::context::SourceContext;

/// Refuses a device that a card cannot write to.
pub fn check_device(device: &Device) -> Result<()> {
    let info = device.info();
    match info.kind {
        MemoryKind::Cuda if cfg!(windows) => bail!(
            NoDevice,
            "a card can write to an NVIDIA GPU on Linux only; set adq_route=host"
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
            "adq_route=peer writes to a GPU, and the device is the host (`gpustream devices` says why); use device=cuda \
             (NVIDIA) or device=opencl (AMD), or set adq_route=host"
        ),
        _ => Ok(()),
    }
}

/// Whether the card's markers go to words that can be read.
pub fn has_marker_words(device: &Device, settings: &PeerSettings) -> bool {
    device.info().kind == MemoryKind::Cuda || settings.direct_gma_markers == DirectGmaMarkers::Words
}

/// Opens the route to the context's device. `first_marker` is the card's first marker of each epoch, if it is known.
pub fn open_route(
    settings: &PeerSettings,
    geometry: Geometry,
    first_marker: Option<Marker>,
    context: &SourceContext,
) -> Result<Box<dyn Route>> {
    let device = &context.device;
    check_device(device)?;
    if device.info().kind == MemoryKind::Cuda {
        let gdrcopy = Gdrcopy::open(&settings.gdrcopy)?;
        let route = GpuDirect::new(gdrcopy, geometry, settings.least_wait, context)?;
        return Ok(Box::new(route));
    }
    Ok(match settings.direct_gma_markers {
        DirectGmaMarkers::Words => Box::new(PolledWords::new(device, geometry)?),
        DirectGmaMarkers::Signals => Box::new(DirectGma::new(device, geometry, first_marker)?),
    })
}

/// Adds the route through the host as a cure to an error that rules out the peer-to-peer route.
pub fn naming_host_route(mut cause: Error) -> Error {
    let rules_out_peer = matches!(
        cause.kind,
        Kind::NoDevice | Kind::Library | Kind::Memory | Kind::Card | Kind::Limit
    );
    if rules_out_peer && !cause.text.contains("adq_route=host") {
        cause.text +=
            ". Or set adq_route=host, which takes the records through host memory to any device";
    }
    cause
}
