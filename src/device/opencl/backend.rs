//! The backend for OpenCL.

use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::time::Duration;

use cl3::info_type::InfoType;
use cl3::types::{CL_NON_BLOCKING, cl_device_id};
use cl3::{command_queue as queues, context as contexts, memory as buffers};
use opencl3::device::{CL_DEVICE_TYPE_CPU, Device};
use opencl3::error_codes::ClError;

use super::errors::failed;
use super::hardware_queues::has_signal_queues;
use super::work_queues::WorkQueues;
use super::{commands, discover, events, kernels};
use crate::device::backend::{
    Backend, Block, FoundKernel, HelperQueue, PinnedBlock, Priority, Signal, Usage,
};
use crate::device::code::{Arg, Code, Grid};
use crate::device::handle::{
    ContextHandle, EventHandle, KernelHandle, MemoryHandle, ProgramHandle, QueueHandle, ViewHandle,
};
use crate::device::info::{Info, MemoryKind};
use crate::device::op::Op;
use crate::device::span::Span;
use crate::error::{Result, bail};
use crate::os::{available_memory, keeping_signals, poll_until};
use crate::settings::DeviceSettings;

/// DirectGMA's flag for a buffer that another card may write to.
const MEM_BUS_ADDRESSABLE_AMD: u64 = 1 << 30;

/// The least alignment that is reported for a device, in bytes.
const MIN_ALIGNMENT: usize = 128;

/// OpenCL's `cl_buffer_region`.
#[repr(C)]
struct Region {
    origin: usize,
    size: usize,
}

/// One device in one context. It holds a reference to the context.
pub struct OpenCl {
    info: Info,
    queues: WorkQueues,
    /// The queue that maps and unmaps pinned memory. It is null only while the device is being opened.
    map_queue: QueueHandle,
    timeout: Duration,
}

impl OpenCl {
    /// Opens the device with this number in the list of OpenCL devices, in a new context.
    pub fn in_new_context(number: usize, settings: &DeviceSettings) -> Result<OpenCl> {
        let Some(device) = discover::devices()?.get(number).map(Device::id) else {
            bail!(
                NoDevice,
                "opencl:{number} has gone; run `gpustream devices`"
            );
        };
        let context =
            keeping_signals(|| contexts::create_context(&[device], null(), None, null_mut()))
                .map_err(failed("clCreateContext"))?;
        let handle = ContextHandle::from_pointer(context);
        let opened = OpenCl::in_context(handle, device as u64, settings);
        // SAFETY: `create_context` has just made this reference, and `in_context` has taken one of its own.
        let _ = unsafe { contexts::release_context(context) };
        opened
    }

    /// Opens a device in an existing context. `device` is a `cl_device_id`, or 0 for the context's first device.
    pub fn in_context(
        context: ContextHandle,
        device: u64,
        settings: &DeviceSettings,
    ) -> Result<OpenCl> {
        let listed = discover::devices()?;
        let device = find_in_context(context, device)?;
        let info = describe(context, device, &listed)
            .map_err(|ClError(code)| failed("clGetDeviceInfo")(code))?;
        // SAFETY: the context is alive, since it has just answered a query.
        unsafe { contexts::retain_context(context.pointer()) }
            .map_err(failed("clRetainContext"))?;
        let queues = if settings.uses_signal_waits || has_signal_queues(&info) {
            WorkQueues::shared()
        } else {
            WorkQueues::separate()
        };
        let mut opened = OpenCl {
            info,
            queues,
            map_queue: QueueHandle::NULL,
            timeout: settings.timeout,
        };
        opened.map_queue = opened.new_queue(Priority::Urgent)?;
        Ok(opened)
    }

    fn device_id(&self) -> cl_device_id {
        self.info.id as cl_device_id
    }

    fn create_buffer(&self, flags: u64, bytes: usize) -> Result<MemoryHandle> {
        let context = self.info.context.pointer();
        // SAFETY: `self` holds a reference to the context, and none of our flags asks for a host pointer.
        let buffer = unsafe { buffers::create_buffer(context, flags, bytes, null_mut()) };
        let buffer = buffer.map_err(failed("clCreateBuffer"))?;
        Ok(MemoryHandle::from_pointer(buffer))
    }

    /// Maps all the `bytes` of a new buffer, waits for that, and gives the address on the host.
    fn map(&self, buffer: MemoryHandle, bytes: usize) -> Result<u64> {
        let mut address = null_mut();
        // SAFETY: the buffer is alive and `bytes` long, and the address is not used until the event has finished.
        let event = unsafe {
            queues::enqueue_map_buffer(
                self.map_queue.pointer(),
                buffer.pointer(),
                CL_NON_BLOCKING,
                buffers::CL_MAP_READ | buffers::CL_MAP_WRITE,
                0,
                bytes,
                &mut address,
                0,
                null(),
            )
        };
        let event = event.map_err(failed("clEnqueueMapBuffer"))?;
        self.wait_for_mapping(EventHandle::from_pointer(event))?;
        Ok(address as u64)
    }

