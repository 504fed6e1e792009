//! The driver calls that are made while streaming. They are declared here, returning a plain number,
//! because cust's `CUresult` is a closed enum, and a newer driver's code in it is undefined behaviour.

use std::ffi::{CStr, c_char, c_void};

use crate::error::{Error, Result, error};
use crate::os::Library;

pub const OUT_OF_MEMORY: u32 = 2;
/// The PTX is for a newer GPU, or from a newer toolkit than the driver, or the driver may not compile it.
const UNFIT_PTX: [u32; 5] = [209, 218, 221, 222, 223];
pub const INVALID_HANDLE: u32 = 400;
pub const NOT_READY: u32 = 600;
pub const NOT_SUPPORTED: u32 = 801;
/// Another process has the GPU to itself.
const UNAVAILABLE: u32 = 46;
const CAPTURE_RELAXED: u32 = 2;

/// The first version of `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
pub struct KernelNode {
    pub function: u64,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub arguments: *const *const c_void,
    pub extra: *const c_void,
}

/// `cuStreamWriteValue32_v2`: the stream, the address, the word and flags.
pub type WriteValue = unsafe extern "C" fn(u64, u64, u32, u32) -> u32;

/// That function, which drivers before CUDA 11.7 lack.
pub fn write_value() -> Option<WriteValue> {
    let driver = Library::load(
        if cfg!(windows) {
            "nvcuda.dll"
        } else {
            "libcuda.so.1"
        },
        "",
        "",
    )
    .ok()?;
    // SAFETY: this is its signature in cuda.h.
    unsafe { driver.function("cuStreamWriteValue32_v2", "") }.ok()
}

// Handles are pointers, and CUDA is 64-bit only.
unsafe extern "C" {
    pub fn cuInit(flags: u32) -> u32;
    fn cuGetErrorName(code: u32, name: *mut *const c_char) -> u32;
    pub fn cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: i32) -> u32;
    pub fn cuDevicePrimaryCtxRetain(context: *mut u64, device: i32) -> u32;
    pub fn cuDevicePrimaryCtxRelease_v2(device: i32) -> u32;
    fn cuThreadExchangeStreamCaptureMode(mode: *mut u32) -> u32;
    pub fn cuCtxPushCurrent_v2(context: u64) -> u32;
    pub fn cuCtxPopCurrent_v2(context: *mut u64) -> u32;
    pub fn cuCtxGetDevice(device: *mut i32) -> u32;
    pub fn cuCtxGetStreamPriorityRange(least: *mut i32, greatest: *mut i32) -> u32;
    pub fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize) -> u32;
    pub fn cuMemAlloc_v2(address: *mut u64, bytes: usize) -> u32;
    pub fn cuMemFree_v2(address: u64) -> u32;
    pub fn cuMemHostAlloc(address: *mut u64, bytes: usize, flags: u32) -> u32;
    pub fn cuMemFreeHost(address: u64) -> u32;
    pub fn cuPointerSetAttribute(value: *const c_void, attribute: u32, address: u64) -> u32;
    pub fn cuMemcpyHtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: u64) -> u32;
    pub fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, bytes: usize, stream: u64) -> u32;
    pub fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: u64) -> u32;
    pub fn cuMemsetD32Async(to: u64, word: u32, words: usize, stream: u64) -> u32;
    pub fn cuFlushGPUDirectRDMAWrites(target: u32, scope: u32) -> u32;
    pub fn cuStreamCreateWithPriority(stream: *mut u64, flags: u32, priority: i32) -> u32;
    pub fn cuStreamDestroy_v2(stream: u64) -> u32;
    pub fn cuStreamGetCtx(stream: u64, context: *mut u64) -> u32;
    pub fn cuStreamIsCapturing(stream: u64, status: *mut u32) -> u32;
    pub fn cuStreamWaitEvent(stream: u64, event: u64, flags: u32) -> u32;
    pub fn cuEventCreate(event: *mut u64, flags: u32) -> u32;
    pub fn cuEventDestroy_v2(event: u64) -> u32;
    pub fn cuEventRecord(event: u64, stream: u64) -> u32;
    pub fn cuEventQuery(event: u64) -> u32;
    pub fn cuModuleLoadData(module: *mut u64, image: *const u8) -> u32;
    pub fn cuModuleUnload(module: u64) -> u32;
    pub fn cuModuleGetFunction(function: *mut u64, module: u64, name: *const c_char) -> u32;
    pub fn cuFuncGetAttribute(value: *mut i32, attribute: u32, function: u64) -> u32;
    pub fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut i32,
        function: u64,
        threads: i32,
        shared: usize,
    ) -> u32;
    pub fn cuGraphCreate(graph: *mut u64, flags: u32) -> u32;
    pub fn cuGraphDestroy(graph: u64) -> u32;
    pub fn cuGraphAddKernelNode(
        node: *mut u64,
        graph: u64,
        after: *const u64,
        count: usize,
        launch: *const KernelNode,
    ) -> u32;
    pub fn cuGraphInstantiate_v2(
        runnable: *mut u64,
        graph: u64,
        culprit: *mut u64,
        log: *mut c_char,
        bytes: usize,
    ) -> u32;
    pub fn cuGraphExecKernelNodeSetParams(
        runnable: u64,
        node: u64,
        launch: *const KernelNode,
    ) -> u32;
    pub fn cuGraphLaunch(runnable: u64, stream: u64) -> u32;
    pub fn cuGraphExecDestroy(runnable: u64) -> u32;
    pub fn cuLaunchKernel(
        function: u64,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared: u32,
        stream: u64,
        arguments: *const *const c_void,
        extra: *const c_void,
    ) -> u32;
}

