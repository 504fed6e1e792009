//! The constants and structs of the C ABI. Their values and layout never change.
#![allow(dead_code, reason = "some constants are only for C")]

/// Success. Every function returns a status: this, one of the next four, or a negative error.
pub const GPUSTREAM_OK: i32 = 0;
/// Nothing came in time.
pub const GPUSTREAM_TIMEOUT: i32 = 1;
/// The run has ended, and nothing is left.
pub const GPUSTREAM_END: i32 = 2;
/// Direct delivery: what was read of this buffer may be wrong. Throw it away.
pub const GPUSTREAM_TORN: i32 = 3;
/// The stream was cancelled or closed.
pub const GPUSTREAM_CANCELLED: i32 = 4;

/// A zero, stale or foreign handle. For every error, `gpustream_last_error` has the cause and the cure.
pub const GPUSTREAM_ERROR_HANDLE: i32 = -1;
/// A null pointer, or an argument out of range.
pub const GPUSTREAM_ERROR_ARGUMENT: i32 = -2;
/// A call that the stream's state or mode does not allow.
pub const GPUSTREAM_ERROR_STATE: i32 = -3;
/// An unknown key.
pub const GPUSTREAM_ERROR_KEY: i32 = -4;
/// A value that its key does not take, or settings that contradict each other.
pub const GPUSTREAM_ERROR_VALUE: i32 = -5;
/// Your array is too small. Nothing was written to it.
pub const GPUSTREAM_ERROR_CAPACITY: i32 = -6;
/// Not enough memory.
pub const GPUSTREAM_ERROR_MEMORY: i32 = -7;
/// A file is missing, empty or damaged, or cannot be written.
pub const GPUSTREAM_ERROR_FILE: i32 = -8;
/// The device that was asked for is not there, or cannot do the job.
pub const GPUSTREAM_ERROR_NO_DEVICE: i32 = -9;
/// The device failed.
pub const GPUSTREAM_ERROR_DEVICE: i32 = -10;
/// The card overflowed, and `on_overflow` is `stop`.
pub const GPUSTREAM_ERROR_OVERFLOW: i32 = -11;
/// A vendor's library is missing, or is the wrong one.
pub const GPUSTREAM_ERROR_LIBRARY: i32 = -12;
/// The card is missing, is the wrong one, or failed.
pub const GPUSTREAM_ERROR_CARD: i32 = -13;
/// A documented limit was reached.
pub const GPUSTREAM_ERROR_LIMIT: i32 = -14;
/// A device, a card or a driver did not answer within `watchdog_ms`.
pub const GPUSTREAM_ERROR_HUNG: i32 = -15;
/// A fault in gpustream itself.
pub const GPUSTREAM_ERROR_INTERNAL: i32 = -16;

/// A timeout that never passes. 0 polls.
pub const GPUSTREAM_FOREVER: u32 = 4294967295;

/// Flag: the card overflowed since your last buffer, and an unknown amount is missing.
pub const GPUSTREAM_AFTER_OVERFLOW: u32 = 1;
/// Flag: the samples are intact, but the valid flags cannot be trusted, so every line reads as invalid.
pub const GPUSTREAM_VALID_UNCERTAIN: u32 = 2;
/// Flag: it was judged by the driver's notices alone, which lag, so it may have been overwritten.
pub const GPUSTREAM_UNVERIFIED: u32 = 4;
/// Flag: the card was restarted since your last buffer, for any cause.
pub const GPUSTREAM_AFTER_RESTART: u32 = 8;

/// Memory kind: host addresses.
pub const GPUSTREAM_MEMORY_HOST: u32 = 0;
/// Memory kind: `CUdeviceptr`.
pub const GPUSTREAM_MEMORY_CUDA: u32 = 1;
/// Memory kind: `cl_mem`.
pub const GPUSTREAM_MEMORY_OPENCL: u32 = 2;

/// Result type: there is no result.
pub const GPUSTREAM_RESULT_NONE: u32 = 0;
/// Result type: floats.
pub const GPUSTREAM_RESULT_FLOAT32: u32 = 1;
/// Result type: doubles.
pub const GPUSTREAM_RESULT_FLOAT64: u32 = 2;
/// Result type: pairs of floats, real and imaginary.
pub const GPUSTREAM_RESULT_COMPLEX64: u32 = 3;
/// Result type: bytes.
pub const GPUSTREAM_RESULT_UINT8: u32 = 4;

/// Among a channel's levels: the least sample; NaN, like the next three, if none went in.
pub const GPUSTREAM_LEVEL_MIN: u32 = 0;
/// Among a channel's levels: the greatest.
pub const GPUSTREAM_LEVEL_MAX: u32 = 1;
/// Among a channel's levels: the mean.
pub const GPUSTREAM_LEVEL_MEAN: u32 = 2;
/// Among a channel's levels: the root of the mean square.
pub const GPUSTREAM_LEVEL_RMS: u32 = 3;
/// Among a channel's levels: how many are at or beyond `clip_low` or `clip_high`.
pub const GPUSTREAM_LEVEL_CLIPPED: u32 = 4;
/// Among a channel's levels: how many have a magnitude of `threshold` or more.
pub const GPUSTREAM_LEVEL_BEYOND: u32 = 5;
/// Among a channel's levels: how many went in.
pub const GPUSTREAM_LEVEL_SAMPLES: u32 = 6;
/// Among a channel's levels: their sum.
pub const GPUSTREAM_LEVEL_SUM: u32 = 7;
/// Among a channel's levels: the sum of their squares, divided by 2^32 and rounded down.
pub const GPUSTREAM_LEVEL_SQUARES_HIGH: u32 = 8;
/// Among a channel's levels: the remainder of that.
pub const GPUSTREAM_LEVEL_SQUARES_LOW: u32 = 9;
/// How many doubles `process=levels` gives for each channel.
pub const GPUSTREAM_LEVELS: u32 = 10;

