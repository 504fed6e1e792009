//! A buffer's events, and events for the host.

use super::guard::{guard, outcome_status, with_buffer};
use super::pointers::{Out, put_all, room};
use super::types::*;
use crate::device::host::events;
use crate::error::bail;
use crate::os::{Deadline, poll_until};
use crate::stream::ReadingEvents;

/// Gives the event of the last write to a buffer, which a read must wait for. On CUDA it is a `CUevent` that
/// gpustream owns, and that is valid until you release the buffer. On OpenCL it is a `cl_event`, which you must
/// release. On the host it is a host event, which you must free with `gpustream_event_free`.
/// Does not wait, but calls the driver on your thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_get_writing_event(buffer: u64, event: *mut u64) -> i32 {
    // SAFETY: the module's rule.
    with_buffer(buffer, |buffer| {
        Ok(unsafe { Out::new(event, "event") }?.put(buffer.writing_event()?))
    })
}

/// Declares that you are writing to a buffer until `event` completes. Make your write wait for the buffer's writing
/// event and all of its reading events first. This is allowed only with a ring that has a single reader. gpustream
/// retains the event, and you keep your own reference.
/// Does not wait, but calls the driver on your thread.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_set_writing_event(buffer: u64, event: u64) -> i32 {
    with_buffer(buffer, |buffer| {
        buffer.set_writing_event(event).map(|()| GPUSTREAM_OK)
    })
}

/// Declares that you are reading a buffer until `event` completes. The buffer's ring entry is not reused before
/// then, even if you release the buffer. gpustream retains the event, and you keep your own reference. A `CUevent`
/// must already have been recorded, and you may reuse or destroy it after this call.
/// Does not wait, but calls the driver on your thread.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_add_reading_event(buffer: u64, event: u64) -> i32 {
    with_buffer(buffer, |buffer| {
        buffer.add_reading_event(event).map(|()| GPUSTREAM_OK)
    })
}

/// Lists a buffer's reading events that have not completed, from all of its readers. `count` receives their number.
/// With a `capacity` of 0, it only counts them. A `CUevent` is owned by gpustream, and is valid until you release
/// the buffer. You must release each `cl_event`, and free each host event with `gpustream_event_free`.
/// Does not wait, but calls the driver on your thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_get_reading_events(
    buffer: u64,
    to: *mut u64,
    capacity: u64,
    count: *mut u64,
) -> i32 {
    with_buffer(buffer, |buffer| {
        // SAFETY: the module's rule.
        unsafe {
            let count = Out::new(count, "count")?;
            if capacity > 0 {
                room(to, capacity, 0, "events")?;
            }
            match buffer.reading_events(capacity.try_into().unwrap_or(usize::MAX))? {
                ReadingEvents::Listed(events) if events.is_empty() => Ok(count.put(0)),
                ReadingEvents::Listed(events) => {
                    put_all(to, capacity, &events, "events").map(|_| count.put(events.len() as u64))
                }
                ReadingEvents::TooMany(needed) if capacity == 0 => Ok(count.put(needed as u64)),
                ReadingEvents::TooMany(needed) => {
                    bail!(
                        Capacity,
                        "the capacity is {capacity}, and there are {needed} events; pass a larger array"
                    )
                }
            }
        }
    })
}

/// Waits on the host until a buffer can be read (if `readonly` is 1) or written (if it is 0). Reading needs the
/// writing event, and writing needs the reading events too. An event that is known to have completed is not waited
/// for again.
/// Blocks for up to `timeout_ms`, and then returns `GPUSTREAM_TIMEOUT`. If the stream is cancelled or closed
/// meanwhile, it returns `GPUSTREAM_CANCELLED`.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_sync(buffer: u64, readonly: u32, timeout_ms: u32) -> i32 {
    with_buffer(buffer, |buffer| {
        Ok(outcome_status(
            buffer.sync(readonly != 0, Deadline::from_ms(timeout_ms))?,
            |()| GPUSTREAM_OK,
        ))
    })
}

/// Creates a host event that has not completed, for streams whose device is `host`. You own it: complete it with
/// `gpustream_event_finish`, and then free it with `gpustream_event_free`.
/// Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_event_new(event: *mut u64) -> i32 {
    // SAFETY: the module's rule.
    guard(|| Ok(unsafe { Out::new(event, "event") }?.put(events::new_pending())))
}

/// Completes a host event. You still own its handle.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_event_finish(event: u64) -> i32 {
    guard(|| events::finish(event).map(|()| GPUSTREAM_OK))
}

/// Waits for a host event to complete.
/// Blocks for up to `timeout_ms`, and then returns `GPUSTREAM_TIMEOUT`.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_event_wait(event: u64, timeout_ms: u32) -> i32 {
    guard(|| {
        let deadline = Deadline::from_ms(timeout_ms);
        poll_until(std::time::Duration::MAX, || {
            events::finished(event).map(|finished| finished || deadline.passed())
        })?;
        Ok(if events::finished(event)? {
            GPUSTREAM_OK
        } else {
            GPUSTREAM_TIMEOUT
        })
    })
}

/// Frees your handle to a host event. A buffer that was given the event keeps its own reference.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_event_free(event: u64) -> i32 {
    guard(|| events::free(event).map(|()| GPUSTREAM_OK))
}
