//! Lists the devices, and opens the one that the settings ask for.

use std::sync::Arc;

use super::backend::{Backend, Usage};
use super::chain::Chain;
#[cfg(feature = "cuda")]
use super::cuda;
use super::handle::ContextHandle;
use super::host::backend::{self as host, Host};
use super::info::Listing;
use super::open_device::Device;
use super::opencl::backend::OpenCl;
use super::opencl::discover;
use crate::error::{Result, bail};
use crate::log::log;
use crate::settings::{Context, DeviceKind, DeviceSettings};

/// Stands in for the CUDA backend in a build without it.
#[cfg(not(feature = "cuda"))]
mod cuda {
    use crate::device::backend::Backend;
    use crate::device::handle::ContextHandle;
    use crate::device::info::Listing;
    use crate::error::{Error, Result, error};

    fn not_built() -> Error {
        error!(
            NoDevice,
            "this build has no CUDA; build with -DGPUSTREAM_CUDA=ON, or use device=opencl"
        )
    }

    pub fn list() -> Result<Vec<Listing>> {
        Err(not_built())
    }

    pub fn open_primary(_ordinal: usize) -> Result<Box<dyn Backend>> {
        Err(not_built())
    }

    pub fn open_in_own_context(
        _ordinal: usize,
        _written_by_card: bool,
    ) -> Result<Box<dyn Backend>> {
        Err(not_built())
    }

    pub fn open_in_context(_context: ContextHandle) -> Result<Box<dyn Backend>> {
        Err(not_built())
    }
}

/// Opens the device that `settings` ask for.
pub fn open(settings: &DeviceSettings) -> Result<Arc<Device>> {
    let backend = match (settings.context, settings.kind) {
        (Some(context), _) => open_in_context(context, settings)?,
        (None, Some(kind)) => open_numbered(kind, settings.number.unwrap_or(0), settings)?,
        (None, None) => open_best(settings)?,
    };
    Device::new(backend, settings.timeout)
}

/// Opens the device that `settings` ask for, in such a way that its chains can wait for words. The error says only why
/// that is not possible.
pub fn open_with_word_waits(settings: &DeviceSettings) -> Result<Arc<Device>> {
    if settings.context.is_some() {
        bail!(
            Value,
            "a context was handed in, and waits in your context would block your own calls"
        );
    }
    if !matches!(settings.kind, None | Some(DeviceKind::Cuda)) {
        bail!(Value, "it needs CUDA, and the device is {}", settings.name);
    }
    let number = settings.number.unwrap_or(0);
    check_exists(DeviceKind::Cuda, number)?;
    let backend = cuda::open_in_own_context(number, settings.written_by_card)?;
    let device = Device::new(backend, settings.timeout)?;
    try_word_wait(&device)?;
    Ok(device)
}

/// Makes a chain, which fails if the driver is too old for its kernel. Then runs a wait that passes at once, since a
/// driver may have the function and yet refuse it.
fn try_word_wait(device: &Device) -> Result<()> {
    let word = device.alloc(size_of::<u32>(), Usage::Plain, 0)?;
    let chain = Chain::new(device)?;
    if let Some(permit) = device.permit_word_waits() {
        chain.wait_for_word(&permit, word.span(), 0, false)?;
        chain.queue().drain()?;
    }
    Ok(())
}

/// Opens the device of a context that the application has handed in.
fn open_in_context(context: Context, settings: &DeviceSettings) -> Result<Box<dyn Backend>> {
    let asked = &settings.name;
    let backend: Box<dyn Backend> = match (context, settings.kind) {
        (Context::Cuda(context), None | Some(DeviceKind::Cuda)) => {
            // Listing the devices starts the driver.
            cuda::list()?;
            cuda::open_in_context(ContextHandle::from_raw(context))?
        }
        (Context::OpenCl(context, device), None | Some(DeviceKind::OpenCl)) => {
            let context = ContextHandle::from_raw(context);
            Box::new(OpenCl::in_context(context, device, settings)?)
        }
        _ => bail!(
            Value,
            "device={asked} contradicts the context that was handed in; leave device out"
        ),
    };
    let name = &backend.info().name;
    if settings.number.is_some() && name != asked {
        bail!(
            Value,
            "device={asked} contradicts the context that was handed in, which is on {name}; leave device out"
        );
    }
    Ok(backend)
}

