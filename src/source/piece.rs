//! Samples that are ready to be copied into a device's memory.

use std::ops::Range;

use crate::device::{Op, OwnedHostSpan, OwnedSpan, Span};

/// Consecutive samples of a buffer.
pub enum Piece {
    /// They are in pinned memory.
    OnHost(OwnedHostSpan),
    /// They are in the device's memory already.
    OnDevice(OwnedSpan),
}

impl Piece {
    /// The length of the piece.
    pub fn bytes(&self) -> usize {
        match self {
            Piece::OnHost(samples) => samples.span().bytes(),
            Piece::OnDevice(samples) => samples.span().bytes(),
        }
    }

    /// The operation that writes these `bytes` of the piece to `to`.
    pub(super) fn write_op<'a>(&'a self, to: Span<'a>, bytes: Range<usize>) -> Op<'a> {
        match self {
            Piece::OnHost(samples) => Op::Upload(to, samples.span().part(bytes.start, bytes.len())),
            Piece::OnDevice(samples) => Op::Copy(to, samples.span().part(bytes.start, bytes.len())),
        }
    }
}