/// The driver's name for a code.
pub fn code_name(code: u32) -> String {
    let mut name = std::ptr::null();
    // SAFETY: on success `name` points to a static string of the driver's.
    match unsafe { cuGetErrorName(code, &mut name) == 0 && !name.is_null() } {
        // SAFETY: as above.
        true => format!(
            "{} ({code})",
            unsafe { CStr::from_ptr(name) }.to_string_lossy()
        ),
        false => format!("error {code}"),
    }
}

fn failure(function: &str, code: u32) -> Error {
    let cause = format!("{function} gave {}", code_name(code));
    match code {
        OUT_OF_MEMORY => error!(
            Memory,
            "{cause}; use smaller buffers or fewer ring_buffers, or free memory"
        ),
        _ if UNFIT_PTX.contains(&code) => {
            error!(
                NoDevice,
                "{cause}; update the driver, or build with an older CUDA toolkit"
            )
        }
        UNAVAILABLE => error!(
            NoDevice,
            "{cause}; end the process that has the GPU to itself, or use another device"
        ),
        INVALID_HANDLE => error!(
            Argument,
            "{cause}; pass a live stream or event of the stream's own CUDA context"
        ),
        _ => error!(
            Device,
            "{cause}; if a kernel has faulted, this process's CUDA context is lost until it restarts"
        ),
    }
}

/// The result of `function`, given its code.
pub fn check(function: &str, code: u32) -> Result<()> {
    if code == 0 {
        Ok(())
    } else {
        Err(failure(function, code))
    }
}

/// Calls the driver and checks its code.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: the backend passes live handles, ranges from spans, and references for results.
        $crate::device::cuda::driver::check(stringify!($function), unsafe {
            $crate::device::cuda::driver::$function($($argument),*)
        })
    };
}
pub(super) use call;

/// Runs `work` with `context` current, and then puts back the caller's. The thread's capture mode is relaxed meanwhile:
/// while the application captures a graph, even an event query would otherwise fail, and spoil that capture.
pub fn within<T>(context: u64, work: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Restore(u32);
    impl Drop for Restore {
        fn drop(&mut self) {
            let _ = call!(cuThreadExchangeStreamCaptureMode(&mut self.0));
            let _ =
                call!(cuCtxPopCurrent_v2(&mut 0)).or_else(|_| call!(cuCtxPopCurrent_v2(&mut 0)));
        }
    }
    call!(cuCtxPushCurrent_v2(context))?;
    let mut restore = Restore(CAPTURE_RELAXED);
    call!(cuThreadExchangeStreamCaptureMode(&mut restore.0))?;
    work()
}
