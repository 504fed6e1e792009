//! Finds the OpenCL devices.

use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device};

use crate::device::info::Listing;
use crate::error::{Result, bail};
use crate::os::{DriverOwner, keeping_signals};

/// The name of the extension behind DirectGMA.
pub const DIRECT_GMA: &str = "cl_amd_bus_addressable_memory";

/// Every device of every platform, GPUs first. The first call starts the drivers.
pub(super) fn devices() -> Result<Vec<Device>> {
    static OWNER: DriverOwner = DriverOwner::new("OpenCL");
    OWNER.claim()?;
    // `keeping_signals` also admits one thread at a time. Some runtimes crash if two threads are the first to ask.
    keeping_signals(find_devices)
}

fn find_devices() -> Result<Vec<Device>> {
    if cl3::load_library().is_err() {
        bail!(
            NoDevice,
            "no OpenCL library was found; install the GPU's OpenCL driver, or name it in OPENCL_DYLIB_PATH"
        );
    }
    let mut devices = Vec::new();
    for platform in opencl3::platform::get_platforms().unwrap_or_default() {
        let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        devices.extend(ids.into_iter().map(Device::new));
    }
    if devices.is_empty() {
        bail!(
            NoDevice,
            "OpenCL shows no device; install the GPU's OpenCL driver, and see whether clinfo lists it"
        );
    }
    devices.sort_by_key(|device| !is_gpu(device));
    Ok(devices)
}

fn is_gpu(device: &Device) -> bool {
    device
        .dev_type()
        .is_ok_and(|kind| kind & CL_DEVICE_TYPE_GPU != 0)
}

/// Whether the device with this `cl_device_id` offers DirectGMA. Only the list of extensions can tell, because some
/// drivers export the extension's functions without implementing them.
pub fn offers_direct_gma(device: u64) -> bool {
    let Ok(extensions) = Device::new(device as _).extensions() else {
        return false;
    };
    extensions.split_whitespace().any(|name| name == DIRECT_GMA)
}

/// The devices that OpenCL shows, GPUs first.
pub fn list() -> Result<Vec<Listing>> {
    let mut listings = Vec::new();
    for (number, device) in devices()?.iter().enumerate() {
        listings.push(Listing {
            name: format!("opencl:{number}"),
            model: device.name().unwrap_or_default(),
            bytes: device.global_mem_size().unwrap_or(0),
            gpu: is_gpu(device),
            direct_gma: offers_direct_gma(device.id() as u64),
        });
    }
    Ok(listings)
}
