//! Facts about devices.

use super::handle::ContextHandle;

/// The kind of handle that a buffer's `samples` is. The numbers are those of the C ABI.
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
    /// The device's kind of memory.
    pub kind: MemoryKind,
    /// The device's name, as the key `device` spells it.
    pub name: String,
    /// The device's name, as its maker spells it.
    pub model: String,
    /// The alignment of every allocation, in bytes.
    pub alignment: usize,
    /// The context that the device works in.
    pub context: ContextHandle,
    /// The CUDA ordinal or the `cl_device_id`, as the C ABI reports it.
    pub id: u64,
    /// What the device allows a kernel.
    pub limits: KernelLimits,
}

/// What a device allows a kernel. It is all zeros on the host.
#[derive(Clone, Copy, Debug, Default)]
pub struct KernelLimits {
    /// The number of multiprocessors or compute units.
    pub units: usize,
    /// The most threads in a group.
    pub threads: usize,
    /// The most shared memory of a group.
    pub shared_bytes: usize,
    /// Whether kernels can compute with doubles.
    pub has_doubles: bool,
    /// On CUDA, the compute capability times ten.
    pub architecture: u32,
}

impl Info {
    /// Whether a view is more than an address, and must therefore be kept for as long as it is used.
    pub fn views_are_objects(&self) -> bool {
        self.kind == MemoryKind::OpenCl
    }
}

/// A device that can be opened.
#[derive(Clone, Debug)]
pub struct Listing {
    /// The device's name, as the key `device` spells it.
    pub name: String,
    /// The device's name, as its maker spells it.
    pub model: String,
    /// The size of the device's memory.
    pub bytes: u64,
    /// Whether the device is a GPU.
    pub gpu: bool,
    /// Whether the device offers AMD's DirectGMA.
    pub direct_gma: bool,
}