    /// Waits for a command on the map queue, and releases its event.
    fn wait_for_mapping(&self, event: EventHandle) -> Result<()> {
        let finished = match commands::flush(self.map_queue) {
            Ok(()) => poll_until(self.timeout, || events::finished(event)),
            Err(failure) => Err(failure),
        };
        events::release(event);
        if !finished? {
            bail!(
                Hung,
                "{} did not map pinned memory in {:?}; look for a GPU fault",
                self.info.name,
                self.timeout
            );
        }
        Ok(())
    }

    /// Refuses an object of the application's unless `context`, which is that object's context, is ours.
    fn check_context(&self, what: &str, context: InfoType) -> Result<()> {
        if ContextHandle::from_raw(isize::from(context) as u64) != self.info.context {
            bail!(
                Argument,
                "that {what} is of another context; hand yours in with gpustream_config_set_opencl_context"
            );
        }
        Ok(())
    }
}

/// The device of `context` whose `cl_device_id` is `wanted`, or its first device if `wanted` is 0.
fn find_in_context(context: ContextHandle, wanted: u64) -> Result<Device> {
    let members = contexts::get_context_info(context.pointer(), contexts::CL_CONTEXT_DEVICES)
        .map_err(failed("clGetContextInfo"))?;
    for member in Vec::<isize>::from(members) {
        if wanted == 0 || member as u64 == wanted {
            return Ok(Device::new(member as cl_device_id));
        }
    }
    bail!(
        Argument,
        "that OpenCL device is not in that context; pass one of its devices, or 0 for its first"
    )
}

/// Collects the facts about a device. Its position among the `listed` devices gives it its name.
fn describe(
    context: ContextHandle,
    device: Device,
    listed: &[Device],
) -> std::result::Result<Info, ClError> {
    let name = match listed.iter().position(|known| known.id() == device.id()) {
        Some(number) => format!("opencl:{number}"),
        None => "opencl".into(),
    };
    let limits = kernels::limits(device)?;
    let alignment_bits = device.mem_base_addr_align()? as usize;
    Ok(Info {
        kind: MemoryKind::OpenCl,
        name,
        model: device.name()?,
        alignment: (alignment_bits / 8).max(MIN_ALIGNMENT),
        context,
        id: device.id() as u64,
        limits,
    })
}

fn release_buffer(buffer: MemoryHandle) {
    // SAFETY: `create_buffer` made this reference, and its owner releases it once.
    let _ = unsafe { buffers::release_mem_object(buffer.pointer()) };
}

impl Drop for OpenCl {
    fn drop(&mut self) {
        // This releases the remaining queues, before their context.
        self.queues = WorkQueues::separate();
        // SAFETY: `in_context` took this reference before it made `self`.
        let _ = unsafe { contexts::release_context(self.info.context.pointer()) };
    }
}

impl Backend for OpenCl {
    fn info(&self) -> &Info {
        &self.info
    }

    /// OpenCL reports only the total. A device that is the processor is also limited by what the host has free.
    fn free_memory(&self) -> Option<u64> {
        let device = Device::new(self.device_id());
        let is_processor = device
            .dev_type()
            .is_ok_and(|kind| kind & CL_DEVICE_TYPE_CPU != 0);
        let total = device.global_mem_size().ok();
        if !is_processor {
            return total;
        }
        [total, available_memory()].into_iter().flatten().min()
    }

    fn alloc(&self, bytes: usize, usage: Usage) -> Result<Block> {
        let flags = match usage {
            Usage::Plain => buffers::CL_MEM_READ_WRITE,
            Usage::Peer => buffers::CL_MEM_READ_WRITE | MEM_BUS_ADDRESSABLE_AMD,
        };
        self.create_buffer(flags, bytes).map(Block::whole)
    }

    fn free(&self, block: Block, _: usize) {
        release_buffer(block.allocation);
    }

    /// Pinned memory is a buffer that the driver allocates on the host, and that stays mapped.
    fn alloc_pinned(&self, bytes: usize) -> Result<PinnedBlock> {
        let flags = buffers::CL_MEM_READ_WRITE | buffers::CL_MEM_ALLOC_HOST_PTR;
        let allocation = self.create_buffer(flags, bytes)?;
        match self.map(allocation, bytes) {
            Ok(address) => Ok(PinnedBlock {
                allocation,
                address,
            }),
            Err(failure) => {
                release_buffer(allocation);
                Err(failure)
            }
        }
    }

    fn free_pinned(&self, block: PinnedBlock, _: usize) {
        // SAFETY: `alloc_pinned` mapped this buffer at this address, and no span of it is left.
        let unmapping = unsafe {
            queues::enqueue_unmap_mem_object(
                self.map_queue.pointer(),
                block.allocation.pointer(),
                block.address as _,
                0,
                null(),
            )
        };
        if let Ok(event) = unmapping {
            let _ = self.wait_for_mapping(EventHandle::from_pointer(event));
        }
        release_buffer(block.allocation);
    }

