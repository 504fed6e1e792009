//! Streams digitizer records into GPU memory, and tells the truth about every buffer.
//!
//! The interface is the C ABI in `include/gpustream.h`. No Rust item is part of it.

#[forbid(unsafe_code)]
mod acquisition;
#[forbid(unsafe_code)]
mod codegen;
mod device;
mod error;
mod ffi;
#[forbid(unsafe_code)]
mod formats;
mod handles;
mod log;
mod os;
mod pipeline;
#[forbid(unsafe_code)]
mod protocol;
#[forbid(unsafe_code)]
mod recording;
mod recycled;
#[forbid(unsafe_code)]
mod ring;
#[cfg(test)]
mod seeded;
#[forbid(unsafe_code)]
mod settings;
mod source;
#[cfg_attr(not(test), forbid(unsafe_code))]
mod stream;
mod sync;

/// For the `gpustream` command alone. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::acquisition::MOST_COPIES_AHEAD;
    pub use crate::device::opencl::HARDWARE_QUEUES_VARIABLE;
    pub use crate::device::{
        Device, Event, Memory, MemoryKind, Op, OwnedSpan, Pinned, Priority, Queue, Span, Usage,
        as_room, describe_all, open as open_device,
    };
    pub use crate::error::{Error, Kind, Result};
    pub use crate::ffi::version;
    pub use crate::formats::read_text;
    pub use crate::log::{Level, poll as poll_log, set_level as set_log_level};
    pub use crate::os::{Deadline, now_ns};
    pub use crate::pipeline::{
        ARRAY_FACTS, AXIS_FACTS, Axis, Element, Executor, Job, KINDS, LEVELS, Plan, Shape, Stage,
        Unit, describe_kernels, make_plan, open_executor,
    };
    pub use crate::protocol::Verdict;
    pub use crate::protocol::{Geometry, KnownSamples, Marker, Slot, Snapshot};
    pub use crate::recording::paths::file_or_parts;
    pub use crate::recording::survey::{Survey, main_file, recover, survey};
    pub use crate::ring::{Outcome, ReaderId};
    pub use crate::settings::{
        Adq3Settings, Adq7Settings, CardFamily, CardRoute, CardSettings, DeviceSettings, Key,
        PROCESS_STAGE, SAMPLES, SETTINGS, STAGE_SETTINGS, Setting, Settings, SourceKind, Type,
        Value, card_holds_buffers, find as find_setting, find_for_stage, split_stage_key,
        unused_keys,
    };
    pub use crate::source::external::Samples;
    pub use crate::source::{
        Destination, ENOUGH_HARDWARE_QUEUES, HeldBuffers, Notification, Slots, Source,
        SourceContext, teledyne,
    };
    pub use crate::stream::{
        Buffer, BufferArray, Pusher, REPORTS, Stream, open as open_stream, settings_file,
    };
}
