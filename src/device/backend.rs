//! What each kind of device must do, on raw handles. [`Device`](super::Device) adds ownership.

use crate::error::{Result, bail};

/// What a buffer's `samples` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// A host address.
    Host = 0,
    /// A `CUdeviceptr`.
    Cuda = 1,
    /// A `cl_mem`.
    OpenCl = 2,
}

/// Facts about an open device.
#[derive(Clone, Debug)]
pub struct Info {
    /// Its kind of memory.
    pub kind: MemoryKind,
    /// As the key `device` spells it.
    pub name: String,
    /// As its maker spells it.
    pub model: String,
    /// The alignment of all its memory, in bytes.
    pub alignment: usize,
    /// The `CUcontext` or `cl_context`.
    pub context: u64,
    /// The CUDA ordinal or `cl_device_id`.
    pub id: u64,
    /// Its multiprocessors or compute units.
    pub units: usize,
}

impl Info {
    /// Whether a view is more than an address, and must be kept for as long as it is used.
    pub fn views_are_objects(&self) -> bool {
        self.kind == MemoryKind::OpenCl
    }
}

/// An allocation.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// What the backend needs to free it.
    pub token: u64,
    /// Its address, or its `cl_mem`.
    pub start: u64,
}

/// Who writes to an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// The device itself.
    Plain,
    /// Another card, over the bus.
    Peer,
}

/// The unit in which GPUDirect pins memory.
pub const PEER_PAGE: usize = 64 << 10;

/// A range of device memory.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub(super) start: u64,
    pub(super) offset: usize,
    pub(super) bytes: usize,
}

impl Span {
    /// Its length.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// Its address, where memory has addresses.
    pub fn address(self) -> u64 {
        self.start + self.offset as u64
    }

    /// A range within it.
    pub fn part(self, offset: usize, bytes: usize) -> Span {
        assert!(
            offset + bytes <= self.bytes,
            "a range outside its device memory"
        );
        Span {
            start: self.start,
            offset: self.offset + offset,
            bytes,
        }
    }
}

/// A range of pinned host memory.
#[derive(Clone, Copy, Debug)]
pub struct HostSpan {
    pub(super) address: u64,
    pub(super) bytes: usize,
}

impl HostSpan {
    /// Its length.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// A range within it.
    pub fn part(self, offset: usize, bytes: usize) -> HostSpan {
        assert!(
            offset + bytes <= self.bytes,
            "a range outside its pinned memory"
        );
        HostSpan {
            address: self.address + offset as u64,
            bytes,
        }
    }
}

/// Work for a queue. The destination comes first, and both sides are of one length.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    /// Host to device.
    Upload(Span, HostSpan),
    /// The same for one word, which is ready now. It does not break a run of uploads, where the device can help it.
    Word(Span, HostSpan),
    /// Device to host.
    Download(HostSpan, Span),
    /// Device to device.
    Copy(Span, Span),
    /// Repeats a word over a range that is aligned to words.
    Fill(Span, u32),
}

impl Op {
    pub(super) fn fits(&self) -> bool {
        match *self {
            Op::Upload(device, host) | Op::Download(host, device) => device.bytes == host.bytes,
            Op::Word(to, from) => (to.offset % 4, to.bytes, from.bytes) == (0, 4, 4),
            Op::Copy(to, from) => to.bytes == from.bytes,
            Op::Fill(to, _) => (to.offset | to.bytes).is_multiple_of(4),
        }
    }
}

/// Work whose parts may run side by side. The destination comes first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    /// A copy between whole allocations.
    pub copy: Option<(Span, Span)>,
    /// A download of words.
    pub download: Option<(HostSpan, Span)>,
    /// What those words are set to once they have been read.
    pub refill: Option<u32>,
}

impl Step {
    /// The same as operations.
    pub fn ops(&self) -> impl Iterator<Item = Op> + use<> {
        let refill = self
            .download
            .zip(self.refill)
            .map(|((_, words), word)| Op::Fill(words, word));
        let download = self.download.map(|(to, from)| Op::Download(to, from));
        [
            self.copy.map(|(to, from)| Op::Copy(to, from)),
            download,
            refill,
        ]
        .into_iter()
        .flatten()
    }
}

/// A way to submit three steps that costs less than their operations.
pub trait Shortcut: Send {
    /// Submits them. Each begins when the one before has ended.
    fn submit(&mut self, queue: u64, steps: &[Step; 3]) -> Result<()>;
}

/// Kernels, in both of their forms.
#[derive(Clone, Copy, Debug)]
pub struct Code {
    /// OpenCL C.
    pub source: &'static str,
    /// The macro that it is built with.
    pub define: &'static str,
    /// The registers that a thread may have, for a compiler that takes such a limit but not CUDA's launch bounds.
    pub registers: u32,
    /// The same as PTX, terminated. Empty in a build without CUDA.
    pub ptx: &'static str,
}

