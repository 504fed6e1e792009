//! The declarations of the CUDA driver's functions and constants, as in `cuda.h`.
//!
//! The `cust` crate links the driver, and gives each GPU's name and size. All other calls are declared here and return
//! a plain number, because cust's `CUresult` is a closed enum, in which a newer driver's code is undefined behaviour.
//! CUDA's handles are pointers, and CUDA is 64-bit only, so our handle types have their layout.

use std::ffi::{c_char, c_void};

use crate::device::handle::{
    ContextHandle, EventHandle, KernelHandle, MemoryHandle, ProgramHandle, QueueHandle, handle,
};
use crate::os::Library;

pub const SUCCESS: u32 = 0;
pub const OUT_OF_MEMORY: u32 = 2;
/// Another process has the GPU to itself.
pub const UNAVAILABLE: u32 = 46;
/// The codes for PTX that is for a newer GPU, or from a newer toolkit than the driver, or that may not be compiled.
pub const UNUSABLE_PTX: [u32; 5] = [209, 218, 221, 222, 223];
pub const INVALID_HANDLE: u32 = 400;
pub const NOT_READY: u32 = 600;
pub const NOT_SUPPORTED: u32 = 801;

pub const CAPTURE_MODE_RELAXED: u32 = 2;
pub const CAPTURE_STATUS_NONE: u32 = 0;
pub const STREAM_NON_BLOCKING: u32 = 1;
pub const EVENT_DISABLE_TIMING: u32 = 2;
pub const REGISTER_PORTABLE: u32 = 1;
pub const MEMORY_TYPE_HOST: u32 = 1;
pub const POINTER_MEMORY_TYPE: u32 = 2;
pub const POINTER_SYNC_MEMOPS: u32 = 6;
pub const FUNCTION_LOCAL_BYTES: u32 = 3;
pub const FUNCTION_REGISTERS: u32 = 4;
pub const FUNCTION_MOST_SHARED_BYTES: u32 = 8;
pub const ATTRIBUTE_MULTIPROCESSORS: u32 = 16;
pub const ATTRIBUTE_UNIFIED_ADDRESSING: u32 = 41;
pub const ATTRIBUTE_CAPABILITY_MAJOR: u32 = 75;
pub const ATTRIBUTE_CAPABILITY_MINOR: u32 = 76;
pub const ATTRIBUTE_MOST_SHARED_BYTES: u32 = 97;
pub const ATTRIBUTE_FLUSH_OPTIONS: u32 = 117;
pub const ATTRIBUTE_WRITES_ORDERING: u32 = 118;
/// The bit of the flush options which says that the host can flush peer writes.
pub const FLUSH_OPTION_HOST: u32 = 1;
/// The bit of the flush options which says that a wait in a queue can flush peer writes.
pub const FLUSH_OPTION_IN_QUEUE: u32 = 2;
pub const WAIT_UNTIL_AT_LEAST: u32 = 0;
pub const WAIT_THEN_FLUSH: u32 = 1 << 30;
/// The handles up to this one name a default stream of the current context.
pub const LAST_DEFAULT_STREAM: u64 = 2;
pub const FLUSH_TARGET_CURRENT_CONTEXT: u32 = 0;
/// Peer writes are ordered for the GPU that owns the memory.
pub const SCOPE_OWNER: u32 = 100;
/// The most threads in a block, on every GPU.
pub const MOST_THREADS: usize = 1024;
/// The shared memory that a block may have on every GPU, without asking for more.
pub const USUAL_SHARED_BYTES: usize = 48 << 10;

handle! {
    /// A `CUgraph`.
    GraphHandle
}

handle! {
    /// A `CUgraphNode`.
    NodeHandle
}

handle! {
    /// A `CUgraphExec`, which is a graph that is ready to launch.
    ExecutableHandle
}

/// The first version of `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
pub struct KernelNode {
    pub function: KernelHandle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub arguments: *const *const c_void,
    pub extra: *const c_void,
}

/// The type of `cuStreamWriteValue32_v2` and `cuStreamWaitValue32_v2`.
pub type WordOperation =
    unsafe extern "C" fn(stream: QueueHandle, address: u64, word: u32, flags: u32) -> u32;

/// Looks up a [`WordOperation`] by its name. They cannot be linked, because drivers before CUDA 11.7 lack them.
pub fn find_word_operation(name: &str) -> Option<WordOperation> {
    // SAFETY: `WordOperation` is the signature of both functions in cuda.h, and callers name no other.
    unsafe { load_driver()?.function(name, "") }.ok()
}

/// The signature of `cuCtxRecordEvent`.
pub type ContextRecord = unsafe extern "C" fn(context: ContextHandle, event: EventHandle) -> u32;

/// Looks up `cuCtxRecordEvent`, which drivers have from CUDA 12.5 on.
pub fn find_context_record() -> Option<ContextRecord> {
    // SAFETY: `ContextRecord` is the function's signature in cuda.h.
    unsafe { load_driver()?.function("cuCtxRecordEvent", "") }.ok()
}

fn load_driver() -> Option<Library> {
    let file = if cfg!(windows) {
        "nvcuda.dll"
    } else {
        "libcuda.so.1"
    };
    Library::load(file, "", "").ok()
}

