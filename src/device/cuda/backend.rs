//! The backend for CUDA.

use std::ffi::CStr;

use super::check::{call, check, unusable};
use super::context::{CurrentContext, OwnContext, PrimaryContext};
use super::discover::{attribute, kernel_limits, orders_peer_writes, ordinal_of};
use super::graph::Graph;
use super::other_contexts::OtherContexts;
use super::word_waits::{self, CudaWordWaits};
use super::{copies, driver, events, kernels, nvrtc, registration};
use crate::device::backend::{
    Backend, Block, FoundKernel, HelperQueue, PEER_PAGE, PinnedBlock, Priority, Registration,
    Shortcut, Signal, Usage, WordWaits,
};
use crate::device::code::{Arg, Code, Grid, Language};
use crate::device::handle::{
    ContextHandle, EventHandle, KernelHandle, MemoryHandle, ProgramHandle, QueueHandle,
};
use crate::device::info::{Info, MemoryKind};
use crate::device::op::Op;
use crate::error::{Kind, Result, bail};
use crate::log::log;
use crate::os::keeping_signals;

/// The alignment that `cuMemAlloc` promises, in bytes.
const ALIGNMENT: usize = 256;

/// Opens the GPU with this ordinal in its primary context. The driver must have been started.
pub fn open_primary(ordinal: usize) -> Result<Box<dyn Backend>> {
    let primary = PrimaryContext::retain(ordinal)?;
    Ok(Box::new(Cuda::new(primary.handle(), Some(primary))?))
}

/// Opens the GPU with this ordinal in a new context, in which queues can wait for words. The driver must have been
/// started. `written_by_card` says whether another card will write to the GPU's memory.
pub fn open_in_own_context(ordinal: usize, written_by_card: bool) -> Result<Box<dyn Backend>> {
    let wait_value = word_waits::check_support(ordinal as i32, written_by_card)?;
    let context = OwnContext::new(ordinal)?;
    let mut cuda = Cuda::new(context.handle(), None)?;
    cuda.own = Some(OwnContextParts {
        word_waits: CudaWordWaits::new(context.handle(), wait_value),
        other_contexts: OtherContexts::new(ordinal),
        _context: context,
    });
    Ok(Box::new(cuda))
}

/// Opens the GPU of the application's context, which must outlive the backend. The driver must have been started.
pub fn open_in_context(context: ContextHandle) -> Result<Box<dyn Backend>> {
    Ok(Box::new(Cuda::new(context, None)?))
}

/// What only a backend with a context of its own has.
struct OwnContextParts {
    word_waits: CudaWordWaits,
    other_contexts: OtherContexts,
    _context: OwnContext,
}

/// One GPU in one context.
///
/// Each of its signals has one event of that context, which is recorded again for each use. On a stream of another
/// context, a second event is recorded in its place.
struct Cuda {
    info: Info,
    orders_peer_writes: bool,
    can_flush_peer_writes: bool,
    /// Whether kernels reach pinned memory at its host address.
    unified_addressing: bool,
    write_value: Option<driver::WordOperation>,
    own: Option<OwnContextParts>,
    _primary: Option<PrimaryContext>,
}

impl Cuda {
    fn new(context: ContextHandle, primary: Option<PrimaryContext>) -> Result<Cuda> {
        let ordinal = ordinal_of(context)?;
        let orders_peer_writes = orders_peer_writes(ordinal)?;
        let flush_options = attribute(ordinal, driver::ATTRIBUTE_FLUSH_OPTIONS)?;
        let unified_addressing = attribute(ordinal, driver::ATTRIBUTE_UNIFIED_ADDRESSING)? != 0;
        let device = cust::device::Device::get_device(ordinal.unsigned_abs()).map_err(unusable)?;
        let info = Info {
            kind: MemoryKind::Cuda,
            name: format!("cuda:{ordinal}"),
            model: device.name().map_err(unusable)?,
            alignment: ALIGNMENT,
            context,
            id: ordinal as u64,
            limits: kernel_limits(ordinal)?,
        };
        Ok(Cuda {
            info,
            orders_peer_writes,
            can_flush_peer_writes: flush_options & driver::FLUSH_OPTION_HOST != 0,
            unified_addressing,
            write_value: driver::find_word_operation("cuStreamWriteValue32_v2"),
            own: None,
            _primary: primary,
        })
    }

