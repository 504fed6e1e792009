//! `kernel`: the user's own C code, which computes one element of the result.

mod gpu;
mod host;
mod plan;
mod source_text;

pub use plan::KIND;
