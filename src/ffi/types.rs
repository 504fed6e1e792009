//! The constants and structs of the C ABI. Their values and layout never change.
#![allow(dead_code, reason = "some constants are only for C")]

/// Status: success. Every function returns a status. A negative status is an error, and `gpustream_last_error` then
/// gives its cause and how to fix it.
pub const GPUSTREAM_OK: i32 = 0;
/// Status: the timeout passed before the call could finish.
pub const GPUSTREAM_TIMEOUT: i32 = 1;
/// Status: the run has ended, and no buffers are left.
pub const GPUSTREAM_END: i32 = 2;
/// Status, in direct delivery only: what you read from this buffer may be wrong. Discard it.
pub const GPUSTREAM_TORN: i32 = 3;
/// Status: the stream was cancelled or closed.
pub const GPUSTREAM_CANCELLED: i32 = 4;

/// Error: a handle is 0, is no longer valid, or is of the wrong kind.
pub const GPUSTREAM_ERROR_HANDLE: i32 = -1;
/// Error: a pointer is null, or an argument is out of range.
pub const GPUSTREAM_ERROR_ARGUMENT: i32 = -2;
/// Error: the stream's state or mode does not allow this call.
pub const GPUSTREAM_ERROR_STATE: i32 = -3;
/// Error: there is no key of that name.
pub const GPUSTREAM_ERROR_KEY: i32 = -4;
/// Error: a key does not take that value, or settings contradict each other.
pub const GPUSTREAM_ERROR_VALUE: i32 = -5;
/// Error: your array is too small. Nothing was written to it.
pub const GPUSTREAM_ERROR_CAPACITY: i32 = -6;
/// Error: there is not enough memory.
pub const GPUSTREAM_ERROR_MEMORY: i32 = -7;
/// Error: a file is missing, empty or damaged, or cannot be written.
pub const GPUSTREAM_ERROR_FILE: i32 = -8;
/// Error: the requested device does not exist, or cannot do what the settings need.
pub const GPUSTREAM_ERROR_NO_DEVICE: i32 = -9;
/// Error: the device has failed.
pub const GPUSTREAM_ERROR_DEVICE: i32 = -10;
/// Error: the card has overflowed, and the key `on_overflow` is `stop`.
pub const GPUSTREAM_ERROR_OVERFLOW: i32 = -11;
/// Error: a vendor's library is missing, or is the wrong one.
pub const GPUSTREAM_ERROR_LIBRARY: i32 = -12;
/// Error: the card is missing, is the wrong model, or has failed.
pub const GPUSTREAM_ERROR_CARD: i32 = -13;
/// Error: a documented limit was reached.
pub const GPUSTREAM_ERROR_LIMIT: i32 = -14;
/// Error: a device, a card, a driver or a disk did not answer in time. The key `watchdog_ms` sets the timeout.
pub const GPUSTREAM_ERROR_HUNG: i32 = -15;
/// Error: gpustream has found a bug in itself.
pub const GPUSTREAM_ERROR_INTERNAL: i32 = -16;

/// The `timeout_ms` that waits with no limit. A `timeout_ms` of 0 does not wait at all.
pub const GPUSTREAM_FOREVER: u32 = 4294967295;

/// Buffer flag: the card has overflowed since this reader's previous buffer, and an unknown amount of data is
/// missing.
pub const GPUSTREAM_AFTER_OVERFLOW: u32 = 1;
/// Buffer flag: the samples are intact, but the valid flags cannot be trusted, so every line reads as invalid.
pub const GPUSTREAM_VALID_UNCERTAIN: u32 = 2;
/// Buffer flag: this buffer may have been overwritten. It was judged only by the driver's notifications, which lag
/// behind the card.
pub const GPUSTREAM_UNVERIFIED: u32 = 4;
/// Buffer flag: the card has been restarted since this reader's previous buffer, for any cause.
pub const GPUSTREAM_AFTER_RESTART: u32 = 8;

/// Memory kind: a buffer's memory is given as host addresses.
pub const GPUSTREAM_MEMORY_HOST: u32 = 0;
/// Memory kind: a buffer's memory is given as `CUdeviceptr` values.
pub const GPUSTREAM_MEMORY_CUDA: u32 = 1;
/// Memory kind: a buffer's memory is given as `cl_mem` objects.
pub const GPUSTREAM_MEMORY_OPENCL: u32 = 2;