unsafe extern "C" {
    pub fn cuInit(flags: u32) -> u32;
    pub fn cuGetErrorName(code: u32, name: *mut *const c_char) -> u32;
    pub fn cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: i32) -> u32;
    pub fn cuDevicePrimaryCtxRetain(context: *mut ContextHandle, device: i32) -> u32;
    pub fn cuDevicePrimaryCtxRelease_v2(device: i32) -> u32;
    pub fn cuCtxCreate_v2(context: *mut ContextHandle, flags: u32, device: i32) -> u32;
    pub fn cuCtxDestroy_v2(context: ContextHandle) -> u32;
    pub fn cuCtxGetCurrent(context: *mut ContextHandle) -> u32;
    pub fn cuThreadExchangeStreamCaptureMode(mode: *mut u32) -> u32;
    pub fn cuCtxPushCurrent_v2(context: ContextHandle) -> u32;
    pub fn cuCtxPopCurrent_v2(context: *mut ContextHandle) -> u32;
    pub fn cuCtxSynchronize() -> u32;
    pub fn cuCtxGetDevice(device: *mut i32) -> u32;
    pub fn cuCtxGetStreamPriorityRange(least: *mut i32, greatest: *mut i32) -> u32;
    pub fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize) -> u32;
    pub fn cuMemAlloc_v2(memory: *mut MemoryHandle, bytes: usize) -> u32;
    pub fn cuMemFree_v2(memory: MemoryHandle) -> u32;
    pub fn cuMemHostAlloc(memory: *mut MemoryHandle, bytes: usize, flags: u32) -> u32;
    pub fn cuMemFreeHost(memory: MemoryHandle) -> u32;
    pub fn cuMemHostRegister_v2(address: u64, bytes: usize, flags: u32) -> u32;
    pub fn cuMemHostUnregister(address: u64) -> u32;
    pub fn cuPointerGetAttribute(value: *mut c_void, attribute: u32, address: u64) -> u32;
    pub fn cuPointerSetAttribute(value: *const c_void, attribute: u32, address: u64) -> u32;
    pub fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: QueueHandle)
    -> u32;
    pub fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: QueueHandle) -> u32;
    pub fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: QueueHandle) -> u32;
    pub fn cuMemsetD32Async(to: u64, word: u32, words: usize, stream: QueueHandle) -> u32;
    pub fn cuFlushGPUDirectRDMAWrites(target: u32, scope: u32) -> u32;
    pub fn cuStreamCreateWithPriority(stream: *mut QueueHandle, flags: u32, priority: i32) -> u32;
    pub fn cuStreamDestroy_v2(stream: QueueHandle) -> u32;
    pub fn cuStreamGetCtx(stream: QueueHandle, context: *mut ContextHandle) -> u32;
    pub fn cuStreamIsCapturing(stream: QueueHandle, status: *mut u32) -> u32;
    pub fn cuStreamWaitEvent(stream: QueueHandle, event: EventHandle, flags: u32) -> u32;
    pub fn cuEventCreate(event: *mut EventHandle, flags: u32) -> u32;
    pub fn cuEventDestroy_v2(event: EventHandle) -> u32;
    pub fn cuEventRecord(event: EventHandle, stream: QueueHandle) -> u32;
    pub fn cuEventQuery(event: EventHandle) -> u32;
    pub fn cuModuleLoadData(module: *mut ProgramHandle, image: *const u8) -> u32;
    pub fn cuModuleUnload(module: ProgramHandle) -> u32;
    pub fn cuModuleGetFunction(
        function: *mut KernelHandle,
        module: ProgramHandle,
        name: *const c_char,
    ) -> u32;
    pub fn cuFuncGetAttribute(value: *mut i32, attribute: u32, function: KernelHandle) -> u32;
    pub fn cuFuncSetAttribute(function: KernelHandle, attribute: u32, value: i32) -> u32;
    pub fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut i32,
        function: KernelHandle,
        threads: i32,
        shared: usize,
    ) -> u32;
    pub fn cuGraphCreate(graph: *mut GraphHandle, flags: u32) -> u32;
    pub fn cuGraphDestroy(graph: GraphHandle) -> u32;
    pub fn cuGraphAddKernelNode(
        node: *mut NodeHandle,
        graph: GraphHandle,
        after: *const NodeHandle,
        count: usize,
        launch: *const KernelNode,
    ) -> u32;
    pub fn cuGraphInstantiate_v2(
        executable: *mut ExecutableHandle,
        graph: GraphHandle,
        failed_node: *mut NodeHandle,
        log: *mut c_char,
        bytes: usize,
    ) -> u32;
    pub fn cuGraphExecKernelNodeSetParams(
        executable: ExecutableHandle,
        node: NodeHandle,
        launch: *const KernelNode,
    ) -> u32;
    pub fn cuGraphLaunch(executable: ExecutableHandle, stream: QueueHandle) -> u32;
    pub fn cuGraphExecDestroy(executable: ExecutableHandle) -> u32;
    pub fn cuLaunchKernel(
        function: KernelHandle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared: u32,
        stream: QueueHandle,
        arguments: *const *const c_void,
        extra: *const c_void,
    ) -> u32;
}
