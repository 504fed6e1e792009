//! Any OpenCL 1.2 device, in a context of ours or the application's.

mod discover;
mod kernels;

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cl3::types::{CL_NON_BLOCKING, cl_event};
use cl3::{command_queue as queues, context as contexts, event as events, memory as buffers};
pub use discover::{DIRECT_GMA, failed, list, offers_direct_gma};
use opencl3::device::{CL_DEVICE_TYPE_CPU, Device};

use super::{Arg, Backend, Block, Code, Info, KernelFacts, MemoryKind, Op, Signal, Span, Usage};
use crate::error::{Result, bail, error};
use crate::os::{available_memory, keeping_signals, poll_until};

const MEM_BUS_ADDRESSABLE_AMD: u64 = 1 << 30;

/// One device in one context, to which it holds a reference.
pub struct OpenCl {
    info: Info,
    /// Maps and unmaps pinned memory.
    mapper: u64,
    bound: std::time::Duration,
}

/// Whether an event has finished. A command that failed is an error.
pub fn event_finished(event: u64) -> Result<bool> {
    let status = events::get_event_info(event as _, events::CL_EVENT_COMMAND_EXECUTION_STATUS);
    match i32::from(status.map_err(failed("clGetEventInfo"))?) {
        code if code < 0 => Err(failed("an OpenCL command")(code)),
        status => Ok(status == events::CL_COMPLETE),
    }
}

fn retain_event(event: u64) -> Result<u64> {
    // SAFETY: a signal, or the application, holds a reference.
    unsafe { events::retain_event(event as _) }
        .map(|()| event)
        .map_err(failed("clRetainEvent"))
}

/// Gives up a reference to an event.
pub fn release_event(event: u64) {
    // SAFETY: the caller holds the reference.
    let _ = unsafe { events::release_event(event as _) };
}

impl OpenCl {
    /// Opens a device that [`list`] has shown, in a new context.
    pub fn new(number: usize, bound: std::time::Duration) -> Result<OpenCl> {
        let device = discover::devices()?.get(number).map(Device::id);
        let device = device.ok_or_else(|| {
            error!(
                NoDevice,
                "opencl:{number} has gone; run `gpustream devices`"
            )
        })?;
        let context =
            keeping_signals(|| contexts::create_context(&[device], null(), None, null_mut()))
                .map_err(failed("clCreateContext"))?;
        let opened = OpenCl::within(context as u64, device as u64, bound);
        // SAFETY: this is the reference that was just made; `within` took its own.
        let _ = unsafe { contexts::release_context(context) };
        opened
    }

    /// Works in `context`, on `device` or, for 0, on the context's first.
    pub fn within(context: u64, device: u64, bound: std::time::Duration) -> Result<OpenCl> {
        let all = discover::devices()?;
        let members = contexts::get_context_info(context as _, contexts::CL_CONTEXT_DEVICES);
        let members: Vec<isize> = members.map_err(failed("clGetContextInfo"))?.into();
        let Some(id) = members
            .iter()
            .map(|&member| member as u64)
            .find(|&member| device == 0 || member == device)
        else {
            bail!(
                Argument,
                "that OpenCL device is not in that context; pass one of its devices, or 0 for its first"
            );
        };
        let device = Device::new(id as _);
        let asked = |error: opencl3::error_codes::ClError| failed("clGetDeviceInfo")(error.0);
        let name = all
            .iter()
            .position(|known| known.id() == device.id())
            .map_or("opencl".into(), |n| format!("opencl:{n}"));
        let units = device.max_compute_units().map_err(asked)? as usize;
        let alignment = (device.mem_base_addr_align().map_err(asked)? as usize / 8).max(128);
        let info = Info {
            kind: MemoryKind::OpenCl,
            name,
            model: device.name().map_err(asked)?,
            alignment,
            context,
            id,
            units,
        };
        // SAFETY: the context has just answered a query.
        unsafe { contexts::retain_context(context as _) }.map_err(failed("clRetainContext"))?;
        let mut opened = OpenCl {
            info,
            mapper: 0,
            bound,
        };
        opened.mapper = opened.new_queue(false)?;
        Ok(opened)
    }

    fn buffer(&self, flags: u64, bytes: usize) -> Result<u64> {
        // SAFETY: the context is live, and no host pointer is given.
        let buffer =
            unsafe { buffers::create_buffer(self.info.context as _, flags, bytes, null_mut()) };
        buffer
            .map(|buffer| buffer as u64)
            .map_err(failed("clCreateBuffer"))
    }

    /// Waits for a command on the mapper, and gives up its event.
    fn mapped(&self, event: cl_event) -> Result<()> {
        let flushed = queues::flush(self.mapper as _).map_err(failed("clFlush"));
        let done = flushed.and_then(|()| poll_until(self.bound, || event_finished(event as u64)));
        release_event(event as u64);
        if !done? {
            bail!(
                Hung,
                "{} did not map pinned memory in {:?}; look for a GPU fault",
                self.info.name,
                self.bound
            );
        }
        Ok(())
    }

