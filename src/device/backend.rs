//! What each kind of device must be able to do, on plain handles.
//!
//! Only this folder can name a backend, and its types keep the contract that the backends rely on:
//!
//! - A handle goes only to the backend that made it, and is freed once, after its last use.
//! - Memory and programs are freed only after the work that uses them has finished.
//! - Each operation is well formed, and its memory belongs to this backend.

use std::ffi::CStr;

use super::code::{Arg, Code, Grid, KernelFacts};
use super::handle::{
    EventHandle, KernelHandle, MemoryHandle, ProgramHandle, QueueHandle, ViewHandle,
};
use super::info::Info;
use super::op::Op;
use super::span::Span;
use super::step::Step;
use crate::error::{Result, bail};

/// The unit in which GPUDirect pins memory, in bytes.
pub const PEER_PAGE: usize = 64 << 10;

/// Who writes to an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// Only the device itself writes to it.
    Plain,
    /// Another card writes to it over the bus.
    Peer,
}

/// How a queue's work competes with the application's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// The work waits its turn.
    Normal,
    /// The work overtakes the application's, where the device has priorities.
    Urgent,
}

/// An allocation of device memory.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// What the driver allocated, and takes back.
    pub allocation: MemoryHandle,
    /// Where the usable memory begins. This differs from `allocation` only if the backend had to align it.
    pub start: MemoryHandle,
}

impl Block {
    /// A block that is usable from its first byte.
    pub fn whole(allocation: MemoryHandle) -> Block {
        Block {
            allocation,
            start: allocation,
        }
    }
}

/// An allocation of pinned host memory.
#[derive(Clone, Copy, Debug)]
pub struct PinnedBlock {
    /// What the driver allocated, and takes back.
    pub allocation: MemoryHandle,
    /// The address of the memory on the host.
    pub address: u64,
}

/// What a backend has done with host memory of the application's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Registration {
    /// It has pinned the memory, which must be unregistered later.
    Pinned,
    /// The application had pinned the memory, and will unpin it.
    AlreadyPinned,
    /// The device cannot pin such memory.
    Unsupported,
}

/// A kernel that a backend has found in a program.
#[derive(Clone, Copy, Debug)]
pub struct FoundKernel {
    /// The driver's handle of the kernel.
    pub handle: KernelHandle,
    /// What the device reports about the kernel.
    pub facts: KernelFacts,
}

/// The driver's events behind one of our events. The last one finishes last.
pub type Signal = Vec<EventHandle>;

/// Gives a queue that may be made to wait for an event of the application's. It is called only if one is needed.
pub type HelperQueue<'a> = &'a dyn Fn() -> Result<QueueHandle>;

/// A way to submit three steps that costs less than submitting their operations.
pub trait Shortcut: Send {
    /// Submits the steps. Each begins when the one before has ended.
    fn submit(&mut self, queue: QueueHandle, steps: &[Step; 3]) -> Result<()>;
}

/// A device's way to make a queue wait for a word. Such a device also has a shortcut that runs every kind of step.
pub trait WordWaits: Send + Sync {
    /// Makes the later work on `queue` wait until `word` has `value` or a later one, in the order of numbers that wrap.
    /// With `flushes`, that work also sees all that another card wrote before.
    fn wait(&self, queue: QueueHandle, word: Span, value: u32, flushes: bool) -> Result<()>;
}

/// A kind of device. Any thread may call any method, and no method waits for the work on a queue.
pub trait Backend: Send + Sync {
    /// Facts about the device.
    fn info(&self) -> &Info;

    /// An upper limit on the bytes that can still be allocated, if the device knows one.
    fn free_memory(&self) -> Option<u64>;

    /// Allocates device memory.
    fn alloc(&self, bytes: usize, usage: Usage) -> Result<Block>;

    /// Frees a block that `alloc` made with this length.
    fn free(&self, block: Block, bytes: usize);

    /// Allocates host memory that the device can reach by DMA.
    fn alloc_pinned(&self, bytes: usize) -> Result<PinnedBlock>;

    /// Frees a block that `alloc_pinned` made with this length.
    fn free_pinned(&self, block: PinnedBlock, bytes: usize);

    /// Pins so many `bytes`, at least 1, of the application's host memory.
    ///
    /// # Safety
    /// The memory must stay allocated until it has been unregistered.
    unsafe fn register(&self, _address: u64, _bytes: usize) -> Result<Registration> {
        Ok(Registration::Unsupported)
    }

