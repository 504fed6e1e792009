//! Loads and launches CUDA kernels. The context must be current for each of these functions.

use std::ffi::{CStr, c_void};
use std::ptr::null;

use super::check::call;
use super::driver::{
    FUNCTION_LOCAL_BYTES, FUNCTION_MOST_SHARED_BYTES, FUNCTION_REGISTERS, USUAL_SHARED_BYTES,
};
use crate::device::backend::FoundKernel;
use crate::device::code::{Arg, Code, Grid, KernelFacts, MAX_ARGS};
use crate::device::handle::{KernelHandle, ProgramHandle, QueueHandle};
use crate::error::Result;

/// Loads PTX, or machine code from NVRTC. Either must be followed by a zero byte.
pub fn load(image: &[u8]) -> Result<ProgramHandle> {
    assert!(image.ends_with(&[0]));
    let mut program = ProgramHandle::NULL;
    // SAFETY: the image is whole and terminated, and the driver writes one handle to `program`.
    unsafe { call!(cuModuleLoadData(&mut program, image.as_ptr())) }?;
    Ok(program)
}

/// Unloads a program, and its kernels with it. None of them may still be running.
pub fn unload(program: ProgramHandle) {
    // SAFETY: `load` made the module, and its owner unloads it once, after the device's queues have drained.
    let _ = unsafe { call!(cuModuleUnload(program)) };
}

/// The handle of a program's kernel `name`.
pub fn look_up(program: ProgramHandle, name: &CStr) -> Result<KernelHandle> {
    let mut kernel = KernelHandle::NULL;
    // SAFETY: the module is loaded, the name is terminated, and the driver writes one handle to `kernel`.
    unsafe { call!(cuModuleGetFunction(&mut kernel, program, name.as_ptr())) }?;
    Ok(kernel)
}

/// Finds a kernel for a GPU with so many `multiprocessors`. Gives `None` if no group of `code` fits on one.
pub fn find(
    program: ProgramHandle,
    name: &CStr,
    code: &Code,
    multiprocessors: usize,
) -> Result<Option<FoundKernel>> {
    let handle = look_up(program, name)?;
    if code.shared_bytes > USUAL_SHARED_BYTES {
        // SAFETY: the kernel's module is loaded, and the call takes no pointers.
        unsafe {
            call!(cuFuncSetAttribute(
                handle,
                FUNCTION_MOST_SHARED_BYTES,
                code.shared_bytes as i32
            ))
        }?;
    }
    let registers = attribute(handle, FUNCTION_REGISTERS)?;
    let scratch = attribute(handle, FUNCTION_LOCAL_BYTES)?;
    let groups = groups_per_multiprocessor(handle, code)?;
    if groups <= 0 {
        return Ok(None);
    }
    let facts = KernelFacts {
        registers: Some(registers.unsigned_abs()),
        scratch: scratch as u64,
        resident: groups as usize * multiprocessors,
    };
    Ok(Some(FoundKernel { handle, facts }))
}

fn attribute(kernel: KernelHandle, attribute: u32) -> Result<i32> {
    let mut value = 0;
    // SAFETY: the kernel's module is loaded, and the driver writes one number to `value`.
    unsafe { call!(cuFuncGetAttribute(&mut value, attribute, kernel)) }?;
    Ok(value)
}

fn groups_per_multiprocessor(kernel: KernelHandle, code: &Code) -> Result<i32> {
    let mut groups = 0;
    // SAFETY: the kernel's module is loaded, and the driver writes one number to `groups`.
    unsafe {
        call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &mut groups,
            kernel,
            code.threads as i32,
            code.shared_bytes
        ))
    }?;
    Ok(groups)
}

/// Enqueues a kernel.
///
/// # Safety
/// The arguments must be those that the kernel takes, and keep it within memory of this GPU.
pub unsafe fn launch(
    queue: QueueHandle,
    kernel: KernelHandle,
    grid: Grid,
    args: &[Arg],
) -> Result<()> {
    let mut values = [0u64; MAX_ARGS];
    let mut pointers = [null::<c_void>(); MAX_ARGS];
    for (index, (value, arg)) in values.iter_mut().zip(args).enumerate() {
        *value = arg.storage();
        pointers[index] = std::ptr::from_ref(value).cast();
    }
    let groups = grid.groups as u32;
    let threads = grid.threads as u32;
    let shared_bytes = grid.shared_bytes as u32;
    // SAFETY: each pointer leads into `values`, which the driver copies before it returns. The caller vouches that
    // these are the kernel's arguments.
    unsafe {
        call!(cuLaunchKernel(
            kernel,
            groups,
            1,
            1,
            threads,
            1,
            1,
            shared_bytes,
            queue,
            pointers.as_ptr(),
            null()
        ))
    }
}
