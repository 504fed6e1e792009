//! Bus addresses for OpenCL memory, through AMD's extension `cl_amd_bus_addressable_memory`.

use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;
use std::ptr::null;

use super::targets::BusAddresses;
use crate::device::Device;
use crate::device::opencl::{event_finished, failed, release_event};
use crate::error::{Error, Result, bail, error};
use crate::os::poll_until;
use crate::source::slots::{ALLOCATIONS, Slots};

/// An OpenCL handle, as the extension's functions take it.
pub type ClPointer = *mut c_void;

/// `cl_bus_address_amd`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct BufferAddresses {
    surface: u64,
    marker: u64,
}

/// `clEnqueueMakeBuffersResidentAMD`.
type MakeResident = unsafe extern "C" fn(
    queue: ClPointer,
    buffer_count: u32,
    buffers: *const ClPointer,
    blocking: u32,
    addresses: *mut BufferAddresses,
    wait_count: u32,
    wait_list: *const ClPointer,
    event: *mut u64,
) -> i32;

/// The bus addresses of slots that are resident.
pub struct ResidentAddresses {
    /// The addresses of the memory itself.
    pub memory: BusAddresses,
    /// DirectGMA's own marker address for each slot's samples.
    pub signals: [u64; 2],
}

/// Looks up a function of the extension.
///
/// # Safety
/// `F` must be a pointer to a function with the signature of the function `name`.
pub unsafe fn extension_function<F: Copy>(device: &Device, name: &CStr) -> Result<F> {
    let platform = opencl3::device::Device::new(device.info().id as _)
        .platform()
        .map_err(|code| failed("clGetDeviceInfo")(code.0))?;
    let address = match cl3::load_library() {
        Ok(library) => library.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()),
        Err(_) => None,
    };
    let Some(address) = address.filter(|address| !address.is_null()) else {
        bail!(
            NoDevice,
            "the OpenCL driver lacks {name:?}; install AMD's Pro driver"
        );
    };
    // SAFETY: the address is that of the function `name`, and the caller vouches that `F` is its type.
    Ok(unsafe { std::mem::transmute_copy(&address) })
}

/// Makes all the allocations of the slots resident, so that a card can write to them.
///
/// `parked` is the number of slots that earlier epochs have left in the aperture. Only an error's text uses it.
pub fn make_resident(
    device: &Device,
    queue: u64,
    slots: &Slots,
    parked: usize,
) -> Result<ResidentAddresses> {
    // SAFETY: `MakeResident` is the signature in the extension's specification.
    let enqueue: MakeResident =
        unsafe { extension_function(device, c"clEnqueueMakeBuffersResidentAMD") }?;
    let buffers = slots.allocations().map(|memory| memory.raw() as ClPointer);
    // The driver may write the addresses at any time until the event finishes, so they are leaked if it does not.
    let mut addresses = ManuallyDrop::new(Box::new([BufferAddresses::default(); ALLOCATIONS]));
    let mut event = 0;
    // SAFETY: the queue and the buffers are live, and `addresses` has an entry for each buffer and outlives the command.
    let code = unsafe {
        enqueue(
            queue as _,
            ALLOCATIONS as u32,
            buffers.as_ptr(),
            0,
            addresses.as_mut_ptr(),
            0,
            null(),
            &mut event,
        )
    };
    if code != 0 {
        drop(ManuallyDrop::into_inner(addresses));
        return Err(aperture_full(&code.to_string(), slots, parked));
    }
    let finished = flush_and_wait(device, queue, event);
    release_event(event);
    if !finished? {
        return Err(device.timeout_error());
    }

    let addresses = *ManuallyDrop::into_inner(addresses);
    let surfaces = addresses.map(|buffer| buffer.surface);
    // The slots' samples are the first two allocations.
    let signals = [addresses[0].marker, addresses[1].marker];
    // A call that does not block learns of a failure too late to report it, and leaves the addresses at 0.
    // The SDK's own check would miss a 0 to which an offset has been added.
    if surfaces.contains(&0) || signals.contains(&0) {
        return Err(aperture_full("an address of 0", slots, parked));
    }
    Ok(ResidentAddresses {
        memory: BusAddresses::new(surfaces),
        signals,
    })
}

/// Says whether `event` finished within the device's time limit.
fn flush_and_wait(device: &Device, queue: u64, event: u64) -> Result<bool> {
    cl3::command_queue::flush(queue as _).map_err(failed("clFlush"))?;
    poll_until(device.timeout(), || event_finished(event))
}

fn aperture_full(gave: &str, slots: &Slots, parked: usize) -> Error {
    error!(
        Memory,
        "clEnqueueMakeBuffersResidentAMD gave {gave}: the DirectGMA aperture has no room for two slots of {} bytes, \
         beside the {parked} that earlier stops and restarts left behind; use smaller buffers, enlarge the \
         aperture, restart the program, or set adq_route=host",
        slots.slot_bytes()
    )
}
