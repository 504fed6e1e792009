//! Puts copies and fills on a CUDA stream. The stream's context must be current.

use super::check::{call, check};
use super::driver::{NOT_SUPPORTED, WordOperation};
use crate::device::handle::QueueHandle;
use crate::device::op::Op;
use crate::device::span::{HostSpan, Span};
use crate::error::Result;

/// Enqueues one operation. `write_value` is `None` if the driver lacks that function.
pub fn enqueue(queue: QueueHandle, op: &Op, write_value: Option<WordOperation>) -> Result<()> {
    match *op {
        Op::Upload(to, from) => upload(queue, to, from),
        Op::Word(to, from) => write_word(queue, to, from, write_value),
        Op::Download(to, from) => download(queue, to, from),
        Op::Copy(to, from) => copy(queue, to, from),
        Op::Fill(to, word) => fill(queue, to, word),
    }
}

fn upload(queue: QueueHandle, to: Span, from: HostSpan) -> Result<()> {
    let bytes = to.bytes();
    // SAFETY: `from` is as long as `to`, and neither is freed while the stream may still run the upload.
    unsafe {
        call!(cuMemcpyHtoDAsync_v2(
            to.address(),
            from.pointer(),
            bytes,
            queue
        ))
    }
}

/// An upload of four bytes stalls the link for 9 µs, and a write by the stream itself for only 1 µs.
fn write_word(
    queue: QueueHandle,
    to: Span,
    from: HostSpan,
    write_value: Option<WordOperation>,
) -> Result<()> {
    let Some(write_value) = write_value else {
        return upload(queue, to, from);
    };
    // SAFETY: `from` borrows four bytes of pinned memory, whose value is ready at submission.
    let word = unsafe { from.pointer().cast::<u32>().read_unaligned() };
    // SAFETY: `to` is one aligned word of device memory, which is not freed while the stream has work.
    match unsafe { write_value(queue, to.address(), word, 0) } {
        NOT_SUPPORTED => upload(queue, to, from),
        code => check("cuStreamWriteValue32_v2", code),
    }
}

fn download(queue: QueueHandle, to: HostSpan, from: Span) -> Result<()> {
    let bytes = to.bytes();
    // SAFETY: `to` is as long as `from`, and pinned memory is not freed while the stream may still write it.
    unsafe {
        call!(cuMemcpyDtoHAsync_v2(
            to.pointer(),
            from.address(),
            bytes,
            queue
        ))
    }
}

fn copy(queue: QueueHandle, to: Span, from: Span) -> Result<()> {
    let bytes = to.bytes();
    // SAFETY: both spans are device memory of one length, which is not freed while the stream has work.
    unsafe {
        call!(cuMemcpyDtoDAsync_v2(
            to.address(),
            from.address(),
            bytes,
            queue
        ))
    }
}

fn fill(queue: QueueHandle, to: Span, word: u32) -> Result<()> {
    let count = to.bytes() / 4;
    // SAFETY: `to` is `count` aligned words of device memory, which is not freed while the stream has work.
    unsafe { call!(cuMemsetD32Async(to.address(), word, count, queue)) }
}
