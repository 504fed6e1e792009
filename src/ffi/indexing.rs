//! A function for each macro of `gpu_streaming_defines.h`, for languages that have no macros.

use super::guard::guard;
use super::pointers::{Out, array};
use crate::error::{Result, error};
use crate::protocol::Marker;

fn scaled(value: u64, factor: u64, term: u64) -> Result<u64> {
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

fn index(
    [line, record, sample, channel]: [u64; 4],
    record_len: u64,
    nof_rec_line: u64,
    channels: u64,
) -> Result<u64> {
    scaled(
        scaled(scaled(line, nof_rec_line, record)?, record_len, sample)?,
        channels,
        channel,
    )
}

unsafe fn give<T>(out: *mut T, value: impl FnOnce() -> Result<T>) -> i32 {
    // SAFETY: the module's rule.
    guard(|| Ok(unsafe { Out::new(out, "out") }?.put(value()?)))
}

unsafe fn element<T: Copy>(elements: *const T, index: u64, name: &str) -> Result<T> {
    // SAFETY: the caller's array reaches to the index.
    unsafe { array(elements, index.saturating_add(1), name) }
        .map(|elements| elements[elements.len() - 1])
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
    // SAFETY: the module's rule.
    unsafe {
        give(out, || {
            index(
                [line, record, sample, channel],
                record_len,
                nof_rec_line,
                stream_channels,
            )
        })
    }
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
    // SAFETY: the module's rule.
    unsafe {
        give(out, || {
            index([line, record, sample, 0], record_len, nof_rec_line, 1)
        })
    }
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
    // SAFETY: the module's rule.
    unsafe {
        give(out, || {
            index([line, record, sample, channel], record_len, nof_rec_line, 2)
        })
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
    // SAFETY: the module's rule.
    unsafe {
        give(out, || {
            element(
                samples,
                index(
                    [line, record, sample, channel],
                    record_len,
                    nof_rec_line,
                    stream_channels,
                )?,
                "samples",
            )
        })
    }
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
    // SAFETY: the module's rule.
    unsafe {
        give(out, || {
            element(
                samples,
                index([line, record, sample, 0], record_len, nof_rec_line, 1)?,
                "samples",
            )
        })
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
    // SAFETY: the module's rule.
    unsafe {
        give(out, || {
            element(
                samples,
                index([line, record, sample, channel], record_len, nof_rec_line, 2)?,
                "samples",
            )
        })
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
    // SAFETY: the module's rule.
    unsafe {
        give(out, || {
            index(
                [line, record, 0, 0],
                record_len,
                nof_rec_line,
                stream_channels,
            )
        })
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
    // SAFETY: the module's rule.
    unsafe {
        give(out, || {
            index([line, 0, 0, 0], record_len, nof_rec_line, stream_channels)
        })
    }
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
    // SAFETY: the module's rule.
    unsafe {
        give(out, || {
            index(
                [nof_lines_buf, 0, 0, 0],
                record_len,
                nof_rec_line,
                stream_channels,
            )
        })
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
    // SAFETY: the module's rule.
    unsafe {
        give(out, || {
            index(
                [nof_lines_buf, 0, 0, 0],
                record_len,
                nof_rec_line,
                stream_channels,
            )
            .and_then(|samples| scaled(samples, 2, 0))
        })
    }
}

/// Gives the size of a buffer's valid flags in bytes, as the macro `GPUSTREAM_VALID_BYTES` does. Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_valid_bytes(nof_lines_buf: u64, out: *mut u64) -> i32 {
    // SAFETY: the module's rule.
    unsafe { give(out, || scaled(nof_lines_buf, 4, 0)) }
}

/// Gives 1 if a line is valid and 0 if it is not, as the macro `GPUSTREAM_LINE_VALID` does. `valid` is your array of
/// a buffer's valid flags in host memory. Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_line_valid(valid: *const u32, line: u64, out: *mut u32) -> i32 {
    // SAFETY: the module's rule.
    unsafe {
        give(out, || {
            element(valid, line, "valid").map(|flag| u32::from(flag == 1))
        })
    }
}

/// Gives the slot, 0 or 1, that holds the buffer with this marker, as the macro `GPUSTREAM_MARKER_SLOT` does. Does
/// not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_marker_slot(marker: u32, out: *mut u32) -> i32 {
    // SAFETY: the module's rule.
    unsafe { give(out, || Ok(Marker(marker).slot().index() as u32)) }
}

/// Gives the sample that the simulator's ramp has at `index` in the buffer with this sequence number, as the macro
/// `GPUSTREAM_SIM_SAMPLE` does. Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_sim_sample(sequence: u64, index: u64, out: *mut i16) -> i32 {
    // SAFETY: the module's rule.
    unsafe { give(out, || Ok(crate::source::sim::sample(sequence, index))) }
}
