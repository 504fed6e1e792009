//! Exports for a buffer's events, and for host events.

use std::time::Duration;

use super::guard::{guard, with_buffer};
use super::pointers::{Out, check_output, put_array};
use super::status::outcome_status;
use super::types::{GPUSTREAM_OK, GPUSTREAM_TIMEOUT};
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
    with_buffer(buffer, |buffer| {
        // SAFETY: the caller passes null or the address of a writable `u64` as `event`.
        let out = unsafe { Out::new(event, "event") }?;
        out.put(buffer.writing_event()?);
        Ok(GPUSTREAM_OK)
    })
}

/// Declares that you are writing to a buffer until `event` completes. Make your write wait for the buffer's writing
/// event and all of its reading events first. This is allowed only with a ring that has a single reader. gpustream
/// retains the event, and you keep your own reference.
/// Does not wait, but calls the driver on your thread.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_set_writing_event(buffer: u64, event: u64) -> i32 {
    with_buffer(buffer, |buffer| {
        buffer.set_writing_event(event)?;
        Ok(GPUSTREAM_OK)
    })
}

/// Declares that you are reading a buffer until `event` completes. The buffer's ring entry is not reused before
/// then, even if you release the buffer. gpustream retains the event, and you keep your own reference. A `CUevent`
/// must already have been recorded, and you may reuse or destroy it after this call.
/// Does not wait, but calls the driver on your thread.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_add_reading_event(buffer: u64, event: u64) -> i32 {
    with_buffer(buffer, |buffer| {
        buffer.add_reading_event(event)?;
        Ok(GPUSTREAM_OK)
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
        // SAFETY: the caller passes null or the address of a writable `u64` as `count`.
        let count = unsafe { Out::new(count, "count") }?;
        // The array is checked first, because events that have been retained for the caller must reach it.
        if capacity > 0 {
            check_output(to)?;
        }
        let room = usize::try_from(capacity).unwrap_or(usize::MAX);
        match buffer.reading_events(room)? {
            ReadingEvents::Listed(events) if events.is_empty() => count.put(0),
            ReadingEvents::Listed(events) => {
                // SAFETY: the caller passes an array of `capacity` writable handles as `to`.
                unsafe { put_array(to, capacity, &events, "events") }?;
                count.put(events.len() as u64);
            }
            ReadingEvents::TooMany(needed) if capacity == 0 => count.put(needed as u64),
            ReadingEvents::TooMany(needed) => bail!(
                Capacity,
                "the capacity is {capacity}, and there are {needed} events; pass a larger array"
            ),
        }
        Ok(GPUSTREAM_OK)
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
        let outcome = buffer.sync(readonly != 0, Deadline::from_ms(timeout_ms))?;
        Ok(outcome_status(&outcome))
    })
}

/// Creates a host event that has not completed, for streams whose device is `host`. You own it: complete it with
/// `gpustream_event_finish`, and then free it with `gpustream_event_free`.
/// Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_event_new(event: *mut u64) -> i32 {
    guard(|| {
        // SAFETY: the caller passes null or the address of a writable `u64` as `event`.
        let out = unsafe { Out::new(event, "event") }?;
        out.put(events::new_pending());
        Ok(GPUSTREAM_OK)
    })
}

/// Completes a host event. You still own its handle.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_event_finish(event: u64) -> i32 {
    guard(|| {
        events::finish(event)?;
        Ok(GPUSTREAM_OK)
    })
}

/// Waits for a host event to complete.
/// Blocks for up to `timeout_ms`, and then returns `GPUSTREAM_TIMEOUT`.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_event_wait(event: u64, timeout_ms: u32) -> i32 {
    guard(|| {
        let deadline = Deadline::from_ms(timeout_ms);
        poll_until(Duration::MAX, || {
            events::finished(event).map(|finished| finished || deadline.passed())
        })?;
        if events::finished(event)? {
            Ok(GPUSTREAM_OK)
        } else {
            Ok(GPUSTREAM_TIMEOUT)
        }
    })
}

/// Frees your handle to a host event. A buffer that was given the event keeps its own reference.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_event_free(event: u64) -> i32 {
    guard(|| {
        events::free(event)?;
        Ok(GPUSTREAM_OK)
    })
}