    /// Makes our context current until the result is dropped.
    fn enter(&self) -> Result<CurrentContext> {
        CurrentContext::enter(self.info.context)
    }

    fn alloc_plain(&self, bytes: usize) -> Result<MemoryHandle> {
        let _current = self.enter()?;
        let mut memory = MemoryHandle::NULL;
        // SAFETY: the driver writes one address to `memory`.
        unsafe { call!(cuMemAlloc_v2(&mut memory, bytes)) }?;
        Ok(memory)
    }

    /// Allocates whole pages that GPUDirect can pin.
    fn alloc_for_peer(&self, bytes: usize) -> Result<Block> {
        // The driver does not align to these pages, so one more is allocated.
        let allocation = self.alloc_plain(bytes.next_multiple_of(PEER_PAGE) + PEER_PAGE)?;
        let start = allocation.raw().next_multiple_of(PEER_PAGE as u64);
        let block = Block {
            allocation,
            start: MemoryHandle::from_raw(start),
        };
        if let Err(failure) = self.set_sync_memops(block.start) {
            self.free(block, bytes);
            return Err(failure);
        }
        Ok(block)
    }

    /// Sets the attribute that GPUDirect requires of memory that a peer writes.
    fn set_sync_memops(&self, memory: MemoryHandle) -> Result<()> {
        let _current = self.enter()?;
        let enabled = 1u32;
        let value = (&raw const enabled).cast();
        // SAFETY: this attribute's value is 32 bits, and the address lies in an allocation that has just been made.
        unsafe {
            call!(cuPointerSetAttribute(
                value,
                driver::POINTER_SYNC_MEMOPS,
                memory.raw()
            ))
        }
    }

    /// Makes the work that is submitted to `queue` from now on wait for an event of the application's.
    fn make_wait(&self, queue: QueueHandle, event: EventHandle) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: the stream is ours, and the C ABI requires the application's event to be alive during its call.
        unsafe { call!(cuStreamWaitEvent(queue, event, 0)) }
    }

    /// The context of a stream of the application's.
    fn context_of(&self, queue: QueueHandle) -> Result<ContextHandle> {
        if let Some(own) = &self.own
            && queue.raw() <= driver::LAST_DEFAULT_STREAM
        {
            return own.other_contexts.of_default_stream();
        }
        let _current = self.enter()?;
        let mut context = ContextHandle::NULL;
        // SAFETY: the C ABI requires the application's stream to be alive, and the driver writes one handle.
        unsafe { call!(cuStreamGetCtx(queue, &mut context)) }?;
        Ok(context)
    }

    /// The context in which to make calls on a stream that has passed `check_queue`.
    fn context_for_calls_on(&self, queue: QueueHandle) -> Result<ContextHandle> {
        match self.own {
            Some(_) => self.context_of(queue),
            None => Ok(self.info.context),
        }
    }

    /// Takes the event of another context out of a signal, if it has one.
    fn give_back_other_event(&self, signal: &mut Signal) {
        if let Some(own) = &self.own
            && signal.len() > 1
            && let Some(event) = signal.pop()
        {
            own.other_contexts.give_back(event);
        }
    }
}

/// The event of a signal that was recorded for its present use.
fn recorded_event(signal: &Signal) -> EventHandle {
    signal[signal.len() - 1]
}

impl Backend for Cuda {
    fn info(&self) -> &Info {
        &self.info
    }

    fn free_memory(&self) -> Option<u64> {
        let _current = self.enter().ok()?;
        let mut free = 0;
        let mut total = 0;
        // SAFETY: the driver writes one size each to `free` and `total`.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }.ok()?;
        Some(free as u64)
    }

    fn alloc(&self, bytes: usize, usage: Usage) -> Result<Block> {
        match usage {
            Usage::Plain => self.alloc_plain(bytes).map(Block::whole),
            Usage::Peer => self.alloc_for_peer(bytes),
        }
    }

