//! Exports that copy a buffer's samples, valid flags or results to the host.

use std::ffi::{c_char, c_void};

use super::guard::with_buffer;
use super::pointers::{check_output, input_text, output_bytes};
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
        check_output(to)?;
        let facts = buffer.stream().facts();
        let result = facts.require_process_result()?;
        let floats = facts.shape_of(result).floats();
        // SAFETY: the caller passes null or an array of `capacity` floats, which is ours until this call returns.
        let to = unsafe { output_bytes(to, capacity, floats, "floats") }?;
        buffer.read_floats(result, to).map(verdict_status)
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
        check_output(to)?;
        let facts = buffer.stream().facts();
        let result = facts.require_process_result()?;
        let bytes = facts.shape_of(result).bytes();
        // SAFETY: the caller passes null or an array of `capacity` bytes, which is ours until this call returns.
        let to = unsafe { output_bytes(to.cast::<u8>(), capacity, bytes, "bytes") }?;
        buffer.read_bytes(result, 0, to).map(verdict_status)
    })
}

/// Copies the result of the stage `name` into your array on the host, converted to floats. A complex number becomes
/// two floats. The key `results` lists the names, and the name `samples` gives the buffer's samples. `capacity` counts
/// floats, and must be at least the key `stage.NAME.floats`. A result has the same verdict as its samples.
/// Blocks until the copy has finished. Each wait for the device takes `watchdog_ms` at most. In direct delivery it
/// also waits for the verdict, for about 1.5 times `watchdog_ms` at most, and returns `GPUSTREAM_TORN` if what it
/// copied may be wrong.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_read_stage(
    buffer: u64,
    name: *const c_char,
    to: *mut f32,
    capacity: u64,
) -> i32 {
    with_buffer(buffer, |buffer| {
        check_output(to)?;
        // SAFETY: the caller passes null or a terminated string as `name`, which is used only during this call.
        let name = unsafe { input_text(name, "name") }?;
        let facts = buffer.stream().facts();
        let array = facts.find_array(name)?;
        let floats = facts.shape_of(array).floats();
        // SAFETY: the caller passes null or an array of `capacity` floats, which is ours until this call returns.
        let to = unsafe { output_bytes(to, capacity, floats, "floats") }?;
        buffer.read_floats(array, to).map(verdict_status)
    })
}

/// Copies any part of the result of the stage `name` into your array on the host, in its own type: `bytes` bytes,
/// from the byte `offset` on. The key `stage.NAME.bytes` gives the size of the whole. The name `samples` gives the
/// buffer's samples.
/// Blocks until the copy has finished. Each wait for the device takes `watchdog_ms` at most. In direct delivery it
/// also waits for the verdict, for about 1.5 times `watchdog_ms` at most, and returns `GPUSTREAM_TORN` if what it
/// copied may be wrong.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_read_stage_bytes(
    buffer: u64,
    name: *const c_char,
    offset: u64,
    to: *mut c_void,
    bytes: u64,
) -> i32 {
    with_buffer(buffer, |buffer| {
        check_output(to)?;
        // SAFETY: the caller passes null or a terminated string as `name`, which is used only during this call.
        let name = unsafe { input_text(name, "name") }?;
        let array = buffer.stream().facts().find_array(name)?;
        buffer.check_range(array, offset, bytes)?;
        // SAFETY: the caller passes null or an array of `bytes` bytes, which is ours until this call returns.
        let to = unsafe { output_bytes(to.cast::<u8>(), bytes, bytes as usize, "bytes") }?;
        buffer.read_bytes(array, offset, to).map(verdict_status)
    })
}
