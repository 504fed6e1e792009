//! Runs one operation on the host.

use super::racy;
use crate::device::op::Op;

/// An operation as plain addresses. It borrows nothing, so running it is unsafe.
#[derive(Clone, Copy, Debug)]
pub struct RawOp {
    to: u64,
    bytes: usize,
    action: Transfer,
}

#[derive(Clone, Copy, Debug)]
enum Transfer {
    Upload { from: u64 },
    Download { from: u64 },
    Copy { from: u64 },
    Fill { word: u32 },
}

impl RawOp {
    /// Takes the addresses of `op`.
    pub fn new(op: &Op) -> RawOp {
        match *op {
            Op::Upload(to, from) | Op::Word(to, from) => RawOp {
                to: to.address(),
                bytes: to.bytes(),
                action: Transfer::Upload {
                    from: from.pointer() as u64,
                },
            },
            Op::Download(to, from) => RawOp {
                to: to.pointer() as u64,
                bytes: to.bytes(),
                action: Transfer::Download {
                    from: from.address(),
                },
            },
            Op::Copy(to, from) => RawOp {
                to: to.address(),
                bytes: to.bytes(),
                action: Transfer::Copy {
                    from: from.address(),
                },
            },
            Op::Fill(to, word) => RawOp {
                to: to.address(),
                bytes: to.bytes(),
                action: Transfer::Fill { word },
            },
        }
    }

    /// Does the copy or the fill.
    ///
    /// # Safety
    /// The operation must be well formed, and its memory must be the host device's and still allocated. No other
    /// thread may use its pinned memory meanwhile, except that several may read it.
    pub unsafe fn run(self) {
        let RawOp { to, bytes, action } = self;
        match action {
            // SAFETY: `to` is live device memory, and `from` is as many bytes of pinned memory that nobody writes.
            Transfer::Upload { from } => unsafe { racy::store(to, from as *const u8, bytes) },
            // SAFETY: `from` is live device memory, and `to` is as many bytes of pinned memory that nobody else uses.
            Transfer::Download { from } => unsafe { racy::load(to as *mut u8, from, bytes) },
            // SAFETY: both sides are live device memory, and in a well-formed copy they have the same length.
            Transfer::Copy { from } => unsafe { racy::copy(to, from, bytes) },
            // SAFETY: `to` is live device memory, and in a well-formed fill it is aligned to 4 bytes.
            Transfer::Fill { word } => unsafe { racy::fill(to, word, bytes) },
        }
    }
}
