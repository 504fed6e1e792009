//! Chooses the route that suits a device.

use super::directgma::DirectGma;
use super::gdrcopy::Gdrcopy;
use super::gpudirect::GpuDirect;
use super::polled::PolledWords;
use super::route::Route;
use crate::device::opencl::{DIRECT_GMA, offers_direct_gma};
use crate::device::{Device, MemoryKind};
use crate::error::{Result, bail};
use crate::protocol::{Geometry, Marker};
use crate::settings::{DirectGmaMarkers, PeerSettings};
use crate::source::context::SourceContext;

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
