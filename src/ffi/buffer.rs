//! Acquiring, reading and releasing buffers.

use std::ffi::{c_char, c_void};

use super::guard::{
    BUFFERS, Entry, SPARE_BUFFERS, outcome_status, verdict_status, with_buffer, with_reader,
};
use super::pointers::{Out, room, text};
use super::types::*;
use crate::error::{Result, bail, error};
use crate::os::Deadline;
use crate::stream::Buffer;

fn describe(handle: u64, buffer: &Buffer) -> gpustream_buffer {
    let (delivery, metadata) = (buffer.delivery(), &buffer.delivery().metadata);
    gpustream_buffer {
        handle,
        sequence: metadata.sequence,
        lost_before: delivery.lost_before,
        timestamp_ns: metadata.timestamp_ns,
        samples: buffer.addresses().samples,
        valid: buffer.addresses().valid_flags,
        marker: metadata.marker.0,
        epoch: metadata.epoch as u32,
        flags: delivery.flags(),
        invalid_lines: metadata.invalid_lines,
        first_line: metadata.first_line,
        result: buffer.addresses().result,
        result_bytes: buffer.stream().facts().result_shape.bytes() as u64,
        result_type: buffer.stream().facts().result_shape.element as u32,
        memory_kind: buffer.stream().facts().device.kind as u32,
        ..Default::default()
    }
}

/// `check` gives the place for the buffer, and refuses bad arguments before one is taken.
pub(super) fn acquire<P: FnOnce(gpustream_buffer) -> i32>(
    stream: u64,
    timeout_ms: u32,
    check: impl FnOnce(&crate::stream::Stream) -> Result<P>,
) -> i32 {
    with_reader(stream, |entry| {
        let (stream, deadline) = (&entry.object.stream, Deadline::from_ms(timeout_ms));
        let put = check(stream)?;
        Ok(outcome_status(
            Buffer::acquire(stream, entry.object.id, deadline)?,
            |buffer| {
                let object = SPARE_BUFFERS.share(buffer);
                let handle = BUFFERS.insert(Entry {
                    object: object.clone(),
                    error: entry.error.clone(),
                });
                if stream.is_closed() {
                    BUFFERS.remove_if(handle, |_| true);
                    return GPUSTREAM_CANCELLED;
                }
                put(describe(handle, &object))
            },
        ))
    })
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
    // SAFETY: the module's rule.
    acquire(stream, timeout_ms, |_| {
        unsafe { Out::new(out, "out") }.map(|out| move |buffer| out.put(buffer))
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
    acquire(stream, timeout_ms, |stream| {
        // SAFETY: the module's rule.
        let out = unsafe { Out::new(out, "out") }?;
        // A stream that has just been closed answers as it does to `gpustream_acquire`.
        stream.check_queue(queue).or_else(|refused| {
            if stream.is_closed() {
                Ok(())
            } else {
                Err(refused)
            }
        })?;
        Ok(move |buffer| out.put(buffer))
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
    acquire(stream, timeout_ms, |_| {
        // SAFETY: the module's rule.
        unsafe { Out::new(buffer, "buffer") }
            .map(|out| move |buffer: gpustream_buffer| out.put(buffer.handle))
    })
}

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
        held.read_until(queue).and_then(|()| release(buffer, held))
    })
}

/// Copies a buffer's samples into your array on the host. `capacity` counts samples, and must be at least the key
/// `buffer_samples`.
/// Blocks until the copy has finished. Each wait for the device takes `watchdog_ms` at most. In direct delivery it
/// also waits for the verdict, for about 1.5 times `watchdog_ms` at most, and returns `GPUSTREAM_TORN` if what it
/// copied may be wrong.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_read_samples(buffer: u64, to: *mut i16, capacity: u64) -> i32 {
    with_buffer(buffer, |buffer| {
        // SAFETY: the module's rule.
        buffer
            .read_samples(unsafe {
                room(
                    to,
                    capacity,
                    buffer.stream().facts().geometry.samples(),
                    "samples",
                )
            }?)
            .map(verdict_status)
    })
}

/// Copies a buffer's valid flags into your array on the host: one word for each line, 1 if the line is valid and 0
/// if it is not. `capacity` counts words, and must be at least the key `nof_lines_buf`.
/// With a ring, it does not block. In direct delivery it waits for the verdict as `gpustream_release` does, and
/// returns `GPUSTREAM_TORN` if the buffer may have been overwritten.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_read_valid(buffer: u64, to: *mut u32, capacity: u64) -> i32 {
    with_buffer(buffer, |buffer| {
        // SAFETY: the module's rule.
        buffer
            .read_valid(unsafe {
                room(
                    to,
                    capacity,
                    buffer.stream().facts().geometry.lines,
                    "lines",
                )
            }?)
            .map(verdict_status)
    })
}