/// Result type: there is no result.
pub const GPUSTREAM_RESULT_NONE: u32 = 0;
/// Result type: 32-bit floats.
pub const GPUSTREAM_RESULT_FLOAT32: u32 = 1;
/// Result type: 64-bit floats.
pub const GPUSTREAM_RESULT_FLOAT64: u32 = 2;
/// Result type: complex numbers, each a pair of 32-bit floats with the real part first.
pub const GPUSTREAM_RESULT_COMPLEX64: u32 = 3;
/// Result type: unsigned bytes.
pub const GPUSTREAM_RESULT_UINT8: u32 = 4;
/// Result type: 16-bit samples, as a `select` of the samples gives them.
pub const GPUSTREAM_RESULT_INT16: u32 = 5;
/// The elements are `int64_t`. Only the array `headers` has this type.
pub const GPUSTREAM_RESULT_INT64: u32 = 6;

/// A bit of the status in the array `headers`: the record never came. Its samples are 0, and its line is invalid.
pub const GPUSTREAM_HEADER_MISSING: u32 = 1;
/// A bit of the status in the array `headers`: the card says that the record is damaged. Its samples are 0, and its
/// line is invalid.
pub const GPUSTREAM_HEADER_DAMAGED: u32 = 2;

/// Index among a channel's levels: the lowest sample, or NaN if no line was valid.
pub const GPUSTREAM_LEVEL_MIN: u32 = 0;
/// Index among a channel's levels: the highest sample, or NaN if no line was valid.
pub const GPUSTREAM_LEVEL_MAX: u32 = 1;
/// Index among a channel's levels: the mean of the samples, or NaN if no line was valid.
pub const GPUSTREAM_LEVEL_MEAN: u32 = 2;
/// Index among a channel's levels: the root mean square of the samples, or NaN if no line was valid.
pub const GPUSTREAM_LEVEL_RMS: u32 = 3;
/// Index among a channel's levels: the number of samples at or below `clip_low`, or at or above `clip_high`.
pub const GPUSTREAM_LEVEL_CLIPPED: u32 = 4;
/// Index among a channel's levels: the number of samples whose magnitude is `threshold` or more.
pub const GPUSTREAM_LEVEL_BEYOND: u32 = 5;
/// Index among a channel's levels: the number of samples that were included, which are those of the valid lines.
pub const GPUSTREAM_LEVEL_SAMPLES: u32 = 6;
/// Index among a channel's levels: the sum of the samples.
pub const GPUSTREAM_LEVEL_SUM: u32 = 7;
/// Index among a channel's levels: the sum of the samples' squares, divided by 2^32 and rounded down.
pub const GPUSTREAM_LEVEL_SQUARES_HIGH: u32 = 8;
/// Index among a channel's levels: the sum of the samples' squares, modulo 2^32.
pub const GPUSTREAM_LEVEL_SQUARES_LOW: u32 = 9;
/// The number of doubles that `process=levels` gives for each channel.
pub const GPUSTREAM_LEVELS: u32 = 10;

/// Reader mode: the reader gets every buffer that fits in its quota, in order.
pub const GPUSTREAM_READER_IN_ORDER: u32 = 0;
/// Reader mode: the reader gets only the newest buffer.
pub const GPUSTREAM_READER_NEWEST: u32 = 1;

/// Log level: nothing is logged. This is the default.
pub const GPUSTREAM_LOG_OFF: u32 = 0;
/// Log level: errors, which say that a stream has failed.
pub const GPUSTREAM_LOG_ERROR: u32 = 1;
/// Log level: errors, and warnings that data was lost or cannot be verified.
pub const GPUSTREAM_LOG_WARNING: u32 = 2;
/// Log level: errors, warnings, and notes on what the library chose and why.
pub const GPUSTREAM_LOG_INFO: u32 = 3;