    /// A view is a sub-buffer. There is none at an offset that is not aligned, nor of a DirectGMA buffer.
    fn view(&self, span: Span) -> Result<Option<ViewHandle>> {
        let buffer = span.memory().pointer();
        let flags = buffers::get_mem_object_info(buffer, buffers::CL_MEM_FLAGS)
            .map_err(failed("clGetMemObjectInfo"))?;
        let aligned = span.offset().is_multiple_of(self.info.alignment);
        if !aligned || u64::from(flags) & MEM_BUS_ADDRESSABLE_AMD != 0 {
            return Ok(None);
        }
        let region = Region {
            origin: span.offset(),
            size: span.bytes(),
        };
        // SAFETY: `region` has the layout that this type of sub-buffer takes, and a span lies within its live buffer.
        let view = unsafe {
            buffers::create_sub_buffer(
                buffer,
                0,
                buffers::CL_BUFFER_CREATE_TYPE_REGION,
                (&raw const region).cast(),
            )
        };
        let view = view.map_err(failed("clCreateSubBuffer"))?;
        Ok(Some(ViewHandle::from_pointer(view)))
    }

    fn free_view(&self, view: ViewHandle) {
        // SAFETY: `view` made this reference to the sub-buffer, and the `View` that owns it releases it once.
        let _ = unsafe { buffers::release_mem_object(view.pointer()) };
    }

    /// OpenCL has no way to ask the device.
    fn orders_peer_writes(&self) -> bool {
        false
    }

    fn new_queue(&self, priority: Priority) -> Result<QueueHandle> {
        self.queues.take(&self.info, priority, self.timeout)
    }

    /// Where queues are shared, only a stream with stages should need a second one.
    fn new_fill_queue(&self) -> Result<QueueHandle> {
        self.new_queue(Priority::Urgent)
    }

    fn free_queue(&self, queue: QueueHandle) {
        self.queues.give_back(queue);
    }

    fn shared_queues(&self) -> Vec<QueueHandle> {
        self.queues.shared_handles()
    }

    fn check_queue(&self, queue: QueueHandle) -> Result<()> {
        if queue == QueueHandle::NULL {
            bail!(
                Argument,
                "the queue is 0, and OpenCL has no default queue; pass a cl_command_queue"
            );
        }
        let context = queues::get_command_queue_info(queue.pointer(), queues::CL_QUEUE_CONTEXT)
            .map_err(failed("clGetCommandQueueInfo"))?;
        self.check_context("queue", context)
    }

    /// The event of every command is kept, since a later command may finish although an earlier one failed.
    fn submit(&self, queue: QueueHandle, ops: &[Op], signal: &mut Signal) -> Result<()> {
        for op in ops {
            signal.push(commands::enqueue(queue, op)?);
        }
        if signal.is_empty() {
            signal.push(commands::enqueue_marker(queue)?);
        }
        commands::flush(queue)
    }

    fn load(&self, code: &Code) -> Result<ProgramHandle> {
        kernels::build(&self.info, code)
    }

    fn kernel(
        &self,
        program: ProgramHandle,
        name: &CStr,
        code: &Code,
    ) -> Result<Option<FoundKernel>> {
        kernels::find(&self.info, program, name, code)
    }

    fn unload(&self, program: ProgramHandle, found: &[KernelHandle]) {
        kernels::release(program, found);
    }

    unsafe fn launch(
        &self,
        queue: QueueHandle,
        kernel: KernelHandle,
        grid: Grid,
        args: &[Arg],
        signal: &mut Signal,
    ) -> Result<()> {
        // SAFETY: our caller vouches for the arguments, and that no other thread is launching this kernel.
        let event = unsafe { kernels::launch(queue, kernel, grid, args) }?;
        signal.push(event);
        Ok(())
    }

    /// An OpenCL event belongs to one command, so a used signal is only emptied.
    fn prepare(&self, signal: &mut Signal) -> Result<()> {
        self.retire(signal);
        Ok(())
    }

    fn retire(&self, signal: &mut Signal) {
        for event in signal.drain(..) {
            events::release(event);
        }
    }

    /// The last event is asked first, so that pending work costs one query.
    fn finished(&self, signal: &Signal) -> Result<bool> {
        for &event in signal.iter().rev() {
            if !events::finished(event)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn adopt(&self, event: EventHandle, _: HelperQueue, signal: &mut Signal) -> Result<()> {
        self.check_context("event", events::query(event, cl3::event::CL_EVENT_CONTEXT)?)?;
        // A command that was never flushed may never run. The queue of any other command is left alone, because the
        // application may have released it since.
        if events::status(event)? == cl3::event::CL_QUEUED {
            let queue = events::query(event, cl3::event::CL_EVENT_COMMAND_QUEUE)?;
            commands::flush(QueueHandle::from_raw(isize::from(queue) as u64))?;
        }
        events::retain(event)?;
        signal.push(event);
        Ok(())
    }

    fn export(&self, signal: &Signal) -> Result<EventHandle> {
        let last = signal[signal.len() - 1];
        events::retain(last)?;
        Ok(last)
    }
}
