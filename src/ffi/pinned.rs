//! Exports for pinned host memory, which reads and pushes use without a copy on the host.

use super::guard::with_stream;
use super::pointers::Out;
use super::types::GPUSTREAM_OK;
use crate::device::ApplicationMemory;

/// Allocates `bytes` of pinned host memory, filled with zeros, and writes its address to `address`. A read into any
/// part of it, and a push from any part of it, then run at the speed of the link. The memory lasts until you call
/// `gpustream_pinned_free` or close the stream.
/// Blocks while the driver pins the memory, which stalls other threads' driver calls. So call it before the start.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_pinned_alloc(stream: u64, bytes: u64, address: *mut u64) -> i32 {
    with_stream(stream, |stream| {
        // SAFETY: the caller passes null or the address of a writable `u64` as `address`.
        let address = unsafe { Out::new(address, "address") }?;
        address.put(stream.allocate_pinned(bytes)?);
        Ok(GPUSTREAM_OK)
    })
}

/// Pins `bytes` of your own host memory from `address` on, so that reads and pushes use it as they do the memory of
/// `gpustream_pinned_alloc`. It may be memory that you have pinned through CUDA. You still own it, and must keep it
/// allocated until you call `gpustream_pinned_free` or close the stream. Only CUDA can pin your memory: on other
/// devices this succeeds, and the memory is used as ordinary memory.
/// Blocks while the driver pins the memory, which stalls other threads' driver calls. So call it before the start.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_pinned_register(stream: u64, address: u64, bytes: u64) -> i32 {
    with_stream(stream, |stream| {
        // SAFETY: the caller keeps so many bytes at this address allocated until they are unregistered.
        let memory = unsafe { ApplicationMemory::new(address, bytes) }?;
        stream.register_pinned(memory)?;
        Ok(GPUSTREAM_OK)
    })
}

/// Frees the memory that `gpustream_pinned_alloc` gave at `address`, or ends the registration of your own memory there.
/// After a read or a push has failed, the device may use the memory until this call or a close has succeeded.
/// Blocks until the device has finished its work so far. Each wait takes `watchdog_ms` at most, and that for copies
/// which are queued ahead 3 s more. It also stalls other threads' driver calls, so call it after the stop.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_pinned_free(stream: u64, address: u64) -> i32 {
    with_stream(stream, |stream| {
        stream.free_pinned(address)?;
        Ok(GPUSTREAM_OK)
    })
}
