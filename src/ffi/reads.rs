//! Exports that copy a buffer's samples, valid flags or result to the host.

use std::ffi::c_void;

use super::guard::with_buffer;
use super::pointers::output_bytes;
use super::status::verdict_status;

/// Copies a buffer's samples into your array on the host. `capacity` counts samples, and must be at least the key
/// `buffer_samples`.
/// Blocks until the copy has finished. Each wait for the device takes `watchdog_ms` at most. In direct delivery it
/// also waits for the verdict, for about 1.5 times `watchdog_ms` at most, and returns `GPUSTREAM_TORN` if what it
/// copied may be wrong.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_read_samples(buffer: u64, to: *mut i16, capacity: u64) -> i32 {
    with_buffer(buffer, |buffer| {
        let samples = buffer.stream().facts().geometry.samples();
        // SAFETY: the caller passes null or an array of `capacity` samples, which is ours until this call returns.
        let to = unsafe { output_bytes(to, capacity, samples, "samples") }?;
        buffer.read_samples(to).map(verdict_status)
    })
}

/// Copies a buffer's valid flags into your array on the host: one word for each line, 1 if the line is valid and 0
/// if it is not. `capacity` counts words, and must be at least the key `nof_lines_buf`.
/// With a ring, it does not block. In direct delivery it waits for the verdict as `gpustream_release` does, and
/// returns `GPUSTREAM_TORN` if the buffer may have been overwritten.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_read_valid(buffer: u64, to: *mut u32, capacity: u64) -> i32 {
    with_buffer(buffer, |buffer| {
        let lines = buffer.stream().facts().geometry.lines;
        // SAFETY: the caller passes null or an array of `capacity` words, which is ours until this call returns.
        let to = unsafe { output_bytes(to, capacity, lines, "lines") }?;
        buffer.read_valid(to).map(verdict_status)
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
        let floats = buffer.stream().facts().result_shape.floats();
        // SAFETY: the caller passes null or an array of `capacity` floats, which is ours until this call returns.
        let to = unsafe { output_bytes(to, capacity, floats, "floats") }?;
        buffer.read_floats(to).map(verdict_status)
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
        let bytes = buffer.stream().facts().result_shape.bytes();
        // SAFETY: the caller passes null or an array of `capacity` bytes, which is ours until this call returns.
        let to = unsafe { output_bytes(to.cast::<u8>(), capacity, bytes, "bytes") }?;
        buffer.read_result(to).map(verdict_status)
    })
}
