//! Starts the CUDA driver, lists its GPUs, and asks for their attributes.

use cust::device::Device;
use cust::error::CudaResult;

use super::check::{call, code_name, unusable};
use super::context::CurrentContext;
use super::driver;
use crate::device::handle::ContextHandle;
use crate::device::info::{KernelLimits, Listing};
use crate::error::{Result, bail};
use crate::os::{DriverOwner, keeping_signals};

/// The GPUs that the driver shows. This starts the driver, so it must precede every other use of CUDA.
pub fn list() -> Result<Vec<Listing>> {
    start_driver()?;
    let count = Device::num_devices().map_err(unusable)?;
    let listings: CudaResult<_> = (0..count).map(describe).collect();
    listings.map_err(unusable)
}

fn start_driver() -> Result<()> {
    static OWNER: DriverOwner = DriverOwner::new("CUDA");
    OWNER.claim()?;
    // SAFETY: `cuInit` takes no pointers, and may be called any number of times.
    let code = keeping_signals(|| unsafe { driver::cuInit(0) });
    if code != driver::SUCCESS {
        bail!(
            NoDevice,
            "cuInit gave {}; see whether nvidia-smi works, or use another device",
            code_name(code)
        );
    }
    Ok(())
}

fn describe(ordinal: u32) -> CudaResult<Listing> {
    let device = Device::get_device(ordinal)?;
    Ok(Listing {
        name: format!("cuda:{ordinal}"),
        model: device.name()?,
        bytes: device.total_memory()? as u64,
        gpu: true,
        direct_gma: false,
    })
}

/// The ordinal of the GPU that a context is on.
pub fn ordinal_of(context: ContextHandle) -> Result<i32> {
    let _current = CurrentContext::enter(context)?;
    let mut ordinal = 0;
    // SAFETY: the driver writes one number to `ordinal`.
    unsafe { call!(cuCtxGetDevice(&mut ordinal)) }?;
    Ok(ordinal)
}

/// One attribute of the GPU with this ordinal.
pub fn attribute(ordinal: i32, attribute: u32) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the driver writes one number to `value`, and checks the other arguments itself.
    unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, ordinal)) }?;
    Ok(value.unsigned_abs())
}

/// Whether work on the GPU with this ordinal sees another card's writes in the order in which they were made.
pub fn orders_peer_writes(ordinal: i32) -> Result<bool> {
    let scope = attribute(ordinal, driver::ATTRIBUTE_WRITES_ORDERING)?;
    Ok(scope >= driver::SCOPE_OWNER)
}

/// What the GPU with this ordinal allows a kernel.
pub fn kernel_limits(ordinal: i32) -> Result<KernelLimits> {
    let major = attribute(ordinal, driver::ATTRIBUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(ordinal, driver::ATTRIBUTE_CAPABILITY_MINOR)?;
    let shared_bytes = attribute(ordinal, driver::ATTRIBUTE_MOST_SHARED_BYTES)? as usize;
    Ok(KernelLimits {
        units: attribute(ordinal, driver::ATTRIBUTE_MULTIPROCESSORS)? as usize,
        threads: driver::MOST_THREADS,
        shared_bytes: shared_bytes.max(driver::USUAL_SHARED_BYTES),
        has_doubles: true,
        architecture: 10 * major + minor,
    })
}
