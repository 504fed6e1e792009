//! What all kinds of stage share on CUDA and OpenCL. Their kernels are generated, as `codegen` explains.
//!
//! Each kernel divides its work into items. One launch covers a range of them, so that the work can be split into short
//! launches. Results repeat bit for bit, because no kernel uses a global atomic, every barrier is reached by its whole
//! group, and floats are always summed in the same order.

pub mod fft;
mod program;
mod reader;
pub mod reduction;
mod step_kernel;
mod writer;

pub use program::{Argument, GeneratedKernel, GpuOperation, GpuProgram, OwnId, OwnMemory};
pub use reader::{Dimension, Place, Reader, dimensions_of, join_dimensions, product_of_lengths};
pub use step_kernel::{StepKernel, USUAL_THREADS, register_limit};
pub use writer::Writer;
