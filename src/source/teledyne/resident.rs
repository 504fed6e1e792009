//! Bus addresses for OpenCL memory, through AMD's extension.

use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;
use std::ptr::null;

use crate::device::Device;
use crate::device::opencl::{event_finished, failed, release_event};
use crate::error::{Result, error};
use crate::os::poll_until;
use crate::source::Slots;

/// An OpenCL handle.
pub type Cl = *mut c_void;
type MakeResident =
    unsafe extern "C" fn(Cl, u32, *const u64, u32, *mut [u64; 2], u32, *const Cl, *mut u64) -> i32;

/// A function of the extension.
///
/// # Safety
/// `F` must be a pointer to a function of that name's signature.
pub unsafe fn extension<F: Copy>(device: &Device, name: &CStr) -> Result<F> {
    let device = opencl3::device::Device::new(device.info().id as _);
    let platform = device
        .platform()
        .map_err(|code| failed("clGetDeviceInfo")(code.0))?;
    let library = cl3::load_library().as_ref().ok();
    let address = library.and_then(|library| {
        library.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr())
    });
    let address = address.filter(|address| !address.is_null());
    let address = address.ok_or_else(|| {
        error!(
            NoDevice,
            "the OpenCL driver lacks {name:?}; install AMD's Pro driver"
        )
    })?;
    // SAFETY: the caller vouches for the type.
    Ok(unsafe { std::mem::transmute_copy(&address) })
}

/// Makes both slots' samples and the control block resident. Gives their bus addresses, and the first two's markers'.
/// `parked` slots of earlier epochs are still in the aperture.
pub fn make_resident(
    device: &Device,
    queue: u64,
    slots: &Slots,
    parked: usize,
) -> Result<([u64; 3], [u64; 2])> {
    // SAFETY: this is the signature in the extension's specification.
    let function: MakeResident = unsafe { extension(device, c"clEnqueueMakeBuffersResidentAMD") }?;
    let full = |gave: String| {
        error!(
            Memory,
            "clEnqueueMakeBuffersResidentAMD gave {gave}: the DirectGMA aperture has no room for two slots of {} bytes, \
             beside the {parked} that earlier stops and restarts left behind; use smaller buffers, enlarge the \
             aperture, or restart the program",
            slots.data[0].bytes()
        )
    };
    let buffers = [
        slots.data[0].raw(),
        slots.data[1].raw(),
        slots.control.raw(),
    ];
    // The driver may write these at any time until the event finishes, so they are leaked if it does not.
    let (mut bus, mut event) = (ManuallyDrop::new(Box::new([[0u64; 2]; 3])), 0);
    // SAFETY: three live buffers, and room for three pairs of addresses.
    let code = unsafe {
        function(
            queue as _,
            3,
            buffers.as_ptr(),
            0,
            bus.as_mut_ptr(),
            0,
            null(),
            &mut event,
        )
    };
    if code != 0 {
        drop(ManuallyDrop::into_inner(bus));
        return Err(full(code.to_string()));
    }
    let flushed = cl3::command_queue::flush(queue as _).map_err(failed("clFlush"));
    let done = flushed.and_then(|()| poll_until(device.timeout(), || event_finished(event)));
    release_event(event);
    if !done? {
        return Err(device.timeout_error());
    }
    // A call that does not block learns of a failure too late to say so. An offset would hide a 0 from the SDK's check.
    let bus = *ManuallyDrop::into_inner(bus);
    let (surfaces, markers) = (bus.map(|pair| pair[0]), [bus[0][1], bus[1][1]]);
    if surfaces.contains(&0) || markers.contains(&0) {
        Err(full("an address of 0".into()))
    } else {
        Ok((surfaces, markers))
    }
}
