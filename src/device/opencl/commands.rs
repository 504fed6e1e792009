//! Puts copies, fills and markers on an OpenCL queue. No command blocks, and each gives an event that the caller owns.

use std::ptr::null;

use cl3::command_queue as cl;
use cl3::types::{CL_NON_BLOCKING, cl_event};

use super::errors::failed;
use crate::device::handle::{EventHandle, QueueHandle};
use crate::device::op::Op;
use crate::device::span::{HostSpan, Span};
use crate::error::Result;

/// Enqueues one operation.
pub fn enqueue(queue: QueueHandle, op: &Op) -> Result<EventHandle> {
    let event = match *op {
        Op::Upload(to, from) | Op::Word(to, from) => upload(queue, to, from)?,
        Op::Download(to, from) => download(queue, to, from)?,
        Op::Copy(to, from) => copy(queue, to, from)?,
        Op::Fill(to, word) => fill(queue, to, word)?,
    };
    Ok(EventHandle::from_pointer(event))
}

/// Enqueues a marker, which finishes after all the earlier commands of the queue.
pub fn enqueue_marker(queue: QueueHandle) -> Result<EventHandle> {
    // SAFETY: the queue is ours or has passed `check_queue`, and the wait list is empty.
    let marker = unsafe { cl::enqueue_marker_with_wait_list(queue.pointer(), 0, null()) };
    let marker = marker.map_err(failed("clEnqueueMarkerWithWaitList"))?;
    Ok(EventHandle::from_pointer(marker))
}

/// Sends the commands of a queue to the device. Without this they may never run.
pub fn flush(queue: QueueHandle) -> Result<()> {
    cl::flush(queue.pointer()).map_err(failed("clFlush"))
}

fn upload(queue: QueueHandle, to: Span, from: HostSpan) -> Result<cl_event> {
    // SAFETY: `from` is as long as `to`, and pinned memory is not freed while the queue may still read it.
    let event = unsafe {
        cl::enqueue_write_buffer(
            queue.pointer(),
            to.memory().pointer(),
            CL_NON_BLOCKING,
            to.offset(),
            to.bytes(),
            from.pointer().cast(),
            0,
            null(),
        )
    };
    event.map_err(failed("clEnqueueWriteBuffer"))
}

fn download(queue: QueueHandle, to: HostSpan, from: Span) -> Result<cl_event> {
    // SAFETY: `to` is as long as `from`, and pinned memory is not freed while the queue may still write it.
    let event = unsafe {
        cl::enqueue_read_buffer(
            queue.pointer(),
            from.memory().pointer(),
            CL_NON_BLOCKING,
            from.offset(),
            from.bytes(),
            to.pointer().cast(),
            0,
            null(),
        )
    };
    event.map_err(failed("clEnqueueReadBuffer"))
}

fn copy(queue: QueueHandle, to: Span, from: Span) -> Result<cl_event> {
    // SAFETY: both spans borrow live buffers, lie within them, and have the same length.
    let event = unsafe {
        cl::enqueue_copy_buffer(
            queue.pointer(),
            from.memory().pointer(),
            to.memory().pointer(),
            from.offset(),
            to.offset(),
            from.bytes(),
            0,
            null(),
        )
    };
    event.map_err(failed("clEnqueueCopyBuffer"))
}

fn fill(queue: QueueHandle, to: Span, word: u32) -> Result<cl_event> {
    // SAFETY: `to` borrows a live buffer, and OpenCL copies the pattern before the call returns.
    let event = unsafe {
        cl::enqueue_fill_buffer(
            queue.pointer(),
            to.memory().pointer(),
            (&raw const word).cast(),
            size_of_val(&word),
            to.offset(),
            to.bytes(),
            0,
            null(),
        )
    };
    event.map_err(failed("clEnqueueFillBuffer"))
}
