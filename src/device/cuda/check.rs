//! Turns the CUDA driver's status codes into errors.

use std::ffi::CStr;

use super::driver::{self, INVALID_HANDLE, OUT_OF_MEMORY, SUCCESS, UNAVAILABLE, UNUSABLE_PTX};
use crate::error::{Error, Result, error};

/// Calls a function of the driver, and checks its code. It must stand in an `unsafe` block.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::device::cuda::check::check(
            stringify!($function),
            $crate::device::cuda::driver::$function($($argument),*),
        )
    };
}
pub(super) use call;

/// Gives an error unless `code`, which `function` returned, means success.
pub fn check(function: &str, code: u32) -> Result<()> {
    if code == SUCCESS {
        Ok(())
    } else {
        Err(failure(function, code))
    }
}

/// The driver's name for a code, followed by the number.
pub fn code_name(code: u32) -> String {
    let mut name = std::ptr::null();
    // SAFETY: the driver writes one pointer to `name`, and accepts any code.
    let status = unsafe { driver::cuGetErrorName(code, &mut name) };
    if status != SUCCESS || name.is_null() {
        return format!("error {code}");
    }
    // SAFETY: after a success, `name` points to a static, terminated string of the driver's.
    let name = unsafe { CStr::from_ptr(name) };
    format!("{} ({code})", name.to_string_lossy())
}

fn failure(function: &str, code: u32) -> Error {
    let cause = format!("{function} gave {}", code_name(code));
    match code {
        OUT_OF_MEMORY => error!(
            Memory,
            "{cause}; use smaller buffers or fewer ring_buffers, or free memory"
        ),
        _ if UNUSABLE_PTX.contains(&code) => {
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

/// The error for a query through `cust` that failed.
pub fn unusable(cause: cust::error::CudaError) -> Error {
    error!(
        NoDevice,
        "the CUDA driver failed ({cause}); see whether nvidia-smi works, or use another device"
    )
}
