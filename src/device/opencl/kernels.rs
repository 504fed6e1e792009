//! Building and launching OpenCL kernels.

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

use cl3::{command_queue as queues, kernel as kernels, program as programs};
use opencl3::device::Device;

use super::failed;
use crate::device::{Arg, Code, Info, KernelFacts};
use crate::error::{Result, bail};

/// OpenCL does not say how many groups a compute unit holds. The tuned kernels are made for this many threads.
const RESIDENT_THREADS: usize = 384;

pub fn build(info: &Info, code: &Code) -> Result<u64> {
    let program = programs::create_program_with_source(info.context as _, &[code.source])
        .map_err(failed("clCreateProgramWithSource"))?;
    let nvidia = Device::new(info.id as _)
        .extensions()
        .is_ok_and(|all| all.contains("cl_nv_compiler_options"));
    let limit = if nvidia {
        format!(" -cl-nv-maxrregcount={}", code.registers)
    } else {
        String::new()
    };
    let options = CString::new(format!("-w -cl-denorms-are-zero -D {}{limit}", code.define))
        .unwrap_or_default();
    if let Err(status) = crate::os::keeping_signals(|| {
        programs::build_program(program, &[info.id as _], &options, None, null_mut())
    }) {
        let log =
            programs::get_program_build_info(program, info.id as _, programs::CL_PROGRAM_BUILD_LOG);
        let log: String = log
            .map(String::from)
            .unwrap_or_default()
            .chars()
            .take(1000)
            .collect();
        release(program as u64, &[]);
        bail!(
            NoDevice,
            "{} cannot build the kernels (error {status}); update its driver, or use device=host. {log}",
            info.name
        );
    }
    Ok(program as u64)
}

pub fn find(
    info: &Info,
    program: u64,
    name: &CStr,
    threads: usize,
) -> Result<Option<(u64, KernelFacts)>> {
    let kernel = kernels::create_kernel(program as _, name).map_err(failed("clCreateKernel"))?;
    let ask = |what: u32| kernels::get_kernel_work_group_info(kernel, info.id as _, what).ok();
    let bytes = |what: u32| ask(what).map_or(0, u64::from);
    let fits = ask(kernels::CL_KERNEL_WORK_GROUP_SIZE)
        .is_some_and(|most| usize::from(most) >= threads)
        && Device::new(info.id as _)
            .local_mem_size()
            .is_ok_and(|room| bytes(kernels::CL_KERNEL_LOCAL_MEM_SIZE) <= room);
    if !fits {
        // SAFETY: this is the reference that was just made.
        let _ = unsafe { kernels::release_kernel(kernel) };
        return Ok(None);
    }
    let (scratch, resident) = (
        bytes(kernels::CL_KERNEL_PRIVATE_MEM_SIZE),
        info.units * RESIDENT_THREADS.div_ceil(threads),
    );
    Ok(Some((
        kernel as u64,
        KernelFacts {
            registers: None,
            scratch,
            resident,
        },
    )))
}

pub fn release(program: u64, all: &[u64]) {
    // SAFETY: the caller holds these references.
    unsafe {
        all.iter()
            .for_each(|&kernel| kernels::release_kernel(kernel as _).unwrap_or(()));
        let _ = programs::release_program(program as _);
    }
}

/// Gives the launch's event.
pub fn launch(queue: u64, kernel: u64, [groups, threads]: [usize; 2], args: &[Arg]) -> Result<u64> {
    // SAFETY: whoever launches vouches for the arguments, and has the kernel to itself.
    unsafe {
        for ((value, size), index) in args.iter().map(Arg::raw).zip(0..) {
            kernels::set_kernel_arg(kernel as _, index, size, value)
                .map_err(failed("clSetKernelArg"))?;
        }
        let event = queues::enqueue_nd_range_kernel(
            queue as _,
            kernel as _,
            1,
            null(),
            &(groups * threads),
            &threads,
            0,
            null(),
        );
        event
            .map(|event| event as u64)
            .map_err(failed("clEnqueueNDRangeKernel"))
    }
}