    fn free(&self, block: Block, _: usize) {
        if let Ok(_current) = self.enter() {
            // SAFETY: `alloc_plain` made the allocation. Its owner frees it once, when no queue has work on it.
            let _ = unsafe { call!(cuMemFree_v2(block.allocation)) };
        }
    }

    fn alloc_pinned(&self, bytes: usize) -> Result<PinnedBlock> {
        let _current = self.enter()?;
        let mut allocation = MemoryHandle::NULL;
        // SAFETY: the driver writes one host address to `allocation`.
        unsafe { call!(cuMemHostAlloc(&mut allocation, bytes, 0)) }?;
        Ok(PinnedBlock {
            allocation,
            address: allocation.raw(),
        })
    }

    fn free_pinned(&self, block: PinnedBlock, _: usize) {
        if let Ok(_current) = self.enter() {
            // SAFETY: `alloc_pinned` made the allocation. No span of it is left, and the queues have drained.
            let _ = unsafe { call!(cuMemFreeHost(block.allocation)) };
        }
    }

    unsafe fn register(&self, address: u64, bytes: usize) -> Result<Registration> {
        let _current = self.enter()?;
        // SAFETY: our caller keeps the memory allocated until it has been unregistered.
        unsafe { registration::register(address, bytes) }
    }

    fn unregister(&self, address: u64) {
        if let Ok(_current) = self.enter() {
            registration::unregister(address);
        }
    }

    fn orders_peer_writes(&self) -> bool {
        self.orders_peer_writes
    }

    fn flush_peer_writes(&self) -> Result<()> {
        if self.orders_peer_writes || !self.can_flush_peer_writes {
            return Ok(());
        }
        let _current = self.enter()?;
        let target = driver::FLUSH_TARGET_CURRENT_CONTEXT;
        // SAFETY: the call takes no pointers, and the GPU has reported that it supports it.
        unsafe { call!(cuFlushGPUDirectRDMAWrites(target, driver::SCOPE_OWNER)) }
    }

    fn new_queue(&self, priority: Priority) -> Result<QueueHandle> {
        let _current = self.enter()?;
        let mut least = 0;
        let mut greatest = 0;
        // SAFETY: the driver writes one number each to `least` and `greatest`.
        unsafe { call!(cuCtxGetStreamPriorityRange(&mut least, &mut greatest)) }?;
        let priority = match priority {
            Priority::Normal => least,
            Priority::Urgent => greatest,
        };
        let flags = driver::STREAM_NON_BLOCKING;
        let mut queue = QueueHandle::NULL;
        // SAFETY: the driver writes one handle to `queue`.
        unsafe { call!(cuStreamCreateWithPriority(&mut queue, flags, priority)) }?;
        Ok(queue)
    }

    fn free_queue(&self, queue: QueueHandle) {
        if let Ok(_current) = self.enter() {
            // SAFETY: `new_queue` made the stream, and its owner destroys it once.
            let _ = unsafe { call!(cuStreamDestroy_v2(queue)) };
        }
    }

    fn check_queue(&self, queue: QueueHandle) -> Result<()> {
        let context = self.context_of(queue)?;
        if context == self.info.context {
            return Ok(());
        }
        if self.own.is_none() {
            bail!(
                Argument,
                "that CUDA stream is of another context; hand yours in with gpustream_config_set_cuda_context"
            );
        }
        let ordinal = ordinal_of(context)?;
        if ordinal as u64 != self.info.id {
            bail!(
                Argument,
                "that CUDA stream is on cuda:{ordinal}, and the buffers are on {}; use a stream of that GPU",
                self.info.name
            );
        }
        Ok(())
    }

    fn check_not_capturing(&self, queue: QueueHandle) -> Result<()> {
        let _current = CurrentContext::enter(self.context_for_calls_on(queue)?)?;
        let mut status = driver::CAPTURE_STATUS_NONE;
        // SAFETY: the stream has passed `check_queue`, and the driver writes one number to `status`.
        unsafe { call!(cuStreamIsCapturing(queue, &mut status)) }?;
        if status != driver::CAPTURE_STATUS_NONE {
            bail!(
                Argument,
                "that CUDA stream is capturing a graph; release the buffer after you launch the graph"
            );
        }
        Ok(())
    }

