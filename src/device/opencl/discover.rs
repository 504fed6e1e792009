//! Finding OpenCL devices, and naming OpenCL's errors.

use cl3::types::cl_int;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device};
use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_INVALID_COMMAND_QUEUE, CL_INVALID_EVENT,
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, error_text,
};

use crate::device::Listing;
use crate::error::{Error, Result, bail, error};
use crate::os::DriverOwner;

/// The extension behind DirectGMA.
pub const DIRECT_GMA: &str = "cl_amd_bus_addressable_memory";

/// Turns the code that `function` gave into an error.
pub fn failed(function: &'static str) -> impl Fn(cl_int) -> Error {
    move |code| {
        let cause = format!("{function} gave {} ({code})", error_text(code));
        match code {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_INVALID_BUFFER_SIZE => {
                error!(
                    Memory,
                    "{cause}; use smaller buffers or fewer ring_buffers, or free memory"
                )
            }
            CL_INVALID_COMMAND_QUEUE | CL_INVALID_EVENT => {
                error!(
                    Argument,
                    "{cause}; pass a live queue or event of the stream's own OpenCL context"
                )
            }
            _ => error!(
                Device,
                "{cause}; close the stream, and look for a GPU fault in the system log"
            ),
        }
    }
}

/// Every device of every platform, GPUs first.
pub(super) fn devices() -> Result<Vec<Device>> {
    static OWNER: DriverOwner = DriverOwner::new("OpenCL");
    OWNER.claim()?;
    // It also takes one thread at a time, which matters: some runtimes crash when two are the first to ask.
    crate::os::keeping_signals(find_devices)
}

fn find_devices() -> Result<Vec<Device>> {
    if cl3::load_library().is_err() {
        bail!(
            NoDevice,
            "no OpenCL library was found; install the GPU's OpenCL driver, or name it in OPENCL_DYLIB_PATH"
        );
    }
    let platforms = opencl3::platform::get_platforms().unwrap_or_default();
    let ids = platforms
        .iter()
        .flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
    let mut devices: Vec<Device> = ids.map(Device::new).collect();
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

/// Whether the `cl_device_id` offers DirectGMA. Some drivers export its functions with nothing behind them.
pub fn offers_direct_gma(device: u64) -> bool {
    Device::new(device as _)
        .extensions()
        .is_ok_and(|all| all.split_whitespace().any(|name| name == DIRECT_GMA))
}

/// The devices that OpenCL shows.
pub fn list() -> Result<Vec<Listing>> {
    let describe = |(number, device): (usize, &Device)| Listing {
        name: format!("opencl:{number}"),
        model: device.name().unwrap_or_default(),
        bytes: device.global_mem_size().unwrap_or(0),
        gpu: is_gpu(device),
        direct_gma: offers_direct_gma(device.id() as u64),
    };
    Ok(devices()?.iter().enumerate().map(describe).collect())
}