/// What a device says of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct KernelFacts {
    /// Registers for each thread, if it says.
    pub registers: Option<u32>,
    /// Bytes for each thread that did not fit in them.
    pub scratch: u64,
    /// How many of its groups the whole device runs at once, or a guess.
    pub resident: usize,
}

/// An argument of a kernel.
#[derive(Clone, Copy, Debug)]
pub enum Arg {
    /// 32 bits.
    Narrow(u32),
    /// 64 bits, or memory.
    Wide(u64),
}

impl Arg {
    /// Where its value is, and its size.
    pub(super) fn raw(&self) -> (*const std::ffi::c_void, usize) {
        match self {
            Arg::Narrow(value) => (std::ptr::from_ref(value).cast(), 4),
            Arg::Wide(value) => (std::ptr::from_ref(value).cast(), 8),
        }
    }
}

/// The most arguments of a kernel.
pub const MAX_ARGS: usize = 24;

/// The backend's own events behind one of ours. The last one finishes last.
pub type Signal = Vec<u64>;

/// A kind of device. Any thread may call anything, and no call waits for a queue.
pub trait Backend: Send + Sync {
    /// Facts about it.
    fn info(&self) -> &Info;
    /// The bytes that can still be allocated, at most.
    fn free_memory(&self) -> Option<u64>;

    /// Allocates device memory.
    fn alloc(&self, bytes: usize, usage: Usage) -> Result<Block>;
    /// Frees it.
    fn free(&self, block: Block, bytes: usize);
    /// Allocates host memory that the device can reach by DMA.
    fn alloc_pinned(&self, bytes: usize) -> Result<Block>;
    /// Frees it.
    fn free_pinned(&self, block: Block, bytes: usize);
    /// A handle for a part of an allocation, if the device can make one.
    fn view(&self, span: Span) -> Result<Option<u64>> {
        Ok(Some(span.address()))
    }
    /// Gives it back.
    fn free_view(&self, _view: u64) {}
    /// Whether work that is under way is known to see another card's writes in their order.
    fn orders_peer_writes(&self) -> bool;
    /// Makes what another card has written visible to work that is submitted from now on.
    fn flush_peer_writes(&self) -> Result<()> {
        Ok(())
    }

    /// Makes an in-order queue. An urgent one overtakes the application's work where it can.
    fn new_queue(&self, urgent: bool) -> Result<u64>;
    /// Frees it.
    fn free_queue(&self, queue: u64);
    /// Refuses a queue of the application's that cannot be used.
    fn check_queue(&self, queue: u64) -> Result<()>;
    /// Refuses one whose work is only being noted for later, so that an event on it would mean nothing.
    fn check_marking(&self, _queue: u64) -> Result<()> {
        Ok(())
    }
    /// Submits `ops`, of which there may be none. `signal` finishes when the queue has got past them.
    fn submit(&self, queue: u64, ops: &[Op], signal: &mut Signal) -> Result<()>;
    /// Makes a shortcut, if the device has one.
    fn new_shortcut(&self) -> Result<Option<Box<dyn Shortcut>>> {
        Ok(None)
    }

    /// Compiles or loads kernels.
    fn load(&self, _code: &Code) -> Result<u64> {
        bail!(Internal, "{} runs no kernels", self.info().name)
    }
    /// One of a program's kernels, for groups of so many `threads`. `None` if the device cannot run those.
    fn kernel(
        &self,
        _program: u64,
        _name: &std::ffi::CStr,
        _threads: usize,
    ) -> Result<Option<(u64, KernelFacts)>> {
        Ok(None)
    }
    /// Frees a program and its kernels.
    fn unload(&self, _program: u64, _kernels: &[u64]) {}
    /// Submits a kernel, which one thread at a time may do. A `submit` with the same signal must follow.
    fn launch(
        &self,
        _queue: u64,
        _kernel: u64,
        _grid: [usize; 2],
        _args: &[Arg],
        _signal: &mut Signal,
    ) -> Result<()> {
        bail!(Internal, "{} runs no kernels", self.info().name)
    }

    /// Readies a new or used signal for `submit` or `adopt`.
    fn prepare(&self, signal: &mut Signal) -> Result<()>;
    /// Frees what a signal holds.
    fn retire(&self, signal: &mut Signal);
    /// Whether it has finished. Work that failed is an error.
    fn finished(&self, signal: &Signal) -> Result<bool>;
    /// Makes `signal` finish no sooner than an event of the application's. `helper` gives a queue to wait on.
    fn adopt(
        &self,
        event: u64,
        helper: &dyn Fn() -> Result<u64>,
        signal: &mut Signal,
    ) -> Result<()>;
    /// The signal as an event for the application, retained where events can be.
    fn export(&self, signal: &Signal) -> Result<u64>;
}
