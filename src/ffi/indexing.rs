//! An export for each macro of `gpu_streaming_defines.h`, for languages that have no macros.
//!
//! As among the macros, the special forms call the general ones.

use super::guard::guard;
use super::pointers::{Out, input_array};
use super::types::GPUSTREAM_OK;
use crate::error::{Result, error};
use crate::protocol::Marker;
use crate::source::sim;

const BYTES_PER_SAMPLE: u64 = 2;
const BYTES_PER_VALID_FLAG: u64 = 4;

/// Computes `value * factor + term`, and refuses a result that overflows.
fn multiply_add(value: u64, factor: u64, term: u64) -> Result<u64> {
    let result = value
        .checked_mul(factor)
        .and_then(|product| product.checked_add(term));
    result.ok_or_else(|| {
        error!(
            Argument,
            "the result does not fit in 64 bits; check the order of the arguments"
        )
    })
}

/// A sample's index in its buffer. The arguments are those of `GPUSTREAM_SAMPLE_INDEX`, in the same order.
fn sample_index(
    line: u64,
    record: u64,
    sample: u64,
    channel: u64,
    record_len: u64,
    nof_rec_line: u64,
    stream_channels: u64,
) -> Result<u64> {
    let record_in_buffer = multiply_add(line, nof_rec_line, record)?;
    let sample_in_channel = multiply_add(record_in_buffer, record_len, sample)?;
    multiply_add(sample_in_channel, stream_channels, channel)
}

/// Reads one element of the caller's array.
///
/// # Safety
/// `elements` must be null, or point to an array that has an element at `index`.
unsafe fn element_at<T: Copy>(elements: *const T, index: u64, name: &str) -> Result<T> {
    // SAFETY: by this function's contract, the array has at least `index + 1` elements.
    let elements = unsafe { input_array(elements, index.saturating_add(1), name) }?;
    Ok(elements[elements.len() - 1])
}

/// Gives a sample's index in its buffer, as the macro `GPUSTREAM_SAMPLE_INDEX` does. Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_sample_index(
    line: u64,
    record: u64,
    sample: u64,
    channel: u64,
    record_len: u64,
    nof_rec_line: u64,
    stream_channels: u64,
    out: *mut u64,
) -> i32 {
    guard(|| {
        // SAFETY: the caller passes null or the address of a writable `u64` as `out`.
        let out = unsafe { Out::new(out, "out") }?;
        let index = sample_index(
            line,
            record,
            sample,
            channel,
            record_len,
            nof_rec_line,
            stream_channels,
        )?;
        out.put(index);
        Ok(GPUSTREAM_OK)
    })
}

/// Gives a sample's index in a buffer of one channel, as the macro `GPUSTREAM_SAMPLE_INDEX_1CH` does. Does not
/// block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_sample_index_1ch(
    line: u64,
    record: u64,
    sample: u64,
    record_len: u64,
    nof_rec_line: u64,
    out: *mut u64,
) -> i32 {
    // SAFETY: the only pointer is `out`, which the caller passes as null or the address of a writable `u64`.
    unsafe { gpustream_sample_index(line, record, sample, 0, record_len, nof_rec_line, 1, out) }
}

/// Gives a sample's index in a buffer of two channels, as the macro `GPUSTREAM_SAMPLE_INDEX_2CH` does. Does not
/// block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_sample_index_2ch(
    line: u64,
    record: u64,
    sample: u64,
    channel: u64,
    record_len: u64,
    nof_rec_line: u64,
    out: *mut u64,
) -> i32 {
    // SAFETY: the only pointer is `out`, which the caller passes as null or the address of a writable `u64`.
    unsafe {
        gpustream_sample_index(
            line,
            record,
            sample,
            channel,
            record_len,
            nof_rec_line,
            2,
            out,
        )
    }
}

/// Gives one sample from your array, which holds a buffer in host memory, as the macro `GPUSTREAM_SAMPLE` does. Does
/// not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_sample(
    samples: *const i16,
    line: u64,
    record: u64,
    sample: u64,
    channel: u64,
    record_len: u64,
    nof_rec_line: u64,
    stream_channels: u64,
    out: *mut i16,
) -> i32 {
    guard(|| {
        // SAFETY: the caller passes null or the address of a writable `i16` as `out`.
        let out = unsafe { Out::new(out, "out") }?;
        let index = sample_index(
            line,
            record,
            sample,
            channel,
            record_len,
            nof_rec_line,
            stream_channels,
        )?;
        // SAFETY: the caller passes null or a buffer that contains the sample that it asks for.
        let value = unsafe { element_at(samples, index, "samples") }?;
        out.put(value);
        Ok(GPUSTREAM_OK)
    })
}

/// Gives one sample from your array, which holds a buffer of one channel in host memory, as the macro
/// `GPUSTREAM_SAMPLE_1CH` does. Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_sample_1ch(
    samples: *const i16,
    line: u64,
    record: u64,
    sample: u64,
    record_len: u64,
    nof_rec_line: u64,
    out: *mut i16,
) -> i32 {
    // SAFETY: the caller's buffer has one channel and contains this sample, and `out` is null or a writable `i16`.
    unsafe {
        gpustream_sample(
            samples,
            line,
            record,
            sample,
            0,
            record_len,
            nof_rec_line,
            1,
            out,
        )
    }
}

