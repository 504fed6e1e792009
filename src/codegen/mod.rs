//! Writes a GPU kernel once, in Rust, and prints it as PTX for CUDA or as C for OpenCL.
//!
//! A kernel is made for one stream's exact sizes and settings, so every length is a constant and every choice is made
//! before the kernel runs. The driver compiles the text, and no other compiler is needed.
//!
//! Code that uses a [`Builder`] runs at open, and computes nothing itself: `a + b` on two [`Value`]s records an addition,
//! and gives the value that stands for its result. A `for` or an `if` of Rust therefore unrolls or chooses code, while
//! [`Builder::repeat`] and [`Builder::when`] make a loop or a branch in the kernel.

mod buffer;
mod builder;
mod c_text;
mod complex;
mod indexing;
mod ptx_text;
mod scopes;
mod statements;
mod value;

pub use buffer::{Buffer, Item, Loaded, WIDEST_ACCESS};
pub use builder::{Builder, Variable};
pub use c_text::{Dialect, to_c};
pub use complex::Complex;
pub use indexing::weighted_digits;
pub use ptx_text::to_ptx;
pub use statements::{KERNEL_NAME, KernelBody, Parameter, Type};
pub use value::Value;
