//! Pins host memory that the application has allocated. The context must be current for each of these functions.

use super::check::{call, code_name};
use super::driver;
use crate::device::backend::Registration;
use crate::error::{Result, bail};

/// The kind of memory that the driver knows an address to be, if it knows the address.
fn memory_type(address: u64) -> Option<u32> {
    let mut kind = 0u32;
    let value = (&raw mut kind).cast();
    // SAFETY: this attribute's value is 32 bits, and the driver only looks the address up.
    let code =
        unsafe { driver::cuPointerGetAttribute(value, driver::POINTER_MEMORY_TYPE, address) };
    (code == driver::SUCCESS).then_some(kind)
}

/// Pins so many `bytes` from `address`, unless the application has pinned them already.
///
/// # Safety
/// The memory must stay allocated until it has been unregistered.
pub unsafe fn register(address: u64, bytes: usize) -> Result<Registration> {
    let last = address + (bytes as u64 - 1);
    match [address, last].map(memory_type) {
        [None, None] => {}
        [
            Some(driver::MEMORY_TYPE_HOST),
            Some(driver::MEMORY_TYPE_HOST),
        ] => {
            return Ok(Registration::AlreadyPinned);
        }
        _ => bail!(
            Argument,
            "that memory is on a GPU, or only a part of it is pinned; pass host memory that is all pinned or all ordinary"
        ),
    }
    // SAFETY: the caller keeps the memory allocated, and the driver checks that the range is mapped.
    let code = unsafe { driver::cuMemHostRegister_v2(address, bytes, driver::REGISTER_PORTABLE) };
    if code != driver::SUCCESS {
        bail!(
            Argument,
            "cuMemHostRegister gave {}; pass writable host memory that overlaps no pinned memory, or use \
             gpustream_pinned_alloc",
            code_name(code)
        );
    }
    Ok(Registration::Pinned)
}

/// Ends the pinning that [`register`] began.
pub fn unregister(address: u64) {
    // SAFETY: `register` pinned the memory at this address, and no queue has work on it.
    let _ = unsafe { call!(cuMemHostUnregister(address)) };
}
