//! The copies and fills that a queue runs. A word is 32 bits.

use super::span::{DeviceId, HostSpan, Span};

/// One piece of work for a queue. The destination comes first, and both sides have the same length.
#[derive(Clone, Copy, Debug)]
pub enum Op<'a> {
    /// Copies from the host to the device.
    Upload(Span<'a>, HostSpan<'a>),
    /// Uploads one word, whose value must be ready at submission. Where the device allows it, this does not interrupt
    /// a run of uploads.
    Word(Span<'a>, HostSpan<'a>),
    /// Copies from the device to the host.
    Download(HostSpan<'a>, Span<'a>),
    /// Copies within the device.
    Copy(Span<'a>, Span<'a>),
    /// Repeats a word over a range that is aligned to words.
    Fill(Span<'a>, u32),
}

impl<'a> Op<'a> {
    /// The part of an upload or a download that has up to `bytes` from `offset` on. There is none beyond the end, and
    /// none of any other operation.
    pub(super) fn transfer_part(self, offset: usize, bytes: usize) -> Option<Op<'a>> {
        match self {
            Op::Upload(to, from) if offset < to.bytes() => {
                let bytes = bytes.min(to.bytes() - offset);
                Some(Op::Upload(to.part(offset, bytes), from.part(offset, bytes)))
            }
            Op::Download(to, from) if offset < to.bytes() => {
                let bytes = bytes.min(to.bytes() - offset);
                Some(Op::Download(
                    to.part(offset, bytes),
                    from.part(offset, bytes),
                ))
            }
            _ => None,
        }
    }

    /// Whether the lengths and alignments are as the kind of operation needs them.
    pub(super) fn is_well_formed(&self) -> bool {
        match *self {
            Op::Upload(to, from) => to.bytes() == from.bytes(),
            Op::Word(to, from) => {
                to.offset().is_multiple_of(4) && to.bytes() == 4 && from.bytes() == 4
            }
            Op::Download(to, from) => to.bytes() == from.bytes(),
            Op::Copy(to, from) => to.bytes() == from.bytes(),
            Op::Fill(to, _) => to.offset().is_multiple_of(4) && to.bytes().is_multiple_of(4),
        }
    }

    /// Panics unless `device` allocated all the memory of the operation.
    pub(super) fn assert_on(&self, device: DeviceId) {
        match *self {
            Op::Upload(span, pinned) | Op::Word(span, pinned) | Op::Download(pinned, span) => {
                span.assert_on(device);
                pinned.assert_on(device);
            }
            Op::Copy(to, from) => {
                to.assert_on(device);
                from.assert_on(device);
            }
            Op::Fill(to, _) => to.assert_on(device),
        }
    }
}

/// An empty list of operations that is kept between submissions, so that building a list allocates nothing.
#[derive(Default)]
pub struct SpareOps(Vec<Op<'static>>);

impl SpareOps {
    /// A list with room for `count` operations.
    pub(super) fn with_capacity(count: usize) -> SpareOps {
        SpareOps(Vec::with_capacity(count))
    }

    /// Takes the list, which is empty.
    pub fn take<'a>(&mut self) -> Vec<Op<'a>> {
        std::mem::take(&mut self.0)
    }

    /// Empties `ops`, and keeps its allocation for the next [`take`](Self::take).
    pub fn put_back(&mut self, mut ops: Vec<Op<'_>>) {
        ops.clear();
        // SAFETY: the two types differ only in a lifetime, and the list is empty, so no borrow is extended.
        self.0 = unsafe { std::mem::transmute::<Vec<Op<'_>>, Vec<Op<'static>>>(ops) };
    }
}