/// Copies a buffer's result into your array on the host, converted to floats. A complex number becomes two floats.
/// `capacity` counts floats, and must be at least the key `result_floats`. A result has the same verdict as its
/// samples.
/// Blocks until the copy has finished. Each wait for the device takes `watchdog_ms` at most. In direct delivery it
/// also waits for the verdict, for about 1.5 times `watchdog_ms` at most, and returns `GPUSTREAM_TORN` if what it
/// copied may be wrong.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_read_result(buffer: u64, to: *mut f32, capacity: u64) -> i32 {
    with_buffer(buffer, |buffer| {
        // SAFETY: the module's rule.
        buffer
            .read_floats(unsafe {
                room(
                    to,
                    capacity,
                    buffer.stream().facts().result_shape.floats(),
                    "floats",
                )
            }?)
            .map(verdict_status)
    })
}

/// Copies a buffer's result into your array on the host, in its own `result_type`. `capacity` counts bytes, and must
/// be at least the buffer's `result_bytes`.
/// Blocks until the copy has finished. Each wait for the device takes `watchdog_ms` at most. In direct delivery it
/// also waits for the verdict, for about 1.5 times `watchdog_ms` at most, and returns `GPUSTREAM_TORN` if what it
/// copied may be wrong.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_read_result_bytes(
    buffer: u64,
    to: *mut c_void,
    capacity: u64,
) -> i32 {
    with_buffer(buffer, |buffer| {
        // SAFETY: the module's rule.
        buffer
            .read_result(unsafe {
                room(
                    to.cast::<u8>(),
                    capacity,
                    buffer.stream().facts().result_shape.bytes(),
                    "bytes",
                )
            }?)
            .map(verdict_status)
    })
}

/// Reads a field of `gpustream_buffer` by its name, for a buffer that you hold. There are two more names.
/// `calibration` is the number of the calibration with which the result was computed. `result_records` is the number
/// of valid records that went into the result.
/// Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_buffer_get(
    buffer: u64,
    key: *const c_char,
    out: *mut u64,
) -> i32 {
    with_buffer(buffer, |held| {
        // SAFETY: the module's rule.
        let (key, out, fields) = unsafe {
            (
                text(key, "key")?,
                Out::new(out, "out")?,
                describe(buffer, held),
            )
        };
        macro_rules! named {
            ($($from:expr => $($field:ident)+);+) => { [$($((stringify!($field), u64::from($from.$field))),+),+] };
        }
        let all = named! {
            fields => handle sequence lost_before timestamp_ns samples valid result marker epoch flags invalid_lines
                first_line result_bytes memory_kind result_type;
            held.delivery().metadata => calibration result_records
        };
        let unknown = || {
            error!(
                Key,
                "a buffer has no \"{key:.64}\"; it has {}",
                all.map(|field| field.0).join(", ")
            )
        };
        Ok(out.put(
            all.iter()
                .find(|field| field.0 == key)
                .ok_or_else(unknown)?
                .1,
        ))
    })
}

unsafe fn view(
    buffer: &Buffer,
    first_record: u64,
    records: u64,
    out: *mut gpustream_view,
) -> Result<i32> {
    // SAFETY: the module's rule.
    let (out, part) = (
        unsafe { Out::new(out, "out") }?,
        buffer.view(first_record, records)?,
    );
    let [offset, bytes, alignment] =
        [part.offset, part.bytes, part.alignment].map(|count| count as u64);
    Ok(out.put(gpustream_view {
        samples: part.samples,
        parent: buffer.addresses().samples,
        offset,
        bytes,
        alignment,
    }))
}

/// Gives a view of one line of a buffer. Lines count from 0. The buffer owns the view, which is valid until you
/// release the buffer.
/// Does not wait, but calls the driver on your thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_view_line(
    buffer: u64,
    line: u64,
    out: *mut gpustream_view,
) -> i32 {
    with_buffer(buffer, |buffer| {
        let (lines, records) = (
            buffer.stream().facts().geometry.lines as u64,
            buffer.stream().facts().geometry.records as u64,
        );
        if line >= lines {
            bail!(
                Argument,
                "there is no line {line}, as a buffer has {lines}; count them from 0"
            );
        }
        // SAFETY: the module's rule.
        unsafe { view(buffer, line * records, records, out) }
    })
}

/// Gives a view of `count` records of a buffer. `first` counts from 0, through all of the buffer's lines. The buffer
/// owns the view, which is valid until you release the buffer.
/// Does not wait, but calls the driver on your thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_view_records(
    buffer: u64,
    first: u64,
    count: u64,
    out: *mut gpustream_view,
) -> i32 {
    // SAFETY: the module's rule.
    with_buffer(buffer, |buffer| unsafe { view(buffer, first, count, out) })
}
