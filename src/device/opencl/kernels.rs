//! Builds and launches OpenCL kernels.

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

use cl3::types::{cl_device_id, cl_kernel, cl_program};
use cl3::{command_queue as queues, kernel as kernels, program as programs};
use opencl3::device::Device;
use opencl3::error_codes::ClError;

use super::errors::failed;
use crate::device::backend::FoundKernel;
use crate::device::code::{Arg, Code, Grid, KernelFacts};
use crate::device::handle::{EventHandle, KernelHandle, ProgramHandle, QueueHandle};
use crate::device::info::{Info, KernelLimits};
use crate::error::Result;
use crate::os::keeping_signals;

/// The registers that a compute unit is assumed to have. OpenCL does not report this.
const REGISTERS_PER_UNIT: usize = 1 << 16;
/// No group is larger than this, since NVIDIA and AMD allow a kernel no more, whatever they report of the device.
const MOST_THREADS: usize = 256;
/// No group has more local memory than this. A CPU reports far more, and gains nothing from it.
const MOST_LOCAL_BYTES: usize = 64 << 10;
/// So much local memory is left to the driver, which may need a little for itself.
const DRIVERS_LOCAL_BYTES: usize = 64;

/// What the device allows a kernel.
pub fn limits(device: Device) -> std::result::Result<KernelLimits, ClError> {
    let local_bytes = (device.local_mem_size()? as usize).min(MOST_LOCAL_BYTES);
    Ok(KernelLimits {
        units: device.max_compute_units()? as usize,
        threads: device.max_work_group_size()?.min(MOST_THREADS),
        shared_bytes: local_bytes.saturating_sub(DRIVERS_LOCAL_BYTES),
        has_doubles: device.extensions()?.contains("cl_khr_fp64"),
        architecture: 0,
    })
}

/// Compiles a program for the device.
pub fn build(info: &Info, code: &Code) -> Result<ProgramHandle> {
    let device = info.id as cl_device_id;
    let program = programs::create_program_with_source(info.context.pointer(), &[&code.text])
        .map_err(failed("clCreateProgramWithSource"))?;
    let handle = ProgramHandle::from_pointer(program);
    let options = build_options(device, code);
    let built =
        keeping_signals(|| programs::build_program(program, &[device], &options, None, null_mut()));
    if let Err(status) = built {
        let log = build_log(program, device);
        release(handle, &[]);
        return Err(code.compile_error(&info.name, &format!("{log} (error {status})")));
    }
    Ok(handle)
}

fn build_options(device: cl_device_id, code: &Code) -> CString {
    let mut options = String::from("-w -cl-denorms-are-zero");
    let extensions = Device::new(device).extensions().unwrap_or_default();
    if extensions.contains("cl_nv_compiler_options") {
        options += &format!(" -cl-nv-maxrregcount={}", code.registers);
    }
    CString::new(options).unwrap_or_default()
}

fn build_log(program: cl_program, device: cl_device_id) -> String {
    let log = programs::get_program_build_info(program, device, programs::CL_PROGRAM_BUILD_LOG);
    log.map(String::from).unwrap_or_default()
}

/// Finds the kernel in the program of `code`. Gives `None` if the device cannot run groups of its size.
pub fn find(
    info: &Info,
    program: ProgramHandle,
    name: &CStr,
    code: &Code,
) -> Result<Option<FoundKernel>> {
    let device = info.id as cl_device_id;
    let kernel =
        kernels::create_kernel(program.pointer(), name).map_err(failed("clCreateKernel"))?;
    if !fits(kernel, device, code.threads) {
        // SAFETY: `create_kernel` has just made this reference, and it is not used again.
        let _ = unsafe { kernels::release_kernel(kernel) };
        return Ok(None);
    }
    let facts = KernelFacts {
        registers: None,
        scratch: memory_use(kernel, device, kernels::CL_KERNEL_PRIVATE_MEM_SIZE),
        resident: info.limits.units
            * (REGISTERS_PER_UNIT / (code.registers * code.threads.next_multiple_of(32))).max(1),
    };
    Ok(Some(FoundKernel {
        handle: KernelHandle::from_pointer(kernel),
        facts,
    }))
}

/// Whether the device allows the kernel groups of so many `threads`, and has the local memory that it needs.
fn fits(kernel: cl_kernel, device: cl_device_id, threads: usize) -> bool {
    let most_threads =
        kernels::get_kernel_work_group_info(kernel, device, kernels::CL_KERNEL_WORK_GROUP_SIZE);
    if !most_threads.is_ok_and(|most| usize::from(most) >= threads) {
        return false;
    }
    let Ok(local_bytes) = Device::new(device).local_mem_size() else {
        return false;
    };
    memory_use(kernel, device, kernels::CL_KERNEL_LOCAL_MEM_SIZE) <= local_bytes
}

/// The bytes of one kind of memory that a kernel uses, or 0 if the driver does not say.
fn memory_use(kernel: cl_kernel, device: cl_device_id, property: u32) -> u64 {
    kernels::get_kernel_work_group_info(kernel, device, property).map_or(0, u64::from)
}

/// Releases a program, and the kernels that were found in it.
pub fn release(program: ProgramHandle, found: &[KernelHandle]) {
    for kernel in found {
        // SAFETY: `find` made this reference, and no `Kernel` that could launch it is left.
        let _ = unsafe { kernels::release_kernel(kernel.pointer()) };
    }
    // SAFETY: `build` made this reference, and its owner releases it once.
    let _ = unsafe { programs::release_program(program.pointer()) };
}

/// Enqueues a kernel, and gives the event of the launch.
///
/// # Safety
/// The arguments must be those that the kernel takes, and keep it within its buffers. No other thread may launch the
/// same kernel at the same time, because OpenCL keeps the arguments in the kernel.
pub unsafe fn launch(
    queue: QueueHandle,
    kernel: KernelHandle,
    grid: Grid,
    args: &[Arg],
) -> Result<EventHandle> {
    for (index, arg) in (0..).zip(args) {
        let storage = arg.storage();
        let value = (&raw const storage).cast();
        // SAFETY: `value` points to `size` bytes, which OpenCL copies at once. The caller has the kernel to itself.
        unsafe { kernels::set_kernel_arg(kernel.pointer(), index, arg.size(), value) }
            .map_err(failed("clSetKernelArg"))?;
    }
    let all_threads = grid.groups * grid.threads;
    // SAFETY: the launch has one dimension and one number for each size. The caller vouches for the arguments.
    let event = unsafe {
        queues::enqueue_nd_range_kernel(
            queue.pointer(),
            kernel.pointer(),
            1,
            null(),
            &all_threads,
            &grid.threads,
            0,
            null(),
        )
    };
    let event = event.map_err(failed("clEnqueueNDRangeKernel"))?;
    Ok(EventHandle::from_pointer(event))
}