/// Refuses a position beyond the list of the devices of a kind.
fn check_exists(kind: DeviceKind, number: usize) -> Result<()> {
    let count = list(kind)?.len();
    if number >= count {
        bail!(
            NoDevice,
            "there is no {kind}:{number}, as {kind} has {count} device(s); `gpustream devices` lists them"
        );
    }
    Ok(())
}

/// Opens a device by its position in the list of its kind.
fn open_numbered(
    kind: DeviceKind,
    number: usize,
    settings: &DeviceSettings,
) -> Result<Box<dyn Backend>> {
    check_exists(kind, number)?;
    match kind {
        DeviceKind::Cuda => cuda::open_primary(number),
        DeviceKind::OpenCl => Ok(Box::new(OpenCl::in_new_context(number, settings)?)),
        DeviceKind::Host => Ok(Box::new(Host::default())),
    }
}

/// Opens a CUDA GPU, or else an OpenCL GPU, or else the host. It logs the choice and the reasons for it.
fn open_best(settings: &DeviceSettings) -> Result<Box<dyn Backend>> {
    let mut reasons = String::new();
    for kind in [DeviceKind::Cuda, DeviceKind::OpenCl] {
        match open_first_gpu(kind, settings) {
            Ok(backend) => {
                let name = &backend.info().name;
                log!(Info, "device=auto took {name}, the first GPU{reasons}");
                return Ok(backend);
            }
            Err(why) => reasons += &format!(". Not {kind}: {why}"),
        }
    }
    log!(Info, "device=auto took the host{reasons}");
    open_numbered(DeviceKind::Host, 0, settings)
}

/// Opens the first GPU of a kind. A card can write to an OpenCL device only by DirectGMA, so for a card a device that
/// offers DirectGMA comes first.
fn open_first_gpu(kind: DeviceKind, settings: &DeviceSettings) -> Result<Box<dyn Backend>> {
    let devices = list(kind)?;
    let suits_card = |device: &Listing| settings.written_by_card && device.direct_gma;
    let for_card = devices.iter().position(suits_card);
    let first_gpu = devices.iter().position(|device| device.gpu);
    match for_card.or(first_gpu) {
        Some(number) => open_numbered(kind, number, settings),
        None => bail!(NoDevice, "it shows no GPU"),
    }
}

/// The devices of one kind. The error says why there are none.
fn list(kind: DeviceKind) -> Result<Vec<Listing>> {
    match kind {
        DeviceKind::Cuda => cuda::list(),
        DeviceKind::OpenCl => discover::list(),
        DeviceKind::Host => Ok(vec![host::listing()]),
    }
}

/// A line of text for each device, and one for each kind that has no device.
pub fn describe_all() -> String {
    let mut text = String::new();
    for kind in [DeviceKind::Cuda, DeviceKind::OpenCl, DeviceKind::Host] {
        match list(kind) {
            Ok(devices) => text.extend(devices.iter().map(|device| describe(kind, device))),
            Err(why) => text += &format!("{kind:<10}none: {why}\n"),
        }
    }
    text
}

fn describe(kind: DeviceKind, device: &Listing) -> String {
    let gibibytes = device.bytes as f64 / f64::from(1 << 30);
    let mut line = format!("{:<10}{}, {gibibytes:.1} GiB", device.name, device.model);
    if !device.gpu && kind != DeviceKind::Host {
        line += ", not a GPU";
    }
    if device.direct_gma {
        line += ", DirectGMA";
    }
    line + "\n"
}
