//! Where buffers live: memory, queues, events and kernels, alike on the host, CUDA and OpenCL.
//!
//! There are three layers:
//!
//! - `host`, `cuda` and `opencl` each implement `Backend`, which works on plain handles and is private to this folder.
//! - `connection` wraps a backend, and knows which queues have work and whether the device still answers.
//! - [`Device`] hands out [`Memory`], [`Pinned`], [`Queue`] and [`Event`], which own their handles.
//!
//! Two rules keep work from touching freed memory. A [`Span`] borrows its memory, so work can only be submitted on
//! memory that is alive. Dropping memory first waits for the device's queues, and leaks the memory if they do not drain.

mod application_memory;
mod backend;
mod chain;
mod choose;
mod code;
mod connection;
#[cfg(feature = "cuda")]
mod cuda;
mod event;
mod handle;
pub mod host;
mod info;
mod interleaver;
mod kernel;
mod memory;
mod op;
mod open_device;
pub mod opencl;
mod pinned;

mod queue;
mod span;
mod step;
mod view;
mod wait_gate;

pub use application_memory::ApplicationMemory;
pub use backend::{PEER_PAGE, Priority, Usage};
pub use chain::Chain;
pub use choose::{describe_all, open, open_with_word_waits};
pub use code::{Arg, Code, Language, MAX_ARGS};
pub use event::Event;
pub use info::{Info, KernelLimits, MemoryKind};
pub use interleaver::Interleaver;
pub use kernel::Kernel;
pub use memory::Memory;
pub use op::{Op, SpareOps};
pub use open_device::Device;
pub use pinned::{Pinned, as_room};
pub use queue::{Batch, Queue};
pub use span::{HostSpan, OwnedHostSpan, OwnedSpan, Span};
pub use step::{OverridePhase, Step, WordOverride};
pub use view::View;
pub use wait_gate::WaitPermit;

/// What a test needs to write a backend of its own.
#[cfg(test)]
pub mod testing {
    pub use super::backend::{
        Backend, Block, HelperQueue, PinnedBlock, Shortcut, Signal, WordWaits,
    };
    pub use super::handle::{EventHandle, QueueHandle};
    pub use super::host::backend::Host;
    pub use super::host::raw_op::RawOp;
}
