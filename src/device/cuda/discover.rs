//! Starts the CUDA driver, and lists its GPUs.

use cust::device::Device;
use cust::error::CudaResult;

use super::check::{code_name, unusable};
use super::driver;
use crate::device::info::Listing;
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