    /// Unpins memory that `register` has pinned.
    fn unregister(&self, _address: u64) {}

    /// Makes a handle for a part of an allocation. Gives `None` if the device cannot make one for this part.
    fn view(&self, span: Span) -> Result<Option<ViewHandle>> {
        Ok(Some(ViewHandle::from_raw(span.address())))
    }

    /// Frees a handle that `view` made.
    fn free_view(&self, _view: ViewHandle) {}

    /// Whether work that is under way is known to see another card's writes in the order in which they were made.
    fn orders_peer_writes(&self) -> bool;

    /// Makes what another card has written visible to work that is submitted from now on.
    fn flush_peer_writes(&self) -> Result<()> {
        Ok(())
    }

    /// Makes a queue that runs its work in order. A backend that is short of queues may give the same one again.
    fn new_queue(&self, priority: Priority) -> Result<QueueHandle>;

    /// Makes the queue on which new memory is filled.
    fn new_fill_queue(&self) -> Result<QueueHandle> {
        self.new_queue(Priority::Normal)
    }

    /// Frees a queue that `new_queue` or `new_fill_queue` made.
    fn free_queue(&self, queue: QueueHandle);

    /// The queues that the backend gives to several users. They live as long as the backend.
    fn shared_queues(&self) -> Vec<QueueHandle> {
        Vec::new()
    }

    /// Refuses a queue of the application's that cannot be used with this device.
    fn check_queue(&self, queue: QueueHandle) -> Result<()>;

    /// Refuses a queue of the application's that is capturing work for later. An event on it would mean nothing.
    fn check_not_capturing(&self, _queue: QueueHandle) -> Result<()> {
        Ok(())
    }

    /// Submits `ops`, which may be empty. `signal` finishes when they and all earlier work on the queue have finished.
    fn submit(&self, queue: QueueHandle, ops: &[Op], signal: &mut Signal) -> Result<()>;

    /// Makes `signal` finish after the work that is now on a queue of the application's, which has been checked.
    fn mark(&self, queue: QueueHandle, signal: &mut Signal) -> Result<()> {
        self.submit(queue, &[], signal)
    }

    /// Makes `signal` finish after the work that is now on all of the application's queues. It says whether the device
    /// has such work: on the host, the application's work has finished by the time that it calls us.
    fn mark_all_work(&self, _signal: &mut Signal) -> Result<bool> {
        Ok(false)
    }

    /// The way to make queues wait for words, if the device was opened for that.
    fn word_waits(&self) -> Option<&dyn WordWaits> {
        None
    }

    /// Makes a shortcut, if the device has one.
    fn new_shortcut(&self) -> Result<Option<Box<dyn Shortcut>>> {
        Ok(None)
    }

    /// Compiles or loads a program.
    fn load(&self, _code: &Code) -> Result<ProgramHandle> {
        bail!(Internal, "{} runs no kernels", self.info().name)
    }

    /// Finds the kernel in the program of `code`. Gives `None` if the device cannot run groups of its size.
    fn kernel(
        &self,
        _program: ProgramHandle,
        _name: &CStr,
        _code: &Code,
    ) -> Result<Option<FoundKernel>> {
        Ok(None)
    }

    /// Frees a program, and the kernels that were found in it.
    fn unload(&self, _program: ProgramHandle, _kernels: &[KernelHandle]) {}

    /// Submits a kernel. A `submit` with the same signal must follow.
    ///
    /// # Safety
    /// The arguments must be those that the kernel takes, and keep it within memory of this device. No other thread
    /// may launch the same kernel at the same time.
    unsafe fn launch(
        &self,
        _queue: QueueHandle,
        _kernel: KernelHandle,
        _grid: Grid,
        _args: &[Arg],
        _signal: &mut Signal,
    ) -> Result<()> {
        bail!(Internal, "{} runs no kernels", self.info().name)
    }

    /// Makes a new or used signal ready for `submit` or `adopt`.
    fn prepare(&self, signal: &mut Signal) -> Result<()>;

    /// Frees the events of a signal.
    fn retire(&self, signal: &mut Signal);

    /// Whether a signal has finished. Work that failed gives an error.
    fn finished(&self, signal: &Signal) -> Result<bool>;

    /// Makes `signal` finish no sooner than an event of the application's.
    fn adopt(&self, event: EventHandle, helper: HelperQueue, signal: &mut Signal) -> Result<()>;

    /// The signal as an event for the application. The event is retained, where the driver can retain events.
    fn export(&self, signal: &Signal) -> Result<EventHandle>;
}