/// Gives one sample from your array, which holds a buffer of two channels in host memory, as the macro
/// `GPUSTREAM_SAMPLE_2CH` does. Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_sample_2ch(
    samples: *const i16,
    line: u64,
    record: u64,
    sample: u64,
    channel: u64,
    record_len: u64,
    nof_rec_line: u64,
    out: *mut i16,
) -> i32 {
    // SAFETY: the caller's buffer has two channels and contains this sample, and `out` is null or a writable `i16`.
    unsafe {
        gpustream_sample(
            samples,
            line,
            record,
            sample,
            channel,
            record_len,
            nof_rec_line,
            2,
            out,
        )
    }
}

/// Gives the index of a record's first sample in its buffer, as the macro `GPUSTREAM_RECORD_START` does. Does not
/// block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_record_start(
    line: u64,
    record: u64,
    record_len: u64,
    nof_rec_line: u64,
    stream_channels: u64,
    out: *mut u64,
) -> i32 {
    // SAFETY: the only pointer is `out`, which the caller passes as null or the address of a writable `u64`.
    unsafe {
        gpustream_sample_index(
            line,
            record,
            0,
            0,
            record_len,
            nof_rec_line,
            stream_channels,
            out,
        )
    }
}

/// Gives the index of a line's first sample in its buffer, as the macro `GPUSTREAM_LINE_START` does. Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_line_start(
    line: u64,
    record_len: u64,
    nof_rec_line: u64,
    stream_channels: u64,
    out: *mut u64,
) -> i32 {
    // SAFETY: the only pointer is `out`, which the caller passes as null or the address of a writable `u64`.
    unsafe { gpustream_record_start(line, 0, record_len, nof_rec_line, stream_channels, out) }
}

/// Gives the number of samples in a buffer, over all channels, as the macro `GPUSTREAM_BUFFER_SAMPLES` does. Does
/// not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_buffer_samples(
    record_len: u64,
    nof_rec_line: u64,
    nof_lines_buf: u64,
    stream_channels: u64,
    out: *mut u64,
) -> i32 {
    // A buffer ends where the line after its last would start.
    // SAFETY: the only pointer is `out`, which the caller passes as null or the address of a writable `u64`.
    unsafe {
        gpustream_line_start(
            nof_lines_buf,
            record_len,
            nof_rec_line,
            stream_channels,
            out,
        )
    }
}

/// Gives the size of a buffer's samples in bytes, as the macro `GPUSTREAM_BUFFER_BYTES` does. Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_buffer_bytes(
    record_len: u64,
    nof_rec_line: u64,
    nof_lines_buf: u64,
    stream_channels: u64,
    out: *mut u64,
) -> i32 {
    guard(|| {
        // SAFETY: the caller passes null or the address of a writable `u64` as `out`.
        let out = unsafe { Out::new(out, "out") }?;
        let samples = sample_index(
            nof_lines_buf,
            0,
            0,
            0,
            record_len,
            nof_rec_line,
            stream_channels,
        )?;
        out.put(multiply_add(samples, BYTES_PER_SAMPLE, 0)?);
        Ok(GPUSTREAM_OK)
    })
}

/// Gives the size of a buffer's valid flags in bytes, as the macro `GPUSTREAM_VALID_BYTES` does. Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_valid_bytes(nof_lines_buf: u64, out: *mut u64) -> i32 {
    guard(|| {
        // SAFETY: the caller passes null or the address of a writable `u64` as `out`.
        let out = unsafe { Out::new(out, "out") }?;
        out.put(multiply_add(nof_lines_buf, BYTES_PER_VALID_FLAG, 0)?);
        Ok(GPUSTREAM_OK)
    })
}

/// Gives 1 if a line is valid and 0 if it is not, as the macro `GPUSTREAM_LINE_VALID` does. `valid` is your array of
/// a buffer's valid flags in host memory. Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_line_valid(valid: *const u32, line: u64, out: *mut u32) -> i32 {
    guard(|| {
        // SAFETY: the caller passes null or the address of a writable `u32` as `out`.
        let out = unsafe { Out::new(out, "out") }?;
        // SAFETY: the caller passes null or valid flags that include the line that it asks for.
        let flag = unsafe { element_at(valid, line, "valid") }?;
        out.put(u32::from(flag == 1));
        Ok(GPUSTREAM_OK)
    })
}

/// Gives the slot, 0 or 1, that holds the buffer with this marker, as the macro `GPUSTREAM_MARKER_SLOT` does. Does
/// not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_marker_slot(marker: u32, out: *mut u32) -> i32 {
    guard(|| {
        // SAFETY: the caller passes null or the address of a writable `u32` as `out`.
        let out = unsafe { Out::new(out, "out") }?;
        out.put(Marker(marker).slot().index() as u32);
        Ok(GPUSTREAM_OK)
    })
}

/// Gives the sample that the simulator's ramp has at `index` in the buffer with this sequence number, as the macro
/// `GPUSTREAM_SIM_SAMPLE` does. Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_sim_sample(sequence: u64, index: u64, out: *mut i16) -> i32 {
    guard(|| {
        // SAFETY: the caller passes null or the address of a writable `i16` as `out`.
        let out = unsafe { Out::new(out, "out") }?;
        out.put(sim::sample(sequence, index));
        Ok(GPUSTREAM_OK)
    })
}
