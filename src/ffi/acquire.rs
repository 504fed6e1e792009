//! Exports that acquire and release buffers.

use std::sync::atomic::Ordering;

use super::buffer_fields::describe;
use super::guard::{with_buffer, with_reader};
use super::handle_tables::{BUFFERS, HandleEntry, ReaderEntry, SPARE_BUFFERS};
use super::pointers::Out;
use super::status::{outcome_status, verdict_status};
use super::types::{GPUSTREAM_CANCELLED, GPUSTREAM_OK, gpustream_buffer};
use crate::error::Result;
use crate::os::Deadline;
use crate::ring::Outcome;
use crate::stream::Buffer;

/// Waits for the reader's next buffer, gives it a handle, and passes its description to `deliver`.
///
/// Check all arguments before calling this, because a buffer that has been taken cannot be put back.
fn acquire(
    reader: &ReaderEntry,
    deadline: Deadline,
    deliver: impl FnOnce(gpustream_buffer),
) -> Result<i32> {
    let stream = &reader.object.stream;
    let buffer = match Buffer::acquire(stream, reader.object.id, deadline)? {
        Outcome::Got(buffer) => SPARE_BUFFERS.share(buffer),
        no_buffer => return Ok(outcome_status(&no_buffer)),
    };
    let handle = BUFFERS.insert(HandleEntry {
        object: buffer.clone(),
        error: reader.error.clone(),
    });
    // A close on another thread may have removed the stream's handles before this one was inserted.
    if stream.is_closed() {
        BUFFERS.remove_if(handle, |_| true);
        return Ok(GPUSTREAM_CANCELLED);
    }
    reader.object.latest_buffer.store(handle, Ordering::Relaxed);
    deliver(describe(handle, &buffer));
    Ok(GPUSTREAM_OK)
}

/// Takes the next buffer of a stream or a reader. The buffer is ready to be read from the host or from any queue.
/// The stream owns its memory. You hold it until you call `gpustream_release` or `gpustream_release_on`.
/// Blocks for up to `timeout_ms`. Without a buffer, it returns `GPUSTREAM_TIMEOUT`, `GPUSTREAM_END`,
/// `GPUSTREAM_CANCELLED`, or the error that ended the run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_acquire(
    stream: u64,
    timeout_ms: u32,
    out: *mut gpustream_buffer,
) -> i32 {
    with_reader(stream, |reader| {
        let deadline = Deadline::from_ms(timeout_ms);
        // SAFETY: the caller passes null or the address of a writable `gpustream_buffer` as `out`.
        let out = unsafe { Out::new(out, "out") }?;
        acquire(reader, deadline, |description| out.put(description))
    })
}

/// Takes the next buffer of a stream or a reader, for work that you will enqueue on `queue`: a `CUstream`, a
/// `cl_command_queue`, or 0 on the host. The queue is checked before a buffer is taken, and you still own it. You
/// hold the buffer until you call `gpustream_release_on` or `gpustream_release`.
/// Blocks for up to `timeout_ms`. Without a buffer, it returns `GPUSTREAM_TIMEOUT`, `GPUSTREAM_END`,
/// `GPUSTREAM_CANCELLED`, or the error that ended the run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_acquire_on(
    stream: u64,
    timeout_ms: u32,
    queue: u64,
    out: *mut gpustream_buffer,
) -> i32 {
    with_reader(stream, |reader| {
        let deadline = Deadline::from_ms(timeout_ms);
        // SAFETY: the caller passes null or the address of a writable `gpustream_buffer` as `out`.
        let out = unsafe { Out::new(out, "out") }?;
        // A stream that has just been closed refuses every queue, but must answer as `gpustream_acquire` does.
        let stream = &reader.object.stream;
        if let Err(refusal) = stream.check_queue(queue)
            && !stream.is_closed()
        {
            return Err(refusal);
        }
        acquire(reader, deadline, |description| out.put(description))
    })
}

/// Takes the next buffer of a stream or a reader, and gives only its handle, for languages without structs. Read its
/// fields with `gpustream_buffer_get`. You hold the buffer until you call `gpustream_release` or
/// `gpustream_release_on`.
/// Blocks for up to `timeout_ms`. Without a buffer, it returns `GPUSTREAM_TIMEOUT`, `GPUSTREAM_END`,
/// `GPUSTREAM_CANCELLED`, or the error that ended the run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_acquire_handle(
    stream: u64,
    timeout_ms: u32,
    buffer: *mut u64,
) -> i32 {
    with_reader(stream, |reader| {
        let deadline = Deadline::from_ms(timeout_ms);
        // SAFETY: the caller passes null or the address of a writable `u64` as `buffer`.
        let out = unsafe { Out::new(buffer, "buffer") }?;
        acquire(reader, deadline, |description| out.put(description.handle))
    })
}

/// Invalidates a buffer's handle, releases the buffer, and returns its verdict as a status.
fn release(handle: u64, buffer: &Buffer) -> Result<i32> {
    BUFFERS.remove_if(handle, |_| true);
    buffer.release().map(verdict_status)
}

/// Gives a buffer back to its stream, and invalidates its handle. Your work on it must have finished, or have a
/// reading event. In direct delivery, the status is the verdict: what you read is intact only if it is
/// `GPUSTREAM_OK`, and may be wrong if it is `GPUSTREAM_TORN`.
/// With a ring, it does not block. In direct delivery it waits for each reading event and for a snapshot, each for
/// `watchdog_ms` at most, and then for an overflow check, for about 1.5 times `watchdog_ms` at most.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_release(buffer: u64) -> i32 {
    with_buffer(buffer, |held| release(buffer, held))
}

/// Records an event on `queue`, which is your `CUstream` or `cl_command_queue` (0 on the host), and releases the
/// buffer. The buffer's memory is reused only after that event has completed. If the queue is refused, you still
/// hold the buffer.
/// With a ring, it does not block. In direct delivery it waits for the queue, for `watchdog_ms` at most. It then
/// waits for the verdict as `gpustream_release` does, and returns `GPUSTREAM_OK` or `GPUSTREAM_TORN`.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_release_on(buffer: u64, queue: u64) -> i32 {
    with_buffer(buffer, |held| {
        held.read_until(queue)?;
        release(buffer, held)
    })
}
