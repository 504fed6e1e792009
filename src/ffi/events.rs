//! A buffer's events, and events for the host.

use super::guard::{guard, outcome_status, with_buffer};
use super::pointers::{Out, put_all, room};
use super::types::*;
use crate::device::host::events;
use crate::error::bail;
use crate::os::{Deadline, poll_until};

/// The event of the buffer's last write, for a reader to wait for: a `CUevent`, a `cl_event` or a host event.
/// A `CUevent` is ours, and lives until the release. The other two are retained for you: release or free them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_get_writing_event(buffer: u64, event: *mut u64) -> i32 {
    // SAFETY: the module's rule.
    with_buffer(buffer, |buffer| {
        Ok(unsafe { Out::new(event, "event") }?.put(buffer.writing_event()?))
    })
}

/// Says that you are writing to the buffer until `event`, which is retained. Only a ring's only reader may. Make
/// your write wait for the writing event and all reading events first.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_set_writing_event(buffer: u64, event: u64) -> i32 {
    with_buffer(buffer, |buffer| {
        buffer.set_writing_event(event).map(|()| GPUSTREAM_OK)
    })
}

/// Says that you are reading the buffer until `event`, which is retained. Its place is not used again before
/// then, even if you release it. A `CUevent` must have been recorded, and you may then reuse or destroy it.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_add_reading_event(buffer: u64, event: u64) -> i32 {
    with_buffer(buffer, |buffer| {
        buffer.add_reading_event(event).map(|()| GPUSTREAM_OK)
    })
}

/// Lists the reading events that have not finished, of all readers. They are owned as the writing event is.
/// With a capacity of 0, it only counts them.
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
                Ok(events) if events.is_empty() => Ok(count.put(0)),
                Ok(events) => {
                    put_all(to, capacity, &events, "events").map(|_| count.put(events.len() as u64))
                }
                Err(needed) if capacity == 0 => Ok(count.put(needed as u64)),
                Err(needed) => {
                    bail!(
                        Capacity,
                        "the capacity is {capacity}, and there are {needed} events; pass a larger array"
                    )
                }
            }
        }
    })
}

/// Waits on the host until the buffer can be read (`readonly` is 1) or written (0). An event that has been seen
/// to finish is not waited for again.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_sync(buffer: u64, readonly: u32, timeout_ms: u32) -> i32 {
    with_buffer(buffer, |buffer| {
        Ok(outcome_status(
            buffer.sync(readonly != 0, Deadline::from_ms(timeout_ms))?,
            |()| GPUSTREAM_OK,
        ))
    })
}

/// Makes an unfinished event for the host device. Finish it, and then free it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_event_new(event: *mut u64) -> i32 {
    // SAFETY: the module's rule.
    guard(|| Ok(unsafe { Out::new(event, "event") }?.put(events::new_pending())))
}

/// Finishes a host event.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_event_finish(event: u64) -> i32 {
    guard(|| events::finish(event).map(|()| GPUSTREAM_OK))
}

/// Waits for a host event.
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

/// Ends your handle to a host event. A buffer that has the event keeps it.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_event_free(event: u64) -> i32 {
    guard(|| events::free(event).map(|()| GPUSTREAM_OK))
}