    /// Refuses an object of the application's whose context is `context`, if that is not ours.
    fn check_context(&self, what: &str, context: cl3::info_type::InfoType) -> Result<()> {
        if isize::from(context) as u64 != self.info.context {
            bail!(
                Argument,
                "that {what} is of another context; hand yours in with gpustream_config_set_opencl_context"
            );
        }
        Ok(())
    }
}

fn enqueue(queue: *mut c_void, op: &Op) -> Result<cl_event> {
    // SAFETY: spans are live ranges, and pinned memory is not freed while a queue has work.
    unsafe {
        match *op {
            Op::Upload(
                Span {
                    start,
                    offset,
                    bytes,
                },
                from,
            )
            | Op::Word(
                Span {
                    start,
                    offset,
                    bytes,
                },
                from,
            ) => queues::enqueue_write_buffer(
                queue,
                start as _,
                CL_NON_BLOCKING,
                offset,
                bytes,
                from.address as _,
                0,
                null(),
            )
            .map_err(failed("clEnqueueWriteBuffer")),
            Op::Download(
                to,
                Span {
                    start,
                    offset,
                    bytes,
                },
            ) => queues::enqueue_read_buffer(
                queue,
                start as _,
                CL_NON_BLOCKING,
                offset,
                bytes,
                to.address as _,
                0,
                null(),
            )
            .map_err(failed("clEnqueueReadBuffer")),
            Op::Copy(
                to,
                Span {
                    start,
                    offset,
                    bytes,
                },
            ) => queues::enqueue_copy_buffer(
                queue,
                start as _,
                to.start as _,
                offset,
                to.offset,
                bytes,
                0,
                null(),
            )
            .map_err(failed("clEnqueueCopyBuffer")),
            Op::Fill(
                Span {
                    start,
                    offset,
                    bytes,
                },
                word,
            ) => queues::enqueue_fill_buffer(
                queue,
                start as _,
                (&raw const word).cast(),
                4,
                offset,
                bytes,
                0,
                null(),
            )
            .map_err(failed("clEnqueueFillBuffer")),
        }
    }
}

impl Drop for OpenCl {
    fn drop(&mut self) {
        if self.mapper != 0 {
            self.free_queue(self.mapper);
        }
        // SAFETY: `within` took this reference.
        let _ = unsafe { contexts::release_context(self.info.context as _) };
    }
}

impl Backend for OpenCl {
    fn info(&self) -> &Info {
        &self.info
    }

    fn free_memory(&self) -> Option<u64> {
        let device = Device::new(self.info.id as _);
        let on_the_host = device
            .dev_type()
            .is_ok_and(|kind| kind & CL_DEVICE_TYPE_CPU != 0);
        device
            .global_mem_size()
            .ok()
            .into_iter()
            .chain(on_the_host.then(available_memory).flatten())
            .min()
    }

    fn alloc(&self, bytes: usize, usage: Usage) -> Result<Block> {
        let peer = if usage == Usage::Peer {
            MEM_BUS_ADDRESSABLE_AMD
        } else {
            0
        };
        self.buffer(buffers::CL_MEM_READ_WRITE | peer, bytes)
            .map(|start| Block {
                token: start,
                start,
            })
    }

    fn free(&self, block: Block, _: usize) {
        self.free_view(block.token);
    }

    fn alloc_pinned(&self, bytes: usize) -> Result<Block> {
        let token = self.buffer(
            buffers::CL_MEM_READ_WRITE | buffers::CL_MEM_ALLOC_HOST_PTR,
            bytes,
        )?;
        let (access, mut start) = (buffers::CL_MAP_READ | buffers::CL_MAP_WRITE, null_mut());
        // SAFETY: the whole of a live buffer is mapped, and not used before the event has finished.
        let event = unsafe {
            queues::enqueue_map_buffer(
                self.mapper as _,
                token as _,
                CL_NON_BLOCKING,
                access,
                0,
                bytes,
                &mut start,
                0,
                null(),
            )
        };
        let mapped = event
            .map_err(failed("clEnqueueMapBuffer"))
            .and_then(|event| self.mapped(event));
        mapped
            .inspect_err(|_| self.free_view(token))
            .map(|()| Block {
                token,
                start: start as u64,
            })
    }

    fn free_pinned(&self, block: Block, _: usize) {
        // SAFETY: `alloc_pinned` made this mapping.
        let event = unsafe {
            queues::enqueue_unmap_mem_object(
                self.mapper as _,
                block.token as _,
                block.start as _,
                0,
                null(),
            )
        };
        let _ = event.map(|event| self.mapped(event));
        self.free_view(block.token);
    }