/// Describes an acquired buffer. The struct has 128 bytes, with no padding. The stream owns the memory that it
/// refers to, which you may read until you release the buffer.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct gpustream_buffer {
    /// The buffer's handle, for the functions that take a buffer.
    pub handle: u64,
    /// The buffer's sequence number, from 0 at each start. Lost buffers are counted too, and restarts do not reset
    /// it.
    pub sequence: u64,
    /// The number of buffers that this reader has lost since its previous buffer.
    pub lost_before: u64,
    /// The time at which the buffer's marker was seen, in nanoseconds on the monotonic clock.
    pub timestamp_ns: u64,
    /// The buffer's int16 samples: a host address, a `CUdeviceptr` or a `cl_mem`, as `memory_kind` says.
    pub samples: u64,
    /// The buffer's valid flags, in memory of `memory_kind`: a uint32 for each line, which is 1 if the line is
    /// valid.
    pub valid: u64,
    /// The result of the key `process`, which is the stage named `result`, in memory of `memory_kind`. It is 0 if
    /// there is none. `gpustream_view_stage` gives the results of other stages.
    pub result: u64,
    /// The marker that the card wrote after this buffer.
    pub marker: u32,
    /// The buffer's epoch: the number of times that the card has been restarted in this run.
    pub epoch: u32,
    /// The buffer's flags: `GPUSTREAM_AFTER_OVERFLOW`, `GPUSTREAM_AFTER_RESTART`, `GPUSTREAM_VALID_UNCERTAIN` and
    /// `GPUSTREAM_UNVERIFIED`.
    pub flags: u32,
    /// The number of invalid lines in the buffer.
    pub invalid_lines: u32,
    /// The number of the buffer's first line within its epoch, from 0. Use it to stay in step with a scanner.
    pub first_line: u64,
    /// The size of the buffer's result in bytes.
    pub result_bytes: u64,
    /// The kind of memory that `samples`, `valid` and `result` refer to: a `GPUSTREAM_MEMORY_` constant.
    pub memory_kind: u32,
    /// The type of the result's elements: a `GPUSTREAM_RESULT_` constant.
    pub result_type: u32,
    /// Reserved, and always 0.
    pub reserved0: u64,
    /// Reserved, and always 0.
    pub reserved1: u64,
    /// Reserved, and always 0.
    pub reserved2: u64,
    /// Reserved, and always 0.
    pub reserved3: u64,
}

/// Describes a part of a buffer. The view is valid until the buffer is released, and the buffer's events apply to
/// it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct gpustream_view {
    /// The view's address or OpenCL sub-buffer. It is 0 if OpenCL cannot make the sub-buffer: use `parent` and
    /// `offset` then.
    pub samples: u64,
    /// The `samples` of the buffer that the view is a part of.
    pub parent: u64,
    /// The view's offset in `parent`, in bytes.
    pub offset: u64,
    /// The view's size in bytes.
    pub bytes: u64,
    /// The alignment of the view's first byte, in bytes. It is at most the buffer's alignment.
    pub alignment: u64,
}

const _: () = assert!(size_of::<gpustream_buffer>() == 128);

/// The crate's own names for these numbers must agree with the constants above.
const _: () = {
    use crate::device::MemoryKind;
    use crate::log::Level;
    use crate::pipeline::{Element, LEVELS};
    use crate::protocol::flags;
    use crate::source::{HEADER_DAMAGED, HEADER_MISSING};

    assert!(flags::AFTER_OVERFLOW == GPUSTREAM_AFTER_OVERFLOW);
    assert!(flags::VALID_UNCERTAIN == GPUSTREAM_VALID_UNCERTAIN);
    assert!(flags::UNVERIFIED == GPUSTREAM_UNVERIFIED);
    assert!(flags::AFTER_RESTART == GPUSTREAM_AFTER_RESTART);

    assert!(MemoryKind::Host as u32 == GPUSTREAM_MEMORY_HOST);
    assert!(MemoryKind::Cuda as u32 == GPUSTREAM_MEMORY_CUDA);
    assert!(MemoryKind::OpenCl as u32 == GPUSTREAM_MEMORY_OPENCL);

    assert!(Element::F32 as u32 == GPUSTREAM_RESULT_FLOAT32);
    assert!(Element::F64 as u32 == GPUSTREAM_RESULT_FLOAT64);
    assert!(Element::Complex as u32 == GPUSTREAM_RESULT_COMPLEX64);
    assert!(Element::U8 as u32 == GPUSTREAM_RESULT_UINT8);
    assert!(Element::I16 as u32 == GPUSTREAM_RESULT_INT16);
    assert!(Element::I64 as u32 == GPUSTREAM_RESULT_INT64);
    assert!(HEADER_MISSING == GPUSTREAM_HEADER_MISSING);
    assert!(HEADER_DAMAGED == GPUSTREAM_HEADER_DAMAGED);
    assert!(LEVELS as u32 == GPUSTREAM_LEVELS);

    assert!(Level::Error as u32 == GPUSTREAM_LOG_ERROR);
    assert!(Level::Warning as u32 == GPUSTREAM_LOG_WARNING);
    assert!(Level::Info as u32 == GPUSTREAM_LOG_INFO);
};
