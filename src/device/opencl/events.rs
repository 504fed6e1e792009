//! Queries, retains and releases OpenCL events.

use cl3::event as cl;
use cl3::info_type::InfoType;

use super::errors::failed;
use crate::device::handle::EventHandle;
use crate::error::Result;

/// Asks for one property of an event.
pub(super) fn query(event: EventHandle, property: u32) -> Result<InfoType> {
    cl::get_event_info(event.pointer(), property).map_err(failed("clGetEventInfo"))
}

/// The execution status of an event's command. A negative status is an error code.
pub(super) fn status(event: EventHandle) -> Result<i32> {
    query(event, cl::CL_EVENT_COMMAND_EXECUTION_STATUS).map(i32::from)
}

/// Whether an event has finished. A command that failed gives an error.
pub(super) fn finished(event: EventHandle) -> Result<bool> {
    let status = status(event)?;
    if status < 0 {
        return Err(failed("an OpenCL command")(status));
    }
    Ok(status == cl::CL_COMPLETE)
}

/// Takes another reference to an event.
pub(super) fn retain(event: EventHandle) -> Result<()> {
    // SAFETY: the event is alive, because one of our signals or the application holds a reference to it.
    unsafe { cl::retain_event(event.pointer()) }.map_err(failed("clRetainEvent"))
}

/// Gives up a reference that the caller holds.
pub(super) fn release(event: EventHandle) {
    // SAFETY: the caller holds this reference, and does not use it again.
    let _ = unsafe { cl::release_event(event.pointer()) };
}

/// Whether a `cl_event` from a direct call to the driver has finished. A command that failed gives an error.
pub fn event_finished(event: u64) -> Result<bool> {
    finished(EventHandle::from_raw(event))
}

/// Gives up the caller's reference to a `cl_event` from a direct call to the driver.
pub fn release_event(event: u64) {
    release(EventHandle::from_raw(event));
}