    fn view(&self, span: Span) -> Result<Option<u64>> {
        let flags = buffers::get_mem_object_info(span.start as _, buffers::CL_MEM_FLAGS)
            .map_err(failed("clGetMemObjectInfo"))?;
        if !span.offset.is_multiple_of(self.info.alignment)
            || u64::from(flags) & MEM_BUS_ADDRESSABLE_AMD != 0
        {
            return Ok(None);
        }
        let region = [span.offset, span.bytes];
        // SAFETY: `region` is laid out as a `cl_buffer_region`, and lies within the buffer.
        let view = unsafe {
            buffers::create_sub_buffer(
                span.start as _,
                0,
                buffers::CL_BUFFER_CREATE_TYPE_REGION,
                region.as_ptr().cast(),
            )
        };
        view.map(|view| Some(view as u64))
            .map_err(failed("clCreateSubBuffer"))
    }

    fn free_view(&self, view: u64) {
        // SAFETY: the caller holds the reference.
        let _ = unsafe { buffers::release_mem_object(view as _) };
    }

    /// OpenCL has no way to ask the device.
    fn orders_peer_writes(&self) -> bool {
        false
    }

    /// OpenCL 1.2 has no priorities.
    fn new_queue(&self, _: bool) -> Result<u64> {
        // SAFETY: the device is one of the context's.
        let queue =
            unsafe { queues::create_command_queue(self.info.context as _, self.info.id as _, 0) };
        queue
            .map(|queue| queue as u64)
            .map_err(failed("clCreateCommandQueue"))
    }

    fn free_queue(&self, queue: u64) {
        // SAFETY: `new_queue` made this reference.
        let _ = unsafe { queues::release_command_queue(queue as _) };
    }

    fn check_queue(&self, queue: u64) -> Result<()> {
        if queue == 0 {
            bail!(
                Argument,
                "the queue is 0, and OpenCL has no default queue; pass a cl_command_queue"
            );
        }
        let context = queues::get_command_queue_info(queue as _, queues::CL_QUEUE_CONTEXT);
        self.check_context("queue", context.map_err(failed("clGetCommandQueueInfo"))?)
    }

    /// Every command's event is kept, since a later one may finish although an earlier one failed.
    fn submit(&self, queue: u64, ops: &[Op], signal: &mut Signal) -> Result<()> {
        for op in ops {
            signal.push(enqueue(queue as _, op)? as u64);
        }
        if signal.is_empty() {
            // SAFETY: the queue is live, and the wait list empty.
            let marker = unsafe { queues::enqueue_marker_with_wait_list(queue as _, 0, null()) };
            signal.push(marker.map_err(failed("clEnqueueMarkerWithWaitList"))? as u64);
        }
        queues::flush(queue as _).map_err(failed("clFlush"))
    }

    fn load(&self, code: &Code) -> Result<u64> {
        kernels::build(&self.info, code)
    }

    fn kernel(
        &self,
        program: u64,
        name: &std::ffi::CStr,
        threads: usize,
    ) -> Result<Option<(u64, KernelFacts)>> {
        kernels::find(&self.info, program, name, threads)
    }

    fn unload(&self, program: u64, kernels: &[u64]) {
        kernels::release(program, kernels);
    }

    fn launch(
        &self,
        queue: u64,
        kernel: u64,
        grid: [usize; 2],
        args: &[Arg],
        signal: &mut Signal,
    ) -> Result<()> {
        kernels::launch(queue, kernel, grid, args).map(|event| signal.push(event))
    }

    fn prepare(&self, signal: &mut Signal) -> Result<()> {
        self.retire(signal);
        Ok(())
    }

    fn retire(&self, signal: &mut Signal) {
        signal.drain(..).for_each(release_event);
    }

    fn finished(&self, signal: &Signal) -> Result<bool> {
        signal
            .iter()
            .rev()
            .try_fold(true, |so_far, &event| Ok(so_far && event_finished(event)?))
    }

    fn adopt(&self, event: u64, _: &dyn Fn() -> Result<u64>, signal: &mut Signal) -> Result<()> {
        let ask =
            |what: u32| events::get_event_info(event as _, what).map_err(failed("clGetEventInfo"));
        self.check_context("event", ask(events::CL_EVENT_CONTEXT)?)?;
        // A command that was never flushed may never run. Any other's queue may have been released since.
        if i32::from(ask(events::CL_EVENT_COMMAND_EXECUTION_STATUS)?) == events::CL_QUEUED {
            queues::flush(isize::from(ask(events::CL_EVENT_COMMAND_QUEUE)?) as _)
                .map_err(failed("clFlush"))?;
        }
        signal.push(retain_event(event)?);
        Ok(())
    }

    fn export(&self, signal: &Signal) -> Result<u64> {
        retain_event(signal[signal.len() - 1])
    }
}