    fn submit(&self, queue: QueueHandle, ops: &[Op], signal: &mut Signal) -> Result<()> {
        let _current = self.enter()?;
        for op in ops {
            copies::enqueue(queue, op, self.write_value)?;
        }
        // SAFETY: `prepare` made the event in this context, and the stream is ours or has passed `check_queue`.
        unsafe { call!(cuEventRecord(signal[0], queue)) }
    }

    fn mark(&self, queue: QueueHandle, signal: &mut Signal) -> Result<()> {
        let context = self.context_for_calls_on(queue)?;
        match &self.own {
            Some(own) if context != self.info.context => {
                signal.push(own.other_contexts.record(context, queue)?);
                Ok(())
            }
            _ => self.submit(queue, &[], signal),
        }
    }

    fn mark_all_work(&self, signal: &mut Signal) -> Result<bool> {
        match &self.own {
            Some(own) => signal.push(own.other_contexts.record_all_work()?),
            None => events::record_all_work(self.info.context, signal[0])?,
        }
        Ok(true)
    }

    fn word_waits(&self) -> Option<&dyn WordWaits> {
        Some(&self.own.as_ref()?.word_waits)
    }

    fn new_shortcut(&self) -> Result<Option<Box<dyn Shortcut>>> {
        // The graph's kernels write to pinned memory at its host address.
        if !self.unified_addressing {
            return Ok(None);
        }
        match Graph::new(self.info.context) {
            Ok(graph) => Ok(Some(Box::new(graph))),
            Err(cause) if cause.kind == Kind::NoDevice && self.own.is_none() => {
                log!(Info, "buffers take longer to verify, since {cause}");
                Ok(None)
            }
            Err(failure) => Err(failure),
        }
    }

    fn load(&self, code: &Code) -> Result<ProgramHandle> {
        let mut image = match &code.language {
            Language::CudaC(library) => nvrtc::compile(code, library.as_deref(), &self.info)?,
            _ => code.text.clone().into_bytes(),
        };
        image.push(0);
        keeping_signals(|| {
            let _current = self.enter()?;
            kernels::load(&image)
        })
    }

    fn kernel(
        &self,
        program: ProgramHandle,
        name: &CStr,
        code: &Code,
    ) -> Result<Option<FoundKernel>> {
        let _current = self.enter()?;
        kernels::find(program, name, code, self.info.limits.units)
    }

    fn unload(&self, program: ProgramHandle, _: &[KernelHandle]) {
        if let Ok(_current) = self.enter() {
            kernels::unload(program);
        }
    }

    unsafe fn launch(
        &self,
        queue: QueueHandle,
        kernel: KernelHandle,
        grid: Grid,
        args: &[Arg],
        _: &mut Signal,
    ) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: our caller vouches that these are the kernel's arguments, and that they keep it within its memory.
        unsafe { kernels::launch(queue, kernel, grid, args) }
    }

    fn prepare(&self, signal: &mut Signal) -> Result<()> {
        self.give_back_other_event(signal);
        if signal.is_empty() {
            signal.push(events::create(self.info.context)?);
        }
        Ok(())
    }

    fn retire(&self, signal: &mut Signal) {
        self.give_back_other_event(signal);
        for event in signal.drain(..) {
            events::destroy(self.info.context, event);
        }
    }

    fn finished(&self, signal: &Signal) -> Result<bool> {
        let _current = self.enter()?;
        // SAFETY: an event is destroyed only after it has been taken out of its signal.
        let code = unsafe { driver::cuEventQuery(recorded_event(signal)) };
        if code == driver::NOT_READY {
            return Ok(false);
        }
        check("cuEventQuery", code)?;
        Ok(true)
    }

    /// A CUDA event cannot be retained, so a stream of ours waits for it and then records an event of ours.
    fn adopt(&self, event: EventHandle, helper: HelperQueue, signal: &mut Signal) -> Result<()> {
        let queue = helper()?;
        self.make_wait(queue, event)?;
        self.submit(queue, &[], signal)
    }

    fn export(&self, signal: &Signal) -> Result<EventHandle> {
        Ok(recorded_event(signal))
    }
}
