//! Turns OpenCL's status codes into errors.

use cl3::types::cl_int;
use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_INVALID_COMMAND_QUEUE, CL_INVALID_EVENT,
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, error_text,
};

use crate::error::{Error, error};

/// Gives the closure, for `map_err`, that turns a status code of `function` into an error.
pub fn failed(function: &'static str) -> impl Fn(cl_int) -> Error {
    move |code| {
        let cause = format!("{function} gave {} ({code})", error_text(code));
        match code {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_INVALID_BUFFER_SIZE => {
                error!(
                    Memory,
                    "{cause}; use smaller buffers or fewer ring_buffers, or free memory"
                )
            }
            CL_INVALID_COMMAND_QUEUE | CL_INVALID_EVENT => {
                error!(
                    Argument,
                    "{cause}; pass a live queue or event of the stream's own OpenCL context"
                )
            }
            _ => error!(
                Device,
                "{cause}; close the stream, and look for a GPU fault in the system log"
            ),
        }
    }
}
