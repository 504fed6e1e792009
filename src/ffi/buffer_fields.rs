//! Describes a held buffer to C: as a struct, or one field at a time.

use std::ffi::c_char;

use super::guard::with_buffer;
use super::pointers::{Out, input_text};
use super::types::{GPUSTREAM_OK, gpustream_buffer};
use crate::error::{Result, bail};
use crate::stream::Buffer;

/// The struct that describes `buffer`, whose handle is `handle`.
pub fn describe(handle: u64, buffer: &Buffer) -> gpustream_buffer {
    let facts = buffer.stream().facts();
    let addresses = buffer.addresses();
    let delivery = buffer.delivery();
    let metadata = &delivery.metadata;
    gpustream_buffer {
        handle,
        sequence: metadata.sequence,
        lost_before: delivery.lost_before,
        timestamp_ns: metadata.timestamp_ns,
        samples: addresses.samples,
        valid: addresses.valid_flags,
        marker: metadata.marker.0,
        epoch: metadata.epoch as u32,
        flags: delivery.flags(),
        invalid_lines: metadata.invalid_lines,
        first_line: metadata.first_line,
        result: addresses.result,
        result_bytes: facts
            .process_shape()
            .map_or(0, |shape| shape.bytes() as u64),
        result_type: facts
            .process_shape()
            .map_or(0, |shape| shape.element as u32),
        memory_kind: facts.device.kind as u32,
        ..Default::default()
    }
}

/// The value of the field named `key`, of the buffer whose handle is `handle`.
fn field(handle: u64, buffer: &Buffer, key: &str) -> Result<u64> {
    let description = describe(handle, buffer);
    let metadata = &buffer.delivery().metadata;
    let fields = [
        ("handle", description.handle),
        ("sequence", description.sequence),
        ("lost_before", description.lost_before),
        ("timestamp_ns", description.timestamp_ns),
        ("samples", description.samples),
        ("valid", description.valid),
        ("result", description.result),
        ("marker", description.marker.into()),
        ("epoch", description.epoch.into()),
        ("flags", description.flags.into()),
        ("invalid_lines", description.invalid_lines.into()),
        ("first_line", description.first_line),
        ("result_bytes", description.result_bytes),
        ("memory_kind", description.memory_kind.into()),
        ("result_type", description.result_type.into()),
        ("calibration", metadata.calibration),
        ("result_records", metadata.result_records),
        ("pulses_dropped", metadata.omissions.pulses_dropped),
        ("bad_sweeps", metadata.omissions.bad_sweeps),
    ];
    for (name, value) in fields {
        if name == key {
            return Ok(value);
        }
    }
    let names = fields.map(|(name, _)| name).join(", ");
    bail!(Key, "a buffer has no \"{key:.64}\"; it has {names}")
}

/// Reads a field of `gpustream_buffer` by its name, for a buffer that you hold. There are four more names.
/// `calibration` is the number of the calibration with which the result was computed. `result_records` is the number
/// of valid records that went into the result. `pulses_dropped` counts the buffer's pulses beyond `max_pulses`, and
/// `bad_sweeps` its sweeps whose clock is missing or not monotonic.
/// Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_buffer_get(
    buffer: u64,
    key: *const c_char,
    out: *mut u64,
) -> i32 {
    with_buffer(buffer, |held| {
        // SAFETY: the caller passes null or a terminated string as `key`, which is used only during this call.
        let key = unsafe { input_text(key, "key") }?;
        // SAFETY: the caller passes null or the address of a writable `u64` as `out`.
        let out = unsafe { Out::new(out, "out") }?;
        out.put(field(buffer, held, key)?);
        Ok(GPUSTREAM_OK)
    })
}
