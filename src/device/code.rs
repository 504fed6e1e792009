//! The code of kernels, and what a launch takes.

use super::span::Span;

/// The most arguments that a kernel may have.
pub const MAX_ARGS: usize = 24;

/// The kernels of one program, in the form for OpenCL and in the form for CUDA.
#[derive(Clone, Copy, Debug)]
pub struct Code {
    /// The kernels in OpenCL C.
    pub source: &'static str,
    /// The macro that is defined when `source` is built.
    pub define: &'static str,
    /// The registers that a thread may have, for a compiler that takes such a limit but not CUDA's launch bounds.
    pub registers: u32,
    /// The kernels as PTX, ending in a zero byte. This is empty in a build without CUDA.
    pub ptx: &'static str,
}

/// What a device reports about a kernel.
#[derive(Clone, Copy, Debug)]
pub struct KernelFacts {
    /// The registers of each thread, if the device reports them.
    pub registers: Option<u32>,
    /// The bytes of each thread's variables that did not fit in registers.
    pub scratch: u64,
    /// How many of the kernel's groups the whole device runs at once. On OpenCL this is an estimate.
    pub resident: usize,
}

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The number of groups, which CUDA calls blocks.
    pub groups: usize,
    /// The threads in each group.
    pub threads: usize,
}

/// An argument of a kernel.
#[derive(Clone, Copy, Debug)]
pub enum Arg<'a> {
    /// A value of 32 bits.
    Narrow(u32),
    /// A value of 64 bits.
    Wide(u64),
    /// A pointer to device memory. On OpenCL the range must begin where its allocation begins.
    Memory(Span<'a>),
}

impl Arg<'_> {
    /// The size of the argument, in bytes.
    pub(super) fn size(&self) -> usize {
        match self {
            Arg::Narrow(_) => 4,
            Arg::Wide(_) | Arg::Memory(_) => 8,
        }
    }

    /// A number whose first [`size`](Self::size) bytes in memory are the argument.
    pub(super) fn storage(&self) -> u64 {
        match *self {
            Arg::Narrow(value) => bytemuck::cast([value, 0]),
            Arg::Wide(value) => value,
            Arg::Memory(span) => span.address(),
        }
    }
}
