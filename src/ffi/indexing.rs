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

/// `GPUSTREAM_SAMPLE_INDEX` as a function.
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

/// `GPUSTREAM_SAMPLE_INDEX_1CH` as a function.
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

/// `GPUSTREAM_SAMPLE_INDEX_2CH` as a function.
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

/// `GPUSTREAM_SAMPLE` as a function, for samples on the host.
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

/// `GPUSTREAM_SAMPLE_1CH` as a function, for samples on the host.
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

/// `GPUSTREAM_SAMPLE_2CH` as a function, for samples on the host.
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

/// `GPUSTREAM_RECORD_START` as a function.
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

/// `GPUSTREAM_LINE_START` as a function.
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

/// `GPUSTREAM_BUFFER_SAMPLES` as a function.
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

/// `GPUSTREAM_BUFFER_BYTES` as a function.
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

/// `GPUSTREAM_VALID_BYTES` as a function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_valid_bytes(nof_lines_buf: u64, out: *mut u64) -> i32 {
    // SAFETY: the module's rule.
    unsafe { give(out, || scaled(nof_lines_buf, 4, 0)) }
}

/// `GPUSTREAM_LINE_VALID` as a function, for flags on the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_line_valid(valid: *const u32, line: u64, out: *mut u32) -> i32 {
    // SAFETY: the module's rule.
    unsafe {
        give(out, || {
            element(valid, line, "valid").map(|flag| u32::from(flag == 1))
        })
    }
}

/// `GPUSTREAM_MARKER_SLOT` as a function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_marker_slot(marker: u32, out: *mut u32) -> i32 {
    // SAFETY: the module's rule.
    unsafe { give(out, || Ok(Marker(marker).slot().index() as u32)) }
}

/// `GPUSTREAM_SIM_SAMPLE` as a function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_sim_sample(sequence: u64, index: u64, out: *mut i16) -> i32 {
    // SAFETY: the module's rule.
    unsafe { give(out, || Ok(crate::source::sim::sample(sequence, index))) }
}