/// Reader mode: every buffer that fits in its share, in order.
pub const GPUSTREAM_READER_IN_ORDER: u32 = 0;
/// Reader mode: the newest buffer only.
pub const GPUSTREAM_READER_NEWEST: u32 = 1;

/// Log level: nothing, which is the default.
pub const GPUSTREAM_LOG_OFF: u32 = 0;
/// Log level: a stream failed.
pub const GPUSTREAM_LOG_ERROR: u32 = 1;
/// Log level: also, data was lost or cannot be verified.
pub const GPUSTREAM_LOG_WARNING: u32 = 2;
/// Log level: also, what was chosen and why.
pub const GPUSTREAM_LOG_INFO: u32 = 3;

/// An acquired buffer: 128 bytes, with no padding. Its memory is yours to read until you release it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct gpustream_buffer {
    /// For the calls that take a buffer.
    pub handle: u64,
    /// From 0 at each start. It counts lost buffers too, and runs on through restarts.
    pub sequence: u64,
    /// The buffers that this reader lost since its last.
    pub lost_before: u64,
    /// When its marker was noticed, on the monotonic clock.
    pub timestamp_ns: u64,
    /// Its int16 samples: a host address, a `CUdeviceptr` or a `cl_mem`.
    pub samples: u64,
    /// Its flags, in the same kind of memory: a uint32 for each line, 1 if the line is valid.
    pub valid: u64,
    /// Its result, in the same kind of memory; 0 for none.
    pub result: u64,
    /// The card's marker.
    pub marker: u32,
    /// The restarts since the start.
    pub epoch: u32,
    /// `GPUSTREAM_AFTER_OVERFLOW` and the other flags.
    pub flags: u32,
    /// How many of its lines are invalid.
    pub invalid_lines: u32,
    /// Its first line's number in the epoch, to keep a scanner in step.
    pub first_line: u64,
    /// The length of its result.
    pub result_bytes: u64,
    /// A `GPUSTREAM_MEMORY_` constant.
    pub memory_kind: u32,
    /// A `GPUSTREAM_RESULT_` constant.
    pub result_type: u32,
    /// 0.
    pub reserved0: u64,
    /// 0.
    pub reserved1: u64,
    /// 0.
    pub reserved2: u64,
    /// 0.
    pub reserved3: u64,
}

/// A part of a buffer. It lives until the buffer is released, and has the buffer's events.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct gpustream_view {
    /// Its address or sub-buffer. 0 where OpenCL cannot make one: use `parent` and `offset` then.
    pub samples: u64,
    /// The buffer's own `samples`.
    pub parent: u64,
    /// Where it begins in the parent, in bytes.
    pub offset: u64,
    /// Its length in bytes.
    pub bytes: u64,
    /// Its real alignment in bytes, up to the buffer's.
    pub alignment: u64,
}

const _: () = assert!(size_of::<gpustream_buffer>() == 128);

/// The crate's own names for these numbers must agree with them.
const _: () = {
    use crate::device::MemoryKind::{Cuda, Host, OpenCl};
    use crate::log::Level;
    use crate::pipeline::{Element, LEVELS};
    use crate::protocol::flags::*;

    assert!(
        AFTER_OVERFLOW == GPUSTREAM_AFTER_OVERFLOW && VALID_UNCERTAIN == GPUSTREAM_VALID_UNCERTAIN
    );
    assert!(UNVERIFIED == GPUSTREAM_UNVERIFIED && AFTER_RESTART == GPUSTREAM_AFTER_RESTART);
    assert!(Host as u32 == GPUSTREAM_MEMORY_HOST && Cuda as u32 == GPUSTREAM_MEMORY_CUDA);
    assert!(OpenCl as u32 == GPUSTREAM_MEMORY_OPENCL && LEVELS as u32 == GPUSTREAM_LEVELS);
    assert!(
        Element::F32 as u32 == GPUSTREAM_RESULT_FLOAT32
            && Element::F64 as u32 == GPUSTREAM_RESULT_FLOAT64
    );
    assert!(
        Element::Complex as u32 == GPUSTREAM_RESULT_COMPLEX64
            && Element::U8 as u32 == GPUSTREAM_RESULT_UINT8
    );
    assert!(
        Level::Error as u32 == GPUSTREAM_LOG_ERROR
            && Level::Warning as u32 == GPUSTREAM_LOG_WARNING
    );
    assert!(Level::Info as u32 == GPUSTREAM_LOG_INFO);
};
