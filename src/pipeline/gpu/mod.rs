//! What all kinds of stage share on CUDA and OpenCL. Their kernels are generated, as `codegen` explains.
//!
//! Each kernel divides its work into items. One launch covers a range of them, so that the work can be split into short
//! launches. Results repeat bit for bit, because no kernel uses a global atomic, every barrier is reached by its whole
//! group, and floats are always summed in the same order.

mod counts;
pub mod fft;
mod program;
mod reader;
mod records;
pub mod reduction;
mod running_sum;
mod step_kernel;
mod team;
mod writer;

pub use counts::Counts;
pub use program::{
    Argument, GeneratedKernel, GpuOperation, GpuProgram, OwnId, OwnMemory, ScratchArray,
};
pub use reader::{Dimension, Place, Reader, cut_into_runs, dimensions_of, product_of_lengths};
pub use records::InputRecords;
pub use running_sum::RunningSum;
pub use step_kernel::{StepKernel, USUAL_THREADS, register_limit};
pub use team::{Team, TeamSize, sum_of};
pub use writer::Writer;
